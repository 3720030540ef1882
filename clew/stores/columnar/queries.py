"""Filters and aggregates as SQL, run by a DuckDB that can reach no file."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Protocol

import polars as pl

from clew.model.filters import Among, Column, Filter, SortKey
from clew.model.visibility import EVERYTHING, View
from clew.stores.columnar import Group, Place, Selection
from clew.stores.columnar.segments import AUDIENCE, FIXED, LIVE, TEXTS, tidied
from clew.stores.columnar.statements import Statement, sort_value, typed

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

SETTINGS = """
    SET temp_directory = '';  -- what it spilled would be plaintext
    SET autoinstall_known_extensions = false;
    SET autoload_known_extensions = false;
    SET enable_external_access = false;
"""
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


ID = Column("id")


class Columns(Protocol):
    def names(self) -> Collection[str]: ...

    def columns(self, names: Collection[str]) -> pl.DataFrame:
        """These columns of every row, with `type`, and `LIVE`, which marks the rows that count."""


@dataclass(frozen=True)
class DuckDbReader:
    table: Callable[[], Columns]
    cursor: Callable[[], "DuckDBPyConnection"]
    view: View = EVERYTHING
    _marks: dict[Among, pl.Series] = field(default_factory=dict)

    def under(self, view: View) -> "DuckDbReader":
        return replace(self, view=view)

    def count(self, where: Filter) -> int:
        query = self._statement(where, [])
        return int(self._run(query, f"SELECT count(*) FROM {query.passing}")[0][0])

    def ids(self, where: Filter) -> pl.Series:
        query = self._statement(where, [ID])
        sql = f"SELECT {query.name(ID)} FROM {query.passing}"
        with self._connected(query) as connection:
            return pl.DataFrame(connection.sql(sql, params=query.parameters)).to_series().alias("id")

    def select(
        self,
        where: Filter,
        limit: int,
        after: Place | None = None,
        order: Sequence[SortKey] = (),
        moved: Sequence[Place] = (),
    ) -> Selection:
        query = self._statement(where, [ID, *(key.column for key in order)])
        if order:
            sql = _sorted(query, limit, after, order, moved)
        else:
            entity, last = query.name(ID), query.bind(after.id if after else "")
            page = f"min({entity}, {max(limit, 1):d}) FILTER ({entity} > {last})"
            sql = f"SELECT count(*), {page} FROM {query.passing}"
        [(total, ids)] = self._run(query, sql)
        return Selection(total, (ids or [])[:limit])

    def aggregate(
        self, where: Filter, keys: Sequence[Column], over: Column | None, limit: int
    ) -> list[Group]:
        query = self._statement(where, [*keys, over] if over else keys)
        measured = query.name(over) if over else "NULL"
        rows = f"SELECT *, {measured} AS measured FROM {query.passing}"
        for name in dict.fromkeys(query.name(key) for key in keys if query.is_list(key)):
            rows = f"SELECT * REPLACE (unnest(coalesce({name}, [NULL])) AS {name}) FROM ({rows})"
        groups = [typed(query.name(key), key) for key in keys]
        # Numbers are grouped by what they are worth, and shown as one of the group spells them.
        shown = [f"min({query.name(key)})" if key.numeric else query.name(key) for key in keys]
        measures = ["count(*)", *(() if over is None else LIST_MEASURES if query.is_list(over) else MEASURES)]
        found = self._run(
            query,
            f"""SELECT {", ".join(shown + measures)} FROM ({rows})
                GROUP BY {", ".join(groups) or "()"}
                ORDER BY {", ".join(["count(*) DESC", *groups])} LIMIT {limit:d}""",
        )
        return [Group(row[: len(keys)], *row[len(keys) :]) for row in found]

    def rows(self, where: Filter) -> pl.DataFrame:
        names = [*FIXED, *sorted(set(self.table().names()) - {*FIXED, LIVE, AUDIENCE})]
        frame = self._shown(names)
        return tidied(frame.filter(frame[LIVE] & self._marked(Among(self.ids(where))))[names]).sort("id")

    def _statement(self, where: Filter, columns: Sequence[Column]) -> Statement:
        return Statement(self._shown, self._marked, where, columns)

    def _run(self, query: Statement, sql: str) -> list[tuple[Any, ...]]:
        with self._connected(query) as connection:
            return connection.execute(sql, query.parameters).fetchall()

    @contextmanager
    def _connected(self, query: Statement) -> Iterator["DuckDBPyConnection"]:
        with self.cursor() as connection:
            for name, frame in query.frames.items():
                connection.register(name, frame)
            yield connection

    def _marked(self, among: Among) -> pl.Series:
        if among not in self._marks:
            self._marks[among] = self.table().columns(["id"])["id"].is_in(among.ids.implode())
        return self._marks[among]

    def _shown(self, names: list[str]) -> pl.DataFrame:
        table, view = self.table(), self.view
        closed = bool(view.hidden_sources) and AUDIENCE in table.names()
        frame = table.columns([*names, AUDIENCE] if closed else names)
        if closed:
            seen = pl.col(AUDIENCE).list.eval(~pl.element().is_in(view.hidden_sources)).list.any()
            frame = frame.with_columns(pl.col(LIVE) & seen.fill_null(True))
        if view.properties is None:
            return frame
        showing = {name: [kind for kind, shown in view.properties if shown == name] for name in names}
        return frame.with_columns(
            pl.when(pl.col("type").is_in(types)).then(name).alias(name)
            for name, types in showing.items()
            if name not in ("id", "type")
        )


def _sorted(
    query: Statement, limit: int, after: Place | None, order: Sequence[SortKey], moved: Sequence[Place]
) -> str:
    names = [f"k{number}" for number in range(len(order))]

    def placed(frame: str, places: Sequence[Place]) -> str:
        schema = {"id": pl.String(), **dict.fromkeys(names, TEXTS)}
        query.frames[frame] = pl.DataFrame([(id, *values) for id, values in places], schema, orient="row")
        keys = (f"{sort_value(k, key, is_list=True)} AS {k}" for k, key in zip(names, order, strict=True))
        return f"SELECT id, {', '.join(keys)} FROM {frame}"

    present = (
        f"{sort_value(query.name(key.column), key, is_list=query.is_list(key.column))} AS {name}"
        for name, key in zip(names, order, strict=True)
    )
    rows = f"SELECT {query.name(ID)} AS id, {', '.join(present)} FROM {query.passing}"
    if moved:
        earlier = f"{placed('moved', moved)} WHERE id IN (SELECT {query.name(ID)} FROM {query.passing})"
        rows = f"FROM ({rows}) ANTI JOIN moved USING (id) UNION ALL {earlier}"
    if after:
        later = "own.id > last.id"
        for name, key in reversed(list(zip(names, order, strict=True))):
            own, last = f"own.{name}", f"last.{name}"
            beyond = f"{last} IS NOT NULL AND coalesce({own} {'<' if key.descending else '>'} {last}, true)"
            later = f"CASE WHEN {own} IS NOT DISTINCT FROM {last} THEN {later} ELSE {beyond} END"
        rows = f"SELECT own.* FROM ({rows}) own, ({placed('anchor', [after])}) last WHERE {later}"
    ways = (
        f"{k} {'DESC' if key.descending else 'ASC'} NULLS LAST" for k, key in zip(names, order, strict=True)
    )
    by = f"ORDER BY {', '.join(ways)}, id"
    return f"""SELECT (SELECT count(*) FROM {query.passing}),
                      (SELECT list(id {by}) FROM (FROM ({rows}) {by} LIMIT {limit:d}))"""
