"""Keeps matching current: finds the few records whose groups a change can reach, and forms those again.

A pair's score depends only on its two records, the model and the bands of their values, and a component's
groups only on its own links. So forming whole components gives just what matching everything would.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from clew.hub.matching.arrays import Hashes, Ints, Pairs, distinct
from clew.hub.matching.blocking import BLOCK_CAP, Parts, blocks, entries, pairs_in
from clew.hub.matching.comparisons import tallies
from clew.hub.matching.constraints import Settled, settle
from clew.hub.matching.copies import fingerprints
from clew.hub.matching.encoding import Counts, Encoded, band_of, encode
from clew.hub.matching.model import Model
from clew.hub.matching.population import Population
from clew.hub.matching.scoring import Scorer
from clew.hub.postings import ROW_BITS, Postings, packed, rows_of

Fetch = Callable[[Ints], Population]
"""Gives the records with these numbers, which are rising, as a population of their own."""
Filed = dict[str, Hashes]
"""Some records' entries, by the name of the postings that they belong in."""

COUNTED, KEYED, BOUND = "count ", "key ", "bound "
_NOBODY: Ints = np.empty(0, np.int64)
_STRANGER = np.array([2 ** int(ROW_BITS) - 1])  # a number that no record has


@dataclass(frozen=True)
class Subset:
    """Some records, encoded with the counts of the whole."""

    numbers: Ints
    population: Population
    ranks: Ints
    encoded: Encoded

    @property
    def by_rank(self) -> Ints:
        return self.numbers[np.argsort(self.ranks)]

    def ranked(self, numbers: Ints) -> Ints:
        return self.ranks[np.searchsorted(self.numbers, numbers)]

    def pairs(self, one: Ints, other: Ints) -> Pairs:
        """By rank, and the lower first, as blocking makes them."""
        return Pairs.unpacked(Pairs(self.ranked(one), self.ranked(other)).packed())

    @cached_property
    def settled(self) -> Settled:
        return settle(self.population, self.ranks)

    def scorer(self, model: Model) -> Scorer:
        return Scorer(self.encoded.without_placeholders(model.commonest), self.settled.sources, model)


