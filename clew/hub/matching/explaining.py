"""What the model makes of particular pairs, comparison by comparison."""

from dataclasses import dataclass

import numpy as np

from clew.hub.matching.arrays import Floats, Ints
from clew.hub.matching.comparing import BLANK
from clew.hub.matching.constraints import ANY_SOURCE
from clew.hub.matching.model import Model
from clew.hub.matching.scoring import Scorer, total
from clew.hub.matching.subsets import Subset


@dataclass(frozen=True)
class Weight:
    property: str
    """A property, or a comparison that draws on one, such as `numbers in name`."""
    agreement: str
    """How the two values compare, such as `a nickname`."""
    bits: float
    """Each bit doubles the odds of one entity against two unrelated ones. A negative one halves them."""


@dataclass(frozen=True)
class Weighing:
    """The prior, the weights and the kinship add up to the odds, in bits."""

    probability: float
    prior: float
    weights: tuple[Weight, ...]
    kinship: float
    """What is taken off because two related entities, such as a household's members, would agree as much."""


def probability(bits: Floats) -> Floats:
    chance: Floats = 1 / (1 + np.exp2(-np.clip(bits, -60, 60), dtype=np.float64))
    return chance


def chances(subset: Subset, model: Model, one: Ints, other: Ints) -> Floats:
    """The probability that each pair of a subset's records is one entity, by their values alone."""
    return probability(_scorer(subset, model).score(subset.pairs(one, other)))


def weigh(subset: Subset, model: Model, one: int, other: int) -> Weighing:
    scorer, pair = _scorer(subset, model), subset.pairs(np.array([one]), np.array([other]))
    weighed = scorer.evidence(pair)
    weights = [
        Weight(name, scorer.comparer.comparisons[name].scale.levels[level].name, float(evidence.same[0]))
        for name, (grades, evidence) in weighed.items()
        if (level := grades.level[0]) != BLANK
    ]
    parts = [evidence for _, evidence in weighed.values()]
    bits = scorer.odds(pair, parts)
    kinship = float(bits[0] - total(parts, 1).same[0] - model.same)
    ordered = sorted(weights, key=lambda weight: -weight.bits)
    return Weighing(float(probability(bits)[0]), model.same, tuple(ordered), kinship)


def _scorer(subset: Subset, model: Model) -> Scorer:
    """One that goes by the values alone, whichever sources they are from."""
    sources = np.full(len(subset.numbers), ANY_SOURCE, np.int32)
    return Scorer(subset.encoded.without_placeholders(model.commonest), sources, model)
