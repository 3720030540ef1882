"""What duplicate-free sources tell training: a record has at most one partner in each of them."""

import numpy as np

from clew.hub.matching.arrays import Floats, Ints, Pairs
from clew.hub.matching.constraints import ANY_SOURCE

PASSES = 3
SUREST_BITS = 30
# As if each source had this many more records without a partner, which keeps a small file from overreaching.
IMAGINED_SINGLES = 20
LEAST_SINGLE = 0.03
# A pair that joins has also beaten its rivals, and a mistake cannot spread beyond it.
WINNER_BITS = 1.0


def lenience(sources: Pairs, unclaimed: float) -> Floats:
    """The bits to add to the odds of pairs, given the numbers of their records' sources."""
    rivals = (sources.left != ANY_SOURCE) & (sources.right != ANY_SOURCE)
    return np.where(rivals, np.where(sources.left == sources.right, -np.inf, unclaimed), 0).astype(np.float32)


class Rivalry:
    """Some candidate pairs, of which those that want the same record compete for it."""

    def __init__(self, pairs: Pairs, sources: Ints, stands_for: float) -> None:
        self._sources = pairs.through(sources)
        self._stands_for = stands_for
        self._sizes = np.bincount(sources[sources != ANY_SOURCE])
        self._rivals = np.flatnonzero(lenience(self._sources, 1) == 1)
        records, theirs = pairs[self._rivals], self._sources[self._rivals]
        # A seat is one record's place for a partner from one source.
        wanted = np.append(records.left, records.right).astype(np.int64) << 32 | np.append(
            theirs.right, theirs.left
        )
        self._seats = np.unique(wanted, return_inverse=True)[1].reshape(2, -1)
        between, self._between = np.unique(theirs.packed(), return_inverse=True)
        self._source_pairs = Pairs.unpacked(between)

    def probabilities(self, bits: Floats, unclaimed: float) -> Floats:
        """That each pair is one entity, from its own odds and, by belief propagation, its rivals'."""
        odds = np.exp2(np.minimum(bits + lenience(self._sources, unclaimed), SUREST_BITS), dtype=np.float64)
        free = np.ones(self._seats.shape)
        for _ in range(PASSES):
            claims = odds[self._rivals] * free[::-1]
            claimed = np.bincount(self._seats.ravel(), claims.ravel())[self._seats]
            free = 1 / (1 + np.maximum(claimed - claims, 0))
        odds[self._rivals] *= free[0] * free[1]
        probabilities: Floats = odds / (1 + odds)
        return probabilities

    def one_sided(self, surplus: Ints) -> float:
        """How far it is always the same source whose record has more of something, from 0 to 1.

        `surplus` is how much more each pair's left record has than its right. What chance gives is left out.
        """
        sources, signs = self._sources[self._rivals], np.sign(surplus[self._rivals])
        leads = np.bincount(self._between, np.where(sources.left < sources.right, signs, -signs))
        chance = 2 * np.sqrt(np.bincount(self._between, signs != 0))
        return float(np.maximum(np.abs(leads) - chance, 0).sum() / max(np.count_nonzero(surplus), 1))

    def unclaimed(self, same: Floats) -> float:
        """How many bits likelier two records are to be partners, once neither is known to have another."""
        matched = self._stands_for * np.bincount(self._between, same[self._rivals])
        if not matched.sum():
            return 0.0
        sizes = self._sizes[np.array([self._source_pairs.left, self._source_pairs.right])]
        singles = (np.maximum(sizes - matched, sizes * LEAST_SINGLE) + IMAGINED_SINGLES) / (
            sizes + IMAGINED_SINGLES
        )
        return float(np.average(-np.log2(singles).sum(axis=0), weights=matched)) + WINNER_BITS
