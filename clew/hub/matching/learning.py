"""Step 4: learns what each level weighs, by expectation-maximisation over three classes of pair."""

from dataclasses import dataclass

import numpy as np

from clew.hub.matching.arrays import Floats, Pairs
from clew.hub.matching.comparing import BLANK, Grades
from clew.hub.matching.model import Model, Weights
from clew.hub.matching.rivalry import Rivalry
from clew.hub.matching.scales import Scale, smoothed
from clew.hub.matching.scoring import IMAGINED_RECORDS, Evidence, Scorer, cells, odds, table, total

MOST_PAIRS = 60_000
RANDOM_PAIRS = 20_000
RATE_ROUNDS = 0
ROUNDS = 20
# How many observed pairs a prior counts for.
PRIOR_PAIRS = 50
PRIOR_PAIRS_IF_KEPT = 10
PRIOR_RANDOM_PAIRS = 2_000
# Before any pair is seen, each record is expected to be in this many same pairs, and as many related ones.
PRIOR_PAIRS_PER_RECORD = 0.3
PRIOR_RECORDS = 20
UFLOOR = 0.5
EQ = 0.5
ANCHOR = 0.25
MEASURE = 0


@dataclass(frozen=True)
class Classes:
    """The probability that each pair is the same, and that it is related."""

    same: Floats
    related: Floats


def untrained(records: int, commonest: dict[str, int]) -> Model:
    bits = _class_bits(PRIOR_PAIRS_PER_RECORD * records, records)
    return Model(records=records, commonest=commonest, same=bits, related=bits)


def learn(scorer: Scorer, candidates: Pairs) -> Model:
    """Improves on the scorer's model.

    The classes are found from the properties whose meaning is known. Kept columns are weighed against
    the result and have no say in it, so that they cannot pull `same` towards whatever they measure.
    """
    model, comparisons = scorer.model, scorer.comparer.comparisons
    # Candidates are in order of rank, so these are all the pairs of some records chosen at random.
    sample = candidates[:MOST_PAIRS]
    stands_for = len(candidates) / max(len(sample), 1)
    rivalry = Rivalry(sample, scorer.sources, stands_for)
    grades = scorer.comparer.compare(sample)
    where = {name: cells(graded) for name, graded in grades.items()}
    weights = _starting_weights(scorer)
    known = [name for name, comparison in comparisons.items() if not comparison.kept]

    def evidence(name: str) -> Evidence:
        return table(comparisons[name].scale, weights[name])[where[name]]

    for done in range(RATE_ROUNDS + ROUNDS):
        classes = _classes(total(map(evidence, known), len(sample)), model, rivalry)
        model = model.model_copy(
            update={
                "same": _class_bits(stands_for * classes.same.sum(), model.records),
                "related": _class_bits(stands_for * classes.related.sum(), model.records),
                "unclaimed": rivalry.unclaimed(classes.same),
            }
        )
        anchor = 1.0 if done < RATE_ROUNDS else ANCHOR
        for name in known:
            weights[name] = _refit(comparisons[name].scale, weights[name], grades[name], classes, anchor)

    counted = [evidence(name).same for name in known]
    for name in (name for name in comparisons if name not in known):
        weights[name] = _fit_kept(weights[name], grades[name], classes)
        trust = _novelty(evidence(name).same, counted, grades[name], classes)
        counted.append(evidence(name).same)
        weights[name] = weights[name].model_copy(update={"trust": trust})
    return model.model_copy(update={"weights": weights})


def _class_bits(pairs: float, records: int) -> float:
    """The odds of a class that holds so many of a population's pairs."""
    per_record = (pairs + PRIOR_PAIRS_PER_RECORD * PRIOR_RECORDS) / (records + PRIOR_RECORDS)
    return float(np.log2(2 * per_record / (records + IMAGINED_RECORDS)))


