"""Splits an address written as one text, where it fits a layout that leaves little doubt."""

from functools import cache

import polars as pl

from clew.clean.kernels import TEXT, groups, matches, only_if, present
from clew.clean.locales import country_codes, state_codes
from clew.clean.places import BRITISH_POSTCODE, CANADIAN_POSTCODE, STREET_KINDS, UNITS, with_street_key
from clew.clean.readings import REST, Conventions
from clew.clean.routing import routed
from clew.clean.shapes import ALPHANUMERIC, LETTER, MIXED_CASE, WORDS, Shape
from clew.clean.text import squeeze

_NO_PARTS = pl.DataFrame(schema=dict.fromkeys(("street", "city", "region", "postcode"), pl.String))


def _any_of(table: dict[str, str]) -> str:
    return "|".join(word for short, variants in table.items() for word in (short, *variants.split()))


_KIND = _any_of(STREET_KINDS)
_UNIT = f"{_any_of(UNITS)}|box|building|bldg|level"
_NUMBERED_UNIT = rf"(?:(?:{_UNIT})\.? |#)[a-z0-9-]+"
# Ignoring case over all of Unicode would take 15 ms to compile, in each layout.
_NAME = r"(?-i:[A-Za-z[^\x00-\x7f]][A-Za-z[^\x00-\x7f] .'-]*?)"
_CITY = f"(?<city>{_NAME})"
_LETTERED = f"{BRITISH_POSTCODE}|{CANADIAN_POSTCODE}"
_POSTCODE = f"(?<postcode>[0-9]{{5}}-[0-9]{{4}}|[0-9]{{4,6}}|{_LETTERED})"
_LEADING_POSTCODE = (
    "(?:[a-z]{1,2}-)?(?<postcode>[0-9]{4} ?(?-i:[A-Z]{2})|[0-9]{4,5}|[0-9]{2,4}-[0-9]{3}|[0-9]{3} [0-9]{2})"
)
_COUNTY = r"(?<region>[a-z ]+shire|(?:county|co\.?) [a-z]+)"
# Without a comma, a street is known to end only after its kind, a direction and a unit.
_STREET_TO_ITS_KIND = (
    rf"(?<street>[^,]*?[0-9][^,]*? [^,]+? (?:{_KIND})\.?(?: [ns][ew])?(?: {_NUMBERED_UNIT})?)"
)
_WORD = rf"{ALPHANUMERIC}+(?:[-']{ALPHANUMERIC}+)*\.?"
_NOT_A_CITY = rf"(?i)\b(?:{_UNIT}|{_KIND}|rear|basement|penthouse)(?:\.| [a-z])?$|^(?:west|[ns][ew]|.)$"
_DOUBTFUL = (
    pl.col("city").str.contains(_NOT_A_CITY)
    # In "Suite 900, 1450 Broadway", the second number is no postcode.
    | pl.col("street").str.contains(f"(?i)^{_NUMBERED_UNIT}$") & pl.col("region").is_null()
).fill_null(False)


def usual_address(_: Conventions) -> Shape:
    """`1 High St, Leeds, LS2 7DJ`, `1 Main St, Salem, OR 97301` or `Am Markt 1, 10115 Berlin`."""
    street, middle, last = (pl.col("pieces").struct[i] for i in range(3))
    leading, town = (middle.str.splitn(" ", 2).struct[i] for i in range(2))
    code, trailing = (last.str.splitn(" ", 2).struct[i] for i in range(2))
    in_a_state = last.str.contains("^[A-Za-z]+ ")
    parts = {
        "street": street,
        "city": pl.when(last.is_null()).then(town).otherwise(middle),
        "region": pl.when(in_a_state).then(code),
        "postcode": pl.when(last.is_null()).then(leading).when(in_a_state).then(trailing).otherwise(last),
    }
    codes = "|".join(state_codes().values())
    place = f"{WORDS}, (?i-u:(?:(?:{codes}) )?{_POSTCODE})|[0-9]{{4,5}} {LETTER}{{2}}{WORDS}"
    # Unless a state follows it, a town such as Port Washington is read as ending in one.
    misread = rf"(?i)^{_NUMBERED_UNIT},|\b{_state()}, [a-z]{{0,2}}[0-9]"
    fits = (
        TEXT.str.contains(f"^(?:{_WORD} )*[0-9]{ALPHANUMERIC}*(?:[- ]{_WORD})*, (?:{place})$")
        & MIXED_CASE
        & ~TEXT.str.contains(misread)
        & ~parts["city"].str.contains(_NOT_A_CITY)
    )
    return Shape(parts, pieces=TEXT.str.splitn(", ", 3), value=TEXT, **with_street_key(fits))


