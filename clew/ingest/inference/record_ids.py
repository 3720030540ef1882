"""Finds the column of record ids. Rows that share an id replace each other, so in doubt there is none."""

from collections.abc import Iterator
from itertools import takewhile

import polars as pl

from clew.clean.detection import Probe, hint_for, masked
from clew.ingest.inference.profiles import Column, Profile
from clew.ingest.inference.roles import Role
from clew.ingest.inference.words import squashed
from clew.model.policies import DEFAULTS
from clew.model.vocabulary import GENERAL_TYPE

# The subjects that an id column of each core type can be named after.
_SUBJECTS = {
    "Person": ("Person", "Contact", "Customer", "Supplier", "Account"),
    "Organization": ("Organization", "Site", "Customer", "Supplier", "Account"),
    "Place": ("Place", "Site"),
    "Product": ("Product",),
    "Document": ("Document",),
    "Transaction": ("Transaction", "Account"),
}
_FAULTS_TOLERATED = 0.03
_ROWS_TO_TRUST_VALUES = 20  # In fewer, a column is too often distinct by chance.
_CHARACTERS_TO_TRUST = 6
_CELLS_SCREENED = 50
_CLEAR, _LIKELY, _POSSIBLE = 3, 2, 1


def find_id(profile: Profile, roles: list[Role], type_name: str, core_type: str) -> str | None:
    concepts = {role.column: role.concept for role in roles}
    claims = {
        column: _claim(column, concepts.get(column), type_name, core_type)
        for column in profile.columns.values()
        if not column.listed and not column.header.foreign
    }
    # Where rows name goods, a repeated invoice number marks another line, and is no fault to put up with.
    itemised = core_type == "Transaction" and any(r.subject == "Product" or r.concept == "sku" for r in roles)
    strongest = max(claims.values(), default=0)
    for column, claim in sorted(claims.items(), key=lambda pair: (-pair[1], not _is_bare(pair[0]))):
        # Where the column that is called the id has failed, one that merely looks like an id is no safer.
        outranked = claim == _POSSIBLE and strongest > _POSSIBLE
        lenient = claim == _CLEAR and not itemised
        if claim and not outranked and not _is_masked(column) and _identifies(column, lenient=lenient):
            return column.name
    return None


def column_of_ids(profile: Profile, ids: pl.Series, likeliest: str | None) -> str | None:
    """The column that repeats the ids that rows came with, unless it may do so by chance."""
    names = [name for name, column in profile.columns.items() if column.repeats(ids)]
    if likeliest in names:
        return likeliest
    telling = ids.n_unique() > 2 or (ids.str.len_chars() >= _CHARACTERS_TO_TRUST).all()
    return names[0] if names and telling else None


def is_row_number(column: Column) -> bool:
    """Whether it is the index that an export left behind, which the next export will number anew."""
    header = column.header
    if header.concept or header.subjects or column.share("digits") < 1:
        return False
    if "index" in header.qualifiers or not any(map(str.isalnum, column.name)):
        return is_counter(column.raw)
    first = column.name == column.profile.rows.columns[0]
    return first and not header.key and bool((column.raw == "0").any()) and is_counter(column.raw)


def is_counter(cells: pl.Series) -> bool:
    """Whether the values number a range with few gaps, so that any other count is bound to share them."""
    numbers = cells.str.extract(r"([0-9]{1,18})\s*$").cast(pl.Int64).drop_nulls()
    if len(numbers) == 0 or 2 * len(numbers) < (cells != "").sum():
        return False
    span = numbers.to_frame("n").select(pl.col("n").max() - pl.col("n").min() + 1).item()
    return bool(span <= 20 * numbers.n_unique())


def _is_masked(column: Column) -> bool:
    """Whether it holds card numbers or secrets, which no policy can mask in a record's id."""
    cells = column.raw.head(_CELLS_SCREENED).drop_nulls()
    hiding = (detector for detector, action in DEFAULTS.items() if action.hides)
    probes = [Probe(detector, hint_for(detector, (column.name,), frozenset())) for detector in hiding]
    return 2 * sum(masked(cell, probes) != cell for cell in cells) > len(cells)


