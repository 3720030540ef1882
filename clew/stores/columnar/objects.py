"""Where shared segments lie: named bytes that appear whole, and are never overwritten."""

import os
import secrets
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Protocol
from urllib.parse import unquote, urlsplit

from clew.hub import disk
from clew.model.engines import importing
from clew.model.errors import InputError

PARTIAL = "partial"
ABANDONED_SECONDS = 3600


class Listed(NamedTuple):
    name: str
    made_at: float


class Objects(Protocol):
    """A name is `file` or `folder/file`. Each failure is a StorageError."""

    def get(self, name: str) -> bytes | None: ...

    def create(self, name: str, content: bytes) -> bool:
        """False, with nothing changed, if the name is taken."""

    def listed(self, folder: str, most: int | None = None) -> list[Listed]:
        """In the order of their names."""

    def delete(self, names: Sequence[str]) -> None: ...

    def close(self) -> None: ...


def objects_at(url: str) -> Objects:
    parts = urlsplit(url)
    if parts.scheme == "s3":
        with importing("s3"):
            from clew.stores.columnar.s3 import Bucket
        return Bucket(url)
    if parts.netloc or parts.query or parts.fragment or not parts.path.strip("/") or "%00" in parts.path:
        raise InputError("A shared volume is named by an absolute path, as in file:///mnt/clew/columnar.")
    return Volume(Path(unquote(parts.path)))


class Volume:
    """A folder that several machines have mounted. Its parent is never made, in case it is not mounted."""

    def __init__(self, root: Path) -> None:
        self._root = root

    def get(self, name: str) -> bytes | None:
        with disk.reporting("read", self._root):
            try:
                return (self._root / name).read_bytes()
            except FileNotFoundError:
                self._root.parent.stat()
                return None

    def create(self, name: str, content: bytes) -> bool:
        path, partial = self._root / name, self._root / PARTIAL / secrets.token_hex(8)
        with disk.reporting("write to", self._root):
            for folder in (self._root, partial.parent, path.parent):
                folder.mkdir(exist_ok=True)
            try:
                with partial.open("xb") as file:
                    file.write(content)
                    file.flush()
                    os.fsync(file.fileno())
                os.link(partial, path)  # which, unlike a rename, never replaces
            except FileExistsError:
                return False
            finally:
                partial.unlink(missing_ok=True)
            # So that no power cut keeps a manifest and loses its segment.
            disk.sync_folder(path.parent)
            return True

    def listed(self, folder: str, most: int | None = None) -> list[Listed]:
        found: list[Listed] = []
        with disk.reporting("read", self._root):
            try:
                names = sorted(os.listdir(self._root / folder))  # noqa: PTH208 - a Path for each is slow
            except FileNotFoundError:
                self._root.parent.stat()
                return []
            for name in names:
                with suppress(FileNotFoundError):
                    found.append(Listed(f"{folder}/{name}", (self._root / folder / name).stat().st_mtime))
                if len(found) == most:
                    break
        return found

    def delete(self, names: Sequence[str]) -> None:
        """Also removes what killed writers have left."""
        abandoned = [name for name, at in self.listed(PARTIAL) if at < time.time() - ABANDONED_SECONDS]
        with disk.reporting("delete from", self._root):
            for name in (*names, *abandoned):
                (self._root / name).unlink(missing_ok=True)

    def close(self) -> None:
        """It keeps nothing open."""


class Memory:
    """For a store that nobody else sees."""

    def __init__(self) -> None:
        self._held: dict[str, bytes] = {}

    def get(self, name: str) -> bytes | None:
        return self._held.get(name)

    def create(self, name: str, content: bytes) -> bool:
        free = name not in self._held
        self._held.setdefault(name, content)
        return free

    def listed(self, folder: str, most: int | None = None) -> list[Listed]:
        """All count as old, since no reader needs what has been replaced."""
        return [Listed(name, 0) for name in sorted(self._held) if name.startswith(f"{folder}/")][:most]

    def delete(self, names: Sequence[str]) -> None:
        for name in names:
            self._held.pop(name, None)

    def close(self) -> None:
        self._held.clear()
