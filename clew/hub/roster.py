"""Cleaned records that can be fetched by number and found by origin, as they come and go."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from clew.hub.postings import Numbers, Postings, packed, rows_of, spanned
from clew.hub.records import Records
from clew.model import cleaned
from clew.model.clues import Origin, origin_hash, origin_hashes

_NAME = pl.struct("source", "id").hash()
_FRAMES = ("origins", "values", "identifiers", "edges")


@dataclass(frozen=True)
class _Shelf:
    """The frames of `Records`, each sorted by `record`, with all the values in one that has a `field`."""

    frames: dict[str, pl.DataFrame]

    @classmethod
    def of(cls, records: Records, first: int) -> Self:
        fields = (
            frame.with_columns(field=pl.lit(".".join(name), pl.Categorical))
            for name, frame in records.values.items()
        )
        values = pl.concat([pl.Schema({**cleaned.VALUES, "field": pl.Categorical()}).to_frame(), *fields])
        frames = (records.origins.with_row_index("record"), values, records.identifiers, records.edges)
        renumbered = (
            f.with_columns(pl.col("record") + first).sort("record", maintain_order=True) for f in frames
        )
        return cls({name: frame.rechunk() for name, frame in zip(_FRAMES, renumbered, strict=True)})

    def __add__(self, later: "_Shelf") -> "_Shelf":
        return _Shelf(
            {name: pl.concat([self.frames[name], later.frames[name]], rechunk=True) for name in _FRAMES}
        )

    def take(self, name: str, numbers: Numbers) -> pl.DataFrame:
        frame = self.frames[name]
        if frame.is_empty():
            return frame
        held = frame["record"].to_numpy()
        first = np.searchsorted(held, numbers)
        size = np.searchsorted(held, numbers, side="right") - first
        return frame[spanned(first, size)]


class Roster:
    """A record's number stands for one of its clues. A change retires the number, and gives the next."""

    def __init__(self, frames: dict[str, pl.DataFrame], live: Postings) -> None:
        self._settled = _Shelf(frames)
        self._recent = _Shelf({name: frame.clear() for name, frame in frames.items()})
        self.live = live
        self._count = frames["origins"].height

    @classmethod
    def of(cls, records: Records) -> Self:
        names = records.origins.select(_NAME).to_series().to_numpy()
        return cls(_Shelf.of(records, 0).frames, Postings(np.sort(packed(names, np.arange(len(names))))))

    def frames(self) -> dict[str, pl.DataFrame]:
        return (self._settled + self._recent if self.recent else self._settled).frames

    @property
    def recent(self) -> int:
        """How many records have been added since it was made."""
        return self._recent.frames["origins"].height

    def add(self, records: Records) -> Numbers:
        numbers = np.arange(self._count, self._count + records.origins.height)
        self._recent += _Shelf.of(records, self._count)
        self._count += len(numbers)
        self.live.add(packed(records.origins.select(_NAME).to_series().to_numpy(), numbers))
        return numbers

    def retire(self, numbers: Numbers) -> None:
        origins = self.origins(numbers)
        self.live.remove(packed(origins.select(_NAME).to_series().to_numpy(), origins["record"].to_numpy()))

    def named(self, names: pl.DataFrame) -> pl.DataFrame:
        """The origins, with `record` numbers, of the live records that have these sources and ids."""
        hashes = names.select(_NAME).to_series()
        return self.origins(rows_of(self.live.find(hashes.to_numpy()))).filter(_NAME.is_in(hashes.implode()))

    def numbers(self, origins: Iterable[Origin]) -> Numbers:
        if not (listed := list(origins)):
            return np.empty(0, np.int64)
        names = pl.DataFrame([o[:2] for o in listed], {"source": pl.String, "id": pl.String}, orient="row")
        return (
            self.named(names)
            .filter(origin_hash().is_in(origin_hashes(listed).implode()))["record"]
            .to_numpy()
        )

    def origins(self, numbers: Numbers) -> pl.DataFrame:
        return self._take("origins", np.unique(numbers))

    def take(self, numbers: Numbers) -> Records:
        """The records with these numbers, which must be rising, renumbered from 0."""

        def taken(name: str) -> pl.DataFrame:
            frame = self._take(name, numbers)
            places = np.searchsorted(numbers, frame["record"].to_numpy()).astype(np.uint32)
            return frame.replace_column(0, pl.Series("record", places))

        fields = taken("values").partition_by("field", as_dict=True, include_key=False)
        values = {
            (str(f).partition(".")[0], str(f).partition(".")[2]): frame for (f,), frame in fields.items()
        }
        return Records(taken("origins").drop("record"), values, taken("identifiers"), taken("edges"))

    def _take(self, name: str, numbers: Numbers) -> pl.DataFrame:
        numbers = numbers.astype(np.uint32)  # as the column is, or a search would convert all of that
        return self._settled.take(name, numbers).vstack(self._recent.take(name, numbers))
