"""Keeps matching current: finds the few records whose groups a change can reach, and forms those again.

A pair's score depends only on its two records, the model and the bands of their values, and a component's
groups only on its own links. So forming whole components gives just what matching everything would.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from clew.hub.matching.arrays import Flags, Hashes, Ints, Pairs
from clew.hub.matching.blocking import BLOCK_CAP, MIXER, blocks, pairs_in
from clew.hub.matching.encoding import band_of, counted_here
from clew.hub.matching.model import Model
from clew.hub.matching.population import Population
from clew.hub.matching.subsets import BOUND, COUNTED, Filed, Subset
from clew.hub.postings import NO_ENTRIES, ROW_BITS, Postings, packed, rows_of
from clew.hub.rows import NO_NUMBERS, among, distinct, numbered

Fetch = Callable[[Ints], Population]
"""Gives the records with these numbers, which are rising, as a population of their own."""

_STRANGER = np.array([2 ** int(ROW_BITS) - 1])  # a number that no record has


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
        whole = Subset.of(numbers, population, self.model, counted_here)
        for name, filed in (whole.counted | whole.blocked).items():
            filed.sort()
            self.postings[name] = Postings(filed)

    def subset(self, numbers: Ints, population: Population) -> Subset:
        return Subset.of(numbers, population, self.model, self._counts)

    def update(self, removed: Ints, added: Ints, fetch: Fetch) -> tuple[Ints, Subset]:
        """Returns live records from which every link that came, went or changed its weight can be reached.

        They are often just the records that it had to encode, so it returns those too. Both sets of numbers
        are rising, and those added come last.
        """
        changed = np.append(removed, added)
        subset = self.subset(changed, fetch(changed))
        moves = {name: _Move.of(filed, removed) for name, filed in subset.counted.items()}
        stale = distinct(np.concatenate([removed, *(self._crossing(*move) for move in moves.items())]))
        if len(stale) > len(removed):
            subset = self.subset(numbers := np.append(stale, added), fetch(numbers))

        # A record's keys depend on its values' bands, so the old ones are worked out before counts change.
        old = subset.blocked if len(stale) else {}
        for name, move in moves.items():
            move.apply(self.postings[name])
        subset = subset.recounted(self._counts)
        new = subset.blocked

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
        return found[~among(found, removed)], subset

    def neighbours(self, subset: Subset, numbers: Ints) -> tuple[Ints, Ints]:
        """For some of a subset's records: their candidate pairs, packed, and those that they are bound to."""
        found = {
            name: self.postings[name].find(own[among(rows_of(own), numbers)])
            for name, own in subset.blocked.items()
        }
        bound = [rows_of(found.pop(name)) for name in list(found) if name.startswith(BOUND)]
        pairs = self._pairs(found)
        return pairs[_touch(pairs, numbers)], np.concatenate([NO_NUMBERS, *bound])

    def around(self, stranger: Population, fetch: Fetch) -> tuple[Ints, Subset]:
        """The records that share a key or an uncommon value with a stranger, and a subset that ends with it.

        The stranger's values are counted as if it had been added, so it scores just as it would then.
        """
        alone = self.subset(_STRANGER, stranger)
        tallied = {name: np.sort(filed) for name, filed in alone.counted.items()}

        def counts(name: str, codes: Hashes) -> Ints:
            own = tallied.get(COUNTED + name, NO_ENTRIES)
            return self._counts(name, codes) + among(packed(codes, _STRANGER), own)

        found = [NO_NUMBERS]
        for name, filed in (tallied | alone.recounted(counts).blocked).items():
            most = BLOCK_CAP if name.startswith(COUNTED) else BLOCK_CAP**2
            found.append(rows_of(self.postings[name].find(filed[self.postings[name].count(filed) <= most])))
        numbers = distinct(np.concatenate(found))
        together = _followed(fetch(numbers), stranger)
        return numbers, Subset.of(np.append(numbers, _STRANGER), together, self.model, counts)

    def _counts(self, name: str, codes: Hashes) -> Ints:
        return self.postings[COUNTED + name].count(codes)

    def _crossing(self, name: str, move: _Move) -> Ints:
        """The holders of each value whose count is about to move to another band."""
        postings, values = self.postings[name], np.append(move.gone, move.come)
        before = postings.count(values)
        gone, come = (Postings(np.sort(entries)).count(values) for entries in (move.gone, move.come))
        return rows_of(postings.find(values[band_of(before) != band_of(before + come - gone)]))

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
    own = numbered("record", np.array([len(known)]))

    def joined(first: pl.DataFrame | None, last: pl.DataFrame) -> pl.DataFrame:
        last = last.clone().replace_column(0, own.new_from_index(0, last.height))
        return last if first is None else first.vstack(last)

    return replace(
        known,
        origins=known.origins.vstack(stranger.origins),
        values=known.values
        | {name: joined(known.values.get(name), last) for name, last in stranger.values.items()},
        identifiers=joined(known.identifiers, stranger.identifiers),
    )


def _touch(pairs: Ints, rising: Ints) -> Flags:
    ends = Pairs.unpacked(pairs)
    return among(ends.left, rising) | among(ends.right, rising)
