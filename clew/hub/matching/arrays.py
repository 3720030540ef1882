"""Lists of uneven length, pairs and graphs, held as flat arrays so that no Python runs per element."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from clew.hub.rows import run_starts

Ints = NDArray[np.integer[Any]]
Floats = NDArray[np.floating[Any]]
Flags = NDArray[np.bool_]
Hashes = NDArray[np.uint64]


@dataclass(frozen=True)
class Spans:
    """List i is the `size[i]` rows from row `first[i]` of some flat array."""

    first: Ints
    size: Ints

    @classmethod
    def of(cls, owners: Ints, lists: int) -> Self:
        """From the list that each row belongs to. The rows of one list must be adjacent."""
        first = np.zeros(lists, np.int32)
        found = runs(owners)
        size = np.zeros(lists, np.min_scalar_type(-1 - found.size.max(initial=0)))
        owners = owners[found.first]
        first[owners], size[owners] = found.first, found.size
        return cls(first, size)

    def __getitem__(self, lists: Ints) -> Self:
        return type(self)(self.first.take(lists), self.size.take(lists))

    def rows(self) -> tuple[Ints, Ints]:
        """Every row of every list, as (list, row)."""
        if self.size.max(initial=0) <= 1:
            owner = self.size.nonzero()[0]
            return owner, self.first[owner]
        owner = np.arange(len(self.size)).repeat(self.size)
        shift = self.first - (self.size.cumsum() - self.size)
        return owner, np.arange(len(owner)) + shift[owner]

    def cross(self, other: "Spans") -> tuple[Ints, Ints, Ints]:
        """Each row of list i with each row of the other's list i, as (i, row, other row)."""
        if max(self.size.max(initial=0), other.size.max(initial=0)) <= 1:
            both = (self.size & other.size).nonzero()[0]
            return both, self.first[both], other.first[both]
        owner, mine = self.rows()
        again, theirs = other[owner].rows()
        return owner[again], mine[again], theirs


@dataclass(frozen=True)
class Pairs:
    left: Ints
    right: Ints

    @classmethod
    def unpacked(cls, packed: Ints) -> Self:
        return cls((packed >> 32).astype(np.int32), packed.astype(np.int32))

    def __len__(self) -> int:
        return len(self.left)

    def __getitem__(self, chosen: Ints | Flags | slice) -> Self:
        return type(self)(self.left[chosen], self.right[chosen])

    def packed(self) -> Ints:
        """One number for each pair, whichever way round it is."""
        low: Ints = np.minimum(self.left, self.right).astype(np.int64)
        high: Ints = np.maximum(self.left, self.right)
        return low << 32 | high

    def through(self, lookup: Ints) -> Self:
        return type(self)(lookup[self.left], lookup[self.right])

    def batches(self, size: int) -> Iterator[Self]:
        """At least one batch, so that there is always something to concatenate."""
        return (self[start : start + size] for start in range(0, max(len(self), 1), size))


def runs(values: NDArray[Any]) -> Spans:
    starts = run_starts(values)
    return Spans(starts, np.concatenate((starts[1:], (len(values),)))[: len(starts)] - starts)


def places(owners: Ints) -> Ints:
    """Each row's place, from 0, within its run of one owner."""
    spans = runs(owners)
    return np.arange(len(owners)) - np.repeat(spans.first, spans.size)


def components(nodes: int, edges: Pairs) -> Ints:
    """Labels each node with the lowest node that it is connected to.

    SciPy has this too, but takes longer to import than a small file takes to match.
    """
    label = np.arange(nodes, dtype=np.int32)
    while len(edges := edges[edges.left != edges.right]):
        np.minimum.at(label, np.maximum(edges.left, edges.right), np.minimum(edges.left, edges.right))
        while not np.array_equal(above := label[label], label):
            label = above
        edges = edges.through(label)
    return label
