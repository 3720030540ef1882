"""Clues as the journal holds them, and the names by which records are known."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import polars as pl

# Beside these, a frame of clues has the source's own columns, as text, each named with RAW in front.
CLUES = pl.Schema(
    {
        "clue": pl.Int64(),  # random
        "id": pl.String(),  # the record's id in its source
        "life": pl.UInt32(),  # from 0; the next each time that the source reuses the id for something else
        "position": pl.Int64(),  # when it was loaded, in microseconds
        "deleted": pl.Boolean(),
        "line": pl.UInt32(),  # null for a snapshot's delete
    }
)
# A load has these too if it states any of them, or has several clues for one record. Times are as `position`.
TIMED = pl.Schema(
    {
        "timed": pl.Boolean(),  # true
        "sequence": pl.Int64(),  # its position in its source
        "observed": pl.Int64(),
        "since": pl.Int64(),
        "until": pl.Int64(),  # the first moment at which it no longer holds
        "row": pl.Int64(),  # if its times come from columns, the first clue of that row of the source's table
    }
)
# The mark keeps a source's column names clear of ours, and stops Polars from reading one as a pattern.
RAW = ":"


class Origin(NamedTuple):
    """The name of a record. At most one life of an id is live at a time."""

    source: str
    id: str
    life: int = 0

    def __str__(self) -> str:
        return f"{self.source}:{self.id}"


ORIGIN = pl.Schema({"source": pl.String(), "id": pl.String(), "life": pl.UInt32()})
FOUNDER = [f"founder_{name}" for name in ORIGIN]
"""The columns that name the record to which an entity's id is tied."""


def origin_frame(origins: Iterable[Origin]) -> pl.DataFrame:
    return pl.DataFrame(list(origins), ORIGIN, orient="row")


def origins_in(frame: pl.DataFrame) -> list[Origin]:
    return list(map(Origin._make, frame[ORIGIN.names()].iter_rows()))


def origin_hashes(frame: pl.DataFrame, columns: Sequence[str] = tuple(ORIGIN)) -> pl.Series:
    """One number for each record's name, for joins and look-ups. No Polars hash is lasting."""
    return frame[columns].hash_rows()


def name_hashes(frame: pl.DataFrame, columns: Sequence[str] = tuple(ORIGIN)) -> pl.Series:
    """The same for a source and an id, whichever life they have."""
    return origin_hashes(frame, columns[:2])


def marked(rows: pl.DataFrame) -> pl.DataFrame:
    """A source's rows, with their columns named as in a frame of clues."""
    return pl.DataFrame([column.alias(RAW + column.name) for column in rows])


def raw_columns(clues: pl.DataFrame) -> list[str]:
    return [name for name in clues.columns if name.startswith(RAW)]


def raw_rows(clues: pl.DataFrame) -> pl.DataFrame:
    """The source's own columns, under their own names."""
    return pl.DataFrame([clues[name].alias(name.removeprefix(RAW)) for name in raw_columns(clues)])


def row_texts(clues: pl.DataFrame) -> pl.Series:
    """Each row as one text, in any order of its columns. Hubs keep hashes of it, so it never changes."""

    def stated(column: str) -> pl.Expr:
        name, value = column.removeprefix(RAW), pl.col(column).replace("", None)
        return pl.concat_str(pl.lit(f"{len(name)}:{name}"), value.str.len_chars(), pl.lit(":"), value)

    parts = pl.repeat("", pl.len()), *map(stated, sorted(raw_columns(clues)))
    return clues.select(pl.concat_str(parts, ignore_nulls=True)).to_series()
