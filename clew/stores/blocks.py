"""Many rows as one value: a block, which a store's table holds and which leads to its content.

SQLite encrypts a byte ten times as slowly as AES-GCM does. So contents that are large between them go to a
file beside the database, each sealed alone, and their blocks hold only the place and the key. The file is on
the disk before the commit that lists it, and stays until no commit that lists it can be read or come back.
"""

import os
import secrets
import struct
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

import apsw

from clew.hub import database, disk, encryption
from clew.model.errors import DamageError
from clew.stores.store import MovedError

SCHEMA = "CREATE TABLE files (name TEXT PRIMARY KEY) WITHOUT ROWID;"
SUFFIX = ".blocks"
# A file has to be synced to the disk, which for fewer bytes costs more than SQLite's slower encryption.
FILE_BYTES = 128 * 1024
# A block starts with one of these.
_INLINE, _FILED = b"i", b"f"
_PLACE = struct.Struct(f"<c8s{encryption.KEY_BYTES}sQQ")  # the mark, the file, its key, a start and a size


def keep(connection: apsw.Connection, contents: list[bytes]) -> list[bytes]:
    """A block for each content, to be stored by the transaction that is open."""
    if sum(map(len, contents)) < FILE_BYTES:
        return [_INLINE + content for content in contents]
    file, key = secrets.token_bytes(8), encryption.new_key()
    name, blocks, sealed, start = _name(file), [], [], 0
    for content in contents:
        sealed.append(encryption.seal(key, content, _label(name, start)))
        blocks.append(_PLACE.pack(_FILED, file, key, start, len(sealed[-1])))
        start += len(sealed[-1])
    disk.write_durably(_folder(connection.filename) / name, b"".join(sealed))
    connection.execute("INSERT INTO files VALUES (?)", (name,))
    return blocks


def content(connection: apsw.Connection, block: bytes) -> bytes:
    if block.startswith(_INLINE):
        return block[1:]
    _, file, key, start, size = _PLACE.unpack(block)
    folder, name = _folder(connection.filename), _name(file)
    try:  # with no Path and no file object, either of which costs more than the read and the decryption
        descriptor = os.open(f"{folder}/{name}", os.O_RDONLY)
        try:
            sealed = os.pread(descriptor, size, start)
        finally:
            os.close(descriptor)
    except FileNotFoundError:
        if folder.exists():
            raise DamageError(f"{folder / name} is missing.") from None
        raise MovedError("A store was cleared while it was being read.") from None
    except OSError:
        with disk.reporting("read", folder / name):
            raise
    return encryption.unseal(key, sealed, _label(name, start))


def drop(connection: apsw.Connection, blocks: Iterable[bytes]) -> None:
    """Gives up these blocks, and any that were kept together with them."""
    names = {_name(_PLACE.unpack(block)[1]) for block in blocks if block.startswith(_FILED)}
    connection.executemany("DELETE FROM files WHERE name = ?", [(name,) for name in names])


def tidy(connection: apsw.Connection) -> None:
    """Between commits, removes the files that were dropped, along with any that a crash left."""
    folder = _folder(connection.filename)
    with disk.reporting("tidy", folder), database.reporting(folder), os.scandir(folder) as files:
        unlisted = {file.name for file in files if SUFFIX in file.name}
        unlisted -= {name for (name,) in connection.execute("SELECT name FROM files")}
        if not unlisted:
            return
        # Only a whole checkpoint outlasts a power cut, and any reader of the past keeps it from being whole.
        written, synced = connection.wal_checkpoint()
        for name in unlisted if written == synced else ():
            (folder / name).unlink(missing_ok=True)


@lru_cache
def _folder(database_file: str) -> Path:
    return Path(database_file).parent


def _name(file: bytes) -> str:
    return file.hex() + SUFFIX


def _label(name: str, start: int) -> str:
    return f"The block at byte {start} of the store's file {name}"
