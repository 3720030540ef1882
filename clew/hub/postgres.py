"""A pool of connections to a hub's PostgreSQL database, whose schema `clew` goes through migrations.

Queries take their parameters as $1, $2 and so on.
"""

import logging
import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeAlias

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg_pool import ConnectionPool, PoolTimeout

from clew.model.engines import lease_seconds, shown
from clew.model.errors import InputError, StorageError

Connection: TypeAlias = psycopg.Connection[tuple[Any, ...]]

MOST_CONNECTIONS = 32
WAIT_SECONDS = 5
# Unless the URL says otherwise. Without these, a server that has vanished would be waited for for minutes.
_DEFAULTS = {
    "application_name": "clew",
    "connect_timeout": WAIT_SECONDS,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "tcp_user_timeout": 30_000,
}
_SESSION = """
    SELECT set_config('search_path', 'clew', false),
        set_config('default_transaction_isolation', 'read committed', false),
        set_config('idle_in_transaction_session_timeout', $1, false),
        set_config('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'), false)
"""
_MIGRATIONS = """
    CREATE SCHEMA IF NOT EXISTS clew;
    CREATE TABLE IF NOT EXISTS migration (
        part text, version integer, applied_at timestamptz NOT NULL DEFAULT now(), PRIMARY KEY (part, version)
    );
"""
_FAILURES = (
    psycopg.OperationalError,
    psycopg.InterfaceError,
    psycopg.InternalError,
    psycopg.errors.InsufficientPrivilege,
)

logging.getLogger("psycopg.pool").setLevel(logging.ERROR)  # its failures reach callers as errors


class Postgres:
    """A transaction that stays idle for as long as a lease lasts is ended, so that it blocks nobody."""

    def __init__(self, url: str) -> None:
        self.shown, self._timeout = shown(url), f"{lease_seconds() * 1000:.0f}"
        try:
            given = conninfo_to_dict(url)
        except psycopg.Error:  # whose message can quote the password
            raise InputError(f"The URL of {self.shown} has an unknown option, or a stray % sign.") from None
        self._options: dict[str, Any] = {"autocommit": True, "cursor_factory": psycopg.RawCursor}
        self._options |= _DEFAULTS | given
        self._pool: ConnectionPool[Connection] | None = None
        self._opening = threading.Lock()

    @contextmanager
    def connection(self) -> Iterator[Connection]:
        """Lends one, in autocommit mode. A failure of the server's becomes a StorageError."""
        with self.reporting():
            pool = self._pool or self._opened()
            try:
                connection = pool.getconn()
            except PoolTimeout:
                self._drop(pool)
                raise
            try:
                yield connection
            finally:
                if connection.broken:  # and so, most likely, are the others
                    self._drop(pool)
                pool.putconn(connection)

    def connect(self) -> Connection:
        """One outside the pool."""
        with self.reporting():
            return psycopg.connect(**self._options)

    def select(self, query: str, *parameters: object) -> list[Any]:
        """Tries twice, since a connection can have ended while it lay in the pool."""
        try:
            with self.connection() as connection:
                return connection.execute(query, parameters, binary=True).fetchall()
        except StorageError:
            with self.connection() as connection:
                return connection.execute(query, parameters, binary=True).fetchall()

    @contextmanager
    def reporting(self) -> Iterator[None]:
        try:
            yield
        except _FAILURES as error:
            reason = "it gave no connection in time" if isinstance(error, PoolTimeout) else _reason(error)
            raise StorageError(f"Cannot use {self.shown}: {reason}.") from None

    def version(self, part: str) -> int:
        """How many of that part's migrations the database has had."""
        if self.select("SELECT to_regclass('clew.migration')") == [(None,)]:
            return 0
        return int(self.select("SELECT count(*) FROM migration WHERE part = $1", part)[0][0])

    def migrate(self, part: str, steps: Sequence[str]) -> None:
        """Runs the scripts that the database has not had, all or none. A released script never changes."""
        if (had := self.version(part)) < len(steps):
            with self.connection() as connection, connection.transaction():
                connection.execute("SELECT pg_advisory_xact_lock(hashtextextended('clew migration', 0))")
                connection.execute(_MIGRATIONS)
                [(had,)] = connection.execute("SELECT count(*) FROM migration WHERE part = $1", (part,))
                for version, script in enumerate(steps[had:], had + 1):
                    connection.execute(script)
                    connection.execute("INSERT INTO migration VALUES ($1, $2)", (part, version))
        if had > len(steps):
            raise InputError(f"The {part} in {self.shown} is that of a later release. Upgrade Clew.")

    def close(self) -> None:
        if pool := self._pool:
            self._drop(pool)

    def _drop(self, pool: ConnectionPool[Connection]) -> None:
        """The next use opens another. A connection that is lent ends when it comes back."""
        with self._opening:
            self._pool = None if self._pool is pool else self._pool
        pool.close(0)

    def _opened(self) -> ConnectionPool[Connection]:
        # A pool would keep trying, and never say why it fails.
        self.connect().close()
        with self._opening:
            self._pool = self._pool or ConnectionPool(
                kwargs=self._options,
                min_size=1,
                max_size=MOST_CONNECTIONS,
                configure=self._configure,
                timeout=WAIT_SECONDS,
                max_idle=60,
                open=True,
            )
            return self._pool

    def _configure(self, connection: Connection) -> None:
        connection.execute(_SESSION, (self._timeout,))


def _reason(error: psycopg.Error) -> str:
    """Without the details, which can quote a row, and without the user's name."""
    first = (error.diag.message_primary or str(error)).partition("\n")[0].rstrip(".")
    return re.sub(r'(user|role) "[^"]*"', r"that \1", first)
