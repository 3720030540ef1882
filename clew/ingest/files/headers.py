"""Finds where a table starts among its first rows, and whether it starts with a header."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median_low

SAMPLE_ROWS = 200
_MAX_TITLE_ROWS = 30
_ROWS_COMPARED = 30

_YEAR = re.compile(r"(19|20)\d\d")
_NUMERIC = re.compile(r"[-+(]?[\d\s.,:/()TZ+-]*\d[\d\s.,:/()TZ+-]*")
_DIGITS = re.compile(r"\d+")


@dataclass(frozen=True)
class Row:
    line: int
    cells: Sequence[str]

    @property
    def filled(self) -> int:
        return sum(1 for cell in self.cells if cell.strip())


@dataclass(frozen=True)
class Start:
    titles: int
    """How many of the rows lie above the table."""
    has_header: bool


def find_start(rows: Sequence[Row]) -> Start:
    """Takes the first rows that are not blank."""
    titles = 0
    for position in range(1, min(len(rows), _MAX_TITLE_ROWS + 1)):
        if _are_titles(rows, titles, position):
            titles = position
    return Start(titles, has_header=not looks_like_data(rows[titles], rows[titles + 1 :]))


def looks_like_data(row: Row, below: Sequence[Row]) -> bool:
    as_header, as_data = _votes(row, below)
    return as_data > 2 * as_header


def _are_titles(rows: Sequence[Row], first: int, end: int) -> bool:
    """Whether the table starts at `end` rather than at `first`."""
    above, row, below = rows[first:end], rows[end], rows[end + 1 :]
    fullest = max(title.filled for title in above)
    if fullest > row.filled:
        return False
    after_gap = row.line > above[-1].line + 1
    if fullest == row.filled and not after_gap:
        return False
    if _is_clear_header(row, below):
        return not _is_clear_header(above[0], rows[first + 1 :]) or fullest < row.filled
    usual_width = median_low(len(other.cells) for other in rows[end:])
    if fullest == 1 and usual_width > max(len(title.cells) for title in above):
        return True
    # With nothing but words below it, a header shows only by being much fuller than what is above.
    much_fuller = fullest < row.filled and (after_gap or 2 * fullest < row.filled)
    under_header = _is_clear_header(above[0], rows[first + 1 :]) and fullest > 1
    return much_fuller and len(row.cells) <= usual_width and not under_header and not _votes(row, below)[1]


def _is_clear_header(row: Row, below: Sequence[Row]) -> bool:
    as_header, as_data = _votes(row, below)
    return as_header > 0 and as_data == 0


def _votes(row: Row, below: Sequence[Row]) -> tuple[int, int]:
    """How many cells are words above values, as in a header, and how many are like the values below."""
    compared = [other.cells for other in below[:_ROWS_COMPARED] if other.cells != row.cells]
    as_header = as_data = 0
    for position, cell in enumerate(row.cells):
        if not cell.strip():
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
    return as_header, as_data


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