def _starting_weights(scorer: Scorer) -> dict[str, Weights]:
    """The priors, with the chance of each level measured on random pairs."""
    records = scorer.model.records
    count = min(RANDOM_PAIRS, records * (records - 1) // 2)
    # Ranks are in the order of a hash, so records a fixed step apart are as good as random.
    step, left = np.divmod(np.arange(count), max(records, 1))
    weighed = scorer.evidence(Pairs(left, (left + step + 1) % max(records, 1)))
    strangers = odds(total((part for _, part in weighed.values()), count), scorer.model) < 0
    weights = {}
    for name, comparison in scorer.comparer.comparisons.items():
        same, prior = comparison.scale.priors()
        strength = PRIOR_PAIRS_IF_KEPT if comparison.kept else PRIOR_RANDOM_PAIRS
        unrelated = _spread(weighed[name][0], strangers.astype(float), prior, strength)
        unrelated = np.maximum(unrelated, np.minimum(prior, 0.01) * UFLOOR)
        if comparison.scale.slopes:
            unrelated[1:] = np.maximum.accumulate(unrelated[1:])
        if comparison.column.name == "name" and comparison.scale.lookalikes and name != "numbers in name":
            unrelated = prior
        related = comparison.scale.related(same, unrelated)
        weights[name] = Weights.of(same, related, unrelated, comparison.column.holders)
    return weights


def _classes(evidence: Evidence, model: Model, rivalry: Rivalry) -> Classes:
    related = np.exp2(np.minimum(evidence.related + model.related, 60))
    same = rivalry.probabilities(odds(evidence, model), model.unclaimed)
    return Classes(same, (1 - same) * (related / (1 + related)))


def _spread(grades: Grades, shares: Floats, prior: Floats, strength: float) -> Floats:
    """How a class is spread over the levels, given each pair's share in that class."""
    seen = np.bincount(grades.level - BLANK, shares, len(prior) + 1)[1:] + strength * prior
    spread: Floats = seen / seen.sum()
    return spread


def _refit(scale: Scale, weights: Weights, grades: Grades, classes: Classes, anchor: float) -> Weights:
    unrelated = np.array(weights.unrelated)
    same = _spread(grades, classes.same, scale.priors()[0], PRIOR_PAIRS)
    same += ANCHOR * (scale.priors()[0] - same)
    same[-1] = min(same[-1], scale.most_different)
    same[:-1] *= (1 - same[-1]) / same[:-1].sum()
    related = _spread(grades, classes.related, scale.related(same, unrelated), PRIOR_PAIRS)
    if scale.slopes:
        same = smoothed(same, scale.slopes[0], 99)
        related = smoothed(related, -99, scale.slopes[1])
    if not scale.lookalikes:
        related[:-1] = np.minimum(related, scale.most_shared * same + unrelated)[:-1]
        related[-1] = max(1 - related[:-1].sum(), same[-1])
    return Weights.of(same, related, unrelated, weights.holders)


def _fit_kept(weights: Weights, grades: Grades, classes: Classes) -> Weights:
    """Until pairs show otherwise, a kept column says nothing: all three classes are alike in it."""
    unrelated = np.array(weights.unrelated)
    same = _spread(grades, classes.same, unrelated, PRIOR_PAIRS_IF_KEPT)
    related = _spread(grades, classes.related, same, PRIOR_PAIRS_IF_KEPT)
    return Weights.of(same, related, unrelated, weights.holders)


def _novelty(bits: Floats, counted: list[Floats], grades: Grades, classes: Classes) -> float:
    """The share of a comparison's evidence that the others do not predict, within a class."""
    told = np.flatnonzero(grades.level != BLANK)
    others = np.column_stack([np.ones(len(told)), *(other[told] for other in counted)])
    novelty = 1.0
    for share in (classes.same[told], 1 - classes.same[told]):
        if share.sum() < PRIOR_PAIRS:
            continue
        root = np.sqrt(share)
        varied = root * (bits[told] - np.average(bits[told], weights=share))
        scaled = others * root[:, None]
        left_over = varied - scaled @ np.linalg.lstsq(scaled.T @ scaled, scaled.T @ varied)[0]
        novelty = min(novelty, float((left_over @ left_over + 1) / (varied @ varied + 1)))
    return round(novelty**2, 3)
