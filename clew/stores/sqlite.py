"""The part that the embedded stores share: an encrypted SQLite file that holds its own offset."""

import hashlib
import os
import secrets
import shutil
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, ClassVar, Generic, Self, TypeVar

import apsw
import polars as pl

from clew.hub import database, disk
from clew.model.errors import DamageError, StorageError
from clew.stores import blocks
from clew.stores.batch import Batch
from clew.stores.cache import DECODED
from clew.stores.store import MovedError

Reader = TypeVar("Reader")

FILE_NAME = "store.sqlite"
# Changes whenever a store's format does. A store of another format then counts as empty, and is built again.
LIVE = ".live5"
POSITION = "CREATE TABLE position (applied INTEGER NOT NULL); INSERT INTO position VALUES (0);"
REBUILD = " Nothing is lost: run `clew rebuild`."
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
END_OF_TIME = 2**63 - 1
# Rows become Python objects this many at a time, which bounds the memory that they take.
INSERT_ROWS = 10_000
# For each connection. A page that has left the cache must be decrypted and authenticated again.
CACHE_KIBIBYTES = 16_384


def microseconds(time: datetime | None) -> int:
    """A time as the tables hold it. None is the present, which is later than anything recorded."""
    return END_OF_TIME - 1 if time is None else (time - EPOCH) // timedelta(microseconds=1)


def moment(stored: int) -> datetime:
    return EPOCH + timedelta(microseconds=stored)


def select(connection: apsw.Connection, sql: str, *parameters: str | int) -> list[Any]:
    try:
        return connection.execute(sql, parameters).fetchall()
    except apsw.Error:  # only now, since getting ready to report takes longer than most statements
        with database.reporting(Path(connection.filename)):
            raise


def insert(connection: apsw.Connection, table: str, frame: pl.DataFrame) -> None:
    """Adds the frame's rows to the columns of the same names."""
    sql = f"INSERT INTO {table} ({', '.join(frame.columns)}) VALUES ({', '.join('?' * frame.width)})"
    for part in frame.iter_slices(INSERT_ROWS):
        connection.executemany(sql, zip(*(column.to_list() for column in part), strict=True))


