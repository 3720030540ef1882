"""The relational store on SQLite. Both its tables only ever grow."""

import json
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

import apsw
import polars as pl

from clew.model.changes import ChangeBatch
from clew.stores.frames import with_ids
from clew.stores.relational import Entity, Origin, RelationalReader, Version, bodies
from clew.stores.sqlite import SqliteStore, execute_for_rows, microseconds, moment, select

SCHEMA = """
    CREATE TABLE versions (
        id TEXT, version INTEGER, recorded_at INTEGER, change TEXT, type TEXT, name TEXT, live INTEGER,
        merged_into TEXT, founder_source TEXT, founder_id TEXT, body TEXT,
        PRIMARY KEY (id, version)
    ) WITHOUT ROWID;
    -- Each entity that ever held a record. Its versions say when, so the order in which a record leaves one
    -- entity and joins another does not matter.
    CREATE TABLE origins (source TEXT, id TEXT, entity TEXT, PRIMARY KEY (source, id, entity)) WITHOUT ROWID;
"""
LATEST_VERSIONS = """
    SELECT v.id, version, v.type, name, live, merged_into, founder_source, founder_id, body
    FROM json_each(?1) AS wanted
    CROSS JOIN versions AS v ON v.id = wanted.value AND version = (
        SELECT version FROM versions
        WHERE id = wanted.value AND recorded_at <= ?2
        ORDER BY version DESC LIMIT 1
    )
"""
EVER_HELD = """
    SELECT DISTINCT entity
    FROM json_each(?) AS wanted
    CROSS JOIN origins AS o ON source = wanted.value ->> 0 AND o.id = wanted.value ->> 1
"""
HISTORY = """
    SELECT id, version, change, recorded_at, merged_into FROM versions
    WHERE id IN (SELECT value FROM json_each(?))
    ORDER BY id, version
"""


class EmbeddedRelational(SqliteStore[RelationalReader]):
    name = "relational"
    schema = SCHEMA
    contents = ("SELECT * FROM versions ORDER BY id, version", "SELECT * FROM origins ORDER BY 1, 2, 3")

    def _write(self, connection: apsw.Connection, batch: ChangeBatch) -> None:
        changes = batch.changes
        versions = changes.entities.select(
            "id",
            "version",
            pl.lit(microseconds(batch.recorded_at)).alias("recorded_at"),
            "change",
            "type",
            "name",
            "live",
            "merged_into",
            "founder_source",
            "founder_id",
            bodies.encode(changes),
        )
        execute_for_rows(
            connection, "INSERT INTO versions VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", versions
        )
        origins = with_ids(changes.records, changes.entities).select("source", "id", "entity")
        execute_for_rows(
            connection, "INSERT OR IGNORE INTO origins VALUES (?, ?, ?)", origins.sort("source", "id")
        )

    def _reader(self, connection: apsw.Connection) -> RelationalReader:
        return _Reader(connection)


@dataclass(frozen=True)
class _Reader:
    connection: apsw.Connection

    def entities(self, ids: Collection[str], as_of: datetime | None) -> dict[str, Entity]:
        rows = select(self.connection, LATEST_VERSIONS, json.dumps(list(ids)), microseconds(as_of))
        return {
            entity: Entity(
                entity, version, kind, name, bool(live), into, Origin(*founder), *bodies.decode(body)
            )
            for entity, version, kind, name, live, into, *founder, body in rows
        }

    def holders(self, origins: Collection[Origin], as_of: datetime | None) -> dict[Origin, Entity]:
        wanted = set(origins)
        candidates = [entity for (entity,) in select(self.connection, EVER_HELD, json.dumps(list(wanted)))]
        return {
            origin: entity
            for entity in self.entities(candidates, as_of).values()
            for origin in wanted.intersection(entity.records)
        }

    def history(self, ids: Collection[str]) -> dict[str, list[Version]]:
        found = defaultdict(list)
        for entity, version, change, time, into in select(self.connection, HISTORY, json.dumps(list(ids))):
            found[entity].append(Version(version, change, moment(time), into))
        return dict(found)
