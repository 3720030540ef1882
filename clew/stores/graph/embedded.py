"""The graph store on SQLite. A row is never removed: the next version of its entity ends it."""

import json
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import apsw
import polars as pl

from clew.stores.batch import Batch
from clew.stores.graph import GraphReader, Holding, Key, KeyKind, Link, LinkKind, rows
from clew.stores.sqlite import CACHE_KIBIBYTES, END_OF_TIME, SqliteStore, insert, microseconds, moment, select

# `known_to` is in every key, so that a read of the present never passes over the past.
SCHEMA = """
    CREATE TABLE edges (
        entity TEXT, entity_type TEXT, source TEXT, identifier TEXT, value TEXT,
        type TEXT, properties TEXT, since TEXT, until TEXT, known_from INTEGER, known_to INTEGER
    );
    CREATE INDEX edges_from ON edges (entity, known_to);
    CREATE INDEX edges_to ON edges (identifier, value, known_to);
    CREATE TABLE identifiers (
        entity TEXT, entity_type TEXT, source TEXT, identifier TEXT, value TEXT,
        known_from INTEGER, known_to INTEGER
    );
    CREATE INDEX identifiers_of ON identifiers (entity, known_to);
    CREATE INDEX identifiers_held ON identifiers (identifier, value, known_to);
    CREATE TABLE link_kinds (
        entity_type TEXT, source TEXT, identifier TEXT, type TEXT, links INTEGER,
        PRIMARY KEY (entity_type, source, identifier, type)
    ) WITHOUT ROWID;
    CREATE TABLE key_kinds (
        entity_type TEXT, source TEXT, identifier TEXT, of_records INTEGER,
        PRIMARY KEY (entity_type, source, identifier, of_records)
    ) WITHOUT ROWID;
"""
# A large batch writes all over an index, whose pages would be encrypted again each time they left the cache.
BULK_ROWS, BULK_CACHE_KIBIBYTES = 5_000, 131_072
COLUMNS = {"edges": Link._fields, "identifiers": Holding._fields}
REPLACED = f"entity IN (SELECT value FROM json_each(?)) AND known_to = {END_OF_TIME}"
RECOUNT = "INSERT INTO link_kinds {} ON CONFLICT DO UPDATE SET links = links + excluded.links"
ENDED_LINKS = f"""
    SELECT entity_type, source, identifier, type, -count(*) FROM edges WHERE {REPLACED} GROUP BY 1, 2, 3, 4
"""
# Each is a table and a test of it, which takes the parameters from ?3 on.
BY_ENTITY = "json_each(?3) AS wanted CROSS JOIN {} AS t ON t.entity = wanted.value"
BY_KEY = "json_each(?3) AS wanted CROSS JOIN {} AS t ON t.identifier = ?4 AND t.value = wanted.value"
KNOWN = "known_from <= ?1 AND known_to > ?1"
OF_TYPES = {"edges": "(?2 = '[]' OR t.type IN (SELECT value FROM json_each(?2)))", "identifiers": "?2 = '[]'"}
_SELECTED = {table: ", ".join(f"t.{column}" for column in columns) for table, columns in COLUMNS.items()}


class EmbeddedGraph(SqliteStore[GraphReader]):
    name = "graph"
    schema = SCHEMA
    contents = (
        "SELECT * FROM edges ORDER BY rowid",
        "SELECT * FROM identifiers ORDER BY rowid",
        "SELECT * FROM link_kinds ORDER BY 1, 2, 3, 4",
        "SELECT * FROM key_kinds ORDER BY 1, 2, 3, 4",
    )

    def _write(self, connection: apsw.Connection, batch: Batch) -> None:
        bulk = batch.edges.height + batch.identifiers.height >= BULK_ROWS
        connection.pragma("cache_size", -(BULK_CACHE_KIBIBYTES if bulk else CACHE_KIBIBYTES))
        now, replaced = microseconds(batch.recorded_at), json.dumps(batch.ids_where(batch.versions > 1))
        connection.execute(RECOUNT.format(ENDED_LINKS), (replaced,))
        for table in COLUMNS:
            connection.execute(f"UPDATE {table} SET known_to = ? WHERE {REPLACED}", (now, replaced))

        held = rows.identifiers(batch)
        if not held.is_empty():
            _add(connection, "identifiers", held, now)
        kinds = rows.key_kinds(batch, held)
        connection.executemany("INSERT OR IGNORE INTO key_kinds VALUES (?, ?, ?, ?)", kinds)
        if not batch.edges.is_empty():
            _add(connection, "edges", links := rows.links(batch), now)
            counts = links.group_by(LinkKind._fields[:-1]).len()
            connection.executemany(RECOUNT.format("VALUES (?, ?, ?, ?, ?)"), counts.iter_rows())

    def _reader(self, connection: apsw.Connection) -> GraphReader:
        return _Reader(connection)


