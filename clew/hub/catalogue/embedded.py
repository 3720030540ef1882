"""The catalogue in an encrypted SQLite file. A large segment has a file, and a lease is a lock on one."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import apsw

from clew.hub import database
from clew.hub.catalogue import LOGS, Catalogue, Lease, RotatedError, Select, Transaction
from clew.hub.disk import locked, reporting, write_durably
from clew.hub.encryption import key_id
from clew.model.errors import DamageError, StorageError

FILE_NAME = "catalogue.db"
_SCHEMA = """
CREATE TABLE IF NOT EXISTS entry (
    log TEXT, offset INTEGER, recorded_at INTEGER NOT NULL, key BLOB NOT NULL, body BLOB NOT NULL,
    PRIMARY KEY (log, offset)
);
CREATE TABLE IF NOT EXISTS key (name TEXT PRIMARY KEY, wrapped BLOB NOT NULL) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS segment (name TEXT PRIMARY KEY, sealed BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS document (kind TEXT, name TEXT, body BLOB NOT NULL, PRIMARY KEY (kind, name));
CREATE TABLE IF NOT EXISTS audit (number INTEGER PRIMARY KEY, sealed BLOB NOT NULL);
"""
RETIRED = "retired"
"""The kind of the document that says that the hub has moved to a server."""
_MASTER = "master key"  # the kind of the document that has its id, once it has been changed
_OWN_KINDS = f"('{RETIRED}', '{_MASTER}')"
_STANDING = f"SELECT kind, body FROM document WHERE kind IN {_OWN_KINDS}"
_ROW_BYTES = 64 * 2**10  # above which a segment that is copied gets a file


class EmbeddedCatalogue(Catalogue):
    def __init__(self, folder: Path, key: bytes, master_key: bytes) -> None:
        super().__init__(key, master_key)
        self._folder, self._path, self.place = folder, folder / FILE_NAME, str(folder / FILE_NAME)
        self._turn = threading.RLock()
        self._connection = database.connect(self._path, key)
        self.select(_SCHEMA)
        self._watching = threading.Lock()
        self._watcher: apsw.Connection | None = None
        self._edition = 0

    def edition(self, *, wait: bool = True) -> int:
        if (edition := int(self._watch("PRAGMA data_version")[0][0])) != self._edition:
            self._check_in_use(self._watch(_STANDING))
            self._edition = edition
        return edition

    def documents(self, kind: str, name: str | None = None) -> dict[str, bytes]:
        if name is None:
            return dict(self._watch("SELECT name, body FROM document WHERE kind = ? ORDER BY name", kind))
        return dict(self._watch("SELECT name, body FROM document WHERE kind = ? AND name = ?", kind, name))

    def put_document(self, transaction: Transaction, kind: str, name: str, body: bytes | None) -> None:
        transaction.execute("DELETE FROM document WHERE kind = ? AND name = ?", (kind, name))
        if body is not None:
            transaction.execute("INSERT INTO document VALUES (?, ?, ?)", (kind, name, body))

    def every_document(self, select: Select) -> Iterable[tuple[str, str, bytes]]:
        return select(f"SELECT * FROM document WHERE kind NOT IN {_OWN_KINDS}")

    def put_segment(self, transaction: Transaction, name: str, sealed: bytes) -> None:
        if len(sealed) > _ROW_BYTES:
            write_durably(self._folder / name, sealed)
        else:
            transaction.execute("INSERT INTO segment VALUES (?, ?)", (name, sealed))

    @contextmanager
    def snapshot(self) -> Iterator[Select]:
        with closing(database.connect(self._path, self._key)) as connection, database.reporting(self._path):
            connection.execute("BEGIN")
            yield lambda query, *parameters: connection.execute(query, parameters).fetchall()

    def check_master_key(self) -> None:
        self._check_in_use([row for row in self._watch(_STANDING) if row[0] == _MASTER])

    def note_master_key(self, transaction: Transaction, master_key: bytes) -> None:
        self.put_document(transaction, _MASTER, "", key_id(master_key).encode())

    def segment(self, name: str) -> tuple[bytes, str]:
        for (sealed,) in self.select("SELECT sealed FROM segment WHERE name = ?", name):
            return sealed, self.place
        if not (path := self._folder / name).exists():
            raise DamageError(f"The segment {path} is missing. Restore that file from a copy of the hub.")
        with reporting("read", path):
            return path.read_bytes(), str(path)

    @contextmanager
    def staging(self, log: str, draft: str, lease: Lease) -> Iterator[Callable[[str, bytes], None]]:
        note, noting = self._folder / "locks" / f"{log}.draft", threading.Lock()

        def stage(name: str, sealed: bytes) -> None:
            with noting, reporting("write", note):
                if not note.exists():
                    note.write_text(draft)
            write_durably(self._folder / name, sealed)

        self._sweep(note)
        try:
            yield stage
        finally:
            self._sweep(note)

    @contextmanager
    def lease(self, name: str, *, wait: bool = True) -> Iterator[Lease]:
        with locked(self._folder / "locks" / name, wait=wait):
            yield Lease()

    def scrub(self, *, rotated: bool = False) -> None:
        for log in LOGS:
            with self.lease(log), reporting("tidy", self._folder / log):
                kept = self.key_names(f"{log}/")
                for path in (self._folder / log).glob("*"):
                    if f"{log}/{path.name}" not in kept:
                        path.unlink()
        with self._turn:
            database.scrub(self._connection)

    def check(self) -> None:
        if self.select("PRAGMA integrity_check(1)") != [("ok",)]:
            raise DamageError(f"{self.place} is damaged: it fails SQLite's integrity check.")

    def close(self) -> None:
        self._connection.close()
        if self._watcher:
            self._watcher.close()

    def select(self, query: str, *parameters: str | int) -> list[Any]:
        with self._turn, database.reporting(self._path):
            return self._connection.execute(query, parameters).fetchall()

    @contextmanager
    def writing(self, lease: Lease | None = None) -> Iterator[Transaction]:
        with self._turn, database.writing(self._connection):
            self._check_in_use(self.select(_STANDING))
            yield self._connection

    def _check_in_use(self, standing: list[Any]) -> None:
        for kind, body in standing:
            if kind == RETIRED:
                raise StorageError(f"The hub in {self._folder} has moved to a server. Set CLEW_DATABASE_URL.")
            if body.decode() != key_id(self.master_key):
                raise RotatedError(f"the hub in {self._folder}")

    def _sweep(self, note: Path) -> None:
        """The note names the draft that is under way, or was when its process died."""
        with reporting("tidy", self._folder):
            if not note.exists():
                return
            draft = note.read_text()
            if draft and not self.key_names(f"{draft}-"):
                for path in self._folder.glob(f"{draft}-*"):
                    path.unlink()
            note.unlink()

    def _watch(self, query: str, *parameters: str) -> list[Any]:
        """Reads on a connection that never writes, and so never waits for a commit."""
        with self._watching:
            try:
                self._watcher = self._watcher or database.connect(self._path, self._key)
                return self._watcher.execute(query, parameters).fetchall()
            except apsw.Error:  # only now, since getting ready to report takes longer than the statement
                with database.reporting(self._path):
                    raise
