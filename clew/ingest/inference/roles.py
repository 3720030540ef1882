"""Decides what each column holds: by its header if the values bear it out, and otherwise by the values."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import polars as pl

from clew.ingest.inference.headers import CODES, DATE_PARTS
from clew.ingest.inference.profiles import Column, Profile
from clew.model.vocabulary import ValueType

PARTY_SUBJECTS = frozenset({"Person", "Contact", "Customer", "Supplier", "Organization", "Site"})
PERSON_NAMES = frozenset({"givenName", "familyName", "fullName"})
NAMES = PERSON_NAMES | {"name", "title"}

_MOST = 0.7
_SOME = 0.25  # Real columns are dirty, so a header stands while this share of its values fits.
_ENOUGH_VALUES = 5
_UNMISTAKABLE = ("email", "url", "coordinates", "date")


@dataclass(frozen=True)
class Role:
    column: Column
    concept: str
    stated: bool
    """The header says so in words that are all understood."""

    @property
    def subject(self) -> str | None:
        return self.column.header.subject


def assign_roles(profile: Profile) -> list[Role]:
    """The columns that describe a party named by the row, in their order. Other parties' are left out."""
    columns = [column for column in profile.columns.values() if not column.header.foreign]
    roles = {column.name: role for column in columns if (role := _by_header(column))}
    stated = {(role.concept, role.subject) for role in roles.values() if role.stated}
    roles = {
        name: role
        for name, role in roles.items()
        if role.stated or (role.concept, role.subject) not in stated
    }
    for role in _by_values([c for c in columns if c.name not in roles], list(roles.values())):
        roles[role.column.name] = role
    return _with_name_parts([roles[name] for name in profile.columns if name in roles])


def _shaped(*shapes: str) -> Callable[[Column], float]:
    return lambda column: max(column.share(shape) for shape in shapes)


def _text(column: Column) -> float:
    return 1 - max(column.share(shape) for shape in (*_UNMISTAKABLE, "phone", "digits", "flag"))


def _plain_words(column: Column) -> float:
    return min(column.share("words"), 1 - column.share("flag"))


def _code(column: Column) -> float:
    return min(column.share("hasDigit"), 1 - column.share("flag"), 1 - column.share("email"))


def _postcode(column: Column) -> float:
    short = column.share_of(pl.col("value").str.len_chars() <= 10)
    return min(short, _code(column), 1 - column.share("date"))


# The share of a column's values that could be the concept. One that is not listed is free text.
_FITS: dict[str, Callable[[Column], float]] = {
    **dict.fromkeys(CODES, _code),
    **dict.fromkeys(("phone", "fax"), _shaped("dialable")),
    **dict.fromkeys(("birthDate", "date", "published"), _shaped("date", "year")),
    **dict.fromkeys(("price", "amount", "latitude", "longitude"), _shaped("amount")),
    **dict.fromkeys(("givenName", "familyName", "fullName", "country", "nationality"), _plain_words),
    **dict.fromkeys(("middleName", "honorific", "nameSuffix"), _shaped("words")),
    **dict.fromkeys(
        (*DATE_PARTS, "birthYear", "birthMonth", "birthDay", "status", "addressLine2"), lambda _: 1
    ),
    "email": _shaped("email"),
    "url": _shaped("url", "domain"),
    "updated": _shaped("date"),
    "gender": lambda column: column.share_valid(ValueType.GENDER),
    "postcode": _postcode,
    "houseNumber": _shaped("houseNumber"),
    "coordinates": _shaped("hasDigit"),
}
# What must show in the values before a header with unknown words is believed, as in "program name".
_PROOF = {"givenName": "givenName", "familyName": "familyName", "city": "city", "street": "street"}
_NEVER_LOOSE = frozenset({"region", "category", "status", "price", "date", "description", "title", *CODES})


