"""The catalogue on PostgreSQL. The server holds only sealed bytes, with random names and times."""

import hmac
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import TYPE_CHECKING, Any

from clew.hub.catalogue import Catalogue, Lease, RotatedError, Select, Transaction
from clew.hub.catalogue.leases import Leases, Session
from clew.hub.catalogue.prompt import Prompt
from clew.hub.encryption import seal, unseal
from clew.hub.stamp import Stamp
from clew.model.errors import DamageError, StorageError

if TYPE_CHECKING:
    from clew.hub.postgres import Postgres

PART = "catalogue"
MIGRATIONS = (
    """
    CREATE TABLE hub (
        one boolean PRIMARY KEY DEFAULT true CHECK (one),
        format integer NOT NULL, catalogue_key bytea NOT NULL,
        edition bigint NOT NULL DEFAULT 0, rules bigint NOT NULL DEFAULT 0
    );
    CREATE TABLE entry (
        log text, "offset" bigint, recorded_at bigint NOT NULL, key bytea NOT NULL, body bytea NOT NULL,
        PRIMARY KEY (log, "offset")
    );
    CREATE TABLE key (name text COLLATE "C" PRIMARY KEY, wrapped bytea NOT NULL);
    CREATE TABLE segment (name text COLLATE "C" PRIMARY KEY, sealed bytea NOT NULL);
    ALTER TABLE segment ALTER sealed SET STORAGE EXTERNAL;  -- which spares it the attempt to compress
    CREATE TABLE draft (log text PRIMARY KEY, name text NOT NULL);
    CREATE TABLE document (kind text, digest bytea, sealed bytea NOT NULL, PRIMARY KEY (kind, digest));
    """,
    """
    CREATE TABLE audit (number bigint PRIMARY KEY, sealed bytea NOT NULL);
    CREATE TABLE former_stamp (digest bytea PRIMARY KEY);  -- which a machine's folder may still have
    """,
)
_SWEEP = """
    WITH ended AS (DELETE FROM draft WHERE log = $1 RETURNING name)
    DELETE FROM segment USING ended
    WHERE segment.name > ended.name AND segment.name < ended.name || '~'
        AND NOT EXISTS (SELECT FROM key WHERE key.name = segment.name)
"""
_EDITION = "SELECT edition FROM clew.hub"
_LOCK = "UPDATE hub SET edition = edition + 1 RETURNING catalogue_key"  # which is the write lock
_BETWEEN = b"\0"


