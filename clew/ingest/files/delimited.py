"""Reads CSV and its relatives: Polars parses the regular lines, and only the others are looked at singly."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from clew.ingest.files import limits
from clew.ingest.files.content import split_lines
from clew.ingest.files.dialects import Dialect, find_dialect
from clew.ingest.files.quoting import Scanned, Scanner
from clew.ingest.files.rejects import Reject
from clew.model.errors import InputError
from clew.model.tables import Batch, Table

_SAMPLE_LINES = 2_000
_MAX_LINES_OF_ROW = 50_000


def read_delimited(text: str, usual_separator: str, header: bool | None) -> Iterator[Table]:
    lines = split_lines(text)
    del text
    filled = lines.str.contains(r"[^\s,;|]").arg_true()
    if len(filled) and (
        dialect := find_dialect(lines.head(filled[0] + _SAMPLE_LINES).to_list(), usual_separator, header)
    ):
        yield Table(_batches(lines, dialect), notes=dialect.grid.notes)


def _batches(lines: pl.Series, dialect: Dialect) -> Iterator[Batch]:
    regular = _regular_line(dialect)
    size = limits.batch_rows(dialect.width)
    start, is_last = dialect.body, False
    while not is_last:
        rows = lines.slice(start, size)
        numbers = pl.int_range(start + 1, start + 1 + len(rows), dtype=pl.UInt32, eager=True).alias("line")
        repairs = _Repairs(lines, start, dialect)
        cells = _parse_if_plain(rows, dialect)
        if cells is None:
            if irregular := (~rows.str.contains(regular)).arg_true().to_list():
                rows = repairs.apply(rows, irregular)
                rows, numbers = rows.drop_nulls(), numbers.filter(rows.is_not_null())
            cells = _parse(_joined(rows, dialect), dialect, ragged=True)
        start += max(size, repairs.lines_read)
        is_last = start >= len(lines)
        yield dialect.grid.batch(cells, numbers, repairs.rejects, is_last)


def _regular_line(dialect: Dialect) -> str:
    """Matches a whole line that is one row, of a fitting width, quoted as RFC 4180 has it."""
    separator = rf"\x{ord(dialect.separator):02x}"
    cell = rf'(?:"(?:[^"]|"")*"|[^"\r\n{separator}]*)'
    spare = f"{separator}*" if dialect.spare_separators else ""
    return (
        rf"^{cell}(?:{separator}{cell}){{{dialect.fewest_cells - 1},{dialect.width - 1}}}{spare}(?:\r?\n|\r)$"
    )


def _parse_if_plain(rows: pl.Series, dialect: Dialect) -> list[pl.Series] | None:
    """Spares matching each line: with no quotes, the right sum of cells and no long row, none is short."""
    if rows.head(_SAMPLE_LINES).str.contains('"', literal=True).any():
        return None
    content = _joined(rows, dialect)
    separators = np.count_nonzero(np.frombuffer(content, np.uint8) == ord(dialect.separator))
    # At the very end of a text, Polars overlooks a spare separator.
    if b'"' in content or not content.endswith(b"\n") or separators != (len(rows) + 1) * (dialect.width - 1):
        return None
    try:
        return _parse(content, dialect, ragged=False)
    except (pl.exceptions.ComputeError, pl.exceptions.SchemaError):
        return None


def _joined(rows: pl.Series, dialect: Dialect) -> bytes:
    # A header of our own keeps Polars from looking for a byte-order mark or compression in the first row.
    header = dialect.separator.join(f"c{position}" for position in range(dialect.width))
    if rows.str.ends_with("\r").any():
        rows = rows.str.replace(r"\r$", "\n")
    content: bytes = (
        pl.concat([pl.Series(rows.name, [f"{header}\n"]), rows]).str.join("").cast(pl.Binary).item()
    )
    return content


def _parse(content: bytes, dialect: Dialect, ragged: bool) -> list[pl.Series]:
    cells = pl.read_csv(
        content,
        separator=dialect.separator,
        infer_schema=False,
        empty_string_is_null=False,
        truncate_ragged_lines=ragged,
    )
    return cells.get_columns()


class _Repairs:
    """Makes one batch's irregular lines regular, and sets aside the rows that cannot be."""

    def __init__(self, lines: pl.Series, start: int, dialect: Dialect) -> None:
        self._all_lines = lines
        self._start = start
        self._dialect = dialect
        self.rejects: list[Reject] = []
        self.lines_read = 0

    def apply(self, rows: pl.Series, irregular: Sequence[int]) -> pl.Series:
        """The rows, with null for each line that is rejected or that continues the row above."""
        # The last row may run on past the batch.
        lines = self._all_lines.slice(self._start, len(rows) + _MAX_LINES_OF_ROW).to_list()
        scanner = Scanner(lines, self._dialect.separator, self._dialect.width)
        replacements: dict[int, str | None] = {}
        for position in irregular:
            if position < self.lines_read:
                continue
            row = scanner.row_at(position)
            self.lines_read = position + row.line_count
            replacements.update(dict.fromkeys(range(position, min(self.lines_read, len(rows)))))
            if not "".join(row.cells).strip():
                continue
            if not row.stray_quote and self._dialect.fits(row.cells):
                replacements[position] = self._regular(row.cells)
                continue
            line = self._start + position + 1
            if not lines[-1].endswith(("\n", "\r")):
                self._check_not_cut_off(row, line, scanner)
            text = "".join(lines[position : self.lines_read]).rstrip("\r\n")
            cells = [cell.strip('"') for cell in row.cells]
            self.rejects.append(Reject(line, self._reason(row), text, cells))
        return rows.clone().scatter(list(replacements), pl.Series(replacements.values(), dtype=pl.String))

    def _regular(self, cells: Sequence[str]) -> str:
        quoted = ('"' + cell.replace('"', '""') + '"' for cell in cells[: self._dialect.width])
        return self._dialect.separator.join(quoted) + "\n"

    def _reason(self, row: Scanned) -> str:
        if row.stray_quote:
            return "A quote opens a cell and does not close it."
        amount = "many" if len(row.cells) > self._dialect.width else "few"
        return f"Too {amount} cells: {len(row.cells)}, where the table has {self._dialect.width} columns."

    def _check_not_cut_off(self, row: Scanned, line: int, scanner: Scanner) -> None:
        """In a file with no final line end, an unfinished last row means that the rest is lost."""
        if row.stray_quote:
            cut_off = scanner.is_cut_off(line - self._start - 1)
        else:
            is_last = line + row.line_count > len(self._all_lines)
            cut_off = is_last and len(row.cells) < self._dialect.width and not self._is_footer(row, line)
        if cut_off:
            raise InputError(
                f"it is truncated, inside the row that starts on line {line}. Copy or export it again. "
                "If it is complete, end it with a line break, and that row will be quarantined."
            )

    def _is_footer(self, row: Scanned, line: int) -> bool:
        """Several words, such as `End of report`, are not the start of a row that begins with an id."""
        cell_above = self._all_lines[line - 2].partition(self._dialect.separator)[0]
        return len(row.cells[0].split()) > 1 >= len(cell_above.split())
