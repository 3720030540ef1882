"""Segments: frames of entities, kept as encrypted Parquet and never changed.

A segment has `id`, `type`, `name`, `LIVE` and a column for each property: of texts, or of lists of texts if
one of its entities has several values. A later segment's row for an id replaces any earlier one.
"""

import io
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import polars as pl

from clew.hub import disk, encryption
from clew.model.changes import Changes
from clew.stores.frames import Integers, categories, integers

LIVE = "_live"  # no property can have this name
FIXED = ("id", "type", "name")
SUFFIX = ".segment"
# A file has to be synced to the disk, which for fewer rows costs more than SQLite's slower encryption.
FILE_ROWS = 1000
TEXTS = pl.List(pl.String)


@dataclass(frozen=True)
class Segment:
    name: str
    written_at: int
    """The offset of the last batch in it."""
    rows: int
    key: bytes | None = field(repr=False)
    """The key of its file, unless it is too small to have one."""

    @classmethod
    def write(cls, folder: Path, frame: pl.DataFrame, offset: int) -> tuple["Segment", bytes | None]:
        """Gives a large frame a file, and returns a small one's Parquet for the caller to keep."""
        name, parquet = secrets.token_hex(8) + SUFFIX, io.BytesIO()
        frame.write_parquet(parquet, compression="lz4", statistics=False)
        if frame.height < FILE_ROWS:
            return cls(name, offset, frame.height, None), parquet.getvalue()
        key = encryption.new_key()
        segment = cls(name, offset, frame.height, key)
        disk.write_durably(folder / name, encryption.seal(key, parquet.getvalue(), segment.label))
        return segment, None

    @property
    def label(self) -> str:
        return f"The columnar store's file {self.name}"


def from_changes(changes: Changes) -> pl.DataFrame:
    entities, values = changes.entities, changes.values
    names, places = categories(values["property"])
    chosen = np.flatnonzero(values["chosen"].to_numpy())
    # One column after another, so that a single gather fills them all.
    cells = (places * entities.height + integers(values["entity"]))[chosen]
    filled = _spread(values["value"], chosen, cells, len(names) * entities.height)
    has_rival = (filled.gather(cells) != values["value"].filter(values["chosen"])).to_numpy()
    listed = set(places[chosen[has_rival]].tolist())
    columns = [*(entities[name] for name in FIXED), entities["live"].alias(LIVE)]
    for place in np.flatnonzero(np.bincount(places[chosen])).tolist():
        if names[place] in FIXED:  # the property `name` gives way to the name that is displayed
            continue
        if place in listed:
            column = _lists(values[chosen[places[chosen] == place]], entities.height)
        else:
            column = filled.slice(place * entities.height, entities.height)
        columns.append(column.alias(names[place]))
    return pl.DataFrame(columns)


def stacked(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """One frame after another. A column that holds lists in any of them does so in all."""
    listed = {name for frame in frames for name, dtype in frame.schema.items() if dtype == TEXTS}
    return pl.concat([with_lists(frame, listed) for frame in frames], how="diagonal")


def latest(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """The last row for each id, be it live or not."""
    return stacked(frames).filter(pl.col("id").is_last_distinct())


def with_lists(frame: pl.DataFrame, names: set[str]) -> pl.DataFrame:
    """Makes each text in the named columns a list of one."""
    texts = [name for name, dtype in frame.schema.items() if name in names and dtype != TEXTS]
    return frame.with_columns(
        pl.when(pl.col(name).is_not_null()).then(pl.concat_list(name)).alias(name) for name in texts
    )


def _lists(rows: pl.DataFrame, count: int) -> pl.Series:
    """Each entity's distinct values of one property, from a row for each record that states one."""
    lists = rows.group_by("entity").agg(pl.col("value").unique(maintain_order=True))
    return _spread(lists["value"], np.arange(lists.height), integers(lists["entity"]), count)


def _spread(values: pl.Series, rows: Integers, cells: Integers, count: int) -> pl.Series:
    """Puts the value of each row in its cell, among `count` cells that are otherwise null."""
    row_of_cell = np.full(count, -1)
    row_of_cell[cells] = rows
    return values.gather(pl.Series(row_of_cell).cast(pl.UInt32, strict=False))  # which makes -1 null
