"""Weighs a column of unknown meaning by how it behaves in the classes that other properties found."""

import numpy as np

from clew.hub.matching.arrays import Floats
from clew.hub.matching.classes import Classes
from clew.hub.matching.comparing import BLANK, Grades
from clew.hub.matching.model import Weights
from clew.hub.matching.scales import Scale
from clew.hub.matching.scoring import cells, table

# How many observed pairs the belief that a column says nothing counts for.
PRIOR_PAIRS = 10
# With fewer pairs than this, anything can be predicted from anything.
FEWEST_TO_PREDICT = 50


def weigh_kept(
    scale: Scale, start: Weights, grades: Grades, classes: Classes, counted: list[Floats]
) -> tuple[Weights, Floats]:
    """Its weights and its bits for each pair, given the bits of the comparisons that count already."""
    unrelated = np.array(start.unrelated)
    same = grades.spread(classes.same, unrelated, PRIOR_PAIRS)
    # Until related pairs show otherwise, they share it just as often: it may be a household's number.
    related = grades.spread(classes.related, same, PRIOR_PAIRS)
    weights = Weights.of(same, related, unrelated, start.holders)
    bits = table(scale, weights)[cells(grades)].same
    told = np.flatnonzero(grades.level != BLANK)
    others = np.column_stack([np.ones(len(told)), *(other[told] for other in counted)])
    novelty = min(
        _unpredicted(bits[told], others, share) for share in (classes.same[told], 1 - classes.same[told])
    )
    return weights.model_copy(update={"trust": round(novelty**2, 3)}), bits


def _unpredicted(bits: Floats, others: Floats, shares: Floats) -> float:
    """The share of the variance of some bits, within a class, that a regression on the others leaves."""
    if shares.sum() < FEWEST_TO_PREDICT:
        return 1.0
    root = np.sqrt(shares)
    varied = root * (bits - np.average(bits, weights=shares))
    scaled = others * root[:, None]
    left_over = varied - scaled @ np.linalg.lstsq(scaled.T @ scaled, scaled.T @ varied)[0]
    return float((left_over @ left_over + 1) / (varied @ varied + 1))
