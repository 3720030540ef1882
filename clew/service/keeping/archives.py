"""A backup's file: a header, and then items, each sealed with its number, up to one that marks the end.

The header has the hub's format, the master key's id, and the file's own random key, wrapped by that one.
"""

import json
import struct
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from itertools import chain, count
from pathlib import Path
from typing import BinaryIO

from clew.governance.ledger import Bookmark
from clew.hub.catalogue.copying import Item
from clew.hub.disk import reporting
from clew.hub.encryption import Root, key_id, new_key, seal, unseal
from clew.hub.stamp import FORMAT, Stamp
from clew.model.documents import Document
from clew.model.errors import DamageError, InputError, StorageError

MAGIC = b"Clew backup\n"
_HEADER = struct.Struct(">H8s60s")
_LENGTH = struct.Struct(">I")
_MOST_BYTES = 2**30  # in an item, which is as much as PostgreSQL takes in a value
_END = Item("end", (), b"")


class Summary(Document):
    """The first item, together with the catalogue's key."""

    id: str
    made_at: datetime
    epoch: str
    bookmark: Bookmark


def write(file: BinaryIO, master_key: bytes, root: Root, summary: Summary, items: Iterable[Item]) -> None:
    key = new_key()
    wrapped = seal(master_key, key, _key_label(FORMAT))
    file.write(MAGIC + _HEADER.pack(FORMAT, bytes.fromhex(key_id(master_key)), wrapped))
    first = Item("summary", (summary.model_dump_json(),), root.key)
    for number, (kind, place, content) in enumerate(chain([first], items, [_END])):
        sealed = seal(key, b"%b\n%b" % (json.dumps([kind, *place]).encode(), content), str(number))
        if len(sealed) > _MOST_BYTES:
            raise StorageError(f"A backup cannot hold a {kind} of more than {_MOST_BYTES:,} bytes.")
        file.writelines((_LENGTH.pack(len(sealed)), sealed))


class Archive:
    def __init__(self, file: BinaryIO, path: Path, master_keys: Sequence[bytes]) -> None:
        self._file, self._path = file, path
        with reporting("read", path):
            if file.read(len(MAGIC)) != MAGIC:
                raise InputError(f"{path} is not a backup that `clew backup` made.")
        format, id, wrapped = _HEADER.unpack(self._read(_HEADER.size))
        Stamp.check_format(format, str(path))
        if not (fitting := [key for key in master_keys if key_id(key) == id.hex()]):
            raise InputError(
                f"{path} was made under the master key with the id {id.hex()}, and the one given has "
                f"{key_id(master_keys[0])}. If it was changed since, give the old one as --key-file."
            )
        self.master_key = fitting[0]
        self.items = self._items(self._unsealed(self.master_key, wrapped, _key_label(format)))
        """The rest. Only their end shows that the file is whole."""
        first = next(self.items)
        self.root, self.summary = Root(first.content), Summary.model_validate_json(first.place[0])

    def _items(self, key: bytes) -> Iterator[Item]:
        for number in count():
            [length] = _LENGTH.unpack(self._read(_LENGTH.size))
            if length > _MOST_BYTES:
                raise self._damaged("it has been changed")
            line, _, content = self._unsealed(key, self._read(length), str(number)).partition(b"\n")
            kind, *place = json.loads(line)
            if kind == _END.kind:
                break
            yield Item(kind, tuple(place), content)
        if self._file.read(1):
            raise self._damaged("something follows its end")

    def _read(self, length: int) -> bytes:
        with reporting("read", self._path):
            if len(found := self._file.read(length)) < length:
                raise self._damaged("it is cut short")
        return found

    def _unsealed(self, key: bytes, sealed: bytes, label: str) -> bytes:
        try:
            return unseal(key, sealed, label)
        except DamageError:
            raise self._damaged("it has been changed") from None

    def _damaged(self, how: str) -> DamageError:
        return DamageError(f"The backup {self._path} is damaged: {how}. Take another copy of it.")


@contextmanager
def opened(path: Path, master_keys: Sequence[bytes]) -> Iterator[Archive]:
    try:
        file = path.open("rb")
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
    with file:
        yield Archive(file, path, master_keys)


def _key_label(format: int) -> str:
    return f"The key of a backup in format {format}"
