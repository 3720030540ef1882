"""Sealed pieces on named shelves, in a SQLite file or a PostgreSQL table of their own.

They lie outside the catalogue, so that writing one changes no edition, drops no cache and wakes no worker.
"""

import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

import apsw

from clew.hub import database
from clew.hub.catalogue import Transaction
from clew.hub.disk import locked
from clew.hub.encryption import seal, unseal
from clew.model.errors import DamageError, StorageError
from clew.service.storage import Storage

if TYPE_CHECKING:
    from clew.hub.postgres import Postgres

FILE_NAME = "lineage.db"
PART = "lineage"
MIGRATIONS = (
    """
    CREATE TABLE lineage (
        shelf text, name text, weight bigint NOT NULL, sealed bytea NOT NULL, PRIMARY KEY (shelf, name)
    );
    ALTER TABLE lineage ALTER sealed SET STORAGE EXTERNAL;
    """,
)
_SCHEMA = """
CREATE TABLE IF NOT EXISTS lineage (
    shelf TEXT, name TEXT, weight INTEGER NOT NULL, sealed BLOB NOT NULL, PRIMARY KEY (shelf, name)
)
"""
_PUT = """
    INSERT INTO lineage VALUES ($1, $2, $3, $4)
    ON CONFLICT (shelf, name) DO UPDATE SET weight = excluded.weight, sealed = excluded.sealed
    WHERE excluded.weight >= lineage.weight
"""


class Piece(NamedTuple):
    shelf: str
    name: str
    weight: int
    """Of two pieces with one name, the heavier stays."""
    content: bytes


class Pieces:
    """It connects on first use. Threads can share it."""

    def __init__(self, storage: Storage, *, embedded: bool = False) -> None:
        self.key = storage.catalogue.derived_key(PART)
        self._path, self._url = storage.folder / FILE_NAME, None if embedded else storage.engines.database
        self._turn = threading.RLock()
        self._file: apsw.Connection | None = None
        self._server: Postgres | None = None

    def weights(self, shelf: str) -> list[tuple[str, int]]:
        """Each piece's name and weight, lightest first."""
        return self._select("SELECT name, weight FROM lineage WHERE shelf = $1 ORDER BY 2, 1", shelf)

    def read(
        self, shelves: Sequence[str] | None = None, names: Sequence[str] | None = None
    ) -> Iterator[Piece]:
        """As they were at one moment. None is all."""
        conditions, parameters = ["true"], list[str]()
        for column, wanted in (("shelf", shelves), ("name", names)):
            if wanted is not None:
                places = (f"${len(parameters) + n}" for n in range(1, len(wanted) + 1))
                conditions.append(f"{column} IN ({', '.join(places)})")
                parameters += wanted
        query = f"SELECT shelf, name, weight, sealed FROM lineage WHERE {' AND '.join(conditions)}"
        try:
            for shelf, name, weight, sealed in self._select(query, *parameters):
                yield Piece(shelf, name, weight, unseal(self.key, sealed, _label(shelf, name)))
        except DamageError as error:
            afresh = "empty the table clew.lineage" if self._url else f"delete {FILE_NAME}"
            raise StorageError(f"{error} Put back a copy, or {afresh} to start a new read log.") from None

    def write(self, pieces: Iterable[Piece], dropping: Iterable[tuple[str, str]] = ()) -> None:
        """In one durable transaction. `dropping` has shelves and names."""
        rows = [(*p[:3], seal(self.key, p.content, _label(p.shelf, p.name))) for p in sorted(pieces)]
        with self._writing() as transaction:  # in one order, so that no two writers wait for each other
            transaction.executemany(_PUT, rows)
            transaction.executemany("DELETE FROM lineage WHERE shelf = $1 AND name = $2", sorted(dropping))

    def scrub(self) -> None:
        """Removes what the engine still holds of dropped pieces."""
        if self._url:
            with self._on_server(self._url).connection() as connection:
                connection.execute("VACUUM FULL lineage")
        else:
            with self._turn:
                database.scrub(self._in_file())

    def close(self) -> None:
        with self._turn:
            if self._file:
                self._file.close()
            if self._server:
                self._server.close()
            self._file = self._server = None

    def _select(self, query: str, *parameters: str) -> list[Any]:
        if self._url:
            return self._on_server(self._url).select(query, *parameters)
        with self._turn, database.reporting(self._path):
            return self._in_file().execute(query, parameters).fetchall()

    @contextmanager
    def _writing(self) -> Iterator[Transaction]:
        if self._url:
            with self._on_server(self._url).connection() as connection, connection.transaction():
                yield connection.cursor()
        else:
            with self._turn, database.writing(file := self._in_file()):
                yield file

    def _in_file(self) -> apsw.Connection:
        if self._file is None:
            with locked(self._path.parent / "locks" / PART), database.reporting(self._path):
                file = database.connect(self._path, self.key)
                file.execute(_SCHEMA)
                self._file = file
        return self._file

    def _on_server(self, url: str) -> "Postgres":
        with self._turn:
            if self._server is None:
                from clew.hub.postgres import Postgres

                server = Postgres(url)
                try:
                    server.migrate(PART, MIGRATIONS)
                except BaseException:
                    server.close()
                    raise
                self._server = server
            return self._server


def _label(shelf: str, name: str) -> str:
    return f"The piece {shelf}/{name} of the hub's lineage"
