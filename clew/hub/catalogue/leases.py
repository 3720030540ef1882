"""Leases on PostgreSQL: each is a session's advisory lock, and what it guards is written in that session.

The server ends a session that has been silent for too long. So a holder that stalls loses the lease and the
means to write in the same instant, and no clock of ours has a say.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from clew.hub.catalogue import Lease
from clew.hub.disk import LockedError
from clew.model.engines import lease_seconds
from clew.model.errors import StorageError

if TYPE_CHECKING:
    from clew.hub.postgres import Connection, Postgres

BEATS = 4  # in the time that a lease lasts
_SILENCE = "set_config('idle_session_timeout', $2, false)"
_KEY = "hashtextextended('clew lease ' || $1, 0)"
_TAKE = f"SELECT {_SILENCE}, pg_advisory_lock({_KEY}) IS NOT NULL"
_TRY = f"SELECT {_SILENCE}, pg_try_advisory_lock({_KEY})"
_GIVE_UP = "SELECT set_config('idle_session_timeout', '0', false), pg_advisory_unlock_all()"
# The server's own limits do not cover a client that stalls in the middle of sending a statement.
_END_STALLED = """
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE datname = current_database() AND usename = current_user
        AND application_name = current_setting('application_name')
        AND state = 'active' AND wait_event = 'ClientRead' AND query NOT LIKE 'COPY%'
        AND query_start < clock_timestamp() - make_interval(secs => $1)
"""


class Session(Lease):
    def __init__(self, name: str, connection: "Connection") -> None:
        self._name, self._connection = name, connection
        self._turn = threading.RLock()
        self._held = True

    @contextmanager
    def connection(self) -> Iterator["Connection"]:
        with self._turn:
            try:
                self.check()
                yield self._connection
            except self._connection.Error:
                self.check()
                raise

    def check(self) -> None:
        if self._connection.closed or not self._held:
            raise StorageError(
                f"The lease on the {self._name} has lapsed: the database was out of reach, or this process "
                "stalled. Try again."
            )

    def beat(self) -> None:
        if self._turn.acquire(blocking=False):  # else it is in use, and so not silent
            with suppress(self._connection.Error, StorageError), self.connection() as connection:
                connection.execute("")
            self._turn.release()

    def give_up(self) -> None:
        with self._turn:
            self._held = False
            try:
                self._connection.execute(_GIVE_UP)
            except self._connection.Error:
                self._connection.close()


class Leases:
    def __init__(self, database: "Postgres") -> None:
        self._database, self._seconds = database, lease_seconds()
        self._held: set[Session] = set()
        self._closed = threading.Event()
        self._turns: dict[str, threading.Lock] = {}
        for work in (self._beat, self._end_stalled):
            threading.Thread(target=work, name="clew-leases", daemon=True).start()

    @contextmanager
    def held(self, name: str, *, wait: bool) -> Iterator[Session]:
        with self._turn(name, wait), self._database.connection() as connection:
            session = Session(name, connection)
            try:
                [(_, taken)] = connection.execute(
                    _TAKE if wait else _TRY, (name, f"{self._seconds * 1000:.0f}")
                )
                if not taken:
                    raise LockedError
                self._held.add(session)
                yield session
            finally:
                self._held.discard(session)
                session.give_up()

    def close(self) -> None:
        self._closed.set()

    @contextmanager
    def _turn(self, name: str, wait: bool) -> Iterator[None]:
        """So that this process's threads take one connection between them, however many wait."""
        if not (turn := self._turns.setdefault(name, threading.Lock())).acquire(wait):
            raise LockedError
        try:
            yield
        finally:
            turn.release()

    def _end_stalled(self) -> None:
        while not self._closed.wait(self._seconds / 2):
            with suppress(StorageError):
                self._database.select(_END_STALLED, self._seconds)

    def _beat(self) -> None:
        while not self._closed.wait(self._seconds / BEATS):
            for session in list(self._held):
                session.beat()
