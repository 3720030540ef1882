"""Turns a pair's levels into bits of evidence, and those into the odds that it is one entity."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from clew.hub.matching.arrays import Floats, Ints, Pairs
from clew.hub.matching.comparing import Comparer, Grades
from clew.hub.matching.comparisons import Comparison, understood
from clew.hub.matching.encoding import BANDS, Encoded
from clew.hub.matching.model import Model, Weights
from clew.hub.matching.rivalry import lenience
from clew.hub.matching.scales import Scale
from clew.model.threads import each

BATCH = 50_000
# The frequency of a value is read as if this many more records, with typical values, had been seen.
IMAGINED_RECORDS = 100
# For each band, about how many other entities hold a value. The first few holders are usually duplicates.
OTHER_HOLDERS = np.concatenate(([0.25, 0.25, 1, 3.5], 0.7 * 2.0 ** np.arange(4, BANDS)))


@dataclass(frozen=True)
class Evidence:
    """In bits: how much likelier some pairs' levels are in each class than between unrelated records."""

    same: Floats
    related: Floats

    def __getitem__(self, chosen: Ints) -> "Evidence":
        return Evidence(self.same[chosen], self.related[chosen])


def cells(grades: Grades) -> Ints:
    """Where each pair's bits are in a comparison's table. A blank falls in the last row."""
    return grades.level.astype(np.intp) * BANDS + grades.band


@lru_cache(maxsize=1024)
def table(scale: Scale, weights: Weights) -> Evidence:
    """A comparison's evidence for each level and band, flattened, with a last row of nothing for blanks."""
    rarity = np.array([[level.rarity] for level in scale.levels])
    typical = np.array([[level.unrelated] for level in scale.levels])
    unrelated = np.array(weights.unrelated)[:, None]
    typical = np.where(rarity == 1, typical, typical[0])
    # Where strangers seldom collide, as in email, a value's first few holders are likelier still to be one.
    crowding = np.clip(10 * (weights.holders + IMAGINED_RECORDS) * typical, 0.25, 1)
    others = OTHER_HOLDERS * np.where(np.arange(BANDS) < 4, crowding, 1)
    frequency = np.minimum((others + IMAGINED_RECORDS * typical) / (weights.holders + IMAGINED_RECORDS), 1)
    chance = np.where(rarity == 1, frequency, unrelated * (frequency / unrelated[0]) ** rarity)

    def bits(levels: tuple[float, ...]) -> Floats:
        # Rarity counts only for the agreement that is over and above chance.
        likelihood = np.array(levels)[:, None]
        by_chance = np.minimum(likelihood, unrelated)
        ratio = by_chance / unrelated + (likelihood - by_chance) / chance
        return np.append(weights.trust * np.log2(ratio), np.zeros(BANDS)).astype(np.float32)

    same, related = bits(weights.same), bits(weights.related)
    same[: len(weights.taught) * BANDS] += np.repeat(weights.taught, BANDS)
    related[-2 * BANDS : -BANDS] += weights.caution
    return Evidence(same, related)


def total(parts: Iterable[Evidence], pairs: int) -> Evidence:
    same, related = np.zeros(pairs, np.float32), np.zeros(pairs, np.float32)
    for part in parts:
        same += part.same
        related += part.related
    return Evidence(same, related)


def odds(evidence: Evidence, model: Model) -> Floats:
    """The odds, in bits, of one entity against two, whether related or not."""
    bits: Floats = evidence.same + model.same - np.logaddexp2(evidence.related + model.related, 0)
    return bits


class Scorer:
    """Weighs pairs of one population's records under one model."""

    def __init__(self, encoded: Encoded, sources: Ints, model: Model) -> None:
        self.sources = sources
        self.model = model
        self.comparer = Comparer(encoded, self._holders)
        # Before training, priors are all there is. After it, a new kept column has yet to prove itself.
        self._presumed = [] if model.weights else understood(self.comparer.comparisons)
        self._tables = {
            name: table(c.scale, self._weights(name, c)) for name, c in self.comparer.comparisons.items()
        }

    def evidence(self, pairs: Pairs) -> dict[str, tuple[Grades, Evidence]]:
        """By comparison, each pair's level and what it weighs."""
        weighed = {}
        for name, grades in self.comparer.compare(pairs).items():
            weighed[name] = grades, self._tables[name][cells(grades)]
        return weighed

    def score(self, pairs: Pairs) -> Floats:
        """The odds, in bits, that each pair is one entity."""

        def scored(batch: Pairs) -> Floats:
            return self.odds(batch, (part for _, part in self.evidence(batch).values()))

        return np.concatenate(each(scored, pairs.batches(BATCH), len(pairs)))

    def odds(self, pairs: Pairs, parts: Iterable[Evidence]) -> Floats:
        allowed = lenience(pairs.through(self.sources), self.model.unclaimed)
        return odds(total(parts, len(pairs)), self.model) + allowed

    def _holders(self, name: str) -> int:
        learnt = self.model.weights.get(name)
        return learnt.holders if learnt else self.model.records

    def _weights(self, name: str, comparison: Comparison) -> Weights:
        scale, learnt = comparison.scale, self.model.weights.get(name)
        if learnt and len(learnt.same) == len(scale.levels):
            return learnt
        related = scale.related(scale.same, scale.unrelated)
        prior = Weights.of(scale.same, related, scale.unrelated, self.model.records)
        return prior.model_copy(update={"trust": float(not comparison.kept or name in self._presumed)})
