"""How a class of pairs is spread over the levels of a text: as one smooth curve, so that more alike never
weighs less. A curve's slope is the bits that it gains from no words in common to all of them."""

import numpy as np

from clew.hub.matching.arrays import Floats

OVERLAPS = np.linspace(0.95, 0.05, 19)
"""The least overlap of words at each level, between the first (equal texts) and the last (nothing alike)."""

STEEPEST = 12.0
# Exact repeats can outnumber all other pairs, and must not make every misspelling look unlikely.
MOST_EQUAL = 0.8


def curve(slope: float) -> Floats:
    spread: Floats = 2 ** (slope * np.concatenate(([1], OVERLAPS + 0.025, [0.025])))
    return spread / float(spread.sum())


def smoothed(spread: Floats, least: float = -STEEPEST, most: float = STEEPEST) -> Floats:
    """The likeliest curve with a slope in the given range. The two end levels keep their own shares."""
    curves = 2 ** np.outer(np.arange(least, most + 0.25, 0.25), OVERLAPS)
    curves /= curves.sum(axis=1, keepdims=True)
    best = curves[np.argmax(np.log(curves) @ spread[1:-1])]
    return with_equal(
        np.concatenate(([0], best * spread[1:-1].sum(), spread[-1:])), min(spread[0], MOST_EQUAL)
    )


def with_equal(spread: Floats, equal: float) -> Floats:
    """The spread, rescaled so that its first level has the given share."""
    return np.append(equal, spread[1:] * (1 - equal) / spread[1:].sum())
