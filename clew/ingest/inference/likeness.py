"""Recognises columns by their values alone, where headers are cryptic, missing or wrong."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice, takewhile

import polars as pl

from clew.ingest.inference.name_columns import names_by_email, names_by_spread
from clew.ingest.inference.profiles import Column, Profile
from clew.model.vocabulary import ValueType

MOST = 0.7
SOME = 0.25  # Real columns are dirty, so a header stands while this share of its values fits.
PERSON_NAMES = frozenset({"givenName", "familyName", "fullName"})
NAMES = PERSON_NAMES | {"name", "title"}

_ONLY_OF_PEOPLE = frozenset({"birthDate", "honorific"})
_FIRST_AFTER_NAMES = "honorific"
_WHATEVER_THE_HEADER = frozenset({"email", "url"})


def recognise(columns: Sequence[Column], cryptic: Sequence[Column], taken: set[str]) -> dict[Column, str]:
    """Gives each concept that is not `taken` to the column that most looks like it.

    `cryptic` are those of the columns whose headers say nothing, or nothing true.
    """
    found: dict[Column, str] = {}
    for concept, likeness in _LIKENESS.items():
        if concept == _FIRST_AFTER_NAMES and cryptic and not taken & NAMES:
            found = _with_unlisted_names(cryptic, found, taken)
        known = taken | set(found.values())
        if concept in known or (concept in _ONLY_OF_PEOPLE and not known & NAMES):
            continue
        if (concept == "fullName" and known & PERSON_NAMES) or (concept == "street" and "address" in taken):
            continue
        pool = columns if concept in _WHATEVER_THE_HEADER else cryptic
        scores = {column: likeness(column) for column in pool if column not in found}
        # Of columns that are about equally alike, the first is taken.
        best = max(scores, key=lambda column: round(scores[column], 1), default=None)
        if best and scores[best] >= 1:
            found[best] = concept
    for concept, column in _by_position(cryptic, found, taken | set(found.values())):
        if column not in found and concept not in taken and concept not in found.values():
            found[column] = concept
    return found


def _with_unlisted_names(
    cryptic: Sequence[Column], found: dict[Column, str], taken: set[str]
) -> dict[Column, str]:
    """What is `found`, with people's names where the lists have shown none or only one part."""
    concepts = taken | set(found.values())
    if concepts & {"fullName", "name"} or concepts >= {"givenName", "familyName"}:
        return found
    others = {column: concept for column, concept in found.items() if concept not in PERSON_NAMES}
    free = [column for column in cryptic if column not in others and not column.listed]
    order = list(cryptic[0].profile.columns.values())
    emails = (c for c in order if found.get(c, c.header.concept) == "email" and not c.header.foreign)
    email = next(emails, None)
    names = names_by_email(free, email) if email else {}
    if not names and (concepts & {"birthDate", "gender"} or any(_birth_dates(c) >= 1 for c in free)):
        described = (c for c in order if not c.header.key and c.share("hasDigit") < 0.5 and c not in others)
        opening = list(takewhile(free.__contains__, islice(described, 2)))
        names = names_by_spread(opening) if opening else {}
    # A list knows better which part is which.
    listed = {column: concept for column, concept in found.items() if column not in others}
    if len(names) == 2 and listed.keys() <= names.keys() and not listed.items() <= names.items():
        names = dict(zip(names, reversed(names.values()), strict=True))
    return others | names if names and (len(names) == 2 or listed.keys() <= names.keys()) else found


def _by_position(
    cryptic: Sequence[Column], found: dict[Column, str], known: set[str]
) -> Iterator[tuple[str, Column]]:
    """Names, towns and numbers that no list knows, told by where they stand. The likeliest come first."""
    order = list(cryptic[0].profile.columns.values()) if cryptic else []
    place = {column: index for index, column in enumerate(order)}

    def beside(anchor: Column | None, *steps: int) -> list[Column]:
        places = [place[anchor] + step for step in steps] if anchor else []
        return [column for column in cryptic if place[column] in places and column not in found]

    def holder(*concepts: str) -> Column | None:
        own = (c for c in order if not c.header.foreign and known & set(concepts))
        return next((c for c in own if found.get(c, c.header.concept) in concepts), None)

    for column in beside(holder("givenName"), -1, 1):
        if column.share("words") >= MOST and column.share("oneWord") >= MOST and column.variety >= SOME:
            yield "familyName", column
    street = holder("street", "address")
    if not street and known & {"email", "phone", "birthDate"}:
        street = next((c for c in cryptic if _opens_address(beside(c, 0, 1, 2))), None)
        yield from [("street", street)] if street else ()
    if street and street.share("hasDigit") < SOME:
        yield from (("houseNumber", c) for c in beside(street, -1, 1) if c.share("houseNumber") >= 0.9)
    yield from (("postcode", c) for c in beside(street, 1, 2, 3, 4) if c.share("shortCode") >= 0.8)
    yield from (("phone", c) for c in beside(street, 1, 2, 3, 4) if c.share("phoneDigits") >= 0.8)
    for column in beside(street, 1, 2):
        named = column.share("organization") + column.share("person") + column.share("flag")
        filled = len(column.values) >= MOST * len(column.profile.sample)
        if filled and column.share("words") >= 0.9 and column.distinct >= 10 and named < 0.1:
            yield "city", column
    for column in cryptic:
        for following in beside(column, 1):
            if _in_degrees(column) and _in_degrees(following):
                yield from (("latitude", column), ("longitude", following))
    if cryptic and not known & NAMES and (opening := _opening(cryptic[0].profile)) and opening in cryptic:
        yield "name", opening
        if not known - {"url"} and opening.share("phrase") >= MOST:
            yield from _of_documents([column for column in cryptic if column is not opening])


