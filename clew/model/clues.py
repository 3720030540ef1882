"""Clues as the journal holds them, and the names by which records are known."""

from typing import NamedTuple

import polars as pl

# Beside these, a frame of clues has the source's own columns, as text, each named with RAW in front.
CLUES = pl.Schema(
    {
        "clue": pl.Int64(),  # random
        "id": pl.String(),  # the record's id in its source
        "position": pl.Int64(),  # orders one record's clues; for a file, when it was loaded, in microseconds
        "deleted": pl.Boolean(),
        "line": pl.UInt32(),  # null for a delete
    }
)
# The mark keeps a source's column names clear of ours, and stops Polars from reading one as a pattern.
RAW = ":"


class Origin(NamedTuple):
    """The name of a record."""

    source: str
    id: str

    def __str__(self) -> str:
        return f"{self.source}:{self.id}"


def marked(rows: pl.DataFrame) -> pl.DataFrame:
    """A source's rows, with their columns named as in a frame of clues."""
    return pl.DataFrame([column.alias(RAW + column.name) for column in rows])


def raw_columns(clues: pl.DataFrame) -> list[str]:
    return [name for name in clues.columns if name.startswith(RAW)]


def raw_rows(clues: pl.DataFrame) -> pl.DataFrame:
    """The source's own columns, under their own names."""
    return pl.DataFrame([clues[name].alias(name.removeprefix(RAW)) for name in raw_columns(clues)])