def _add(connection: apsw.Connection, table: str, stated: pl.DataFrame, now: int) -> None:
    insert(connection, table, stated.with_columns(known_from=now, known_to=END_OF_TIME))


@dataclass(frozen=True)
class _Reader:
    connection: apsw.Connection

    def links_from(self, ids: Collection[str], types: Collection[str], as_of: datetime | None) -> list[Link]:
        return list(map(Link._make, self._rows("edges", BY_ENTITY, types, as_of, _in_order(ids))))

    def every_link(self, types: Collection[str]) -> pl.DataFrame:
        """Each column comes as one text, since a Python object for each row takes several times as long."""
        columns = ", ".join(f"json_group_array({column})" for column in Holding._fields)
        query = f"SELECT {columns} FROM edges AS t WHERE {KNOWN} AND {OF_TYPES['edges']}"
        [lists] = select(self.connection, query, microseconds(None), _in_order(types))
        decoded = pl.Series(lists).str.json_decode(pl.List(pl.String))
        return pl.DataFrame(dict(zip(Holding._fields, decoded, strict=True)))

    def links_to(self, keys: Collection[Key], types: Collection[str], as_of: datetime | None) -> list[Link]:
        return list(map(Link._make, self._by_key("edges", keys, types, as_of)))

    def identifiers(self, ids: Collection[str], as_of: datetime | None) -> list[Holding]:
        return list(map(Holding._make, self._rows("identifiers", BY_ENTITY, (), as_of, _in_order(ids))))

    def holders(self, keys: Collection[Key], as_of: datetime | None) -> list[Holding]:
        return list(map(Holding._make, self._by_key("identifiers", keys, (), as_of)))

    def history(self, ids: Collection[str]) -> list[tuple[datetime, Holding | Link]]:
        kinds: dict[str, type[Holding] | type[Link]] = {"identifiers": Holding, "edges": Link}
        return [
            (moment(known_from), kind._make(row))
            for table, kind in kinds.items()
            for known_from, *row in select(
                self.connection,
                f"SELECT known_from, {_SELECTED[table]} FROM {table} AS t "
                "WHERE entity IN (SELECT value FROM json_each(?))",
                _in_order(ids),
            )
        ]

    def link_kinds(self) -> list[LinkKind]:
        return list(map(LinkKind._make, select(self.connection, "SELECT * FROM link_kinds")))

    def key_kinds(self) -> list[KeyKind]:
        return list(map(KeyKind._make, select(self.connection, "SELECT * FROM key_kinds")))

    def _by_key(
        self, table: str, keys: Collection[Key], types: Collection[str], as_of: datetime | None
    ) -> list[Any]:
        values = defaultdict(list)
        for identifier, value in keys:
            values[identifier].append(value)
        found = []
        for identifier, own in values.items():
            found += self._rows(table, BY_KEY, types, as_of, _in_order(own), identifier)
        return found

    def _rows(
        self, table: str, found: str, types: Collection[str], as_of: datetime | None, *wanted: str
    ) -> list[Any]:
        return select(
            self.connection,
            f"SELECT {_SELECTED[table]} FROM {found.format(table)} WHERE {KNOWN} AND {OF_TYPES[table]}",
            microseconds(as_of),
            _in_order(types),
            *wanted,
        )


def _in_order(texts: Collection[str]) -> str:
    """So that each page of an index is decrypted once."""
    return json.dumps(sorted(set(texts)))
