"""An index from hashes to row numbers, as a large sorted array and two small ones for recent changes."""

import numpy as np
from numpy.typing import NDArray

from clew.hub.rows import Numbers, spanned

Entries = NDArray[np.uint64]
"""Each holds the high bits of a hash, and a row number in its low bits."""

ROW_BITS = np.uint64(28)
_ROW_MASK = (np.uint64(1) << ROW_BITS) - np.uint64(1)
# Each change sorts the recent entries again, and folding them in sorts everything.
_RECENT_SHARE = 1 / 32


def packed(hashes: Entries, rows: Numbers) -> Entries:
    entries: Entries = hashes & ~_ROW_MASK | rows.astype(np.uint64)
    return entries


def rows_of(entries: Entries) -> Numbers:
    return (entries & _ROW_MASK).astype(np.int32)


class Postings:
    """Only 36 bits of a hash are kept, so a look-up now and then finds a row that is not its own."""

    def __init__(self, entries: Entries | None = None) -> None:
        """Takes entries that are sorted already."""
        self._added = self._removed = np.empty(0, np.uint64)
        self._settled = self._added if entries is None else entries

    def add(self, entries: Entries) -> None:
        returning = np.isin(entries, self._removed)
        self._removed = self._removed[~np.isin(self._removed, entries)]
        self._added = np.sort(np.append(self._added, entries[~returning]))
        if len(self._added) + len(self._removed) > _RECENT_SHARE * len(self._settled):
            self.entries()

    def remove(self, entries: Entries) -> None:
        """Takes entries that are present, each as often as it is."""
        self._removed = np.sort(np.append(self._removed, entries))

    def count(self, hashes: Entries) -> Numbers:
        settled, added, removed = (
            _spans(part, hashes)[1] for part in (self._settled, self._added, self._removed)
        )
        counts: Numbers = settled + added - removed
        return counts

    def find(self, hashes: Entries) -> Entries:
        """Every entry of these hashes, in order."""
        hashes = np.unique(hashes & ~_ROW_MASK)
        found = []
        for part in (self._settled, self._added):
            first, size = _spans(part, hashes)
            found.append(part[spanned(first, size)])
        return self._present(np.concatenate(found))

    def entries(self) -> Entries:
        """All the entries, in order. This folds the recent changes in."""
        if len(self._added) or len(self._removed):
            self._settled = self._present(np.append(self._settled, self._added))
            self._added = self._removed = np.empty(0, np.uint64)
        return self._settled

    def _present(self, entries: Entries) -> Entries:
        entries = np.sort(entries)
        if len(self._removed):
            nearest = self._removed.take(np.searchsorted(self._removed, entries), mode="clip")
            entries = entries[nearest != entries]
        return entries


def _spans(entries: Entries, hashes: Entries) -> tuple[Numbers, Numbers]:
    first = np.searchsorted(entries, hashes & ~_ROW_MASK)
    return first, np.searchsorted(entries, hashes | _ROW_MASK, side="right") - first