class Index:
    """One type's values and words with their counts, and its blocks. Without a model, only identifiers."""

    def __init__(
        self, model: Model | None, postings: dict[str, Postings], order: Callable[[Ints], Hashes]
    ) -> None:
        """`order` gives, for rising record numbers, their `Population.lots`."""
        self.model = model
        self.postings = defaultdict(Postings, postings)
        self._order = order

    def fill(self, numbers: Ints, population: Population) -> None:
        """Files a whole population in an empty index."""
        ranks = population.ranks()
        whole = Subset(numbers, population, ranks, encode(population, ranks))
        for name, filed in (self._counted(whole) | self._blocked(whole)).items():
            self.postings[name] = Postings(np.sort(filed))

    def subset(self, numbers: Ints, population: Population, counts: Counts | None = None) -> Subset:
        ranks = population.ranks()
        return Subset(numbers, population, ranks, encode(population, ranks, counts or self._counts))

    def update(self, removed: Ints, added: Ints, fetch: Fetch) -> Ints:
        """Returns every live record whose links may have come, gone or changed their weight."""
        changed = np.append(removed, added)
        counted = self._counted(self.subset(changed, fetch(changed)))
        leaving = {name: np.isin(rows_of(filed), removed) for name, filed in counted.items()}
        crossing = [self._crossing(name, filed, leaving[name]) for name, filed in counted.items()]
        stale = distinct(np.concatenate([removed, *crossing]))
        fresh = np.append(np.setdiff1d(stale, removed), added)

        # A record's keys depend on its values' bands, so the old ones are worked out before counts change.
        old = self._blocked(self.subset(stale, fetch(stale))) if len(stale) else {}
        for name, filed in counted.items():
            self.postings[name].remove(filed[leaving[name]])
            self.postings[name].add(filed[~leaving[name]])
        new = self._blocked(self.subset(fresh, fetch(fresh))) if len(fresh) else {}

        reached = [fresh]
        for name in old.keys() | new.keys():
            gone, come = (filed.get(name, np.empty(0, np.uint64)) for filed in (old, new))
            postings, touched = self.postings[name], np.append(gone, come)
            before = postings.find(touched)
            postings.remove(gone)
            postings.add(come)
            if name.startswith(BOUND):
                reached.append(rows_of(before))
                continue
            earlier, later = self._pairs(before), self._pairs(postings.find(touched))
            # In a block past its cap, one record's coming or going changes who else meets.
            altered = Pairs.unpacked(np.append(np.setxor1d(earlier, later), _touching(earlier, stale)))
            reached += [altered.left, altered.right]
        return np.setdiff1d(np.concatenate(reached), removed)

    def neighbours(self, subset: Subset, numbers: Ints) -> tuple[Ints, Ints]:
        """For some of a subset's records: their candidate pairs, packed, and those that they are bound to."""
        pairs, bound = [_NOBODY], [_NOBODY]
        for name, filed in self._blocked(subset).items():
            found = self.postings[name].find(filed[np.isin(rows_of(filed), numbers)])
            if name.startswith(BOUND):
                bound.append(rows_of(found))
            else:
                pairs.append(self._pairs(found))
        return distinct(_touching(np.concatenate(pairs), numbers)), np.concatenate(bound)

    def around(
        self, values: dict[str, pl.DataFrame], identifiers: pl.DataFrame, fetch: Fetch
    ) -> tuple[Ints, Subset]:
        """The records that share a key or an uncommon value with a stranger, and a subset that ends with it.

        The stranger's values are counted as if it had been added, so it scores just as it would then.
        """
        nobody = fetch(_NOBODY)
        origin = pl.DataFrame({"source": [""], "id": [""]})
        alone = replace(nobody, origins=origin, values=values, identifiers=identifiers)
        tallied = self._counted(self.subset(_STRANGER, alone))

        def counts(name: str, codes: Hashes) -> Ints:
            own = tallied.get(COUNTED + name, np.empty(0, np.uint64))
            return self._counts(name, codes) + np.isin(packed(codes, _STRANGER), own)

        found = [_NOBODY]
        for name, filed in (tallied | self._blocked(self.subset(_STRANGER, alone, counts))).items():
            most = BLOCK_CAP if name.startswith(COUNTED) else BLOCK_CAP**2
            found.append(rows_of(self.postings[name].find(filed[self.postings[name].count(filed) <= most])))
        numbers = distinct(np.concatenate(found))
        known, last = fetch(numbers), pl.col("record") + len(numbers)
        joined = {name: frame.with_columns(last) for name, frame in values.items()}
        joined |= {
            name: frame.vstack(joined.get(name, frame.clear())) for name, frame in known.values.items()
        }
        together = replace(
            known,
            origins=known.origins.vstack(origin),
            values=joined,
            identifiers=known.identifiers.vstack(identifiers.with_columns(last)),
        )
        return numbers, self.subset(np.append(numbers, _STRANGER), together, counts)

    def _counts(self, name: str, codes: Hashes) -> Ints:
        return self.postings[COUNTED + name].count(codes) if len(codes) else _NOBODY

    def _crossing(self, name: str, filed: Hashes, leaving: np.ndarray) -> Ints:
        """The holders of each value whose count is about to move to another band."""
        values, which = np.unique(packed(filed, np.array(0)), return_inverse=True)
        before = self.postings[name].count(values)
        after = before + np.bincount(which, np.where(leaving, -1, 1), len(values)).astype(np.int64)
        return rows_of(self.postings[name].find(values[band_of(before) != band_of(after)]))

    def _counted(self, subset: Subset) -> Filed:
        if self.model is None:
            return {}
        numbers = subset.by_rank
        return {
            COUNTED + name: packed(codes, numbers[ranks]) for name, ranks, codes in tallies(subset.encoded)
        }

    def _blocked(self, subset: Subset) -> Filed:
        identifiers = subset.population.identifiers.drop_nulls()
        hashes = identifiers.select(pl.struct("identifier", "value").hash()).to_series().to_numpy()
        filed = {
            BOUND + "identifier": np.unique(packed(hashes, subset.numbers[identifiers["record"].to_numpy()]))
        }
        if self.model is None:
            return filed
        numbers = subset.by_rank
        prints = fingerprints(subset.encoded)
        filed[BOUND + "copy"] = packed(prints, numbers)[prints != 0]
        parts = Parts(subset.encoded.without_placeholders(self.model.commonest))
        for key in filter(parts.has, self.model.keys):
            by_rank = entries(parts[part] for part in key)
            filed[KEYED + " & ".join(key)] = packed(by_rank, numbers[rows_of(by_rank)])
        return filed

    def _pairs(self, found: Hashes) -> Ints:
        """The packed pairs of whole blocks, as matching everything would make them."""
        spans = blocks(found)
        if spans.size.max(initial=0) <= BLOCK_CAP:
            return pairs_in(found, spans)
        numbers, which = np.unique(rows_of(found), return_inverse=True)
        order = np.argsort(self._order(numbers))
        by_rank = np.sort(packed(found, np.argsort(order)[which]))
        return Pairs.unpacked(pairs_in(by_rank, spans)).through(numbers[order]).packed()


def _touching(pairs: Ints, numbers: Ints) -> Ints:
    ends = Pairs.unpacked(pairs)
    return pairs[np.isin(ends.left, numbers) | np.isin(ends.right, numbers)]
