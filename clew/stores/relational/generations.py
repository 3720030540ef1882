"""Which set of tables is the relational store, and which is being built beside it.

A generation's number is never used twice, so a writer that stalled cannot reach the tables that replaced its
own. Analysts read the live one through two views, `entities` and `entities_offset`.
"""

import time
from contextlib import suppress
from typing import Literal, NamedTuple, TypeAlias

from psycopg import errors

from clew.hub.postgres import Connection, Postgres
from clew.model.engines import lease_seconds
from clew.model.errors import InputError
from clew.stores.relational import tables

Role: TypeAlias = Literal["live", "successor", "replica"]

PART = "relational store"
MIGRATIONS = (
    """
    CREATE TABLE relational (
        generation integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
        role text UNIQUE,  -- null once it is retired, until its tables are dropped
        owner text NOT NULL, format integer NOT NULL, applied bigint NOT NULL DEFAULT 0
    );
    """,
)
LOCKS = 0x636C6577  # "clew". The other half of an advisory lock's key is a generation, or 0 for their list.
# An analyst's open transaction holds locks, and the hub does not wait for it.
IMPATIENT = "SET LOCAL lock_timeout = '500ms'"
_RETRY_SECONDS = 0.05
# The server ends a transaction that is idle, but not one whose client stalled in the middle of a COPY.
_END_STALLED = f"""
    SELECT pg_stat_clear_snapshot();
    SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE locktype = 'advisory' AND (classid, objid, objsubid) = ({LOCKS}, {{g}}, 2) AND granted
        AND datname = current_database() AND wait_event = 'ClientRead'
        AND state_change < clock_timestamp() - interval '{{seconds}} seconds'
"""
_POINT = """
    CREATE OR REPLACE VIEW entities AS SELECT id, type, chosen FROM entities_{g};
    CREATE OR REPLACE VIEW entities_offset AS
        SELECT applied FROM relational WHERE generation = {g} AND role = 'live';
"""
_LIVE = "SELECT generation, applied, owner, format FROM relational WHERE role = 'live'"


class Position(NamedTuple):
    generation: int
    applied: int


class Generations:
    def __init__(self, database: Postgres, owner: str) -> None:
        self.database, self._owner = database, owner
        self._migrated = False

    def live(self) -> Position:
        """The first use makes it."""
        if not self._migrated:
            self.database.migrate(PART, MIGRATIONS)
            self._migrated = True
        while not (found := self._usable(self.database.select(_LIVE))):
            with self.database.connection() as connection, connection.transaction():
                hold(connection, 0)
                if not self._usable(connection.execute(_LIVE).fetchall()):
                    self._promote(connection, self._create(connection, "successor"))
            self.tidy()
        return found

    def applied(self, generation: int) -> int | None:
        """None once it is retired."""
        query = "SELECT applied FROM relational WHERE generation = $1 AND role IS NOT NULL"
        return next((applied for (applied,) in self.database.select(query, generation)), None)

    def create(self, role: Role) -> int:
        """An empty one. It retires any that had the role, which a killed process has left behind."""
        self.live()
        with self.database.connection() as connection, connection.transaction():
            hold(connection, 0)
            return self._create(connection, role)

    def promote(self, generation: int) -> bool:
        """False if it was retired meanwhile."""
        with self.database.connection() as connection, connection.transaction():
            hold(connection, 0)
            query = "SELECT FROM relational WHERE generation = $1 AND role = 'successor'"
            if standing := bool(connection.execute(query, (generation,)).rowcount):
                self._promote(connection, generation)
            return standing

    def discard(self, generation: int) -> None:
        """Unless it is live."""
        with self.database.connection() as connection, connection.transaction():
            hold(connection, 0)
            query = "UPDATE relational SET role = NULL WHERE generation = $1 AND role <> 'live'"
            connection.execute(query, (generation,))
        self.tidy()

    def tidy(self) -> bool:
        """Drops the retired ones. False if someone's transaction still reads one."""
        blocked = suppress(errors.LockNotAvailable, errors.DependentObjectsStillExist)
        with self.database.connection() as connection, blocked, connection.transaction():
            hold(connection, 0)
            connection.execute(IMPATIENT)
            retired = connection.execute("DELETE FROM relational WHERE role IS NULL RETURNING generation")
            if generations := retired.fetchall():
                [(live, *_)] = connection.execute(_LIVE)
                if not _is_pointed_at(connection, live):
                    connection.execute(_POINT.format(g=live))
            for (generation,) in generations:
                connection.execute(tables.DROP.format(g=generation))
            return True
        return False

    def _usable(self, found: list[tuple[int, int, str, int]]) -> Position | None:
        for generation, applied, owner, stamped in found:
            place = f"The relational store in {self.database.shown}"
            if owner != self._owner:
                raise InputError(f"{place} belongs to another hub. Give each hub a database of its own.")
            if stamped > tables.FORMAT:
                raise InputError(f"{place} is that of a later release. Upgrade Clew.")
            if stamped == tables.FORMAT:
                return Position(generation, applied)
        return None

    def _create(self, connection: Connection, role: Role) -> int:
        _retire(connection, role)
        [(generation,)] = connection.execute(
            "INSERT INTO relational (role, owner, format) VALUES ($1, $2, $3) RETURNING generation",
            (role, self._owner, tables.FORMAT),
        )
        connection.execute(tables.CREATE.format(g=generation))
        return int(generation)

    def _promote(self, connection: Connection, generation: int) -> None:
        _retire(connection, "live")
        connection.execute("UPDATE relational SET role = 'live' WHERE generation = $1", (generation,))
        with suppress(errors.LockNotAvailable), connection.transaction():  # `tidy` tries again
            connection.execute(IMPATIENT)
            connection.execute(_POINT.format(g=generation))


def hold(connection: Connection, generation: int) -> None:
    """Takes its write lock until the transaction ends, if need be from a writer that has stalled."""
    query = "SELECT pg_try_advisory_xact_lock($1::integer, $2::integer)"
    while connection.execute(query, (LOCKS, generation)).fetchone() != (True,):
        connection.execute(_END_STALLED.format(g=generation, seconds=lease_seconds()))
        time.sleep(_RETRY_SECONDS)


def _retire(connection: Connection, role: Role) -> None:
    for (generation,) in connection.execute("SELECT generation FROM relational WHERE role = $1", (role,)):
        hold(connection, generation)
        connection.execute("UPDATE relational SET role = NULL WHERE generation = $1", (generation,))


def _is_pointed_at(connection: Connection, generation: int) -> bool:
    query = """
        SELECT FROM information_schema.view_table_usage
        WHERE (view_schema, view_name, table_name) = ('clew', 'entities', $1)
    """
    return bool(connection.execute(query, (f"entities_{generation}",)).rowcount)
