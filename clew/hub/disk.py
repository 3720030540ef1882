"""Durable writes and locks in a hub's folder, with the disk's refusals turned into clear errors."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from clew.model.errors import StorageError


@contextmanager
def reporting(action: str, path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StorageError(
            f"Cannot {action} {path}: {error.strerror or error}. Put that right and run the command again."
        ) from error


def write_durably(path: Path, content: bytes) -> None:
    """Makes the file, for its owner's eyes only, appear whole or not at all, even if the power fails."""
    partial = path.with_name(f"{path.name}.partial")
    with reporting("write", path):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            with os.fdopen(os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
        sync_folder(path.parent)


def sync_folder(path: Path) -> None:
    """Makes the names in it outlast a power cut."""
    folder = os.open(path, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


class LockedError(Exception):
    """Someone else holds a lock that the caller would not wait for."""


@contextmanager
def locked(path: Path, *, wait: bool = True) -> Iterator[None]:
    """Takes a lock that excludes other threads and processes. The kernel frees it if its holder dies."""
    with reporting("lock", path):
        if not path.parent.exists():
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        with reporting("lock", path):
            try:
                fcntl.flock(lock, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise LockedError from None
        yield
    finally:
        fcntl.flock(lock, fcntl.LOCK_UN)  # closing would not do, if a forked child has the file open too
        os.close(lock)
