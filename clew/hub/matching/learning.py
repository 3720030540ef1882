"""Step 4: learns what each level weighs, by expectation-maximisation over same, related and unrelated pairs."""


import numpy as np

from clew.hub.matching.arrays import Floats, Ints, Pairs
from clew.hub.matching.comparing import BLANK, Comparison, Grades
from clew.hub.matching.model import Model, Weights
from clew.hub.matching.scales import Scale
from clew.hub.matching.scoring import Evidence, Scorer, cells, odds, table, total

MOST_PAIRS = 100_000
RANDOM_PAIRS = 20_000
ROUNDS = 15
# A prior counts for this many observed pairs.
PRIOR_PAIRS = 50
PRIOR_RANDOM_PAIRS = 2_000
# Before any pair is seen, each record is expected to be in this many same pairs, and as many related ones.
PRIOR_PAIRS_PER_RECORD = 0.3
PRIOR_RECORDS = 20


def untrained(records: int, commonest: dict[str, int]) -> Model:
    bits = _prior_bits(PRIOR_PAIRS_PER_RECORD * records, records)
    return Model(records=records, commonest=commonest, same=bits, related=bits)


def learn(scorer: Scorer, candidates: Pairs, sources: Ints) -> Model:
    """Improves on the scorer's model. `sources` numbers each record's source if that is duplicate-free."""
    model, comparisons = scorer.model, scorer.comparer.comparisons
    sample = _sample(candidates)
    stands_for = len(candidates) / max(len(sample), 1)
    grades = scorer.comparer.compare(sample)
    weights = _starting_weights(scorer)
    for _ in range(ROUNDS):
        same, related = _classes(_evidence(comparisons, weights, grades, len(sample)), model)
        weights = {
            name: _refit(comparisons[name].scale, weights[name], grades[name], same, related)
            for name in weights
        }
        imagined = PRIOR_PAIRS_PER_RECORD * min(model.records, PRIOR_RECORDS)
        rates = {
            name: _prior_bits(stands_for * float(share.sum()) + imagined, model.records)
            for name, share in (("same", same), ("related", related))
        }
        model = model.model_copy(update=rates)
    return model.model_copy(update={"weights": weights})


def _prior_bits(pairs: float, records: int) -> float:
    """The odds of a class that holds so many of a population's pairs."""
    return float(np.log2(max(pairs, PRIOR_PAIRS_PER_RECORD) / max(records * (records - 1) / 2, 1)))


def _sample(pairs: Pairs) -> Pairs:
    return pairs[:: len(pairs) // MOST_PAIRS + 1]


def _starting_weights(scorer: Scorer) -> dict[str, Weights]:
    """The priors, with the chance of each level measured on random pairs."""
    records = scorer.model.records
    # Ranks are in the order of a hash, so records a fixed step apart are as good as random.
    count = min(RANDOM_PAIRS, records * (records - 1) // 2)
    step, left = np.divmod(np.arange(count), max(records, 1))
    pairs = Pairs(left, (left + step + 1) % max(records, 1))
    weighed = scorer.evidence(pairs)
    strangers = odds(total((part for _, part in weighed.values()), count), scorer.model) < 0
    weights = {}
    for name, comparison in scorer.comparer.comparisons.items():
        same, prior = comparison.scale.priors()
        unrelated = _estimate(weighed[name][0], strangers.astype(float), prior, PRIOR_RANDOM_PAIRS)
        unrelated = np.maximum(unrelated, np.minimum(prior, 0.1) / 2)
        weights[name] = Weights(
            same=same,
            related=comparison.scale.related(same, unrelated),
            unrelated=unrelated,
            holders=comparison.column.holders,
            trust=0.0 if comparison.kept else 1.0,
        )
    return weights


def _evidence(
    comparisons: dict[str, Comparison], weights: dict[str, Weights], grades: dict[str, Grades], pairs: int
) -> Evidence:
    tables = ((table(comparisons[name].scale, weights[name]), cells(grades[name])) for name in weights)
    return total((Evidence(bits.same[cell], bits.related[cell]) for bits, cell in tables), pairs)


def _classes(evidence: Evidence, model: Model) -> tuple[Floats, Floats]:
    """The probability that each pair is the same, and that it is related."""
    same, related = evidence.same + model.same, evidence.related + model.related
    whole = np.logaddexp2(np.logaddexp2(same, related), 0)
    return np.exp2(same - whole), np.exp2(related - whole)


def _estimate(grades: Grades, shares: Floats, prior: Floats, strength: float) -> Floats:
    """How a class is spread over the levels, given each pair's share in that class."""
    seen = np.bincount(grades.level - BLANK, shares, len(prior) + 1)[1:] + strength * prior
    spread: Floats = seen / seen.sum()
    return spread


def _refit(scale: Scale, weights: Weights, grades: Grades, in_same: Floats, in_related: Floats) -> Weights:
    unrelated = np.array(weights.unrelated)
    same = _estimate(grades, in_same, scale.priors()[0], PRIOR_PAIRS)
    same[-1] = min(same[-1], scale.most_different)
    same[:-1] *= (1 - same[-1]) / same[:-1].sum()
    related = _estimate(grades, in_related, scale.related(same, unrelated), PRIOR_PAIRS)
    if not scale.lookalikes:
        related[:-1] = np.minimum(related, scale.most_shared * same + unrelated)[:-1]
        related[-1] = 1 - related[:-1].sum()
    return weights.model_copy(update={"same": tuple(same.tolist()), "related": tuple(related.tolist())})
