"""A run: keys in order, each with its numbers, cut into pages that can be read alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from clew.stores.frames import (
    Integers,
    Mask,
    dense_ranks,
    joined,
    listed,
    narrowed,
    packed,
    pieces,
    stable_order,
    starts,
    stored_numbers,
    taken,
    unpacked,
)

# A look-up decodes a page of each run, and a write pays for each page. Sizes are counted in numbers.
PAGE_WEIGHT, KEY_WEIGHT = 2048, 6
_EDGE = b"\xff"  # between keys
_END = np.dtype("<u4")


@dataclass(frozen=True)
class Pairs:
    """Natural numbers with a key each, in any order and perhaps repeated."""

    keys: pa.Array
    places: Integers
    """For each number, the place of its key. A key can be listed twice, or have no numbers."""
    numbers: Integers

    def __len__(self) -> int:
        return len(self.numbers)

    @classmethod
    def of(cls, keys: pa.Array, numbers: Integers) -> "Pairs":
        return cls(keys, np.arange(len(numbers)), numbers)

    @classmethod
    def concatenated(cls, parts: Sequence["Pairs"]) -> "Pairs":
        firsts = accumulate((len(part.keys) for part in parts), initial=0)
        return cls(
            pa.concat_arrays([part.keys for part in parts]),
            np.concatenate([part.places + first for part, first in zip(parts, firsts, strict=False)]),
            np.concatenate([part.numbers for part in parts]),
        )

    def where(self, kept: Mask) -> "Pairs":
        return Pairs(self.keys, self.places[kept], self.numbers[kept])


class Page:
    """Its content is the keys, where the numbers of each end, and those numbers."""

    def __init__(self, content: bytes) -> None:
        keys, ends, numbers = unpacked(content, 3)
        self._keys, self._ends = _EDGE + keys + _EDGE, np.frombuffer(ends, _END)
        self._numbers = stored_numbers(numbers, int(self._ends[-1]))

    def numbers(self, text: bytes, prefix: bool) -> NDArray[Any] | None:
        """Those of one key, or of every key with a prefix, as stored. None if there is no such key."""
        sought = _EDGE + text if prefix else _EDGE + text + _EDGE
        if (found := self._keys.find(sought)) < 0:
            return None
        first = self._keys.count(_EDGE, 0, found)
        last = first + self._keys.count(sought, found) - 1 if prefix else first
        return self._numbers[self._ends[first - 1] if first else 0 : self._ends[last]]

    def pairs(self) -> Pairs:
        places = np.bincount(self._ends[:-1], minlength=len(self._numbers)).cumsum()
        return Pairs(listed(self._keys.split(_EDGE)[1:-1]), places, self._numbers.astype(np.int64))


def pages(pairs: Pairs) -> tuple[list[str], str, list[bytes]]:
    """The first key of each page, the last key of all, and the content of each page."""
    keys, bounds, numbers = _grouped(pairs)
    page_of_key = (bounds[1:] + KEY_WEIGHT * np.arange(len(keys))) // PAGE_WEIGHT
    cuts = np.unique(starts(page_of_key, 0))
    ends = bounds[1:] - bounds[cuts[:-1]].repeat(np.diff(cuts))
    parts = [joined(keys, cuts, _EDGE), pieces(ends.astype(_END), cuts), pieces(numbers, bounds[cuts])]
    *firsts, last = taken(keys, np.append(cuts[:-1], len(keys) - 1)).view(pa.large_string()).to_pylist()
    return firsts, last, packed(parts)


def _grouped(pairs: Pairs) -> tuple[pa.Array, Integers, Integers]:
    """The distinct keys in order, where the numbers of each start, and those numbers, narrowed."""
    ranks = dense_ranks(pairs.keys)
    place_of_rank = np.empty(len(ranks) + 1, np.int64)
    place_of_rank[ranks] = np.arange(len(ranks))
    ranks = ranks[pairs.places]
    counts = np.bincount(ranks)
    used = np.flatnonzero(counts)
    bounds = np.concatenate([[0], counts[used].cumsum()])
    return taken(pairs.keys, place_of_rank[used]), bounds, narrowed(pairs.numbers)[stable_order(ranks)]
