"""The catalogue: the order of both logs' entries, their small segments, every key, and the registers."""

import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import apsw

from clew.hub import database
from clew.hub.disk import locked
from clew.hub.encryption import new_key, seal, unseal
from clew.model.errors import DamageError

_SCHEMA = """
CREATE TABLE IF NOT EXISTS entry (
    log TEXT, offset INTEGER, recorded_at INTEGER NOT NULL, key BLOB NOT NULL, body BLOB NOT NULL,
    PRIMARY KEY (log, offset)
);
CREATE TABLE IF NOT EXISTS key (name TEXT PRIMARY KEY, wrapped BLOB NOT NULL) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS segment (name TEXT PRIMARY KEY, sealed BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS document (kind TEXT, name TEXT, body BLOB NOT NULL, PRIMARY KEY (kind, name));
"""
_EPOCH = datetime.fromtimestamp(0, UTC)


@dataclass(frozen=True)
class Row:
    offset: int
    recorded_at: datetime
    body: bytes


class Catalogue:
    def __init__(self, path: Path, key: bytes, master_key: bytes) -> None:
        self.path = path
        self._master_key = master_key
        self._turn = threading.RLock()
        self._connection = database.connect(path, key)
        self._select(_SCHEMA)
        self._key, self._watching = key, threading.Lock()
        self._watcher: apsw.Connection | None = None

    def append(
        self, log: str, bodies: Sequence[bytes], keys: Mapping[str, bytes], segments: Mapping[str, bytes]
    ) -> int:
        """Commits entries together with their segments' keys and the small segments. Returns the last offset.

        Offsets are given under the write lock, so a log's order is the order of its commits.
        """
        with self._turn, database.writing(self._connection):
            last = "SELECT offset, recorded_at FROM entry WHERE log = ? ORDER BY offset DESC LIMIT 1"
            offset, before = next(iter(self._select(last, log)), (0, 0))
            now = max(
                time.time_ns() // 1000, before + 1
            )  # reads as of a time need a clock that never goes back
            for body in bodies:
                offset += 1
                key, label = new_key(), _entry_label(log, offset)
                self._connection.execute(
                    "INSERT INTO entry VALUES (?, ?, ?, ?, ?)",
                    (log, offset, now, seal(self._master_key, key, label), seal(key, body, label)),
                )
            for name, key in keys.items():
                self._keep(name, key)
            self._connection.executemany("INSERT INTO segment VALUES (?, ?)", segments.items())
        return int(offset)

    def rows(self, log: str, after: int) -> list[Row]:
        query = (
            "SELECT offset, recorded_at, key, body FROM entry WHERE log = ? AND offset > ? ORDER BY offset"
        )
        rows = []
        for offset, microseconds, wrapped, sealed in self._select(query, log, after):
            label = _entry_label(log, offset)
            body = unseal(unseal(self._master_key, wrapped, label), sealed, label)
            rows.append(Row(offset, _EPOCH + timedelta(microseconds=microseconds), body))
        return rows

    def edition(self) -> int:
        """Differs after any thread or process has committed anything."""
        return int(self._watch("PRAGMA data_version")[0][0])

    def documents(self, kind: str, name: str | None = None) -> dict[str, bytes]:
        if name is None:
            return dict(self._watch("SELECT name, body FROM document WHERE kind = ? ORDER BY name", kind))
        return dict(self._watch("SELECT name, body FROM document WHERE kind = ? AND name = ?", kind, name))

    def change_document(
        self, kind: str, name: str, changed: Callable[[bytes | None], bytes | None]
    ) -> bytes | None:
        with self._turn, database.writing(self._connection):
            body = changed(self.documents(kind, name).get(name))
            self._connection.execute("DELETE FROM document WHERE kind = ? AND name = ?", (kind, name))
            if body is not None:
                self._connection.execute("INSERT INTO document VALUES (?, ?, ?)", (kind, name, body))
        return body

    def key(self, name: str) -> bytes:
        for (wrapped,) in self._select("SELECT wrapped FROM key WHERE name = ?", name):
            return unseal(self._master_key, wrapped, name)
        raise DamageError(f"{self.path} has no key for {name}.")

    def segment(self, name: str) -> bytes | None:
        """The sealed segment, unless it is large and so has a file."""
        return next((row[0] for row in self._select("SELECT sealed FROM segment WHERE name = ?", name)), None)

    def lasting_key(self, name: str) -> bytes:
        """The key of that name, made on first use."""
        if not self.key_names(name):
            with self._turn, database.writing(self._connection):
                self._keep(name, new_key())
        return self.key(name)

    def key_names(self, pattern: str) -> set[str]:
        return {name for (name,) in self._select("SELECT name FROM key WHERE name GLOB ?", pattern)}

    def lease(self, name: str, *, wait: bool = True) -> AbstractContextManager[None]:
        """A sole right, among all the hub's processes. Raises LockedError if it would have to `wait`."""
        return locked(self.path.parent / "locks" / name, wait=wait)

    def check(self) -> None:
        """Reads every page, and raises DamageError if any is unsound."""
        if self._select("PRAGMA integrity_check(1)") != [("ok",)]:
            raise DamageError(f"{self.path} is damaged: it fails SQLite's integrity check.")

    def close(self) -> None:
        self._connection.close()
        if self._watcher:
            self._watcher.close()

    def _keep(self, name: str, key: bytes) -> None:
        self._connection.execute(
            "INSERT OR IGNORE INTO key VALUES (?, ?)", (name, seal(self._master_key, key, name))
        )

    def _watch(self, query: str, *parameters: str) -> list[Any]:
        """Reads on a connection that never writes, and so never waits for a commit."""
        with self._watching:
            try:
                self._watcher = self._watcher or database.connect(self.path, self._key)
                return self._watcher.execute(query, parameters).fetchall()
            except apsw.Error:  # only now, since getting ready to report takes longer than the statement
                with database.reporting(self.path):
                    raise

    def _select(self, query: str, *parameters: str | int) -> list[Any]:
        with self._turn, database.reporting(self.path):
            return self._connection.execute(query, parameters).fetchall()


def _entry_label(log: str, offset: int) -> str:
    return f"Entry {offset} of {log}"
