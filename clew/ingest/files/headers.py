"""Finds where a table starts among its first rows, and whether it starts with a header."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import median_low
from typing import NamedTuple

from clew.ingest.files.labels import Wording, states_type, wording

SAMPLE_ROWS = 200
_MAX_TITLE_ROWS = 30
_MAX_WIDE_TITLES = 2
_ROWS_COMPARED = 30
_COLUMNS_COMPARED = 100
_WORDINGS_COMPARED = 10
_FEWEST_ALIKE = 5
_SLIPS = 0.1
_LONGEST_IDENTIFIER = 100
_USES_OF_CATEGORY = 20

_PLACEHOLDERS = frozenset({"", "-", "?", "n/a", "na", "nan", "none", "null", "unknown", "tbd", "#n/a"})
_YEAR = re.compile(r"(19|20)\d\d")
_NUMERIC = re.compile(r"[-+(]?[\d\s.,:/()TZ+-]*\d[\d\s.,:/()TZ+-]*")
_DIGITS = re.compile(r"\d+")
_PERIOD = re.compile(r"(19|20)\d\d[-/.][01]\d([-/.][0-3]\d)?")
_IDENTIFIER = re.compile(
    r"(?=.*(_|[a-z]{3}[A-Z]|\d))\w+|\w+ (\d+|[A-Z])|[a-z]{1,2}|[A-Z]{1,2}|(?i:[b-df-hj-np-tv-xz]+)"
)

# The weight of one cell's evidence. Two numbers above numbers do not outweigh one clear header.
_SURE, _CLEAR, _FAIR, _SOME, _SLIGHT = 16, 9, 6, 4, 1
_KNOWN_VALUES = (Wording.LIKE_NAME, Wording.VALUE)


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
    in_doubt: bool = False
    """Nothing shows what the first row is. As data, it is neither lost nor written to a mapping file."""


class _Style(NamedTuple):
    case: str
    coded: bool
    """Written as programmers write names: c1, xq, FLD_07, custNm, Col 1."""


class _Votes(NamedTuple):
    as_header: int = 0
    """For words above numbers, dates, emails or codes, and for usual headers."""
    as_unlike: int = 0
    """For unknown words in another style than those below."""
    as_data: int = 0
    """For cells with the form of those below, that come again there, or that are known names or places."""
    as_alike: int = 0
    """For unknown words in the style of those below, as a header in an unknown language may be too."""

    @property
    def is_data(self) -> bool:
        against = self.as_data + min(self.as_alike, _SOME)
        return against > 0 and against >= self.as_header + self.as_unlike


def find_start(rows: Sequence[Row], header: bool | None) -> Start:
    """Takes the first rows that are not blank, and what the user has said of a header, if anything."""
    titles = 0
    for position in range(1, min(len(rows), _MAX_TITLE_ROWS + 1)):
        if _are_titles(rows[titles:position], rows[position], rows[position + 1 :]):
            titles = position
    if header is not None:
        return Start(titles, has_header=header)
    votes = _votes(rows[titles], rows[titles + 1 :])
    return Start(titles, has_header=not votes.is_data, in_doubt=votes.is_data and not votes.as_data)


def looks_like_data(row: Row, below: Sequence[Row]) -> bool:
    return _votes(row, below).is_data


def _are_titles(above: Sequence[Row], row: Row, below: Sequence[Row]) -> bool:
    """Whether the table starts at `row`. When in doubt it does not, since titles are not loaded."""
    if row.cells == above[0].cells or _hold_data(above, below):
        return False
    fullest = max(title.filled for title in above)
    after_gap = row.line > above[-1].line + above[-1].line_count
    if fullest >= row.filled and not after_gap and fullest > 1:
        return (
            _is_usual_header(row) and not any(map(_is_usual_header, above)) and not _votes(row, below).as_data
        )
    votes = _votes(row, below)
    if votes.as_header >= _CLEAR and not votes.as_data:
        return fullest < row.filled or (after_gap and (row.filled > 1))
    usual_width = median_low(len(other.cells) for other in [row, *below])
    if fullest == 1 and all(len(title.cells) < min(usual_width, len(row.cells)) for title in above):
        return True
    # With nothing but words below it, a header shows only by being much fuller than what is above.
    much_fuller = fullest < row.filled if after_gap else 2 * fullest < row.filled or fullest == 1 < row.filled
    return much_fuller and len(row.cells) <= usual_width and not votes.is_data


def _is_usual_header(row: Row) -> bool:
    return row.filled > 1 and all(wording(cell) is Wording.HEADER for cell in row.cells if cell.strip())


def _hold_data(rows: Sequence[Row], below: Sequence[Row]) -> bool:
    """Titles are short, as are export details such as `Date,2024-01-31`, and unlike the table's rows."""
    if sum(row.filled > 2 for row in rows) > _MAX_WIDE_TITLES:
        return True
    votes = (_votes(row, below) for row in rows if row.filled > 1)
    return any(each.is_data and each.as_data for each in votes)


