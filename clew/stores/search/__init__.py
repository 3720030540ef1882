"""The search store: entities by the words of their values, however those are spelt."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
import polars as pl

from clew.model.visibility import View
from clew.stores.frames import Integers


class Hit(NamedTuple):
    """Hits sort best first."""

    rank: int
    id: str


@dataclass(frozen=True)
class Hits:
    """All that a search found, in no order. Ids are looked up on demand, while the reader is still open."""

    ranks: Integers
    """Lower is better. None depends on what other entities hold."""
    numbers: Integers
    """What the store calls each entity."""
    ids_of: Callable[[Integers], pl.Series]

    def __len__(self) -> int:
        return len(self.ranks)

    @classmethod
    def joined(cls, parts: Sequence["Hits"]) -> "Hits":
        ids = pl.concat([pl.Series("id", dtype=pl.String), *(part.ids() for part in parts)])
        ranks = np.concatenate([np.empty(0, np.int64), *(part.ranks for part in parts)])
        return cls(ranks, np.arange(len(ids)), ids.gather)

    def ids(self) -> pl.Series:
        return self.ids_of(self.numbers)

    def among(self, ids: pl.Series) -> "Hits":
        kept = self.ids().is_in(ids.implode()).to_numpy()
        return Hits(self.ranks[kept], self.numbers[kept], self.ids_of)

    def best(self, limit: int, after: Hit | None = None) -> list[Hit]:
        """Only the ranks that can reach the page have their ids looked up."""
        last = after or Hit(-1, "")
        worse = self.ranks[self.ranks > last.rank]
        worst = np.partition(worse, limit)[limit] if limit < len(worse) else self.ranks.max(initial=0)
        rows = (self.ranks >= last.rank) & (self.ranks <= worst)
        hits = pl.DataFrame({"rank": self.ranks[rows], "id": self.ids_of(self.numbers[rows])})
        if after:
            hits = hits.filter((hits["rank"] > after.rank) | (hits["id"] > after.id))
        return sorted(map(Hit._make, hits.bottom_k(limit, by=hits.columns).iter_rows()))


class SearchReader(Protocol):
    def search(self, text: str, type_name: str | None, view: View, *, or_words: bool = False) -> Hits:
        """The live entities that match every word, by what the view shows of each of them alone.

        An email address finds only those that have it. With `or_words`, it stands for its words if none does.
        """
