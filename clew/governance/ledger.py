"""What must outlast a restore: erasures, their lifting, withdrawals and revocations, a sealed file each."""

import io
import os
import re
import secrets
import time
from collections.abc import Iterable, Iterator
from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal

import polars as pl
from pydantic import ConfigDict, Field, TypeAdapter

from clew.hub.catalogue import Catalogue
from clew.hub.disk import reporting, write_durably
from clew.hub.encryption import Root, seal, unseal
from clew.hub.entries import Lift, Order
from clew.model.documents import Document

_SUFFIX, _BACKUP = ".sealed", ".backup"
_NUMBERED = re.compile(r"\d+-\w+-(\d{1,9})\.sealed")


class Erasure(Order):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    kind: Literal["erasure"] = "erasure"
    fates: bytes
    """As Arrow."""
    marks: bytes


class Withdrawal(Document):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    kind: Literal["withdrawal"] = "withdrawal"
    id: str
    legacies: bytes
    """As Arrow. They name its records by keyed hashes."""


class Revocation(Document):
    kind: Literal["revocation"] = "revocation"
    name: str
    """A token's id, or oidc:SUBJECT."""
    at: datetime


Item = Annotated[Erasure | Lift | Withdrawal | Revocation, Field(discriminator="kind")]


class Bookmark(Document):
    """How a backup knows its ledger again."""

    name: str
    """Of the file that it left there, so that an empty folder cannot pass for a ledger without erasures."""
    items: tuple[str, ...]
    """The files that were there."""


def ledger_folder(hub_folder: Path) -> Path:
    return Path(os.environ.get("CLEW_LEDGER") or hub_folder / "ledger").expanduser()


class Ledger:
    """Hubs can share a folder, since each has a folder within it."""

    def __init__(self, folder: Path, keys: Catalogue | Root) -> None:
        self._keys, self._key = keys, keys.derived_key("ledger")
        self.folder = folder / keys.derived_key("ledger's name")[:8].hex()

    def add(self, item: Item) -> None:
        """Files are numbered, so that a gap shows. Writers that race can share a number."""
        if isinstance(self._keys, Catalogue):  # or a restore would repeat what the hub is about to refuse
            self._keys.check_master_key()
        number = max(_numbers(self._names()), default=0) + 1
        self._write(f"{_new_name()}-{number}{_SUFFIX}", item.model_dump_json().encode())

    def items(self) -> Iterator[Item]:
        """Oldest first."""
        adapter: TypeAdapter[Item] = TypeAdapter(Item)
        for name in self._names():
            yield adapter.validate_json(self._read(name))

    def bookmark(self) -> Bookmark:
        self._write(name := f"{_new_name()}{_BACKUP}", b"")
        return Bookmark(name=name, items=tuple(self._names()))

    def knows(self, bookmark: Bookmark) -> bool:
        return bookmark.name in self._names(_BACKUP)

    def lost(self, bookmark: Bookmark) -> int:
        """How many files are missing. Of the very latest, nothing can tell."""
        names = self._names()
        then, numbers = max(_numbers(bookmark.items), default=0), _numbers(names)
        later = max(max(numbers, default=0) - then, 0)
        return len(set(bookmark.items).difference(names)) + later - sum(n > then for n in numbers)

    def take(self, other: "Ledger") -> None:
        """Adds what another ledger of the same hub has."""
        for suffix in (_SUFFIX, _BACKUP):
            for name in sorted(set(other._names(suffix)).difference(self._names(suffix))):
                self._write(name, other._read(name))

    def _names(self, suffix: str = _SUFFIX) -> list[str]:
        """A folder that cannot be read is an error, and never an empty ledger."""
        with reporting("read", self.folder):
            paths = self.folder.iterdir() if self.folder.exists() else ()
            return sorted(path.name for path in paths if path.suffix == suffix and path.name[0] != ".")

    def _write(self, name: str, content: bytes) -> None:
        write_durably(self.folder / name, seal(self._key, content, _label(name)))

    def _read(self, name: str) -> bytes:
        with reporting("read", self.folder / name):
            sealed = (self.folder / name).read_bytes()
        return unseal(self._key, sealed, _label(name))


def packed(frame: pl.DataFrame) -> bytes:
    frame.write_ipc(buffer := io.BytesIO(), compression="zstd", compat_level=pl.CompatLevel.oldest())
    return buffer.getvalue()


def _new_name() -> str:
    return f"{time.time_ns():020}-{secrets.token_hex(4)}"


def _numbers(names: Iterable[str]) -> set[int]:
    return {int(found[1]) for name in names if (found := _NUMBERED.fullmatch(name))}


def _label(name: str) -> str:
    return f"The ledger's file {name}"
