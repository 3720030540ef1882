"""Finds where a table starts among its first rows, and whether it starts with a header."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import median_low
from typing import NamedTuple

SAMPLE_ROWS = 200
_MAX_TITLE_ROWS = 30
_MAX_WIDE_TITLES = 2
_ROWS_COMPARED = 30

_PLACEHOLDERS = frozenset({"", "-", "?", "n/a", "na", "nan", "none", "null", "unknown", "tbd", "#n/a"})
_YEAR = re.compile(r"(19|20)\d\d")
_NUMERIC = re.compile(r"[-+(]?[\d\s.,:/()TZ+-]*\d[\d\s.,:/()TZ+-]*")
_DIGITS = re.compile(r"\d+")


@dataclass(frozen=True)
class Row:
    line: int
    cells: Sequence[str]
    line_count: int = 1

    @cached_property
    def filled(self) -> int:
        return sum(1 for cell in self.cells if cell.strip())


@dataclass(frozen=True)
class Start:
    titles: int
    """How many of the rows lie above the table."""
    has_header: bool


class _Votes(NamedTuple):
    as_header: int
    """How many of a row's cells are words above a column of numbers, dates, emails or codes."""
    as_data: int
    """How many are like the values below them."""


def find_start(rows: Sequence[Row]) -> Start:
    """Takes the first rows that are not blank."""
    titles = 0
    for position in range(1, min(len(rows), _MAX_TITLE_ROWS + 1)):
        if _are_titles(rows[titles:position], rows[position], rows[position + 1 :]):
            titles = position
    return Start(titles, has_header=not looks_like_data(rows[titles], rows[titles + 1 :]))


def looks_like_data(row: Row, below: Sequence[Row]) -> bool:
    as_header, as_data = _votes(row, below)
    return as_data > 2 * as_header


def _are_titles(above: Sequence[Row], row: Row, below: Sequence[Row]) -> bool:
    """Whether the table starts at `row`. When in doubt it does not, since titles are not loaded."""
    if row.cells == above[0].cells or _hold_data(above, below):
        return False
    fullest = max(title.filled for title in above)
    after_gap = row.line > above[-1].line + above[-1].line_count
    if _is_clear_header(row, below):
        return fullest < row.filled or (after_gap and row.filled > 1)
    usual_width = median_low(len(other.cells) for other in [row, *below])
    if fullest == 1 and all(len(title.cells) < min(usual_width, len(row.cells)) for title in above):
        return True
    # With nothing but words below it, a header shows only by being much fuller than what is above.
    much_fuller = fullest < row.filled if after_gap else 2 * fullest < row.filled or fullest == 1 < row.filled
    return much_fuller and len(row.cells) <= usual_width and _votes(row, below).as_data == 0


def _hold_data(rows: Sequence[Row], below: Sequence[Row]) -> bool:
    """Titles are short, as are export details such as `Date,2024-01-31`, and unlike the table's rows."""
    if sum(row.filled > 2 for row in rows) > _MAX_WIDE_TITLES:
        return True
    return any(row.filled > 1 and looks_like_data(row, below) for row in rows)


def _is_clear_header(row: Row, below: Sequence[Row]) -> bool:
    as_header, as_data = _votes(row, below)
    return as_header > 0 and as_data == 0


def _votes(row: Row, below: Sequence[Row]) -> _Votes:
    compared = [other.cells for other in below[:_ROWS_COMPARED] if other.cells != row.cells]
    as_header = as_data = 0
    for position, cell in enumerate(row.cells):
        if cell.strip().lower() in _PLACEHOLDERS:
            continue
        column = [cells[position] for cells in compared if position < len(cells) and cells[position].strip()]
        shape, shapes = _shape(cell), [_shape(value) for value in column]
        if shape is None:
            as_header += 2 * shapes.count(None) < len(shapes)
            as_data += 2 * column.count(cell) > len(column) > 1
        elif shape in shapes or (not compared and shape in {"number", "email"}):
            as_data += 1
        elif shape == "year" and shapes:
            as_header += 1
    return _Votes(as_header, as_data)


def _shape(cell: str) -> str | None:
    """What values of one kind have in common, or None for plain words."""
    cell = cell.strip()
    if _YEAR.fullmatch(cell):
        return "year"
    if len(cell) < 40 and _NUMERIC.fullmatch(cell):
        return "number"
    if "@" in cell[1:] and "." in cell:
        return "email"
    return _DIGITS.sub("0", cell) if _DIGITS.search(cell) else None
