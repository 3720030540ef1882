"""Reads and prepares each batch once for the stores that are catching up together."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache

from clew.model.changes import ChangeBatch
from clew.stores.batch import Batch

# A batch stays in memory for the stores that are fewer than this many batches short of it.
WINDOW = 2
# A store waits this many seconds for one that it would leave behind. That one must then read for itself.
PATIENCE = 1.0


class Feed:
    """Takes the offset of each store, by name. Every store is served on a thread of its own."""

    def __init__(self, read: Callable[[int], ChangeBatch], offsets: dict[str, int]) -> None:
        self._read = read
        self._taken = dict(offsets)
        self._held: dict[int, tuple[threading.Lock, Callable[[], Batch]]] = {}
        self._moved = threading.Condition()

    @contextmanager
    def serving(self, store: str) -> Iterator[None]:
        """After this, however it ends, nobody waits for the store."""
        try:
            yield
        finally:
            with self._moved:
                del self._taken[store]
                self._moved.notify_all()

    def take(self, store: str, offset: int) -> Batch:
        with self._moved:
            self._taken[store] = offset - 1
            self._moved.wait_for(lambda: offset - WINDOW - 1 not in self._taken.values(), PATIENCE)
            new = threading.Lock(), cache(lambda: Batch.of(self._read(offset)))
            turn, batch = self._held.setdefault(offset, new)
            self._taken[store] = offset
            self._held = {
                later: held
                for later, held in self._held.items()
                if any(0 < later - taken <= WINDOW for taken in self._taken.values())
            }
            self._moved.notify_all()
        with turn:  # the first to come reads the batch, and the others wait for that
            return batch()
