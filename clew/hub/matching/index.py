"""Keeps matching current: finds the few records whose groups a change can reach, and forms those again.

A pair's score depends only on its two records, the model and the bands of their values, and a component's
groups only on its own links. So forming whole components gives just what matching everything would.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from clew.hub.matching.arrays import Flags, Hashes, Ints, Pairs
from clew.hub.matching.blocking import BLOCK_CAP, MIXER, Parts, blocks, entries, pairs_in
from clew.hub.matching.comparisons import tallies
from clew.hub.matching.constraints import Settled, settle
from clew.hub.matching.copies import fingerprints
from clew.hub.matching.encoding import Counts, Encoded, band_of, encode
from clew.hub.matching.model import Model
from clew.hub.matching.population import Population
from clew.hub.matching.scoring import Scorer
from clew.hub.postings import NO_ENTRIES, ROW_BITS, Postings, packed, rows_of
from clew.hub.rows import NO_NUMBERS, among, distinct, numbered

Fetch = Callable[[Ints], Population]
"""Gives the records with these numbers, which are rising, as a population of their own."""
Filed = dict[str, Hashes]
"""Some records' entries, by the name of the postings that they belong in."""

COUNTED, KEYED, BOUND = "count ", "key ", "bound "
_STRANGER = np.array([2 ** int(ROW_BITS) - 1])  # a number that no record has


@dataclass(frozen=True)
class Subset:
    """Some records, encoded with the counts of the whole."""

    numbers: Ints
    population: Population
    ranks: Ints
    encoded: Encoded

    @cached_property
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

    def recounted(self, counts: Counts) -> "Subset":
        return replace(self, encoded=self.encoded.recounted(counts))

    def scorer(self, model: Model) -> Scorer:
        return Scorer(self.encoded.without_placeholders(model.commonest), self.settled.sources, model)


