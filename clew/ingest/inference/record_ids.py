"""Finds the column of record ids. Rows that share an id replace each other, so in doubt there is none."""

import polars as pl

from clew.ingest.inference.profiles import Column, Profile
from clew.ingest.inference.roles import Role
from clew.ingest.inference.words import squashed

# The subjects that an id column of each core type can be named after.
_SUBJECTS = {
    "Person": ("Person", "Contact", "Customer", "Supplier", "Account"),
    "Organization": ("Organization", "Site", "Customer", "Supplier", "Account"),
    "Place": ("Place", "Site"),
    "Product": ("Product",),
    "Document": ("Document",),
    "Transaction": ("Transaction", "Account"),
}
_FAULTS_TOLERATED = 0.05
_ROWS_TO_TRUST_VALUES = 20  # In fewer, a column is too often distinct by chance.
_CLEAR, _LIKELY, _POSSIBLE = 3, 2, 1


def find_id(profile: Profile, roles: list[Role], type_name: str, core_type: str) -> str | None:
    concepts = {role.column: role.concept for role in roles}
    claims = {
        column: _claim(column, concepts.get(column), type_name, core_type)
        for column in profile.columns.values()
        if not column.listed and not column.header.foreign
    }
    strongest = max(claims.values(), default=0)
    for column, claim in sorted(claims.items(), key=lambda pair: -pair[1]):
        # Where the column that is called the id has failed, one that merely looks like an id is no safer.
        outranked = claim == _POSSIBLE and strongest > _POSSIBLE
        if claim and not outranked and _identifies(column, lenient=claim == _CLEAR):
            return column.name
    return None


def is_row_number(column: Column) -> bool:
    """Whether it is the index that an export left behind, which the next export will number anew."""
    header = column.header
    if header.concept or header.subjects or column.share("digits") < 1:
        return False
    if "index" in header.qualifiers or not any(map(str.isalnum, column.name)):
        return is_counter(column.raw)
    return not header.key and _is_first(column) and is_counter(column.raw) and bool((column.raw == "0").any())


def is_counter(cells: pl.Series) -> bool:
    """Whether the values number a range with few gaps, so that any other count is bound to share them."""
    numbers = cells.str.extract(r"([0-9]{1,18})\s*$").cast(pl.Int64).drop_nulls()
    if len(numbers) == 0 or 2 * len(numbers) < (cells != "").sum():
        return False
    span = numbers.to_frame("n").select(pl.col("n").max() - pl.col("n").min() + 1).item()
    return bool(span <= 20 * numbers.n_unique())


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
            return _CLEAR if "id" in header.qualifiers or header.subject else _LIKELY * _is_first(column)
        if header.subject:
            return 0
    if not _is_first(column) or profile.rows.height < _ROWS_TO_TRUST_VALUES or header.concept:
        return 0
    return _POSSIBLE if column.share("code") >= 0.95 and column.share("date") < 0.5 else 0


def _is_own_key(column: Column, type_name: str, core_type: str) -> bool:
    header, title = column.header, column.profile.title
    if header.words and header.words <= {*title.words, squashed(type_name)}:
        return True
    if header.loose or header.subject is None:
        return not header.loose and not header.words
    if title.subject == header.subject:
        # In order_lines or sales_orders, only the last word says what a row is.
        return not title.loose or _is_first(column)
    return header.subject in _SUBJECTS.get(core_type, ()) and _is_first(column)


def _is_first(column: Column) -> bool:
    """Whether no other key comes before it, and nothing else unless it is a key itself."""
    for other in column.profile.columns.values():
        if other is column:
            return True
        if (other.header.key or not column.header.key) and not is_row_number(other):
            break
    return False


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
