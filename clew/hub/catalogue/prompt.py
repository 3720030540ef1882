"""Asks PostgreSQL for one number from an event loop, which a server that hangs must not hold up."""

import select
import threading
from contextlib import suppress
from typing import TYPE_CHECKING

from clew.model.errors import WouldWaitError

if TYPE_CHECKING:
    from clew.hub.postgres import Connection, Postgres

PROMPT_MILLISECONDS = 100


class Prompt:
    def __init__(self, database: "Postgres", query: str) -> None:
        self._database, self._query = database, query.encode()
        self._connection: Connection | None = None
        self._turn = threading.Lock()
        self._wanted = False

    def answer(self) -> int:
        """Raises WouldWaitError unless it comes at once. Then ask in a thread, and call `mend`."""
        with self._turn:
            if connection := self._connection:
                with suppress(connection.Error, TimeoutError):
                    return self._asked(connection)
                connection.close()
            self._connection, self._wanted = None, True
        raise WouldWaitError

    def mend(self) -> None:
        if self._wanted:
            self._wanted = False
            self._replace(self._database.connect())

    def close(self) -> None:
        self._replace(None)

    def _replace(self, connection: "Connection | None") -> None:
        with self._turn:
            if self._connection:
                self._connection.close()
            self._connection = connection

    def _asked(self, connection: "Connection") -> int:
        """psycopg has no time limit of the client's, so this goes to libpq."""
        raw, readable, value = connection.pgconn, select.poll(), None
        raw.send_query(self._query)
        readable.register(raw.socket, select.POLLIN)
        while True:
            if raw.is_busy():
                if not readable.poll(PROMPT_MILLISECONDS):
                    raise TimeoutError
                raw.consume_input()
            elif (result := raw.get_result()) is not None:
                value = result.get_value(0, 0) if result.ntuples else None
            elif value is None:
                raise TimeoutError
            else:
                return int(value)
