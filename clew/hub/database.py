"""An encrypted SQLite file, as the catalogue and each embedded store use one."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import apsw

from clew.model.errors import DamageError, StorageError

BUSY_MILLISECONDS = 60_000
# Each page is encrypted and authenticated as a whole, so larger ones cost less per byte.
PAGE_BYTES = 8192


@contextmanager
def reporting(path: Path) -> Iterator[None]:
    """Turns SQLite's complaints about the disk or the file into Clew's errors."""
    try:
        yield
    except (apsw.FullError, apsw.IOError, apsw.CantOpenError, apsw.ReadOnlyError, apsw.BusyError) as error:
        raise StorageError(
            f"Cannot use {path}: {error}. Check the disk's space and rights, and run the command again."
        ) from error
    except (apsw.CorruptError, apsw.NotADBError) as error:
        raise DamageError(f"{path} is damaged: {error}.") from error


def connect(path: Path, key: bytes) -> apsw.Connection:
    """Opens or creates the file. Commits are durable, and readers never wait for a writer."""
    with reporting(path):
        connection = apsw.Connection(str(path))
        connection.set_busy_timeout(BUSY_MILLISECONDS)
        connection.pragma("cipher", "sqlcipher")  # AES-256-CBC, with an HMAC on each page
        connection.pragma("key", f"raw:{key.hex()}")  # the key is random already: skip its derivation
        connection.pragma("page_size", PAGE_BYTES)
        connection.pragma("temp_store", "memory")  # SQLite's temporary files would be plaintext
        connection.pragma("journal_mode", "wal")
        connection.pragma("synchronous", "full")
    return connection


@contextmanager
def writing(connection: apsw.Connection) -> Iterator[None]:
    """One transaction, which takes the write lock at its start."""
    with reporting(Path(connection.filename)):
        connection.execute("BEGIN IMMEDIATE")
        try:
            yield
            connection.execute("COMMIT")
        finally:
            if connection.in_transaction:
                connection.execute("ROLLBACK")


def scrub(connection: apsw.Connection) -> None:
    """Leaves no deleted row in a free page, or in the write-ahead log."""
    with reporting(path := Path(connection.filename)):
        [(busy, _, _)] = connection.execute("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
    if busy:  # which raises nothing
        raise StorageError(f"A reader keeps the old pages of {path} from being removed.")
