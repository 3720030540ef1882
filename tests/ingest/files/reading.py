"""Drains tables into plain values for the readers' tests, checking the batch contract on the way."""

from dataclasses import dataclass, field

import polars as pl

from clew.ingest.files import read_file
from clew.model.tables import REJECTS


@dataclass
class Drained:
    sheet: str | None
    notes: tuple[str, ...]
    columns: list[str] = field(default_factory=list)
    rows: list[dict] = field(default_factory=list)
    """Without the values that a row lacks."""
    lines: list[int] = field(default_factory=list)
    rejects: list[dict] = field(default_factory=list)
    batches: int = 0

    @property
    def cells(self):
        return [list(row.values()) for row in self.rows]

    @property
    def rejected_lines(self):
        return [reject["line"] for reject in self.rejects]


def drain(table):
    drained = Drained(table.sheet, table.notes)
    for batch in table.batches:
        assert set(batch.rows.dtypes) <= {pl.String}
        assert len({name.casefold() for name in batch.rows.columns}) == batch.rows.width
        assert (batch.lines.dtype, len(batch.lines)) == (pl.UInt32, batch.rows.height)
        assert batch.rejects.schema == REJECTS
        drained.columns += [name for name in batch.rows.columns if name not in drained.columns]
        drained.rows += [{k: v for k, v in row.items() if v is not None} for row in batch.rows.to_dicts()]
        drained.lines += batch.lines.to_list()
        drained.rejects += batch.rejects.to_dicts()
        drained.batches += 1
    return drained


def read_all(path):
    return [drain(table) for table in read_file(path)]