def _claim(column: Column, concept: str | None, type_name: str, core_type: str) -> int:
    """How strongly the header, or failing that the values, say that this is the row's own id."""
    header, profile = column.header, column.profile
    if concept == "sku" and core_type == "Product":
        return _LIKELY
    if concept not in (None, "houseNumber") or "about" in header.qualifiers or is_row_number(column):
        return 0
    if max(column.share("email"), column.share("phone")) >= 0.5:
        return 0
    if header.key or concept == "houseNumber":
        if _is_own_key(column, type_name, core_type):
            if profile.title.subject == "Contact" and header.subject in ("Customer", "Supplier", "Account"):
                return _LIKELY  # One customer may have several contacts.
            if "id" in header.qualifiers or header.words:
                return _CLEAR
            # A bare "No." that counts from 1 numbers the lines of a list.
            leads = all(map(is_row_number, _before(column)))
            return _LIKELY if leads and not (column.raw == "1").any() else 0
        if header.subject or "lookup" in header.qualifiers:
            return 0
    if not _is_first(column) or profile.rows.height < _ROWS_TO_TRUST_VALUES or header.concept:
        return 0
    return _POSSIBLE if column.share("code") >= 0.95 and column.share("date") < 0.5 else 0


def _is_own_key(column: Column, type_name: str, core_type: str) -> bool:
    header, title = column.header, column.profile.title
    if header.words and header.words <= {*title.words, squashed(type_name)}:
        return True
    if "lookup" in header.qualifiers:
        # Only a list of the addresses or the categories themselves has such an id for its own.
        return core_type in ("Place", GENERAL_TYPE) and next(_before(column), None) is None
    if header.loose or header.subject is None:
        return not header.loose and header.qualifiers <= {"id", "code", "itself"}
    if title.subject == header.subject == "Transaction":
        # A payment's invoice_id is not its own, though both are transactions. Stems allow for inflection.
        return any(
            word[:5] == other[: len(word)][:5] and not _has_parts(other)
            for word in header.words
            for other in title.words
        )
    if title.subject == header.subject:
        return True
    if header.subject not in _SUBJECTS.get(core_type, ()):
        return False
    # A store_id or a company_id may well lead a person's own.
    return _is_first(column, but_for=("Site", "Place", "Organization") if core_type == "Person" else ())


def _has_parts(word: str) -> bool:
    return word.endswith(("line", "item", "detail"))


def _is_bare(column: Column) -> bool:
    return column.header.qualifiers == {"id"} and not column.header.words


def _is_first(column: Column, but_for: tuple[str, ...] = ()) -> bool:
    """Whether no rival key comes before it, and nothing else unless it is a key itself."""
    rivals = (other for other in _before(column) if _could_be_id(other, but_for) or not column.header.key)
    return all(map(is_row_number, rivals))


def _could_be_id(column: Column, but_for: tuple[str, ...]) -> bool:
    header = column.header
    return header.key and not (header.foreign or "lookup" in header.qualifiers or header.subject in but_for)


def _before(column: Column) -> Iterator[Column]:
    return takewhile(lambda other: other is not column, column.profile.columns.values())


def _identifies(column: Column, *, lenient: bool) -> bool:
    rows = column.profile.rows.height
    if rows and not column.distinct:
        return False
    cells = column.raw.str.strip_chars()
    filled = (cells != "").fill_null(False)
    blanks = rows - int(filled.sum())
    distinct = cells.filter(filled).hash().n_unique()
    repeats = rows - blanks - distinct
    if repeats:
        # A row that is repeated whole loses nothing.
        repeats = column.profile.digests.filter(filled).n_unique() - distinct
    allowed = max(1, int(_FAULTS_TOLERATED * rows)) if lenient else 0
    return blanks <= allowed and repeats <= allowed and (repeats == 0 or distinct >= 3 * repeats)
