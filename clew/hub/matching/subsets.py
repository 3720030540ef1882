"""Some records, encoded with the counts of their whole population, and what an index files for them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from clew.hub.matching.arrays import Hashes, Ints, Pairs
from clew.hub.matching.blocking import Parts, entries
from clew.hub.matching.comparisons import tallies
from clew.hub.matching.constraints import Settled, settle
from clew.hub.matching.copies import fingerprints
from clew.hub.matching.encoding import Counts, Encoded, encode
from clew.hub.matching.model import Model
from clew.hub.matching.population import Population
from clew.hub.matching.scoring import Scorer
from clew.hub.postings import packed, rows_of
from clew.hub.rows import distinct

Filed = dict[str, Hashes]
"""Some records' entries, by the name of the postings that they belong in."""

COUNTED, KEYED, BOUND = "count ", "key ", "bound "


@dataclass(frozen=True)
class Subset:
    numbers: Ints
    """Each record's number in the whole, in rising order."""
    population: Population
    ranks: Ints
    encoded: Encoded
    model: Model | None

    @classmethod
    def of(cls, numbers: Ints, population: Population, model: Model | None, counts: Counts) -> Self:
        ranks = population.ranks()
        return cls(numbers, population, ranks, encode(population, ranks, counts), model)

    def recounted(self, counts: Counts) -> Self:
        return replace(self, encoded=self.encoded.recounted(counts))

    def ranked(self, numbers: Ints) -> Ints:
        return self.ranks[self.numbers.searchsorted(numbers)]

    def pairs(self, one: Ints, other: Ints) -> Pairs:
        """By rank, and the lower first, as blocking makes them."""
        return Pairs.unpacked(Pairs(self.ranked(one), self.ranked(other)).packed())

    @cached_property
    def settled(self) -> Settled:
        return settle(self.population, self.ranks)

    def scorer(self, model: Model) -> Scorer:
        return Scorer(self.encoded.without_placeholders(model.commonest), self.settled.sources, model)

    @cached_property
    def counted(self) -> Filed:
        """The values and words."""
        found = tallies(self.encoded) if self.model else ()
        return {COUNTED + name: packed(codes, self._by_rank[ranks]) for name, ranks, codes in found}

    @cached_property
    def blocked(self) -> Filed:
        """The keys, and what binds records outright: identifiers, and having the very same values."""
        filed = {}
        if not self.population.identifiers.is_empty():
            identifiers = self.population.identifiers.drop_nulls()
            hashes = identifiers[["identifier", "value"]].hash_rows().to_numpy()
            holders = self.numbers[identifiers["record"].to_numpy()]
            filed[BOUND + "identifier"] = distinct(packed(hashes, holders))
        if self.model is None:
            return filed
        prints = fingerprints(self.encoded)
        filed[BOUND + "copy"] = packed(prints, self._by_rank)[prints != 0]
        parts = Parts(self.encoded.without_placeholders(self.model.commonest))
        for key in filter(parts.has, self.model.keys):
            by_rank = entries(parts[part] for part in key)
            filed[KEYED + " & ".join(key)] = packed(by_rank, self._by_rank[rows_of(by_rank)])
        return filed

    @cached_property
    def _by_rank(self) -> Ints:
        return self.numbers[np.argsort(self.ranks)]
