"""The columnar store: the chosen values of live entities, for filters, aggregates and exports."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import polars as pl

from clew.model.filters import Column, Filter
from clew.stores.store import ReadableStore


@dataclass(frozen=True)
class Selection:
    total: int
    """How many entities pass the filter, on this page or not."""
    ids: list[str]


@dataclass(frozen=True)
class Group:
    keys: tuple[str | None, ...]
    count: int
    sum: float | None = None
    mean: float | None = None
    min: float | None = None
    max: float | None = None


class ColumnarReader(Protocol):
    def select(self, where: Filter, limit: int, after: str | None) -> Selection:
        """The entities that pass the filter, in the order of their ids."""

    def aggregate(
        self, where: Filter, keys: Sequence[Column], over: Column | None, limit: int
    ) -> list[Group]:
        """The largest groups first. An entity with several values of a key counts under each."""


class ColumnarStore(ReadableStore[ColumnarReader], Protocol):
    def entities(self, type: str | None = None) -> pl.DataFrame:
        """Live entities by id: `id`, `type`, `name`, and each property that has values.

        A property that can hold several values is a list of texts, and any other a text.
        """
