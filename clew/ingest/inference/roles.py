"""Decides what each column holds: by its header if the values bear it out, and otherwise by the values."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import polars as pl

from clew.ingest.inference.headers import CODES, DATE_PARTS
from clew.ingest.inference.likeness import MOST, NAMES, SOME, recognise
from clew.ingest.inference.profiles import Column, Profile
from clew.ingest.inference.shapes import POSTCODES
from clew.model.vocabulary import ValueType

PARTY_SUBJECTS = frozenset({"Person", "Contact", "Customer", "Supplier", "Organization", "Site"})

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
    for before, column in pairwise(columns):
        if (
            before.name in roles
            and roles[before.name].concept == "street"
            and _is_house_number(column, before)
        ):
            roles[column.name] = Role(column, "houseNumber", stated=False)
    for role in _by_values([c for c in columns if c.name not in roles], list(roles.values())):
        roles[role.column.name] = role
    in_order = [roles[name] for name in profile.columns if name in roles]
    return _with_streets(_with_name_parts(in_order))


def _shaped(*shapes: str) -> Callable[[Column], float]:
    return lambda column: max(column.share(shape) for shape in shapes)


def _text(column: Column) -> float:
    return 1 - max(column.share(shape) for shape in (*_UNMISTAKABLE, "phone", "digits", "flag"))


def _plain_words(column: Column) -> float:
    return min(column.share("words"), 1 - column.share("flag"))


def _code(column: Column) -> float:
    return min(column.share("hasDigit"), 1 - column.share("flag"), 1 - column.share("email"))


def _dates(column: Column) -> float:
    common = max(column.share("date"), column.share("year"))
    return common if common >= MOST else column.share_valid(ValueType.DATE)


def _postcode(column: Column) -> float:
    short = column.share_of(pl.col("value").str.len_chars() <= 10)
    return min(short, _code(column), 1 - column.share("date"))


# The share of a column's values that could be the concept. One that is not listed is free text.
_FITS: dict[str, Callable[[Column], float]] = {
    **dict.fromkeys(CODES, _code),
    **dict.fromkeys(("phone", "fax"), _shaped("dialable")),
    **dict.fromkeys(("birthDate", "date", "published"), _dates),
    **dict.fromkeys(("price", "amount", "balance", "latitude", "longitude"), _shaped("amount")),
    **dict.fromkeys(("givenName", "familyName", "fullName", "country", "nationality"), _plain_words),
    **dict.fromkeys(("middleName", "surnamePrefix", "honorific", "nameSuffix"), _shaped("words")),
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
        concept = "name" if not header.loose and column.share("code") < SOME else None
    if concept is None:
        return None
    if column.distinct == 0:
        return None if header.loose else Role(column, concept, stated=True)

    if concept == "birthDate" and column.share("dayNumber") >= MOST:
        concept = "birthDay"
    fit = _FITS.get(concept, _text)(column)
    if header.loose:
        proven = concept not in _PROOF or column.share(_PROOF[concept]) >= SOME
        believed = fit >= MOST and proven and concept not in _NEVER_LOOSE
    else:
        # A few bad values are no proof against a header, unless they are plainly something else.
        too_few = column.distinct < _ENOUGH_VALUES and _text(column) >= MOST
        believed = (fit >= SOME or too_few) and not _holds_other_text(column, concept)
    return Role(column, concept, stated=not header.loose) if believed else None


def _is_house_number(column: Column, street: Column) -> bool:
    """A bare "number" is that of the house when it follows a street that has none."""
    bare = column.header.key and not column.header.words and "id" not in column.header.qualifiers
    return bare and column.share("houseNumber") >= MOST and street.share("hasDigit") < SOME


def _with_streets(roles: list[Role]) -> list[Role]:
    """An "address" is only its first line unless its values, or a street beside it, show it to be whole."""
    beside = {(role.concept, role.subject) for role in roles}

    def is_street(role: Role) -> bool:
        column = role.column
        if column.share("address") > 0.5 or ("street", role.subject) in beside:
            return False
        continued = column.share_of(pl.col("value").str.contains(f",| [0-9]{{5}} |. {POSTCODES['GB']}"))
        return ("city", role.subject) in beside or (continued <= 0.5 and column.distinct > 0)

    return [replace(r, concept="street") if r.concept == "address" and is_street(r) else r for r in roles]


def _holds_other_text(column: Column, concept: str) -> bool:
    """Whether names, towns or streets stand under one another's header."""
    kinds = ("givenName", "familyName", "city")
    if concept not in kinds or column.distinct < 4 * _ENOUGH_VALUES:
        return False
    other = max(column.share(kind) for kind in kinds if kind != concept)
    return column.share("street") >= MOST or (other >= 0.4 and column.share(concept) < 0.05)


def _by_values(columns: list[Column], known: list[Role]) -> Iterator[Role]:
    taken = {role.concept for role in known if role.concept != "name" or role.subject != "Organization"}
    if "street" in taken:
        taken.add("address")
    if taken & {"name", "fullName"}:
        taken |= NAMES
    if any(role.concept in NAMES for role in known):
        taken.add("name")
    filled = [column for column in columns if column.distinct]
    cryptic = [column for column in filled if _says_nothing_true(column)]
    for column, concept in recognise(filled, cryptic, taken).items():
        yield Role(column, concept, stated=False)


def _says_nothing_true(column: Column) -> bool:
    """The header is cryptic, or names something that the values are not."""
    header = column.header
    if header.concept is None:
        return not (header.key or header.subjects or "about" in header.qualifiers)
    return not header.loose or _FITS.get(header.concept, _text)(column) < SOME


def _with_name_parts(roles: list[Role]) -> list[Role]:
    """A short "name" beside one part of a name is the other part, as with Vorname and Name."""
    parts = {role.concept for role in roles} & {"givenName", "familyName"}
    if len(parts) != 1:
        return roles
    missing = "familyName" if "givenName" in parts else "givenName"
    for index, role in enumerate(roles):
        of_person = role.concept == "name" and role.subject in (None, "Person", "Contact", "Customer")
        if of_person and role.column.share("oneWord") >= 0.4 * bool(role.column.distinct):
            return [*roles[:index], Role(role.column, missing, role.stated), *roles[index + 1 :]]
    return roles