def _by_header(column: Column) -> Role | None:
    header, concept = column.header, column.header.concept
    if concept is None and header.subject and not header.key and "about" not in header.qualifiers:
        # "Company" or "Customer" alone heads that party's name.
        concept = "name" if not header.loose and column.share("code") < _SOME else None
    if concept is None:
        return None
    if column.distinct == 0:
        return None if header.loose else Role(column, concept, stated=True)

    fit = _FITS.get(concept, _text)(column)
    if header.loose:
        proven = concept not in _PROOF or column.share(_PROOF[concept]) >= _SOME
        believed = fit >= _MOST and proven and concept not in _NEVER_LOOSE
    else:
        # A few bad values are no proof against a header, unless they are plainly something else.
        too_few = column.distinct < _ENOUGH_VALUES and _text(column) >= _MOST
        believed = (fit >= _SOME or too_few) and not _holds_other_text(column, concept)
    if concept == "address" and believed:
        concept = "address" if _whole_addresses(column) else "street"
    return Role(column, concept, stated=not header.loose) if believed else None


def _whole_addresses(column: Column) -> bool:
    return column.share("address") > 0.5 or column.share_of(pl.col("value").str.contains(",")) > 0.5


def _holds_other_text(column: Column, concept: str) -> bool:
    """Whether names, towns or streets stand under one another's header."""
    kinds = ("givenName", "familyName", "city")
    if concept not in kinds or column.distinct < 4 * _ENOUGH_VALUES:
        return False
    other = max(column.share(kind) for kind in kinds if kind != concept)
    return column.share("street") >= _MOST or (other >= 0.4 and column.share(concept) < 0.05)


def _by_values(columns: list[Column], known: list[Role]) -> Iterator[Role]:
    """Gives each concept that no header has claimed to the column that most looks like it."""
    taken = {role.concept for role in known}
    if taken & {"address", "street"}:
        taken |= {"address", "street"}
    if any(role.concept in ("name", "fullName") and role.subject != "Organization" for role in known):
        taken |= NAMES
    left = [column for column in columns if column.distinct and not column.header.key]
    left += [column for column in columns if column.header.key and column.share("email") >= _MOST]
    for concept, likeness in _LIKENESS.items():
        if concept in taken or (concept in ("fullName", "name") and taken & NAMES):
            continue
        if concept in _ONLY_OF_PEOPLE and not taken & NAMES:
            continue
        open_to_it = [c for c in left if concept in ("email", "url") or _says_nothing_true(c)]
        scored = [(likeness(column), column) for column in open_to_it]
        score, best = max(scored, key=lambda pair: round(pair[0], 1), default=(0.0, None))
        if best and score >= 1 and not (concept == "url" and _links_to_files(best)):
            left.remove(best)
            taken.add(concept)
            yield Role(best, concept, stated=False)
    yield from _places_by_position(left, columns, taken)


def _says_nothing_true(column: Column) -> bool:
    """The header is cryptic, or names something that the values are not."""
    header = column.header
    if header.concept is None:
        return "about" not in header.qualifiers and not header.subjects
    return not header.loose or _FITS.get(header.concept, _text)(column) < _SOME


def _links_to_files(column: Column) -> bool:
    return column.share_of(pl.col("value").str.contains(r"(?i)\.(?:jpe?g|png|gif|svg|webp|pdf)$")) >= _SOME


def _at_least(shape: str, share: float, distinct: int = 1) -> Callable[[Column], float]:
    return lambda column: column.share(shape) / share if column.distinct >= distinct else 0


def _genders(column: Column) -> float:
    if not 2 <= column.distinct <= 10 or column.share("words") < _MOST or column.share("flag") >= _SOME:
        return 0
    read = column.cleaned(ValueType.GENDER)
    return len(read) / len(column.values) / 0.9 if {"female", "male"} <= set(read) else 0


def _countries(column: Column) -> float:
    # Half of the two-letter codes of American states are also those of countries.
    if column.share("words") < _MOST or max(column.share("state"), column.share("flag")) >= 0.9:
        return 0
    return column.share_valid(ValueType.COUNTRY) / 0.85 if column.distinct <= 250 else 0


