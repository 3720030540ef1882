"""Lists and aggregates of the entities that pass a filter."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import polars as pl

from clew.model.errors import InputError
from clew.model.filters import AllOf, AnyOf, Column, Comparison, Filter, Not, comparisons
from clew.model.vocabulary import ValueType
from clew.service.planning.entities import Entities
from clew.service.planning.graph import Graph
from clew.service.planning.reading import MOST_IN_PAGE, Reading, bad_cursor, check_range
from clew.stores.columnar import Group

MOST_GROUPS = 100_000
MOST_KEYS = 10
MOST_COMPARISONS = 500
TEXT_OPERATORS = ("contains", "startsWith")


@dataclass(frozen=True)
class Page:
    ids: list[str]
    total: int
    has_more: bool
    end_cursor: str | None


class Lists:
    def __init__(self, reading: Reading, entities: Entities, graph: Graph) -> None:
        self._reading, self._entities, self._graph = reading, entities, graph

    def search(
        self, text: str, *, type_name: str | None = None, first: int, after: str | None = None, path: str = ""
    ) -> Page:
        check_range("first", first, MOST_IN_PAGE)
        kind = None if type_name is None else self._reading.vocabulary.type_named(type_name)
        rank = None if after is None else self._reading.position("rank", after)
        if rank is not None and not (rank.isdecimal() and len(rank) < 19):
            raise bad_cursor()
        with self._reading.step(path, "search"):
            found = self._reading.stores.search.search(
                text, kind, first + 1, None if rank is None else int(rank)
            )
        hits = found.hits[:first]
        end = self._reading.cursor("rank", hits[-1].rank) if hits else None
        return Page([hit.id for hit in hits], found.total, len(found.hits) > first, end)

    def select(
        self,
        type_name: str,
        *,
        where: Filter | None = None,
        first: int,
        after: str | None = None,
        path: str = "",
    ) -> Page:
        """Entities of one type, in the order of their ids, so that writes between pages repeat none."""
        check_range("first", first, MOST_IN_PAGE)
        condition, last_id = (
            self._condition(type_name, where),
            None if after is None else self._reading.position("id", after),
        )
        with self._reading.step(path, "columnar"):
            found = self._reading.stores.columnar.select(condition, first + 1, last_id)
        ids = found.ids[:first]
        return Page(
            ids, found.total, len(found.ids) > first, self._reading.cursor("id", ids[-1]) if ids else None
        )

    def frame(
        self,
        type_name: str | None,
        *,
        where: Filter | None = None,
        ids: Collection[str] | None = None,
        path: str = "",
    ) -> pl.DataFrame:
        """A row of texts for each entity that passes, and is among `ids`, in the order of their ids."""
        if where is not None or not self._reading.view.whole:
            raise InputError("An export cannot be narrowed by a filter or a purpose yet.")
        with self._reading.step(path, "columnar"):
            return self._reading.stores._stores.columnar.entities(type_name)

    def aggregate(
        self,
        type_name: str,
        *,
        group_by: Sequence[str] = (),
        where: Filter | None = None,
        over: str | None = None,
        first: int | None = None,
        path: str = "",
    ) -> list[Group]:
        """Counts by group, largest first, with the sum, mean and extremes of the property `over`."""
        check_range("The number of properties to group by", len(group_by), MOST_KEYS)
        check_range("first", first or 0, MOST_GROUPS)
        type_name = self._reading.vocabulary.type_named(type_name)
        keys = [self._column(type_name, name) for name in group_by]
        measured = None if over is None else self._column(type_name, over)
        if measured and not measured.numeric:
            raise InputError(f"{type_name}.{over} is not a number, so it has no sum or mean.")
        condition = self._condition(type_name, where)
        with self._reading.step(path, "columnar"):
            limit = MOST_GROUPS + 1 if first is None else first
            groups = self._reading.stores.columnar.aggregate(condition, keys, measured, limit)
        if len(groups) > MOST_GROUPS:
            raise InputError(f"There are over {MOST_GROUPS:,} groups. Ask for the largest with `first`.")
        return groups

    def _column(self, type_name: str, name: str) -> Column:
        if name in ("id", "type", "name"):
            return Column(name)
        return Column(name, numeric=self._reading.property(type_name, name).type is ValueType.NUMBER)

    def _condition(self, type_name: str, where: Filter | None) -> Filter:
        of_type = Comparison(Column("type"), "eq", type_name)
        if where is None:
            return of_type
        check_range("The number of comparisons", sum(1 for _ in comparisons(where)), MOST_COMPARISONS)
        return AllOf((of_type, self._typed(type_name, where)))

    def _typed(self, type_name: str, where: Filter) -> Filter:
        """The filter with its properties checked, and its operands as numbers where those hold numbers."""
        if isinstance(where, Not):
            return Not(self._typed(type_name, where.part))
        if isinstance(where, AllOf | AnyOf):
            return type(where)(tuple(self._typed(type_name, part) for part in where.parts))
        assert isinstance(where, Comparison)
        column, operand = self._column(type_name, where.column.name), where.operand
        if not column.numeric or where.operator in ("isNull", *TEXT_OPERATORS):
            return Comparison(Column(column.name), where.operator, operand)
        try:
            operand = tuple(map(float, operand)) if isinstance(operand, tuple) else float(operand)
        except ValueError:
            raise InputError(f"{type_name}.{column.name} can only be compared with a number.") from None
        return Comparison(column, where.operator, operand)