@dataclass(frozen=True)
class _Move:
    """The entries that leave some postings, and those that enter."""

    gone: Hashes
    come: Hashes

    @classmethod
    def of(cls, filed: Hashes, removed: Ints) -> Self:
        leaving = among(rows_of(filed), removed)
        return cls(filed[leaving], filed[~leaving])

    def apply(self, postings: Postings) -> None:
        postings.remove(self.gone)
        postings.add(self.come)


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
        """Returns live records from which every link that came, went or changed its weight can be reached.

        Both sets of numbers are rising, and those added come last.
        """
        changed = np.append(removed, added)
        subset = self.subset(changed, fetch(changed))
        moves = {name: _Move.of(filed, removed) for name, filed in self._counted(subset).items()}
        stale = distinct(np.concatenate([removed, *(self._crossing(*move) for move in moves.items())]))
        if len(stale) > len(removed):
            subset = self.subset(numbers := np.append(stale, added), fetch(numbers))

        # A record's keys depend on its values' bands, so the old ones are worked out before counts change.
        old = self._blocked(subset) if len(stale) else {}
        for name, move in moves.items():
            move.apply(self.postings[name])
        new = self._blocked(subset.recounted(self._counts))

        reached, earlier, later = [subset.numbers], {}, {}
        for name in old.keys() | new.keys():
            gone, come = old.get(name, NO_ENTRIES), new.get(name, NO_ENTRIES)
            move = _Move(gone[among(rows_of(gone), stale)], come[~among(rows_of(come), removed)])
            postings, touched = self.postings[name], np.append(move.gone, move.come)
            before = postings.find(touched)
            move.apply(postings)
            if name.startswith(BOUND):
                reached.append(rows_of(before))
            else:
                earlier[name], later[name] = before, postings.find(touched)
        then, now = self._pairs(earlier), self._pairs(later)
        # In a block past its cap, one record's coming or going changes who else meets.
        altered = np.append(then[~among(then, now)], now[~among(now, then)])
        ends = Pairs.unpacked(np.append(altered[~_touch(altered, added)], then[_touch(then, stale)]))
        found = distinct(np.concatenate([*reached, ends.left, ends.right]))
        return found[~among(found, removed)]

    def neighbours(self, subset: Subset, numbers: Ints) -> tuple[Ints, Ints]:
        """For some of a subset's records: their candidate pairs, packed, and those that they are bound to."""
        found = {
            name: self.postings[name].find(filed[among(rows_of(filed), numbers)])
            for name, filed in self._blocked(subset).items()
        }
        bound = [rows_of(found.pop(name)) for name in list(found) if name.startswith(BOUND)]
        pairs = self._pairs(found)
        return pairs[_touch(pairs, numbers)], np.concatenate([NO_NUMBERS, *bound])

    def around(self, stranger: Population, fetch: Fetch) -> tuple[Ints, Subset]:
        """The records that share a key or an uncommon value with a stranger, and a subset that ends with it.

        The stranger's values are counted as if it had been added, so it scores just as it would then.
        """
        alone = self.subset(_STRANGER, stranger)
        tallied = {name: np.sort(filed) for name, filed in self._counted(alone).items()}

        def counts(name: str, codes: Hashes) -> Ints:
            own = tallied.get(COUNTED + name, NO_ENTRIES)
            return self._counts(name, codes) + among(packed(codes, _STRANGER), own)

        found = [NO_NUMBERS]
        for name, filed in (tallied | self._blocked(alone.recounted(counts))).items():
            most = BLOCK_CAP if name.startswith(COUNTED) else BLOCK_CAP**2
            found.append(rows_of(self.postings[name].find(filed[self.postings[name].count(filed) <= most])))
        numbers = distinct(np.concatenate(found))
        return numbers, self.subset(
            np.append(numbers, _STRANGER), _followed(fetch(numbers), stranger), counts
        )

    def _counts(self, name: str, codes: Hashes) -> Ints:
        return self.postings[COUNTED + name].count(codes)

    def _crossing(self, name: str, move: _Move) -> Ints:
        """The holders of each value whose count is about to move to another band."""
        postings, values = self.postings[name], np.append(move.gone, move.come)
        before = postings.count(values)
        gone, come = (Postings(np.sort(entries)).count(values) for entries in (move.gone, move.come))
        return rows_of(postings.find(values[band_of(before) != band_of(before + come - gone)]))

    def _counted(self, subset: Subset) -> Filed:
        if self.model is None:
            return {}
        numbers = subset.by_rank
        return {
            COUNTED + name: packed(codes, numbers[ranks]) for name, ranks, codes in tallies(subset.encoded)
        }

    def _blocked(self, subset: Subset) -> Filed:
        filed = {}
        if not (identifiers := subset.population.identifiers).is_empty():
            identifiers = identifiers.drop_nulls()
            hashes, holders = identifiers[["identifier", "value"]].hash_rows(), identifiers["record"]
            filed[BOUND + "identifier"] = distinct(
                packed(hashes.to_numpy(), subset.numbers[holders.to_numpy()])
            )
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

    def _pairs(self, by_key: Filed) -> Ints:
        """The packed pairs of whole blocks, as matching everything would make them, in order."""
        # Each key's hashes are shifted by an amount of its own, so that no two keys' blocks run together.
        shifts = packed(np.arange(len(by_key), dtype=np.uint64) * MIXER, np.array(0))
        found = np.concatenate(
            [NO_ENTRIES, *(own + shift for own, shift in zip(by_key.values(), shifts, strict=True))]
        )
        if (spans := blocks(found)).size.max(initial=0) <= BLOCK_CAP:
            return distinct(pairs_in(found, spans))
        numbers, which = np.unique(rows_of(found), return_inverse=True)
        order = np.argsort(self._order(numbers))
        by_rank = np.sort(packed(found, np.argsort(order)[which]))
        return distinct(Pairs.unpacked(pairs_in(by_rank, blocks(by_rank))).through(numbers[order]).packed())


def _followed(known: Population, stranger: Population) -> Population:
    def joined(first: pl.DataFrame | None, last: pl.DataFrame) -> pl.DataFrame:
        last = last.clone().replace_column(0, numbered("record", np.full(last.height, len(known))))
        return last if first is None else first.vstack(last)

    return replace(
        known,
        origins=known.origins.vstack(stranger.origins),
        values=known.values
        | {name: joined(known.values.get(name), own) for name, own in stranger.values.items()},
        identifiers=joined(known.identifiers, stranger.identifiers),
    )


def _touch(pairs: Ints, rising: Ints) -> Flags:
    ends = Pairs.unpacked(pairs)
    return among(ends.left, rising) | among(ends.right, rising)
