"""Turns rows of cells, from delimited text or a sheet, into batches under the table's column names."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from clew.ingest.files import limits
from clew.ingest.files.headers import Row, Start
from clew.ingest.files.names import header_names, withheld_header
from clew.ingest.files.rejects import Reject, rejects_frame
from clew.model.tables import Batch

_PADDING = " \t\r\n\xa0\ufeff"
_TOTALS_LABEL = re.compile(r"((grand )?totals?|totale|totaal|sum|summe|gesamt):?", re.IGNORECASE)
_AMOUNT = re.compile(r"\W*\d[\d\W]*")


@dataclass(frozen=True)
class Grid:
    header: Sequence[str]
    """The header's cells as they stand, all empty if the table has none."""
    names: Sequence[str]
    margins: frozenset[str]
    """Columns that seem to be only layout, having no name and no value in the first rows."""
    notes: tuple[str, ...]
    withheld: Sequence[Reject]
    """The header, if it names people."""

    @classmethod
    def of(cls, sample: Sequence[Row], start: Start, width: int) -> "Grid":
        table = sample[start.titles :]
        cells = table[0].cells if start.has_header else ()
        header = [*cells, *[""] * (width - len(cells))]
        names = header_names(header)
        used = {position for row in table for position, cell in enumerate(row.cells) if cell.strip()}
        margins = frozenset(name for position, name in enumerate(names) if position not in used)
        notes = []
        if start.titles:
            notes.append(f"Passed over the title above line {table[0].line}.")
        if start.in_doubt:
            notes.append(
                f"Line {table[0].line} could be a header or data, so it is loaded as a record and the "
                "columns are numbered. If it is a header, undo this load and give --header."
            )
        elif not start.has_header:
            notes.append(f"Line {table[0].line} looks like data, not a header, so the columns are numbered.")
        withheld = withheld_header(header, table[0].line)
        renamed = [name for cell, name in zip(header, names, strict=True) if cell.strip() not in {"", name}]
        if renamed:
            kinds = "repeated, reserved or personal" if withheld else "repeated or reserved"
            notes.append(f"Renamed {kinds} headers to {', '.join(renamed)}.")
        return cls(header, names, margins, tuple(notes), withheld)

    def batch(
        self, cells: Sequence[pl.Series], lines: pl.Series, rejects: Sequence[Reject], is_last: bool
    ) -> Batch:
        """Leaves out blank rows, repeats of the header, totals, and margins that are still empty."""
        rows = pl.DataFrame(dict(zip(self.names, cells, strict=True)))
        kept = ~(_equal(rows, [""] * rows.width) | _equal(rows, self.header))
        if not kept.all():
            rows, lines = rows.filter(kept), lines.filter(kept)
        if is_last:
            rejects = [*rejects, *self.withheld]
        if is_last and rows.height > 1 and _is_totals(last := list(rows.row(-1))):
            rejects = [*rejects, Reject(lines[-1], "A row of totals, not a record.", ",".join(last), last)]
            rows, lines = rows.head(-1), lines.head(-1)
        # Null, so that a row reads the same whether or not its batch has the column.
        rows = rows.with_columns(pl.col(name).replace("", None) for name in self.margins)
        rows = rows.drop(name for name in self.margins if rows[name].null_count() == rows.height)
        limits.check_cells(rows, lines)
        return Batch(rows, lines, rejects_frame(sorted(rejects)))


def _is_totals(cells: Sequence[str]) -> bool:
    """Total is also a company, so the row must have gaps, and nothing else in it but amounts."""
    label, *amounts = (cell.strip() for cell in cells if cell.strip(_PADDING))
    has_gaps = 0 < len(amounts) < len(cells) - 1
    return has_gaps and bool(_TOTALS_LABEL.fullmatch(label)) and all(map(_AMOUNT.fullmatch, amounts))


def _equal(rows: pl.DataFrame, cells: Sequence[str]) -> pl.Series:
    """Which rows hold these cells, but for spaces and the byte-order marks of files joined end to end."""
    equal = pl.repeat(True, rows.height, eager=True)
    for column, cell in zip(rows, cells, strict=True):
        equal &= column.str.strip_chars(_PADDING) == cell.strip(_PADDING)
        if not equal.any():
            break
    return equal