class PostgresCatalogue(Catalogue):
    def __init__(self, database: "Postgres", key: bytes, master_key: bytes) -> None:
        super().__init__(key, master_key)
        self._database, self.place = database, database.shown
        self._leases, self._prompt = Leases(database), Prompt(database, _EDITION)
        self._wrapped = b""

    def note_rule(self, transaction: Transaction, offset: int) -> None:
        """The analysts' views show nothing until they have been made again for this offset."""
        transaction.execute("UPDATE hub SET rules = $1", (offset,))

    def edition(self, *, wait: bool = True) -> int:
        if not wait:
            return self._prompt.answer()
        [(edition, wrapped)] = self.select("SELECT edition, catalogue_key FROM hub")
        self._check_stamp(wrapped)
        self._prompt.mend()
        return int(edition)

    def documents(self, kind: str, name: str | None = None) -> dict[str, bytes]:
        if name is None:
            rows = self.select("SELECT sealed FROM document WHERE kind = $1", kind)
        else:
            query = "SELECT sealed FROM document WHERE kind = $1 AND digest = $2"
            rows = self._database.select(query, kind, self._digest(name))
        return dict(sorted(self._document(kind, sealed) for (sealed,) in rows))

    def every_document(self, select: Select) -> Iterable[tuple[str, str, bytes]]:
        rows = select("SELECT kind, sealed FROM document")
        return [(kind, *self._document(kind, sealed)) for kind, sealed in rows]

    def put_document(self, transaction: Transaction, kind: str, name: str, body: bytes | None) -> None:
        """A name can be a person's, so it is sealed too."""
        transaction.execute(
            "DELETE FROM document WHERE kind = $1 AND digest = $2", (kind, self._digest(name))
        )
        if body is not None:
            sealed = seal(self._key, name.encode().hex().encode() + _BETWEEN + body, f"A {kind}")
            transaction.execute(
                "INSERT INTO document VALUES ($1, $2, $3)", (kind, self._digest(name), sealed)
            )

    def put_segment(self, transaction: Transaction, name: str, sealed: bytes) -> None:
        transaction.execute("INSERT INTO segment VALUES ($1, $2)", (name, sealed))

    @contextmanager
    def snapshot(self) -> Iterator[Select]:
        with self._database.connection() as connection, connection.transaction():
            connection.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
            yield lambda query, *parameters: connection.execute(query, parameters, binary=True).fetchall()

    def stamp(self) -> Stamp:
        return Stamp(*self.select("SELECT format, catalogue_key FROM hub")[0])

    def check_master_key(self) -> None:
        self._check_stamp(self.stamp().wrapped)

    def note_master_key(self, transaction: Transaction, master_key: bytes) -> None:
        transaction.execute("INSERT INTO former_stamp SELECT sha256(catalogue_key) FROM hub", ())
        transaction.execute("UPDATE hub SET catalogue_key = $1", (Stamp.of(self._key, master_key).wrapped,))

    def segment(self, name: str) -> tuple[bytes, str]:
        for (sealed,) in self.select("SELECT sealed FROM segment WHERE name = $1", name):
            return sealed, self.place
        raise DamageError(
            f"The segment {name} is missing from {self.place}. Restore the database from a copy."
        )

    @contextmanager
    def staging(self, log: str, draft: str, lease: Lease) -> Iterator[Callable[[str, bytes], None]]:
        assert isinstance(lease, Session)
        staged: list[str] = []

        def stage(name: str, sealed: bytes) -> None:
            with self._database.reporting(), lease.connection() as connection:
                if not staged:
                    connection.execute(_SWEEP, (log,))
                    connection.execute("INSERT INTO draft VALUES ($1, $2)", (log, draft))
                staged.append(name)
                connection.execute("INSERT INTO segment VALUES ($1, $2)", (name, sealed))

        try:
            yield stage
        finally:
            if staged:  # if this fails, the next draft that stages anything does it
                with suppress(StorageError), self._database.reporting(), lease.connection() as connection:
                    connection.execute(_SWEEP, (log,))

    def lease(self, name: str, *, wait: bool = True) -> AbstractContextManager[Lease]:
        return self._leases.held(name, wait=wait)

    def scrub(self, *, rotated: bool = False) -> None:
        """A dropped segment's bytes are useless without its key, and their table is too large to rewrite."""
        with self._database.connection() as connection:
            for table in ("key", "entry", "document"):  # one at a time, since writers lock them in any order
                connection.execute(f"VACUUM FULL {table}")
        if rotated:  # an analyst's open transaction can lock this one, and everyone would queue behind us
            with self._database.connect() as connection, self._database.reporting():
                connection.execute("SET lock_timeout = '2s'")
                connection.execute("VACUUM FULL clew.hub")

    def check(self) -> None:
        for (log,) in self.select("SELECT DISTINCT log FROM entry"):
            self.rows(log, 0)
        for (kind,) in self.select("SELECT DISTINCT kind FROM document"):
            self.documents(kind)

    def close(self) -> None:
        self._leases.close()
        self._prompt.close()
        self._database.close()

    def select(self, query: str, *parameters: str | int) -> list[Any]:
        return self._database.select(query, *parameters)

    @contextmanager
    def writing(self, lease: Lease | None = None) -> Iterator[Transaction]:
        lent = lease.connection() if isinstance(lease, Session) else self._database.connection()
        with self._database.reporting(), lent as connection, connection.transaction():
            [(wrapped,)] = cursor = connection.execute(_LOCK)
            self._check_stamp(wrapped)
            yield cursor

    def _check_stamp(self, wrapped: bytes) -> None:
        if wrapped != self._wrapped:
            if not Stamp(0, wrapped).key_under(self.master_key):
                raise RotatedError(f"the hub in {self.place}")
            self._wrapped = wrapped

    def _document(self, kind: str, sealed: bytes) -> tuple[str, bytes]:
        name, _, body = unseal(self._key, sealed, f"A {kind}").partition(_BETWEEN)
        return bytes.fromhex(name.decode()).decode(), body

    def _digest(self, name: str) -> bytes:
        return hmac.digest(self._key, name.encode(), "sha256")
