"""Generates a messy example: the customers of one British firm, as three of its systems export them."""

from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from clew.model.errors import InputError

# Commonest first. After a slash comes what friends call them.
_MEN = """David/Dave James/Jim John/Jon Michael/Mike Paul Andrew/Andy Thomas/Tom Daniel/Dan Robert/Bob Mark
    Christopher/Chris Richard/Rick Peter/Pete Stephen/Steve Matthew/Matt William/Bill Mohammed Jack
    Oliver/Ollie Benjamin/Ben Ian Simon Anthony/Tony Joseph/Joe Samuel/Sam Adam George Alexander/Alex Martin
    Edward/Ted Luke Nicholas/Nick Joshua/Josh Graham Neil Timothy/Tim Patrick/Pat Charles/Charlie
    Kenneth/Ken Ryan Liam Colin Owen Gareth Callum Rhys Imran Piotr Raj Wei Tariq Kwame Seán José Andrei
    Hamish Dylan Arjun Emeka Tomasz"""
_WOMEN = """Sarah Susan/Sue Emma Elizabeth/Liz Margaret/Maggie Claire Helen Laura Rebecca/Becky Karen Julie
    Emily Catherine/Cathy Jennifer/Jenny Victoria/Vicky Hannah Patricia/Pat Charlotte/Lottie Jessica/Jess
    Rachel Amy Deborah/Debbie Sophie Nicola Lucy Samantha/Sam Amanda/Mandy Jacqueline/Jackie Olivia
    Christine/Chris Alison Barbara/Barb Megan/Meg Fiona Abigail/Abby Eleanor/Ellie Grace Holly Ruth Chloë
    Zoë Aisha Priya Fatima Mei Siobhán Niamh Agnieszka Ioana Amara Isla Freya Carys Morag Yasmin Ngozi Elena
    Inês Harriet/Hattie Bethan"""
_SURNAMES = """Smith Jones Taylor Brown Williams Wilson Davies Patel Evans Thomas Johnson Roberts Walker
    Khan Wright Robinson Thompson White Hughes Edwards Green Hall Wood Harris Lewis Singh Jackson Clarke
    Turner Hill Scott Cooper Morris Ward Moore King Watson Ali Baker Begum Murphy O'Brien MacDonald Campbell
    Nowak Chen Okafor Müller"""
# Rarer surnames, villages and streets are put together from these, as English ones were.
_STEMS = """Ash Black Brad Brook Cald Carr Crom Dal Dun East Elm Fair Farn Fen Gold Green Had Hal Hart Haw
    Hazel High Hol Kings Kirk Lang Lind Lock Long Mar Mel Mid Mill Nether New Nor Oak Old Pem Pen Rad Raven
    Red Ros Rush Sand Shel Stan Stock Sut Thorn Town Under Wake Wal West Whit Wil Win Wood Wy Yar"""
_LINKS = "ing er en s le an el ers"
_ENDINGS = """ton ley field ford wood worth by ham well bury wick dale croft more shaw den stead combe hurst
    ridge gate land brook thorpe stone holme cliffe bourne mere side wright man church bridge cott low hall
    grave"""
_STREET_KINDS = "Road/Rd Street/St Lane/Ln Avenue/Ave Close/Cl Drive/Dr Crescent/Cres Terrace/Ter Way Grove"
_CITIES = """London/SE Birmingham/B Leeds/LS Manchester/M Glasgow/G Sheffield/S Bristol/BS Liverpool/L
    Edinburgh/EH Cardiff/CF Leicester/LE Bradford/BD Nottingham/NG Coventry/CV Belfast/BT York/YO Norwich/NR
    Exeter/EX"""
_DOMAINS = "example.com example.org example.net mail.example post.example inbox.example"

# The first person, whom the documentation's queries look for. His number is one set aside for fiction.
_JOHN_SMITH = {
    "given": "John",
    "nickname": "Jon",
    "family": "Smith",
    "suffix": "",
    "gender": "M",
    "email": "john.smith@example.com",
    "phone": "1134960017",
    "street": "12 Kirkgate Road",
    "short_street": "12 Kirkgate Rd",
    "city": "Leeds",
    "postcode": "LS2 7DJ",
}
_JOHN_SMITHS_CRM_ID = 17
_HOME = ("street", "short_street", "city", "postcode")
_YEAR = 365