def _votes(row: Row, below: Sequence[Row]) -> _Votes:
    others = [other.cells for other in below if other.cells != row.cells]
    votes = [_Votes()]
    # Where files were joined the header comes again, and in a narrow table so do rows.
    repeats = len(below) - len(others)
    for position, cell in enumerate(map(str.strip, row.cells[:_COLUMNS_COMPARED])):
        if cell.lower() not in _PLACEHOLDERS:
            column = (cells[position].strip() for cells in others if position < len(cells))
            votes.append(_vote(cell, list(filter(None, column)), repeats, alone=not others))
    return _Votes(*map(sum, zip(*votes, strict=True)))


def _vote(cell: str, column: Sequence[str], repeats: int, alone: bool) -> _Votes:
    """`column` leaves out the `repeats` of the whole row. `alone`: the table has no other row."""
    compared = column[:_ROWS_COMPARED]
    shape, shapes = _shape(cell), [_shape(value) for value in compared]
    if shape is None and 2 * shapes.count(None) < len(shapes):
        return _Votes(as_header=_CLEAR)
    if shape is None:
        return _vote_on_words(cell, column, repeats)
    if shape in shapes or (alone and shape in {"number", "period", "email"}):
        return _Votes(as_data=_SURE if shape == "email" else _SOME)
    if (shape == "year" and shapes) or (shape in {"period", "email"} and set(shapes) == {"number"}):
        return _Votes(as_header=_CLEAR)
    if shape in {"number", "year", "period"}:
        return _Votes()
    if len(set(shapes)) == 1 and _IDENTIFIER.fullmatch(cell):
        return _Votes(as_unlike=_SOME)
    if shapes and None not in shapes and len(_DIGITS.findall(cell)) > 1:
        return _Votes(as_alike=_SOME)
    return _vote_on_words(cell, column, repeats)


def _vote_on_words(cell: str, column: Sequence[str], repeats: int) -> _Votes:
    kind = wording(cell)
    if kind is Wording.PERSONAL:
        return _Votes(as_data=_SURE)
    # A usual header may come once more by chance.
    if column.count(cell) > (kind is Wording.HEADER):
        return _Votes(as_data=_FAIR)
    if states_type(cell) and any(map(states_type, column[:_WORDINGS_COMPARED])):
        return _Votes(as_data=_FAIR)
    if kind is Wording.HEADER:
        return _Votes(as_header=_CLEAR)
    # Quill Company above Acme Company is one more of the same.
    if kind is Wording.LIKE_HEADER and kind not in map(wording, column[:_WORDINGS_COMPARED]):
        return _Votes(as_header=_SOME)
    styles = [_style(value) for value in column] or [_Style("mixed", coded=False)]
    style = _style(cell)
    # A few values look like codes by a slip of the finger.
    if styles.count(style) <= (_SLIPS * len(styles) if style.coded else 0):
        return _Votes(as_unlike=0 if kind in _KNOWN_VALUES else _SOME)
    if kind in _KNOWN_VALUES:
        return _Votes(as_data=_FAIR)
    if not repeats and _stands_out(cell, column):
        return _Votes(as_unlike=_SOME)
    return _Votes(as_alike=_SOME if " " in cell else _SLIGHT)


def _style(cell: str) -> _Style:
    case = "lower" if cell.islower() else "upper" if cell.isupper() else "mixed"
    return _Style(case, coded=bool(_IDENTIFIER.fullmatch(cell[:_LONGEST_IDENTIFIER])))


def _stands_out(cell: str, column: Sequence[str]) -> bool:
    """Whether it is one word above phrases, or the only one of its kind above a few values that repeat."""
    lone_word = " " not in cell and len(column) >= _FEWEST_ALIKE and all(" " in value for value in column)
    return lone_word or 0 < _USES_OF_CATEGORY * len(set(column)) <= len(column)


def _shape(cell: str) -> str | None:
    """What values of one kind have in common, or None for plain words."""
    cell = cell.strip()
    if _YEAR.fullmatch(cell):
        return "year"
    if _PERIOD.fullmatch(cell):
        return "period"
    if len(cell) < 40 and _NUMERIC.fullmatch(cell):
        return "number"
    if "@" in cell[1:] and "." in cell:
        return "email"
    return _DIGITS.sub("0", cell) if _DIGITS.search(cell) else None
