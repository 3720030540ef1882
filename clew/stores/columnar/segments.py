"""Segments: frames of entities, kept as encrypted Parquet files and never changed.

A segment has `id`, `type`, `name`, `LIVE` and a column for each property: of texts, or of lists of texts if
one of its entities has several values. A later segment's row for an id replaces any earlier one.
"""

import io
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from clew.hub import disk, encryption
from clew.model.changes import Changes
from clew.stores.frames import spread

LIVE = "_live"  # no property can have this name
FIXED = ("id", "type", "name")
SUFFIX = ".segment"
TEXTS = pl.List(pl.String)


@dataclass(frozen=True)
class Segment:
    file: str
    written_at: int
    """The offset of the last batch in it."""
    rows: int
    key: bytes = field(repr=False)

    @classmethod
    def write(cls, folder: Path, frame: pl.DataFrame, offset: int) -> "Segment":
        segment = cls(secrets.token_hex(8) + SUFFIX, offset, frame.height, encryption.new_key())
        parquet = io.BytesIO()
        frame.write_parquet(parquet, compression="lz4", statistics=False)
        disk.write_durably(
            folder / segment.file, encryption.seal(segment.key, parquet.getvalue(), segment.label)
        )
        return segment

    @property
    def label(self) -> str:
        return f"The columnar store's file {self.file}"

    def parquet(self, folder: Path) -> bytes | None:
        """The decrypted file, or None if it is not there."""
        with disk.reporting("read", folder / self.file):
            try:
                return encryption.unseal(self.key, (folder / self.file).read_bytes(), self.label)
            except FileNotFoundError:
                return None


def from_changes(changes: Changes) -> pl.DataFrame:
    chosen = changes.values.select("entity", "property", "value").filter(changes.values["chosen"])
    return changes.entities.select(*FIXED, pl.col("live").alias(LIVE)).with_columns(
        _column(rows, changes.entities.height).alias(name)
        for (name,), rows in chosen.partition_by("property", as_dict=True).items()
        if name not in FIXED  # the property `name` gives way to the name that is displayed
    )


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


def _column(rows: pl.DataFrame, count: int) -> pl.Series:
    """One property's values, from a row for each record that states one."""
    single = spread(rows["entity"], rows["value"], count)
    if single.gather(rows["entity"]).equals(rows["value"]):
        return single
    lists = rows.group_by("entity").agg(pl.col("value").unique(maintain_order=True))
    return spread(lists["entity"], lists["value"], count)
