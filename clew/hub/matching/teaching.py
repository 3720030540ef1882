"""Corrects a freshly learnt model by what stewards have decided.

Stewards answer the doubtful pairs, so their answers are no fair sample to count levels from. But they do
show where the odds are off, and a logistic regression on top of those odds is not misled by that choice.
"""

from itertools import combinations, product

import numpy as np

from clew.hub.matching.arrays import Floats, Ints, Pairs
from clew.hub.matching.comparing import BLANK
from clew.hub.matching.constraints import Settled
from clew.hub.matching.model import Model
from clew.hub.matching.population import Constraint
from clew.hub.matching.scoring import Scorer

# Of one side of a decision, so that a vast entity costs no more than a small one.
MOST_RECORDS = 5
# A steward who overrules odds beyond these, in bits, knows something that the records do not say.
FARTHEST = 12
# In bits: how far a level's weight is expected to be off, before any answer.
DOUBT = 0.7
ROUNDS = 8


def taught(scorer: Scorer, constraints: tuple[Constraint, ...], ranks: Ints, settled: Settled) -> Model:
    pairs, same, share = _answers(constraints, ranks, settled)
    bits = scorer.score(pairs)
    telling = np.abs(bits) < FARTHEST
    if not telling.any():
        return scorer.model
    grades = scorer.comparer.compare(pairs[telling])
    levels = {name: len(scorer.model.weights[name].same) for name in grades}
    columns = [
        (g.level[:, None] == np.arange(levels[name])) & (g.level[:, None] != BLANK)
        for name, g in grades.items()
    ]
    features = np.column_stack([*columns, np.ones(telling.sum())])
    *shifts, overall = np.split(
        _fitted(features, bits[telling], same[telling], share[telling]), np.cumsum(list(levels.values()))
    )
    weights = {
        name: scorer.model.weights[name].model_copy(update={"taught": tuple(shift.tolist())})
        for name, shift in zip(levels, shifts, strict=True)
    }
    return scorer.model.model_copy(update={"weights": weights, "same": scorer.model.same + overall.item()})


def _answers(
    constraints: tuple[Constraint, ...], ranks: Ints, settled: Settled
) -> tuple[Pairs, Floats, Floats]:
    """The pairs of the decisions that hold, whether each is one entity, and its share of its decision."""
    answers: dict[tuple[int, int], tuple[bool, float]] = {}
    for constraint in constraints:
        together, apart = (
            np.sort(ranks[list(side)])[:MOST_RECORDS].tolist()
            for side in (constraint.together, constraint.apart_from)
        )
        pairs = list(product(together, apart) if apart else combinations(together, 2))
        for one, other in pairs:
            if (settled.groups[one] == settled.groups[other]) == (not apart):
                answers[min(one, other), max(one, other)] = not apart, len(pairs) ** -0.5
    listed = np.array([(*pair, *answers[pair]) for pair in sorted(answers)]).reshape(-1, 4)
    return Pairs(*listed[:, :2].astype(np.int32).T), listed[:, 2], listed[:, 3]


def _fitted(features: Floats, bits: Floats, same: Floats, share: Floats) -> Floats:
    """The bits to add for each feature, by Newton's method with its steps held short."""
    shifts, scale = np.zeros(features.shape[1]), np.log(2)
    for _ in range(ROUNDS):
        chance = 1 / (1 + np.exp2(-(bits + features @ shifts)))
        slope = scale * features.T @ (share * (same - chance)) - shifts / DOUBT**2
        bend = (
            scale**2 * (features.T * share * chance * (1 - chance)) @ features
            + np.eye(len(shifts)) / DOUBT**2
        )
        shifts += np.clip(np.linalg.solve(bend, slope), -DOUBT, DOUBT)
    return shifts
