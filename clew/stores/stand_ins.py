"""Stores that answer while the hub's own are down: built from the change log, in a temporary folder."""

import logging
import shutil
import tempfile
import threading
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from time import monotonic
from typing import Any, Protocol

from clew.hub import disk
from clew.hub.encryption import new_key
from clew.model.changes import ChangeBatch
from clew.stores import Batch, Stores, open_stores
from clew.stores.store import ReadableStore

# They take as much disk as the stores that they stand in for, so they go when unused for this long.
IDLE_SECONDS = 300

log = logging.getLogger(__name__)


class Batches(Protocol):
    def batch(self, offset: int) -> ChangeBatch: ...


class StandIns:
    """Their keys never leave this process, so what a crash leaves behind cannot be read."""

    def __init__(self) -> None:
        with disk.reporting("create a folder in", Path(tempfile.gettempdir())):
            folder = Path(tempfile.mkdtemp(prefix="clew-stand-ins-"))
        self._stores = open_stores(folder, cache(lambda name: new_key()))
        self._turns = {store.name: threading.Lock() for store in self._stores}
        self.used = monotonic()
        weakref.finalize(self, _remove, self._stores, folder)

    @contextmanager
    def reading(self, name: str, changes: Batches, offset: int) -> Iterator[Any]:
        """A store's reader at the offset, once it has caught up. Raises MovedError if it is past that."""
        store: ReadableStore[object] = getattr(self._stores, name)
        with ExitStack() as held:
            with self._turns[name]:
                if not (applied := store.offset()):
                    log.warning(
                        "The %s store is down or awaits a rebuild, so the change log answers for it.", name
                    )
                for following in range(applied + 1, offset + 1):
                    store.apply(Batch.of(changes.batch(following)))
                reader, self.used = held.enter_context(store.reading(offset)), monotonic()
            yield reader


_BY_LOG: weakref.WeakKeyDictionary[Batches, StandIns] = weakref.WeakKeyDictionary()
_TURN = threading.Lock()


def stand_ins_for(changes: Batches) -> StandIns:
    """They last for as long as that log is open, or until they are idle."""
    with _TURN:
        if changes not in _BY_LOG:
            _BY_LOG[changes] = StandIns()
        return _BY_LOG[changes]


def drop_stand_ins(changes: Batches) -> None:
    """Their files go when the last read of them has ended."""
    with _TURN:
        _BY_LOG.pop(changes, None)


def drop_if_idle(changes: Batches) -> None:
    if _BY_LOG and (found := _BY_LOG.get(changes)) and monotonic() - found.used >= IDLE_SECONDS:
        drop_stand_ins(changes)


def _remove(stores: Stores, folder: Path) -> None:
    stores.close()
    shutil.rmtree(folder, ignore_errors=True)