def split_address(address: pl.Series) -> pl.DataFrame:
    return _split(address, _layouts() + _loose_layouts())


def split_street(street: pl.Series) -> pl.DataFrame:
    """Finds a whole address in a street's place. Any other text stays the street."""

    def whole(text: pl.Series) -> pl.DataFrame:
        parts = _split(text, _layouts())
        placed = parts["postcode"].is_not_null() | parts["region"].is_not_null()
        street = parts["street"].zip_with(placed, parts["street"].fill_null(text))
        return parts.drop("street").with_columns(street.rename(REST))

    plain = ~matches(street, "(?i),|[a-z] [a-z]{2,3} [0-9]{4,5}(?:-[0-9]{4})?$| [0-9][a-z][a-z0-9]$")
    return routed(street, plain, lambda text: text.to_frame(REST), whole)


@cache
def _state() -> str:
    states = state_codes()
    return rf"(?<region>{'|'.join([*states, *states.values()])})\.?"


def _layouts() -> tuple[str, ...]:
    """Patterns that a postcode or a state vouches for, the most telling first."""
    state = _state()
    return (
        f"(?<street>.+), ?{_CITY}, ?{state}(?:,? {_POSTCODE})?",
        f"(?<street>.+), ?{_CITY} {state}(?:,? {_POSTCODE})?",
        f"{_STREET_TO_ITS_KIND} {_CITY}(?:,? {state})?,? {_POSTCODE}",
        f"{_STREET_TO_ITS_KIND} {_CITY}, {state}",
        f"(?<street>.*[0-9].*), ?{_LEADING_POSTCODE},? {_CITY}",
        f"{_CITY}, {state},? {_POSTCODE}",
        f"(?<street>.+), ?{state},? {_POSTCODE}",
        f"(?<street>.+?), ?{_CITY}(?:, {_COUNTY})?,? {_POSTCODE}",
        f"(?<street>.+), ?{_POSTCODE}",
        f"(?<street>.+) (?<postcode>{_LETTERED})",
    )


def _loose_layouts() -> tuple[str, ...]:
    """Patterns for a text that is known to be a whole address, and so ends in its town if it names one."""
    return (
        f"{_CITY}, {_state()}",
        f"(?<postcode>[0-9]{{5}}), {_CITY}",
        f"(?<street>[0-9]+ [^,]+) (?<postcode>[0-9]{{5}}) {_CITY}",
        f"(?<street>.*?[0-9].*?), ?{_CITY}(?:, {_COUNTY})?",
        f"(?<street>[^0-9,]+ [0-9]+[a-z]?) {_LEADING_POSTCODE} {_CITY}",
        rf"(?<street>[0-9][^,]* (?:{_KIND})\.?(?:,? {_NUMBERED_UNIT})?)",
    )


def _split(address: pl.Series, layouts: tuple[str, ...]) -> pl.DataFrame:
    address = address.str.strip_chars(", ")
    last = address.str.extract(",([^,0-9]+)$").str.strip_chars()
    name = squeeze(last)
    # A short word here is more often a state's code, and so is Georgia.
    is_country = name.is_in(["us", "usa", "uk", "uae"]) | (name.str.len_bytes() > 3) & (name != "georgia")
    country = only_if(last, is_country & present(country_codes().get(name)))
    rest = address.str.replace(",[^,]+$", "").zip_with(country.is_not_null(), address)
    return _first_fit(rest, layouts).with_columns(country=country)


def _first_fit(address: pl.Series, layouts: tuple[str, ...]) -> pl.DataFrame:
    if not layouts:
        return _NO_PARTS.clear(len(address))
    pattern = f"(?i)^{layouts[0]}$"

    def by_later_layouts(rest: pl.Series) -> pl.DataFrame:
        return _first_fit(rest, layouts[1:])

    def taken_apart(fitting: pl.Series) -> pl.DataFrame:
        found = groups(fitting, pattern)
        parts = pl.concat([_NO_PARTS, found], how="diagonal").select(_NO_PARTS.columns)
        sound = ~parts.select(_DOUBTFUL).to_series()
        return routed(fitting, sound, lambda _: parts.filter(sound), by_later_layouts)

    return routed(address, matches(address, pattern), taken_apart, by_later_layouts)
