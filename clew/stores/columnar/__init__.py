"""The columnar store: the chosen values of live entities, for filters, aggregates and exports.

A filter here has no `Search` or `Related` in it. The planner puts the ids that pass those in their place.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import polars as pl

from clew.model.filters import Column, Filter, SortKey
from clew.model.visibility import View


@dataclass(frozen=True)
class Selection:
    total: int
    """How many entities pass the filter, on this page or not."""
    ids: list[str]


class Place(NamedTuple):
    """Where an entity stands in an order."""

    id: str
    values: Sequence[list[str]] = ()
    """For each sort key."""


@dataclass(frozen=True)
class Group:
    keys: tuple[str | None, ...]
    count: int
    sum: float | None = None
    mean: float | None = None
    min: float | None = None
    max: float | None = None


class ColumnarReader(Protocol):
    def under(self, view: View) -> "ColumnarReader":
        """The same table, without the entities and values that the view hides."""

    def ids(self, where: Filter) -> pl.Series:
        """All that pass, in no order."""

    def masks(self, column: str, ids: pl.Series) -> pl.DataFrame:
        """The `id` of each of these that is live, and the text of its `mask`."""

    def select(
        self,
        where: Filter,
        limit: int,
        after: Place | None = None,
        order: Sequence[SortKey] = (),
        moved: Sequence[Place] = (),
    ) -> Selection:
        """A page, sorted by `order` and then by id. The entities in `moved` stand where that puts them."""

    def aggregate(
        self, where: Filter, keys: Sequence[Column], over: Column | None, limit: int
    ) -> list[Group]:
        """The largest groups first. An entity with several values of a key counts under each."""

    def rows(self, where: Filter) -> pl.DataFrame:
        """By id: `id`, `type`, `name`, and in the order of their names the properties that have values.

        A column holds lists of texts if one of these entities has several values, and else texts.
        """
