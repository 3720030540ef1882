"""The graph store on SQLite. A row is never removed: the next version of its entity ends it."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import apsw

from clew.hub.reuse import reused
from clew.hub.rows import where
from clew.stores.batch import Batch
from clew.stores.graph import GraphReader, Key, Link
from clew.stores.sqlite import END_OF_TIME, SqliteStore, insert, microseconds, select

# `known_to` is in every key, so that a read of the present never passes over the past.
SCHEMA = """
    CREATE TABLE edges (
        entity TEXT, identifier TEXT, value TEXT, type TEXT, properties TEXT, since TEXT, until TEXT,
        known_from INTEGER, known_to INTEGER
    );
    CREATE INDEX edges_from ON edges (entity, known_to);
    CREATE INDEX edges_to ON edges (identifier, value, known_to);
    CREATE TABLE identifiers (entity TEXT, identifier TEXT, value TEXT, known_from INTEGER, known_to INTEGER);
    CREATE INDEX identifiers_of ON identifiers (entity, known_to);
    CREATE INDEX identifiers_held ON identifiers (identifier, value, known_to);
"""
COLUMNS = {
    "edges": ("entity", "identifier", "value", "type", "properties", "since", "until"),
    "identifiers": ("entity", "identifier", "value"),
}
BY_ENTITY = "t.entity = wanted.value"
BY_KEY = "t.identifier = wanted.value ->> 0 AND t.value = wanted.value ->> 1"


class EmbeddedGraph(SqliteStore[GraphReader]):
    name = "graph"
    schema = SCHEMA
    contents = ("SELECT * FROM edges ORDER BY rowid", "SELECT * FROM identifiers ORDER BY rowid")

    def _write(self, connection: apsw.Connection, batch: Batch) -> None:
        now = microseconds(batch.recorded_at)
        ids, replaced = batch.entities["id"], json.dumps(batch.ids_where(batch.versions > 1))
        identifiers = where(batch.identifiers, ~reused(batch.identifiers, batch.records))
        for table, stated in (("edges", batch.edges), ("identifiers", identifiers)):
            connection.execute(
                f"""UPDATE {table} SET known_to = ?
                    WHERE entity IN (SELECT value FROM json_each(?)) AND known_to = ?""",
                (now, replaced, END_OF_TIME),
            )
            if not stated.is_empty():
                rows = stated.select(COLUMNS[table]).unique().sort(COLUMNS[table])
                rows = rows.with_columns(
                    entity=ids.gather(rows["entity"]), known_from=now, known_to=END_OF_TIME
                )
                insert(connection, table, rows)

    def _reader(self, connection: apsw.Connection) -> GraphReader:
        return _Reader(connection)


@dataclass(frozen=True)
class _Reader:
    connection: apsw.Connection

    def links_from(self, ids: Collection[str], as_of: datetime | None) -> list[Link]:
        return [_link(*row) for row in self._rows("edges", BY_ENTITY, ids, as_of)]

    def links_to(self, keys: Collection[Key], as_of: datetime | None) -> list[Link]:
        return [_link(*row) for row in self._rows("edges", BY_KEY, keys, as_of)]

    def identifiers(self, ids: Collection[str], as_of: datetime | None) -> list[tuple[str, Key]]:
        return [(entity, Key(*key)) for entity, *key in self._rows("identifiers", BY_ENTITY, ids, as_of)]

    def holders(self, keys: Collection[Key], as_of: datetime | None) -> list[tuple[str, Key]]:
        return [(entity, Key(*key)) for entity, *key in self._rows("identifiers", BY_KEY, keys, as_of)]

    def _rows(self, table: str, join: str, wanted: Collection[object], as_of: datetime | None) -> list[Any]:
        return select(
            self.connection,
            f"""SELECT {", ".join(f"t.{column}" for column in COLUMNS[table])}
                FROM json_each(?1) AS wanted CROSS JOIN {table} AS t ON {join}
                WHERE known_from <= ?2 AND known_to > ?2""",
            json.dumps(list(dict.fromkeys(wanted))),
            microseconds(as_of),
        )


def _link(entity: str, identifier: str, value: str, edge_type: str, *details: str | None) -> Link:
    return Link(entity, edge_type, Key(identifier, value), *details)
