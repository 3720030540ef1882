"""An index from hashes to row numbers, as a large sorted array and two small ones for recent changes."""

import numpy as np
from numpy.typing import NDArray

from clew.hub.rows import Numbers, among, distinct, spanned

Entries = NDArray[np.uint64]
"""Each holds the high bits of a hash, and a row number in its low bits."""

ROW_BITS = np.uint64(28)
_ROW_MASK = (np.uint64(1) << ROW_BITS) - np.uint64(1)
_HASH_MASK = ~_ROW_MASK
# Each change copies the recent entries, and folding them in copies everything.
_RECENT_SHARE = 1 / 32

NO_ENTRIES: Entries = np.empty(0, np.uint64)


def packed(hashes: Entries, rows: Numbers) -> Entries:
    entries: Entries = hashes & _HASH_MASK | rows.astype(np.uint64)
    return entries


def rows_of(entries: Entries) -> Numbers:
    return (entries & _ROW_MASK).astype(np.int32)


class Postings:
    """Only 36 bits of a hash are kept, so a look-up now and then finds a row that is not its own."""

    def __init__(self, entries: Entries = NO_ENTRIES) -> None:
        """Takes entries that are sorted already."""
        self._added = self._removed = NO_ENTRIES
        self._settled = entries

    def add(self, entries: Entries) -> None:
        if (returning := among(entries, self._removed)).any():
            self._removed = self._removed[~np.isin(self._removed, entries)]
        self._added = _merged(self._added, np.sort(entries[~returning]))
        if len(self._added) + len(self._removed) > _RECENT_SHARE * len(self._settled):
            self.entries()

    def remove(self, entries: Entries) -> None:
        """Takes entries that are present, each as often as it is."""
        self._removed = _merged(self._removed, np.sort(entries))

    def count(self, hashes: Entries) -> Numbers:
        order = hashes.argsort()  # in which each search finds the last one's path in the processor's cache
        lowest, highest = hashes[order] & _HASH_MASK, hashes[order] | _ROW_MASK
        counts: Numbers = np.zeros(len(hashes), np.int64)
        for part, sign in ((self._settled, 1), (self._added, 1), (self._removed, -1)):
            if len(part):
                counts[order] += sign * (part.searchsorted(highest, "right") - part.searchsorted(lowest))
        return counts

    def find(self, hashes: Entries) -> Entries:
        """Every entry of these hashes, in order."""
        if not len(hashes):
            return NO_ENTRIES
        lowest = distinct(hashes & _HASH_MASK)
        highest = lowest | _ROW_MASK

        def within(part: Entries) -> Entries:
            first, end = part.searchsorted(lowest), part.searchsorted(highest, "right")
            return part[first[0] : end[0]] if len(lowest) == 1 else part[spanned(first, end - first)]

        return self._present(_merged(within(self._settled), within(self._added)))

    def entries(self) -> Entries:
        """All the entries, in order. This folds the recent changes in."""
        self._settled = self._present(_merged(self._settled, self._added))
        self._added = self._removed = NO_ENTRIES
        return self._settled

    def _present(self, entries: Entries) -> Entries:
        return entries[~among(entries, self._removed)] if len(self._removed) else entries


def _merged(one: Entries, other: Entries) -> Entries:
    """Two sorted arrays as one. A stable sort sees that they are, and takes a single pass."""
    if not len(one) or not len(other):
        return one if len(one) else other
    return np.sort(np.concatenate((one, other)), kind="stable")