def write_example(folder: Path, people: int, seed: int) -> list[Path]:
    """Writes the three exports, at about 1.7 records a person, and returns their paths.

    Beside them goes truth.csv (source, id, cluster), which says who is who. A seed always gives one example.
    """
    if people < 1:
        raise InputError(f"An example needs at least one person, not {people}.")
    dice = _Dice(seed)
    everyone = _people(dice, people)
    in_crm, in_billing, in_support = (dice.chance(share, people) for share in (0.75, 0.5, 0.3))
    in_crm |= ~(in_billing | in_support)
    entered_twice = in_crm & dice.chance(0.06, people)
    entered_twice[0] = False
    exports = {
        "crm": _crm(dice, _recorded(dice, everyone, in_crm, entered_twice)),
        "billing": _billing(dice, _recorded(dice, everyone, in_billing)),
        "support": _support(dice, _recorded(dice, everyone, in_support)),
    }

    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / "crm.csv", folder / "billing.csv", folder / "support.jsonl"]
    exports["crm"].drop("person").write_csv(paths[0])
    exports["billing"].drop("person").write_csv(paths[1], separator=";")
    exports["support"].drop("person").write_ndjson(paths[2])
    truth = (
        rows.select(source=pl.lit(name), id=pl.nth(1).cast(pl.String), cluster="person")
        for name, rows in exports.items()
    )
    pl.concat(truth).write_csv(folder / "truth.csv")
    return paths


class _Dice:
    """Random columns."""

    def __init__(self, seed: int) -> None:
        self.random = np.random.default_rng(seed)

    def chance(self, share: float, size: int) -> NDArray[np.bool_]:
        return self.random.random(size) < share

    def between(self, low: int, high: int, size: int) -> pl.Series:
        return pl.Series(self.random.integers(low, high, size))

    def pick(self, words: str, size: int, *, ranked: bool = False) -> pl.Series:
        """Draws from a list: evenly, or with the long tail that names have if it is `ranked`."""
        listed = words.split()
        weights = 1 / (np.arange(len(listed)) + 6) if ranked else np.ones(len(listed))
        return pl.Series(listed).gather(self.random.choice(len(listed), size, p=weights / weights.sum()))

    def coined(self, size: int) -> pl.Series:
        """Names such as Thornley or Haldingworth, of which there are some twenty thousand."""
        link = self.pick(_LINKS, size).set(pl.Series(self.chance(0.5, size)), "")
        return self.pick(_STEMS, size) + link + self.pick(_ENDINGS, size, ranked=True)

    def mistyped(self, text: pl.Expr, share: float, size: int) -> pl.Expr:
        """Drops, doubles or swaps a letter after the first in some rows."""
        at = 1 + pl.lit(self.between(0, 60, size)) % (text.str.len_chars().cast(pl.Int64) - 2).clip(1)
        before, letter, following = text.str.slice(0, at), text.str.slice(at, 1), text.str.slice(at + 1, 1)
        slip = pl.lit(self.between(0, 3, size))
        middle = pl.when(slip == 0).then(following).when(slip == 1).then(following + letter)
        typed = before + middle.otherwise(letter + letter + following) + text.str.slice(at + 2)
        return self.sometimes(share, size, typed, text)

    def sometimes(self, share: float, size: int, instead: pl.Expr | str | None, usual: pl.Expr) -> pl.Expr:
        """Replaces the value in some rows, but never in the first person's."""
        chosen = pl.lit(pl.Series(self.chance(share, size))) & (pl.col("person") > 0)
        replacement = instead if isinstance(instead, pl.Expr) else pl.lit(instead)
        return pl.when(chosen).then(replacement).otherwise(usual).name.keep()


def _whole(pair: pl.Series) -> pl.Series:
    return pair.str.replace("/.*", "")


def _short(pair: pl.Series) -> pl.Series:
    return pair.str.replace(".*/", "")


