"""Opens a store on a server for a query. It is waited for only when it is read, so it holds up no other."""

import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any

from clew.model.errors import ClewError, StorageError
from clew.service.following import advance, mendable
from clew.service.resolving import POLL_SECONDS
from clew.service.storage import Storage
from clew.service.vouching import checked_offset, is_apart
from clew.stores import MovedError
from clew.stores.store import ReadableStore

SHUNNED_SECONDS = 10  # at most
# Only so many queries wait for one store for longer than this, or they would take all a server's threads.
BRIEF_SECONDS, MOST_PATIENT = 2, 8
_WOULD_WAIT = "The store would have to be waited for."


class Reaching:
    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self._failures: dict[str, tuple[float, str]] = {}
        self._patience: dict[str, threading.Semaphore] = defaultdict(
            lambda: threading.Semaphore(MOST_PATIENT)
        )

    def opened(
        self, vouched: dict[str, int], wait: bool, store: ReadableStore[Any], offset: int
    ) -> AbstractContextManager[Any]:
        if not store.server:
            return store.reading(offset)
        apart = is_apart(self._storage, store)
        until, failure = self._failures.get(store.name, (0, ""))
        # A read that may not wait has just had an answer from the database, but another server could hang.
        if time.monotonic() < until or (apart and not wait):
            raise StorageError(failure or _WOULD_WAIT)
        return self._reading(store, offset, wait, doubtful=apart and offset > vouched.get(store.name, 0))

    @contextmanager
    def _reading(
        self, store: ReadableStore[Any], offset: int, wait: bool, *, doubtful: bool
    ) -> Iterator[Any]:
        start = time.monotonic()
        with ExitStack() as stack:
            try:
                if doubtful:
                    self._reach(store, offset)
                try:
                    reader = stack.enter_context(store.reading(offset))
                except MovedError:
                    if not wait:
                        raise StorageError(_WOULD_WAIT) from None
                    self._reach(store, offset)
                    reader = stack.enter_context(store.reading(offset))
            except StorageError as error:
                if wait:  # it is left alone for as long as it took to fail
                    now = time.monotonic()
                    self._failures[store.name] = now + min(now - start, SHUNNED_SECONDS), str(error)
                raise
            yield reader

    def _reach(self, store: ReadableStore[Any], offset: int) -> None:
        """Waits for whoever is writing to the store to get that far, or else takes it there."""
        start, patient = time.monotonic(), False
        try:
            while self._offset(store) < offset and not advance(self._storage, store, offset):
                waited = time.monotonic() - start
                if not patient and waited > BRIEF_SECONDS:
                    patient = self._patience[store.name].acquire(blocking=False)
                    if not patient:
                        raise ClewError(f"The {store.name} store lags, and too many queries wait for it.")
                time.sleep(POLL_SECONDS + waited / 10 if waited < 1 else 0.1)
        finally:
            if patient:
                self._patience[store.name].release()

    def _offset(self, store: ReadableStore[Any]) -> int:
        with mendable(store):
            return checked_offset(self._storage, store)
