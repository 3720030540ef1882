"""What the stores of one process have decoded lately, within a bound."""

import threading
from collections import OrderedDict
from collections.abc import Hashable
from typing import Any, TypeVar

Held = TypeVar("Held")

# The two indexes of the relational store take 35 MB at a million records.
MOST_BYTES = 96 * 2**20
# What Python spends on an entry, beside its content.
ENTRY_BYTES = 500


class Cache:
    """The oldest entry goes first. A key must never come to stand for anything else, in any store."""

    def __init__(self, most_bytes: int) -> None:
        self._most_bytes, self._bytes = most_bytes, 0
        self._held: dict[Hashable, Any] = {}
        self._sizes: OrderedDict[Hashable, int] = OrderedDict()
        self._turn = threading.Lock()
        self.get = self._held.get

    def keep(self, key: Hashable, held: Held, size: int) -> Held:
        with self._turn:
            if key not in self._held:
                self._held[key], self._sizes[key] = held, size + ENTRY_BYTES
                self._bytes += self._sizes[key]
            while self._bytes > self._most_bytes:
                oldest, freed = self._sizes.popitem(last=False)
                del self._held[oldest]
                self._bytes -= freed
        return held

    def clear(self) -> None:
        with self._turn:
            self._held.clear()
            self._sizes.clear()
            self._bytes = 0


DECODED = Cache(MOST_BYTES)