def _homes(dice: _Dice, size: int) -> pl.DataFrame:
    city = dice.pick(_CITIES, size, ranked=True)
    village = dice.pick(_STEMS, size) + dice.pick(_ENDINGS, size)
    kind = dice.pick(_STREET_KINDS, size, ranked=True)
    house = dice.between(1, 180, size).cast(pl.String) + " " + dice.coined(size) + " "
    letters = " ".join("ABDEFGHJLNPQRSTUWXYZ")
    district, sector = (dice.between(1, high, size).cast(pl.String) for high in (29, 10))
    return pl.DataFrame(
        {
            "street": house + _whole(kind),
            "short_street": house + _short(kind),
            "city": _whole(city).zip_with(pl.Series(dice.chance(0.6, size)), village),
            "postcode": _short(city)
            + district
            + " "
            + sector
            + dice.pick(letters, size)
            + dice.pick(letters, size),
        }
    )


def _people(dice: _Dice, size: int) -> pl.DataFrame:
    """Everyone as they really are. Hard cases share a home: couples, twins, namesake fathers and sons."""
    person = np.arange(size)
    joins = dice.chance(0.3, size) & (person > 1)
    head = np.maximum.accumulate(np.where(joins, 0, person))
    second = person == head + 1
    male = dice.chance(0.5, size)
    twin = second & dice.chance(0.04, size)
    junior = second & ~twin & male[head] & dice.chance(0.08, size)
    male |= junior

    given = dice.pick(_MEN, size, ranked=True).zip_with(pl.Series(male), dice.pick(_WOMEN, size, ranked=True))
    given = given.gather(np.where(junior, head, person))
    twin &= (given != given.gather(head)).to_numpy()
    born = dice.random.integers(-30 * _YEAR, 36 * _YEAR, size)  # days from 1970
    born[head[junior]] = dice.random.integers(-30 * _YEAR, 0, junior.sum())
    born = np.where(junior, born[head] + dice.random.integers(22 * _YEAR, 35 * _YEAR, size), born)
    born = np.where(twin, born[head], born)
    born[0] = np.datetime64("1980-03-14").astype(np.int64)
    family = dice.pick(_SURNAMES, size, ranked=True).zip_with(
        pl.Series(dice.chance(0.3, size)), dice.coined(size)
    )
    own_surname = ~twin & ~junior & dice.chance(0.25, size)
    phone = dice.between(7_400_000_000, 7_600_000_000, size).cast(pl.String)

    everyone = pl.DataFrame(
        {
            "person": person,
            "given": _whole(given),
            "nickname": _short(given),
            "family": family.gather(np.where(own_surname, person, head)),
            "suffix": np.where(junior, " Jr", ""),
            "gender": np.where(male, "M", "F"),
            "born": pl.Series(born, dtype=pl.Int32).cast(pl.Date),
            "phone": phone.gather(np.where(dice.chance(0.3, size), head, person)),
            **_homes(dice, size)[head].to_dict(),
        }
    )
    everyone = everyone.with_columns(email=_email(dice, size))
    first = pl.col("person") == 0
    return everyone.with_columns(
        pl.when(first).then(pl.lit(value)).otherwise(name).alias(name) for name, value in _JOHN_SMITH.items()
    )


def _email(dice: _Dice, size: int) -> pl.Expr:
    start = dice.sometimes(0.3, size, pl.col("given").str.head(1), pl.col("nickname") + ".")
    box = (start + pl.col("family")).str.to_lowercase().str.normalize("NFKD").str.replace_all("[^a-z.]", "")
    number = pl.lit(dice.between(1, 1000, size).cast(pl.String))
    return box + number + "@" + pl.lit(dice.pick(_DOMAINS, size, ranked=True))