def _opens_address(columns: list[Column]) -> bool:
    """Whether three columns in a row are varied text, and a postcode and a town in either order."""
    if len(columns) != 3 or columns[0].variety < 0.5:
        return False
    street, *rest = columns
    code, town = sorted(rest, key=lambda column: column.share("words"))
    if code.share("shortCode") < 0.8 or town.share("words") < 0.9 or town.distinct < 10:
        return False
    lettered = street.share_of(pl.col("value").str.contains(r"\p{L}")) >= 0.9
    return lettered and street.share("code") < SOME and street is not _opening(street.profile)


def _in_degrees(column: Column) -> bool:
    """Round values and the 0 that stands for a blank have fewer decimals."""
    return column.share("decimal") >= 0.9 and column.share("degrees") >= 0.4


def _of_documents(columns: list[Column]) -> Iterator[tuple[str, Column]]:
    """Beside a long name, people and a year are a document's authors and date."""
    years = [column for column in columns if column.share("year") >= 0.9]
    authors = [column for column in columns if column.share("people") >= 0.4 and column.variety >= SOME]
    if years and authors:
        yield from (("authors", authors[0]), ("published", years[0]))


def _opening(profile: Profile) -> Column | None:
    """The first column after any ids, if it is varied text. Tables open with what rows are called."""
    first = next((c for c in profile.columns.values() if not c.header.key and c.share("code") < 0.5), None)
    if (
        first is None
        or first.variety < 0.5
        or any(first.share(s) >= SOME for s in ("email", "date", "amount"))
    ):
        return None
    return first


def _web_pages(column: Column) -> float:
    files = pl.col("value").str.contains(r"(?i)\.(?:jpe?g|png|gif|svg|webp|pdf)$")
    return column.share("url") / MOST if column.share("url") and column.share_of(files) < SOME else 0


def _phones(column: Column) -> float:
    # Bare digits in the first column are more likely an id.
    first = column.name == column.profile.rows.columns[0]
    plain = column.share("phone") + (0 if first else column.share("barePhone"))
    # A few numbers in a known form vouch for the rest.
    return (
        max(plain / 0.6, 1)
        if column.share("phone") >= 0.15 and column.share("dialable") >= 0.9
        else plain / 0.6
    )


def _streets(column: Column) -> float:
    return max(column.share("street") / 0.4, column.share("streetName") / 0.5 if column.distinct >= 10 else 0)


def _organizations(column: Column) -> float:
    if column.variety < 0.3:
        return 0
    # A later column with more legal forms than the first is that of an owner or a supplier.
    opens = column.share("organization") >= 0.15 and column is _opening(column.profile)
    others = (c for c in column.profile.columns.values() if c.variety >= 0.3)
    return max(c.share("organization") for c in (others if opens else [column])) / 0.3


def _at_least(shape: str, share: float, distinct: int = 1) -> Callable[[Column], float]:
    return lambda column: column.share(shape) / share if column.distinct >= distinct else 0


def _genders(column: Column) -> float:
    if not 2 <= column.distinct <= 10 or column.share("words") < MOST or column.share("flag") >= SOME:
        return 0
    read = column.cleaned(ValueType.GENDER)
    return len(read) / len(column.values) / 0.9 if {"female", "male"} <= set(read) else 0


def _countries(column: Column) -> float:
    # Half of the two-letter codes of American states are also those of countries.
    if column.share("words") < MOST or max(column.share("state"), column.share("flag")) >= 0.9:
        return 0
    return column.share_valid(ValueType.COUNTRY) / 0.85 if column.distinct <= 250 else 0


def _birth_dates(column: Column) -> float:
    if column.share("date") < MOST or column.distinct < 2:
        return 0
    return reaches_back(column, column.cleaned(ValueType.BIRTH_DATE))


def reaches_back(column: Column, dates: pl.Series) -> float:
    """Dates of birth reach back decades further than those of a business do."""
    years = dates.str.head(4).cast(pl.Int32, strict=False).drop_nulls().sort()
    return (column.profile.today.year - years[len(years) // 2]) / 25 if len(years) else 0


def _whole_names(column: Column) -> float:
    if column.share("couldBePerson") < MOST or column.share("person") < 0.4:
        return 0
    # Far behind a name of another kind, it is someone whom the row mentions.
    opening, order = _opening(column.profile), column.profile.rows.columns
    if opening is None or opening.share("oneWord") >= 0.5 or opening.share("street") >= SOME:
        return 1
    if opening is not column and opening.share("phrase") >= MOST and opening.share("people") < 0.4:
        return 0
    return opening.header.concept != "title" and order.index(column.name) <= order.index(opening.name) + 2


# From the surest to the least sure. A likeness of 1 or more is enough.
_LIKENESS: dict[str, Callable[[Column], float]] = {
    "email": _at_least("email", MOST),
    "url": _web_pages,
    "coordinates": _at_least("coordinates", MOST),
    "phone": _phones,
    "postcode": _at_least("postcode", MOST),
    "address": _at_least("address", 0.5),
    "street": _streets,
    "gender": _genders,
    "givenName": _at_least("givenName", 0.3, distinct=2),
    "familyName": _at_least("familyName", 0.1, distinct=2),
    "fullName": _whole_names,
    "name": _organizations,
    "honorific": _at_least("honorific", 0.8, distinct=2),
    "birthDate": _birth_dates,
    "city": _at_least("city", 0.25),
    "region": _at_least("state", 0.9, distinct=2),
    "country": _countries,
}
