"""A run: keys in order, each with its numbers, cut into pages that can be read alone."""

import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from clew.stores.frames import Integers, Mask, arrow, integers, joined, stable_order, starts

# A look-up decodes a page of each run, and a write pays for each page. Sizes are counted in numbers.
PAGE_WEIGHT, KEY_WEIGHT = 2048, 6
_EDGE = b"\xff"  # on both sides of every key
_HEADER = struct.Struct("<IIB")
_COUNT, _NUMBER = np.dtype("<i4"), np.dtype("<i8")
_PLANE_VALUES = 256 ** np.arange(_NUMBER.itemsize)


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
        return replace(self, places=self.places[kept], numbers=self.numbers[kept])


class Page:
    """Its content is a header, the keys, how many numbers each has, and those numbers.

    The numbers are stored as planes: all their lowest bytes, then all the next, as far as any is not zero.
    """

    def __init__(self, content: bytes) -> None:
        count, key_bytes, width = _HEADER.unpack_from(content)
        end = _HEADER.size + key_bytes
        self._keys = content[_HEADER.size : end]
        self._counts = np.frombuffer(content, _COUNT, count, end)
        self._planes = np.frombuffer(content, np.uint8, offset=end + self._counts.nbytes).reshape(width, -1)

    def numbers(self, text: bytes, prefix: bool) -> Integers | None:
        """Those of one key, or of every key with a prefix. None if there is no such key."""
        sought = _EDGE + text if prefix else _EDGE + text + _EDGE
        if (found := self._keys.find(sought)) < 0:
            return None
        first = self._keys.count(_EDGE, 0, found)
        last = first + self._keys.count(sought, found) - 1 if prefix else first
        ends = self._counts[: last + 1].cumsum()
        return _from_planes(self._planes[:, ends[first - 1] if first else 0 : ends[last]])

    def pairs(self) -> Pairs:
        keys = arrow(self._keys.split(_EDGE)[1:-1])
        return Pairs(keys, np.arange(len(keys)).repeat(self._counts), _from_planes(self._planes))


def pages(pairs: Pairs) -> Iterator[tuple[str, str, bytes]]:
    """The first key, the last key and the content of each page."""
    keys, counts, numbers = _grouped(pairs)
    cuts = np.unique(starts((counts + KEY_WEIGHT).cumsum() // PAGE_WEIGHT, 0))
    spans = pairwise(np.concatenate([[0], counts.cumsum()])[cuts].tolist())
    stored_counts, planes = counts.astype(_COUNT), _to_planes(numbers)
    for text, (first, last), (start, end) in zip(
        joined(keys, cuts, _EDGE).to_pylist(), pairwise(cuts.tolist()), spans, strict=True
    ):
        edged = _EDGE + text + _EDGE
        header = _HEADER.pack(last - first, len(edged), len(planes))
        content = header + edged + stored_counts[first:last].tobytes() + planes[:, start:end].tobytes()
        yield text.partition(_EDGE)[0].decode(), text.rpartition(_EDGE)[2].decode(), content


def _to_planes(numbers: Integers) -> NDArray[np.uint8]:
    width = int(numbers.max()).bit_length() // 8 + 1
    return numbers.astype(_NUMBER).view(np.uint8).reshape(-1, _NUMBER.itemsize).T[:width].copy()


def _from_planes(planes: NDArray[np.uint8]) -> Integers:
    return _PLANE_VALUES[: len(planes)] @ planes


def _grouped(pairs: Pairs) -> tuple[pa.Array, Integers, Integers]:
    """The distinct keys in order, how many numbers each has, and those numbers."""
    import pyarrow.compute as pc

    ranks = integers(pc.rank(pairs.keys, tiebreaker="dense"))
    place_of_rank = np.empty(len(ranks) + 1, np.int64)
    place_of_rank[ranks] = np.arange(len(ranks))
    ranks = ranks[pairs.places]
    counts = np.bincount(ranks)
    used = np.flatnonzero(counts)
    return pairs.keys.take(arrow(place_of_rank[used])), counts[used], pairs.numbers[stable_order(ranks)]
