"""Sets of matching documents with their costs, and how two ways of matching combine."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce

import numpy as np

from clew.stores.frames import Integers

COST_BITS = 16


@dataclass(frozen=True)
class Matches:
    documents: Integers
    """Each at most once."""
    costs: Integers

    @classmethod
    def at(cls, cost: int, documents: Integers) -> "Matches":
        return cls(documents, np.full_like(documents, cost))


NOTHING = Matches.at(0, np.empty(0, np.int64))


def best(readings: Iterable[Matches]) -> Matches:
    """The documents that match in any of these ways, each at its lowest cost."""
    packed = np.sort(np.concatenate([found.documents << COST_BITS | found.costs for found in readings]))
    cheapest = packed[np.diff(packed >> COST_BITS, prepend=-1) != 0]
    return Matches(cheapest >> COST_BITS, cheapest & (1 << COST_BITS) - 1)


def every(requirements: Iterable[Matches]) -> Matches:
    """The documents that match in all of these ways, each at the sum of its costs."""
    return reduce(_both, requirements)


def _both(left: Matches, right: Matches) -> Matches:
    documents, in_left, in_right = np.intersect1d(
        left.documents, right.documents, assume_unique=True, return_indices=True
    )
    return Matches(documents, left.costs[in_left] + right.costs[in_right])
