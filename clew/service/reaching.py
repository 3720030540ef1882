"""Opens a store on a server for a query. It is waited for only when it is read, so it holds up no other."""

import threading
import time
from collections import defaultdict
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import Any

from clew.model.errors import ClewError, StorageError
from clew.service.following import advance, mendable
from clew.service.resolving import POLL_SECONDS
from clew.service.storage import Storage
from clew.service.vouching import checked_offset, is_apart
from clew.stores import MovedError
from clew.stores.store import ReadableStore

# Queries at one offset share a view for this long, which saves each of them a round trip.
SHARED_SECONDS = 1
SHUNNED_SECONDS = 10  # at most
# Only so many queries wait for one store for longer than this, or they would take all a server's threads.
BRIEF_SECONDS, MOST_PATIENT = 2, 8
_WOULD_WAIT = "The store would have to be waited for."


class Reaching:
    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self._failures: dict[str, tuple[float, str]] = {}
        self._views: dict[str, tuple[float, int, Any]] = {}
        self._patience: dict[str, threading.Semaphore] = defaultdict(
            lambda: threading.Semaphore(MOST_PATIENT)
        )

    def opened(
        self, vouched: dict[str, int], wait: bool, store: ReadableStore[Any], offset: int
    ) -> AbstractContextManager[Any]:
        if not store.server:
            return store.reading(offset)
        apart, start = is_apart(self._storage, store), time.monotonic()
        until, failure = self._failures.get(store.name, (0, ""))
        # A read that may not wait has just had an answer from the database, but another server could hang.
        if start < until or (apart and not wait):
            raise StorageError(failure or _WOULD_WAIT)
        until, shown, view = self._views.get(store.name, (0, 0, None))
        if start > until or shown != offset:
            try:
                view = self._view(store, offset, wait, doubtful=apart and offset > vouched.get(store.name, 0))
            except StorageError as error:
                if wait:  # it is left alone for as long as it took to fail
                    now = time.monotonic()
                    self._failures[store.name] = now + min(now - start, SHUNNED_SECONDS), str(error)
                raise
            self._views[store.name] = start + SHARED_SECONDS, offset, view
        return nullcontext(view)

    def forget(self) -> None:
        """After a view has turned out to be of a store that was replaced."""
        self._views.clear()

    def _view(self, store: ReadableStore[Any], offset: int, wait: bool, *, doubtful: bool) -> Any:
        if not doubtful:
            with suppress(MovedError), store.reading(offset) as view:
                return view
        if not wait:
            raise StorageError(_WOULD_WAIT)
        self._reach(store, offset)
        with store.reading(offset) as view:
            return view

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
