"""Filters and sort keys as SQL, over a frame that is registered as `entities`."""

from collections.abc import Callable, Iterable

import polars as pl

from clew.model.filters import AllOf, Among, AnyOf, Column, Comparison, Filter, Not, SortKey, leaves
from clew.stores.columnar.segments import LIVE, TEXTS

TESTS = {
    "eq": "{value} = {operand}",
    "in": "{value} IN (SELECT unnest({operand}))",
    "contains": "contains(lower({value}), lower({operand}))",
    "startsWith": "starts_with(lower({value}), lower({operand}))",
    "gt": "{value} > {operand}",
    "gte": "{value} >= {operand}",
    "lt": "{value} < {operand}",
    "lte": "{value} <= {operand}",
}
LIST_TESTS = TESTS | {"in": "list_contains({operand}, {value})"}  # a lambda cannot hold a subquery


class Statement:
    """The frames and parameters of one statement."""

    def __init__(
        self,
        read: Callable[[list[str]], pl.DataFrame],
        marked: Callable[[Among], pl.Series],
        where: Filter,
        columns: Iterable[Column],
    ) -> None:
        compared = [leaf.column for leaf in leaves(where) if isinstance(leaf, Comparison)]
        used = list(dict.fromkeys(column.name for column in (*columns, *compared)))
        # Columns go by number, because DuckDB would take `zipCode` and `zipcode` for one name.
        self._names = {name: f"c{number}" for number, name in enumerate(used)}
        self._sets = {leaf: f"s{n}" for n, leaf in enumerate(leaves(where)) if isinstance(leaf, Among)}
        held = read(used)
        entities = [held[LIVE], *(held[old].alias(new) for old, new in self._names.items())]
        entities += [marked(among).alias(name) for among, name in self._sets.items()]
        self.frames = {"entities": pl.DataFrame(entities)}
        self.parameters: list[object] = []
        self.passing = f"entities WHERE {LIVE} AND {self._condition(where)}"

    def name(self, column: Column) -> str:
        return self._names[column.name]

    def is_list(self, column: Column) -> bool:
        return self.frames["entities"].schema[self.name(column)] == TEXTS

    def bind(self, value: object) -> str:
        self.parameters.append(value)
        return f"${len(self.parameters)}"

    def _condition(self, where: Filter) -> str:
        """Always true or false, never null, so that `not` gives exactly the other entities."""
        match where:
            case AllOf(parts):
                return f"({' AND '.join(map(self._condition, parts)) or 'true'})"
            case AnyOf(parts):
                return f"({' OR '.join(map(self._condition, parts)) or 'false'})"
            case Not(part):
                return f"(NOT {self._condition(part)})"
            case Among():
                return self._sets[where]
            case Comparison(column, "ne", operand):
                return self._condition(Not(Comparison(column, "eq", operand)))
            case Comparison(column, "isNull", operand):
                return f"({self.name(column)} IS {'' if operand else 'NOT '}NULL)"
        assert isinstance(where, Comparison)
        name, is_list = self.name(where.column), self.is_list(where.column)
        sql_type = ("DOUBLE" if where.column.numeric else "VARCHAR") + (
            "[]" if where.operator == "in" else ""
        )
        test = (LIST_TESTS if is_list else TESTS)[where.operator].format(
            value=typed("item" if is_list else name, where.column),
            operand=f"{self.bind(where.operand)}::{sql_type}",
        )
        if is_list:
            test = f"len(list_filter({name}, lambda item: {test})) > 0"
        return f"coalesce({test}, false)"


def typed(value: str, column: Column) -> str:
    return f"TRY_CAST({value} AS DOUBLE)" if column.numeric else value


def sort_value(name: str, key: SortKey, *, is_list: bool) -> str:
    """Of several values, the one that would come first."""
    value = "item" if is_list else name
    value = typed(value, key.column) if key.column.numeric else f"strip_accents(lower({value}))"
    first = "list_max" if key.descending else "list_min"
    return f"{first}(list_transform({name}, lambda item: {value}))" if is_list else value