def _birth_dates(column: Column) -> float:
    """Dates of birth reach back decades further than those of a business do."""
    if column.share("date") < _MOST or column.distinct < 2:
        return 0
    years = column.cleaned(ValueType.BIRTH_DATE).str.head(4).cast(pl.Int32, strict=False).drop_nulls().sort()
    return (column.profile.today.year - years[len(years) // 2]) / 25 if len(years) else 0


def _whole_names(column: Column) -> float:
    return column.share("person") / 0.4 if column.share("couldBePerson") >= _MOST else 0


# From the surest to the least sure. A likeness of 1 or more is enough.
_LIKENESS: dict[str, Callable[[Column], float]] = {
    "email": _at_least("email", _MOST),
    "url": _at_least("url", _MOST),
    "coordinates": _at_least("coordinates", _MOST),
    "phone": _at_least("phone", 0.6),
    "postcode": _at_least("postcode", _MOST),
    "address": _at_least("address", 0.5),
    "street": _at_least("street", 0.4),
    "gender": _genders,
    "givenName": _at_least("givenName", 0.3, distinct=2),
    "familyName": _at_least("familyName", 0.1, distinct=2),
    "fullName": _whole_names,
    "name": _at_least("organization", 0.4),
    "honorific": _at_least("honorific", 0.8, distinct=2),
    "birthDate": _birth_dates,
    "city": _at_least("city", 0.25),
    "region": _at_least("state", 0.9, distinct=2),
    "country": _countries,
}
_ONLY_OF_PEOPLE = frozenset({"birthDate", "honorific"})


def _places_by_position(left: list[Column], columns: list[Column], taken: set[str]) -> Iterator[Role]:
    """Surnames, towns, postcodes and degrees that no list knows, told by the column that they follow."""
    if not columns:
        return
    order = list(columns[0].profile.columns.values())
    free = {column for column in left if _says_nothing_true(column)}

    def following(shape: str, share: float, reach: int) -> list[Column]:
        anchors = (i for i, c in enumerate(order) if not c.header.foreign and c.share(shape) >= share)
        start = next(anchors, len(order)) + 1
        return [column for column in order[start : start + reach] if column in free]

    candidates: dict[str, list[Column]] = {}
    if "givenName" in taken:
        beside = following("givenName", 0.3, 1)
        candidates["familyName"] = [c for c in beside if c.share("words") >= _MOST and c.variety >= _SOME]
    if "street" in taken:
        beside = following("street", 0.4, 3)
        candidates["postcode"] = [c for c in beside if c.share("shortCode") >= 0.8]
        candidates["city"] = [
            c
            for c in beside[:2]
            if _plain_words(c) >= 0.9 and c.share("organization") + c.share("person") < _SOME
        ]
    for column in following("degrees", 0.9, 1):
        before = order[order.index(column) - 1]
        if before in free and column.share("degrees") >= 0.9 and taken & {"street", "city", "name"}:
            candidates |= {"latitude": [before], "longitude": [column]}
    for concept, found in candidates.items():
        if concept not in taken and found and found[0] in free:
            free.remove(found[0])
            yield Role(found[0], concept, stated=False)


def _with_name_parts(roles: list[Role]) -> list[Role]:
    """A short "name" beside one part of a name is the other part, as with Vorname and Name."""
    parts = {role.concept for role in roles} & {"givenName", "familyName"}
    if len(parts) != 1:
        return roles
    missing = "familyName" if "givenName" in parts else "givenName"
    for index, role in enumerate(roles):
        of_person = role.concept == "name" and role.subject not in ("Organization", "Site", "Product")
        if of_person and role.column.share("oneWord") >= 0.4 * bool(role.column.distinct):
            return [*roles[:index], Role(role.column, missing, role.stated), *roles[index + 1 :]]
    return roles