class SqliteStore(ABC, Generic[Reader]):
    """Keeps its files in a folder with a random name, `<name>/<random><LIVE>`.

    The folder takes that name when it is complete and loses it when it is cleared, each in one step. No name
    is used twice, so a process that holds the old files open cannot mix them up with the new.
    """

    name: str
    server: str | None = None
    schema: ClassVar[str]
    contents: ClassVar[tuple[str, ...]]
    """Queries that between them return everything stored, in a fixed order."""

    def __init__(self, folder: Path, key_for: Callable[[str], bytes]) -> None:
        self._folder = folder / self.name
        self._key_for = key_for
        self._idle: list[apsw.Connection] = []
        self._idle_lock = threading.Lock()

    @abstractmethod
    def _write(self, connection: apsw.Connection, batch: Batch) -> None:
        """Stores a batch, inside the transaction that moves the offset."""

    @abstractmethod
    def _reader(self, connection: apsw.Connection) -> Reader: ...

    def offset(self) -> int:
        with self._connection() as connection:
            return _position(connection)

    def apply(self, batch: Batch) -> None:
        with self._connection(create=True) as connection:
            blocks.tidy(connection)  # which a query may have kept the last batch from doing
            with database.writing(connection):
                applied = _position(connection)
                if batch.offset > applied + 1:
                    raise MovedError(f"The {self.name} store is at {applied}, too early for {batch.offset}.")
                if batch.offset > applied:
                    self._write(connection, batch)
                    connection.execute("UPDATE position SET applied = ?", (batch.offset,))
            blocks.tidy(connection)

    @contextmanager
    def reading(self, offset: int) -> Iterator[Reader]:
        with self._view() as connection:
            if (applied := _position(connection)) != offset:
                raise MovedError(f"The {self.name} store is at offset {applied}, and the query at {offset}.")
            yield self._reader(connection)

    def digest(self) -> str:
        digest = hashlib.sha256()
        with self._view() as connection, database.reporting(Path(connection.filename)):
            connection.release_memory()  # a cached page could hide damage on the disk
            # This also compares each index with its table, so the queries need only read the tables.
            if connection.execute("PRAGMA integrity_check(1)").get != "ok":
                raise DamageError(f"{connection.filename} is damaged: it fails its integrity check.")
            digest.update(str(_position(connection)).encode())
            for row in self._rows(connection):
                digest.update(row if isinstance(row, bytes) else ascii(row).encode())
        return digest.hexdigest()

    def replica(self) -> AbstractContextManager[Self]:
        return self._beside("replica")

    @contextmanager
    def successor(self) -> Iterator[Self]:
        with self._beside("successor") as built:
            yield built
            built.close()
            self.clear()
            with disk.reporting("replace", self._folder):
                self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                for live in built._folder.glob(f"*{LIVE}"):
                    live.rename(self._folder / live.name)

    def clear(self) -> None:
        self.close()
        DECODED.clear()
        with disk.reporting("clear", self._folder):
            for live in self._folder.glob(f"*{LIVE}"):
                live.rename(live.with_suffix(".cleared"))
            for leftover in self._folder.glob("*.*/"):
                shutil.rmtree(leftover)

    def close(self) -> None:
        with self._idle_lock:
            while self._idle:
                self._idle.pop().close()

    def _rows(self, connection: apsw.Connection) -> Iterator[object]:
        """What the digest covers."""
        for query in self.contents:
            yield query
            yield from connection.execute(query)

    @contextmanager
    def _beside(self, what: str) -> Iterator[Self]:
        folder = self._folder.with_name(f"{self.name}-{what}")
        shutil.rmtree(folder, ignore_errors=True)
        try:
            with closing(type(self)(folder, self._key_for)) as other:
                yield other
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    @contextmanager
    def _view(self) -> Iterator[apsw.Connection]:
        with self._connection() as connection:
            connection.execute("BEGIN")
            yield connection
            if connection.in_transaction:
                connection.execute("ROLLBACK")

    @contextmanager
    def _connection(self, *, create: bool = False) -> Iterator[apsw.Connection]:
        """Lends a connection to the caller alone. After an error it is not trusted again."""
        try:
            connection = self._reuse() or self._connect(create)
            try:
                yield connection
            except BaseException:
                connection.close(force=True)
                raise
        except DamageError as error:
            raise DamageError(str(error).removesuffix(REBUILD) + REBUILD) from error
        with self._idle_lock:
            self._idle.append(connection)

    def _reuse(self) -> apsw.Connection | None:
        with self._idle_lock:
            while self._idle:
                connection = self._idle.pop()
                if os.access(connection.filename, os.F_OK):
                    return connection
                connection.close()
        return None

    def _connect(self, create: bool) -> apsw.Connection:
        while path := self._live_file():
            try:
                return self._open(path)
            except (DamageError, StorageError):
                if path.exists():  # otherwise another process has just cleared the store
                    raise
        if create:
            return self._open(self._create())
        empty = apsw.Connection(":memory:")
        empty.execute(POSITION + blocks.SCHEMA + self.schema)
        return empty

    def _open(self, path: Path) -> apsw.Connection:
        connection = database.connect(path, self._key_for(self.name))
        with database.reporting(path):
            connection.pragma("cache_size", -CACHE_KIBIBYTES)
            # A power cut can then undo the last commits, but each with its offset, and the log has them.
            connection.pragma("synchronous", "normal")
        return connection

    def _live_file(self) -> Path | None:
        with disk.reporting("read", self._folder):
            return next(self._folder.glob(f"*{LIVE}/{FILE_NAME}"), None)

    def _create(self) -> Path:
        self.clear()
        new = self._folder / f"{secrets.token_hex(8)}.new"
        with disk.reporting("create", new):
            new.mkdir(mode=0o700, parents=True)
            connection = self._open(new / FILE_NAME)
            with closing(connection), database.writing(connection):
                connection.execute(POSITION + blocks.SCHEMA + self.schema)
            return new.rename(new.with_suffix(LIVE)) / FILE_NAME


def _position(connection: apsw.Connection) -> int:
    try:
        return int(select(connection, "SELECT applied FROM position")[0][0])
    except apsw.SQLError as error:  # SQLite takes a file cut to nothing for a new database
        raise DamageError(f"{connection.filename} is damaged: its tables are missing.") from error
