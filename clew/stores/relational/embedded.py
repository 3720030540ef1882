"""The relational store on SQLite. Its tables only ever grow."""

import json
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

import apsw

from clew.model.changes import ChangeBatch
from clew.stores.frames import with_ids
from clew.stores.relational import Entity, Origin, RelationalReader, Version, bodies
from clew.stores.sqlite import SqliteStore, execute_for_rows, insert, microseconds, moment, select

SCHEMA = """
    CREATE TABLE batches (number INTEGER PRIMARY KEY, recorded_at INTEGER, properties TEXT);
    CREATE TABLE versions (
        id TEXT, version INTEGER, change TEXT, type TEXT, name TEXT, live INTEGER, merged_into TEXT,
        founder_source TEXT, founder_id TEXT, founder_life INTEGER, batch INTEGER, body TEXT,
        UNIQUE (id, version)
    );
    -- Each entity that ever held a record. Its versions say when, so the order in which a record leaves one
    -- entity and joins another does not matter.
    CREATE TABLE origins (
        shard INTEGER, source TEXT, id TEXT, entity TEXT,
        PRIMARY KEY (shard, source, id, entity)
    ) WITHOUT ROWID;
    CREATE TABLE shards (shard INTEGER PRIMARY KEY);
    INSERT INTO shards VALUES (0);
"""
# A batch's records fall all over the order of origins, so in one shard each batch of a load would rewrite
# every page. One that creates this many entities starts a shard of its own, and a look-up probes them all.
SHARD_ENTITIES = 20_000
LATEST_VERSIONS = """
    SELECT v.id, version, v.type, name, live, merged_into, founder_source, founder_id, founder_life, body,
        properties
    FROM json_each(?1) AS wanted
    CROSS JOIN versions AS v ON v.rowid = (
        SELECT versions.rowid FROM versions CROSS JOIN batches ON number = batch
        WHERE id = wanted.value AND recorded_at <= ?2
        ORDER BY version DESC LIMIT 1
    )
    CROSS JOIN batches ON number = batch
"""
EVER_HELD = """
    SELECT DISTINCT entity
    FROM json_each(?) AS wanted
    CROSS JOIN shards
    CROSS JOIN origins AS o ON o.shard = shards.shard AND (source, o.id) = (value ->> 0, value ->> 1)
"""
HISTORY = """
    SELECT id, version, change, recorded_at, merged_into FROM versions CROSS JOIN batches ON number = batch
    WHERE id IN (SELECT value FROM json_each(?))
    ORDER BY id, version
"""


class EmbeddedRelational(SqliteStore[RelationalReader]):
    name = "relational"
    schema = SCHEMA
    contents = (
        "SELECT * FROM batches ORDER BY number",
        "SELECT * FROM versions ORDER BY rowid",
        "SELECT * FROM origins ORDER BY shard, source, id, entity",
        "SELECT * FROM shards ORDER BY shard",
    )

    def _write(self, connection: apsw.Connection, batch: ChangeBatch) -> None:
        changes = batch.changes
        texts, properties = bodies.encode(changes)
        connection.execute(
            "INSERT INTO batches VALUES (?, ?, ?)",
            (batch.offset, microseconds(batch.recorded_at), " ".join(properties)),
        )
        insert(connection, "versions", changes.entities.with_columns(batch=batch.offset, body=texts))
        shard = batch.offset if (changes.entities["version"] == 1).sum() >= SHARD_ENTITIES else 0
        connection.execute("INSERT OR IGNORE INTO shards VALUES (?)", (shard,))
        origins = with_ids(changes.records, changes.entities).select(shard, "source", "id", "entity")
        execute_for_rows(
            connection, "INSERT OR IGNORE INTO origins VALUES (?, ?, ?, ?)", origins.sort("source", "id")
        )

    def _reader(self, connection: apsw.Connection) -> RelationalReader:
        return _Reader(connection)


@dataclass(frozen=True)
class _Reader:
    connection: apsw.Connection

    def entities(self, ids: Collection[str], as_of: datetime | None) -> dict[str, Entity]:
        rows = select(self.connection, LATEST_VERSIONS, json.dumps(list(ids)), microseconds(as_of))
        found = {}
        for entity, version, kind, name, live, into, *founder, life, body, properties in rows:
            contents = bodies.decode(body, properties.split())
            found[entity] = Entity(
                entity, version, kind, name, bool(live), into, Origin(*founder), life, *contents
            )
        return found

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
