"""Reads single rows of delimited text, telling a quoted line break from a stray quote.

CSV libraries let an unclosed quote run on to the next one, which silently joins the rows between
them. This is for the few rows where that can happen, and for the first rows of a file.
"""

import re
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

from clew.ingest.files import limits

# In a table of one column every line looks like a row, so only their number gives a stray quote away.
_MAX_LINES_OF_LONE_CELL = 8
_NO_CLOSING_QUOTE = re.compile(r'(?:[^"]++|"")*+')
_DIGIT = re.compile(r"\d")


@dataclass(frozen=True)
class Scanned:
    cells: list[str]
    line_count: int = 1
    stray_quote: bool = False


class Scanner:
    """Scans the rows that start on given lines. `width` is the table's, once that is known."""

    def __init__(self, lines: Sequence[str], separator: str, width: int | None = None) -> None:
        self._lines = lines
        self._separator = separator
        self._width = width
        self._most_cells = 2 * width if width else limits.MAX_COLUMNS
        self._text = "".join(lines)
        self._starts = [0, *accumulate(map(len, lines))]
        escaped = re.escape(separator)
        self._cell = re.compile(rf' *+"((?:[^"]++|"")*+)" *+(?![^{escaped}\r\n])|[^{escaped}\r\n]*+')

    def row_at(self, first: int) -> Scanned:
        row = self._scan(first, len(self._text))
        if row.line_count > 1 and (row.stray_quote or self._swallows_rows(first, row)):
            return self._scan(first, self._starts[first + 1])
        return row

    def is_cut_off(self, first: int) -> bool:
        """Whether the quote left open on this line starts a cell that the text ends inside."""
        if not _NO_CLOSING_QUOTE.fullmatch(self._text, self._starts[first + 1]):
            return False
        opening, *others = self._lines[first:]
        return not any(self._looks_like_row(line, opening, self._width) for line in others)

    def _scan(self, first: int, end: int) -> Scanned:
        cells: list[str] = []
        position, stray_quote = self._starts[first], False
        while match := self._cell.match(self._text, position, end):
            cell, position = match[0], match.end()
            if match[1] is not None:
                cell = match[1].replace('""', '"')
            elif cell.startswith('"') and cell.count('"') % 2:
                stray_quote = True
            cells.append(cell)
            if not self._text.startswith(self._separator, position, end):
                break
            # Lines that each close a quote and open another would otherwise be scanned over and over.
            runs_on = position > self._starts[first + 1]
            if len(cells) > self._most_cells and (runs_on or self._width is None):
                stray_quote = runs_on
                break
            position += 1
        return Scanned(cells, max(1, bisect_left(self._starts, position, first) - first), stray_quote)

    def _swallows_rows(self, first: int, row: Scanned) -> bool:
        """Whether the lines of a well-formed row are really rows of their own between two stray quotes."""
        width = self._width or len(row.cells)
        if width == 1:
            return row.line_count > _MAX_LINES_OF_LONE_CELL
        opening, *others = (line for line in self._lines[first : first + row.line_count] if line.strip())
        rows = sum(self._looks_like_row(line, opening, width) for line in others)
        if len(row.cells) != width:
            return rows > 0
        if len(others) == 1 and opening.count(self._separator) != width - 1:
            return False
        # With two columns, one comma makes any line of a cell look like a row, so more is asked.
        if width == 2:
            has_id_and_value = self._starts_with_id(opening) and not opening.rstrip().endswith('"')
            if self._separator not in others[-1] or not (rows > 1 or has_id_and_value):
                return False
        return 2 * rows > len(others)

    def _looks_like_row(self, line: str, model: str, width: int | None) -> bool:
        """Whether the line has a row's cells, starts as the model does, and does not read as prose."""
        may_be_header = self._width is None and not self._starts_with_id(model)
        return (
            line.count(self._separator) + 1 == width
            and (may_be_header or self._starts_with_id(line) == self._starts_with_id(model))
            and (not self._is_spaced(line) or self._is_spaced(model))
        )

    def _starts_with_id(self, line: str) -> bool:
        words = line.partition(self._separator)[0].split()
        return len(words) == 1 and bool(_DIGIT.search(words[0]))

    def _is_spaced(self, line: str) -> bool:
        """Whether a space follows each separator before the first quote, as it does in a sentence."""
        unquoted = line.partition('"')[0]
        return 0 < unquoted.count(self._separator) == unquoted.count(f"{self._separator} ")
