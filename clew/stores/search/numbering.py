"""The number that stands for each entity in the search store, and the way back to its id."""

import threading

import apsw
import numpy as np
import polars as pl

from clew.stores.frames import Integers
from clew.stores.sqlite import select

SCHEMA = "CREATE TABLE ids (first_number INTEGER PRIMARY KEY, ids TEXT);"
IDS_IN_ROW = 256
ROW_WITH_NUMBER = "SELECT * FROM ids WHERE first_number <= ? ORDER BY first_number DESC LIMIT 1"
# To look up more ids than this, the whole table is brought into memory.
MOST_SINGLY = 200
MOST_CHUNKS = 64


def add(connection: apsw.Connection, first: int, ids: list[str]) -> Integers:
    """Gives new entities the numbers from `first`."""
    connection.executemany(
        "INSERT INTO ids VALUES (?, ?)",
        [
            (first + start, " ".join(ids[start : start + IDS_IN_ROW]))
            for start in range(0, len(ids), IDS_IN_ROW)
        ],
    )
    return np.arange(first, first + len(ids))


class Ids:
    """Follows a table that only grows."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._file: str | None = None
        self._held = pl.Series("id", dtype=pl.String)

    def of(self, connection: apsw.Connection, numbers: Integers) -> pl.Series:
        with self._lock:
            if connection.filename != self._file:  # the store has been cleared
                self._file, self._held = connection.filename, self._held.clear()
            if len(numbers) > MOST_SINGLY and numbers.max() >= len(self._held):
                self._catch_up(connection)
            held = self._held
        if numbers.max(initial=-1) < len(held):
            return held.gather(numbers)
        return pl.Series("id", [_id(connection, number) for number in numbers.tolist()], pl.String)

    def _catch_up(self, connection: apsw.Connection) -> None:
        rows = select(
            connection, "SELECT ids FROM ids WHERE first_number >= ? ORDER BY first_number", len(self._held)
        )
        new = pl.Series("id", [" ".join(ids for (ids,) in rows)]).str.split(" ")[0]
        self._held = pl.concat([self._held, new], rechunk=self._held.n_chunks() >= MOST_CHUNKS)


def _id(connection: apsw.Connection, number: int) -> str:
    [(first, ids)] = select(connection, ROW_WITH_NUMBER, number)
    return str(ids.split(" ", number - first + 1)[number - first])