def _recorded(dice: _Dice, everyone: pl.DataFrame, *entries: NDArray[np.bool_]) -> pl.DataFrame:
    """People as one system took them down, in no order but for the first: after moves, slips and gaps."""
    others = np.concatenate([np.flatnonzero(entered[1:]) + 1 for entered in entries])
    rows = everyone[np.concatenate([[0], dice.random.permutation(others)])]
    size = rows.height
    moved = pl.Series(dice.chance(0.12, size)).scatter(0, False)
    elsewhere = _homes(dice, size)
    rows = rows.with_columns(elsewhere[name].zip_with(moved, rows[name]) for name in _HOME)
    another_phone = pl.lit(dice.between(7_400_000_000, 7_600_000_000, size).cast(pl.String))
    rows = rows.with_columns(
        email=dice.sometimes(0.15, size, _email(dice, size), pl.col("email")),
        phone=dice.sometimes(0.1, size, another_phone, pl.col("phone")),
        given=dice.sometimes(0.2, size, pl.col("nickname"), pl.col("given")),
        suffix=dice.sometimes(0.5, size, "", pl.col("suffix")),
    )
    slips = {"given": 0.04, "family": 0.05, "street": 0.05, "short_street": 0.05}
    gaps = {"email": 0.15, "phone": 0.2, "born": 0.12, "postcode": 0.05}
    return rows.with_columns(
        **{name: dice.mistyped(pl.col(name), share, size) for name, share in slips.items()},
        **{name: dice.sometimes(share, size, None, pl.col(name)) for name, share in gaps.items()},
    )


def _crm(dice: _Dice, rows: pl.DataFrame) -> pl.DataFrame:
    size = rows.height
    ids = np.arange(size)
    ids[ids >= _JOHN_SMITHS_CRM_ID] += 1
    ids[0] = _JOHN_SMITHS_CRM_ID
    changed = dice.between(50 * _YEAR, 55 * _YEAR, size).cast(pl.Int32).cast(pl.Date)
    return rows.select(
        "person",
        id=pl.Series(ids),
        first_name="given",
        last_name=pl.col("family") + pl.col("suffix"),
        gender="gender",
        birth_date=dice.sometimes(0.02, size, "1900-01-01", pl.col("born").dt.to_string("%Y-%m-%d")),
        email=dice.sometimes(0.02, size, "noemail@example.com", pl.col("email")),
        phone="0" + pl.col("phone").str.replace(r"^(7\d{3}|113)", "$1 "),
        street="street",
        city="city",
        postcode="postcode",
        segment=dice.pick("Standard Plus Premium", size, ranked=True),
        updated_at=changed,
    ).sort("id")


def _billing(dice: _Dice, rows: pl.DataFrame) -> pl.DataFrame:
    size = rows.height
    columns = {
        "Customer No": pl.format("B{}", pl.int_range(pl.len()) + 100_001),
        "Surname": pl.col("family").str.to_uppercase(),
        "Forename": dice.sometimes(
            0.06, size, pl.col("given").str.head(1), pl.col("given")
        ).str.to_uppercase(),
        "DOB": pl.col("born").dt.to_string("%d/%m/%Y"),
        "E-mail": dice.sometimes(0.05, size, "n/a", pl.col("email").str.to_uppercase()),
        "Tel": dice.sometimes(0.02, size, "00000000000", "0" + pl.col("phone")),
        "Address 1": pl.col("short_street").str.to_uppercase(),
        "Town": pl.col("city").str.to_uppercase(),
        "Post Code": pl.col("postcode").str.replace(" ", ""),
    }
    return rows.select("person", **columns)


def _support(dice: _Dice, rows: pl.DataFrame) -> pl.DataFrame:
    size = rows.height
    given = pl.when(pl.col("person") == 0).then("nickname").otherwise("given")
    name = given + " " + pl.col("family") + pl.col("suffix")
    address = pl.concat_str("street", "city", "postcode", separator=", ", ignore_nulls=True)
    return rows.select(
        "person",
        id=pl.format("u{}", pl.int_range(pl.len()) + 5001),
        name=dice.sometimes(0.15, size, pl.col("family") + ", " + given, name),
        born=pl.col("born").dt.to_string("%-d %b %Y"),
        contact=pl.struct("email", phones=pl.concat_list("+44" + pl.col("phone")).list.drop_nulls()),
        address=dice.sometimes(0.4, size, None, address),
    )
