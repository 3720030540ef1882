"""The search store: entities by the words of their values, however those are spelt."""

from dataclasses import dataclass
from typing import Protocol


@dataclass(frozen=True)
class Hit:
    id: str
    rank: int
    """Lower is better, and no two are equal. It never depends on what other entities hold."""


@dataclass(frozen=True)
class Hits:
    total: int
    """How many entities match, on this page or not."""
    hits: list[Hit]


class SearchReader(Protocol):
    def search(self, text: str, type_name: str | None, limit: int, after: int | None) -> Hits:
        """The live entities that match every word, best first, from the rank after `after`."""
