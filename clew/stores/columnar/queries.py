"""Filters and aggregates as SQL, run by a DuckDB that can reach no file."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from clew.model.filters import AllOf, AnyOf, Column, Comparison, Filter, Not, comparisons
from clew.stores.columnar import Group, Selection
from clew.stores.columnar.segments import LIVE, TEXTS
from clew.stores.columnar.table import Table

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

SETTINGS = """
    SET temp_directory = '';  -- what it spilled would be plaintext
    SET autoinstall_known_extensions = false;
    SET autoload_known_extensions = false;
    SET enable_external_access = false;
"""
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
NUMBER, NUMBERS = "TRY_CAST(measured AS DOUBLE)", "TRY_CAST(measured AS DOUBLE[])"
MEASURES = (f"fsum({NUMBER})", f"favg({NUMBER})", f"min({NUMBER})", f"max({NUMBER})")
LIST_MEASURES = (
    f"fsum(list_sum({NUMBERS}))",
    f"fsum(list_sum({NUMBERS})) / sum(list_count({NUMBERS}))",
    f"min(list_min({NUMBERS}))",
    f"max(list_max({NUMBERS}))",
)


def connect() -> "DuckDBPyConnection":
    import duckdb

    return duckdb.connect().execute(SETTINGS)


@dataclass(frozen=True)
class DuckDbReader:
    table: Callable[[], Table]
    cursor: Callable[[], "DuckDBPyConnection"]

    def select(self, where: Filter, limit: int, after: str | None) -> Selection:
        query = _Query(self.table(), where, [Column("id")])
        entity, last = query.name(Column("id")), query.bind(after or "")
        [(total, ids)] = query.run(
            self.cursor,
            f"""SELECT count(*), min({entity}, {max(limit, 1):d}) FILTER ({entity} > {last})
                FROM entities WHERE {query.condition}""",
        )
        return Selection(total, (ids or [])[:limit])

    def aggregate(
        self, where: Filter, keys: Sequence[Column], over: Column | None, limit: int
    ) -> list[Group]:
        query = _Query(self.table(), where, [*keys, over] if over else keys)
        measured = query.name(over) if over else "NULL"
        rows = f"SELECT *, {measured} AS measured FROM entities WHERE {query.condition}"
        for name in dict.fromkeys(query.name(key) for key in keys if query.is_list(key)):
            rows = f"SELECT * REPLACE (unnest(coalesce({name}, [NULL])) AS {name}) FROM ({rows})"
        groups = [_typed(query.name(key), key) for key in keys]
        # Numbers are grouped by what they are worth, and shown as one of the group spells them.
        shown = [f"min({query.name(key)})" if key.numeric else query.name(key) for key in keys]
        measures = ["count(*)", *(() if over is None else LIST_MEASURES if query.is_list(over) else MEASURES)]
        found = query.run(
            self.cursor,
            f"""SELECT {", ".join(shown + measures)} FROM ({rows})
                GROUP BY {", ".join(groups) or "()"}
                ORDER BY {", ".join(["count(*) DESC", *groups])} LIMIT {limit:d}""",
        )
        return [Group(row[: len(keys)], *row[len(keys) :]) for row in found]


class _Query:
    """The columns and parameters of one statement, over a view called `entities`."""

    def __init__(self, table: Table, where: Filter, columns: Iterable[Column]) -> None:
        used = dict.fromkeys(column.name for column in (*columns, *(c.column for c in comparisons(where))))
        # Columns go by number, because DuckDB would take `zipCode` and `zipcode` for one name.
        self._names = {name: f"c{number}" for number, name in enumerate(used)}
        self._frame = table.columns(used).select(LIVE, **{new: old for old, new in self._names.items()})
        self._parameters: list[object] = []
        self.condition = f"{LIVE} AND {self._condition(where)}"

    def name(self, column: Column) -> str:
        return self._names[column.name]

    def is_list(self, column: Column) -> bool:
        return self._frame.schema[self.name(column)] == TEXTS

    def bind(self, value: object) -> str:
        self._parameters.append(value)
        return f"${len(self._parameters)}"

    def run(self, cursor: Callable[[], "DuckDBPyConnection"], sql: str) -> list[tuple[Any, ...]]:
        with cursor() as connection:
            connection.register("entities", self._frame)
            return connection.execute(sql, self._parameters).fetchall()

    def _condition(self, where: Filter) -> str:
        """Always true or false, never null, so that `not` gives exactly the other entities."""
        match where:
            case AllOf(parts):
                return f"({' AND '.join(map(self._condition, parts)) or 'true'})"
            case AnyOf(parts):
                return f"({' OR '.join(map(self._condition, parts)) or 'false'})"
            case Not(part):
                return f"(NOT {self._condition(part)})"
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
            value=_typed("item" if is_list else name, where.column),
            operand=f"{self.bind(where.operand)}::{sql_type}",
        )
        if is_list:
            test = f"len(list_filter({name}, lambda item: {test})) > 0"
        return f"coalesce({test}, false)"


def _typed(value: str, column: Column) -> str:
    return f"TRY_CAST({value} AS DOUBLE)" if column.numeric else value
