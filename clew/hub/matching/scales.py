"""What is believed before any data is seen: each kind of comparison's levels, and how likely each is."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from clew.hub.matching.arrays import Floats


class Level(NamedTuple):
    name: str
    same: float
    """Its probability between two records of one entity."""
    unrelated: float
    """Its probability between two records drawn at random. The last level takes what is left."""
    rarity: float = 0.0
    """How much the value's own frequency matters: 1 if it sets the chance, 0.5 if it sways it."""


@dataclass(frozen=True)
class Scale:
    levels: tuple[Level, ...]
    """Closest agreement first. The last is plain disagreement."""
    shared: float = 0.5
    """How often related entities have the value in common."""
    most_shared: float = 1.0
    """The most that training may raise that to. Without it, `related` could come to mean `same`."""
    most_different: float = 1.0
    """The most that one entity's records may be found to disagree, or `same` could come to mean `related`."""
    lookalikes: tuple[float, ...] = ()
    """The levels between related entities, where they resemble each other rather than share a value."""
    slopes: tuple[float, float] | None = None

    def sharing(self, shared: float, most_shared: float = 1.0) -> Self:
        return replace(self, shared=shared, most_shared=most_shared)

    def level(self, name: str) -> int:
        return [level.name for level in self.levels].index(name)

    def priors(self) -> tuple[Floats, Floats]:
        """The probability of each level between same and between unrelated records."""
        same = np.array([level.same for level in self.levels])
        unrelated = np.array([level.unrelated for level in self.levels])
        unrelated[-1] = 1 - unrelated[:-1].sum()
        return same / same.sum(), unrelated

    def related(self, same: Floats, unrelated: Floats) -> Floats:
        if self.lookalikes:
            return np.array(self.lookalikes) / sum(self.lookalikes)
        return self.shared * same + (1 - self.shared) * unrelated


def _levels(*agreeing: Level, different: float) -> tuple[Level, ...]:
    return (*agreeing, Level("different", different, 0))


GIVEN_NAME = Scale(
    _levels(
        Level("the same", 0.72, 4e-3, 1),
        Level("a nickname", 0.08, 2e-3, 0.5),
        Level("a slip apart", 0.11, 1e-3, 0.5),
        Level("an initial", 0.06, 4e-3),
        Level("alike", 0.02, 8e-3),
        different=0.008,
    ),
    shared=0.04,
    most_shared=0.08,
    most_different=0.1,
)
FAMILY_NAME = Scale(
    _levels(
        Level("the same", 0.82, 1e-3, 1),
        Level("a slip apart", 0.10, 4e-4, 0.5),
        Level("part of the other", 0.03, 4e-4, 0.5),
        Level("alike", 0.02, 3e-3),
        different=0.03,
    ),
    shared=0.8,
    most_different=0.15,
)
NAME_SUFFIX = Scale(_levels(Level("the same", 1, 0.4), different=1e-4), 0.05, 0.05, most_different=1e-4)
GENDER = Scale(_levels(Level("the same", 0.98, 0.5), different=0.02), 0, 0, most_different=0.05)
DATE = Scale(
    _levels(
        Level("the same", 0.85, 1e-4, 1),
        Level("the same as far as both go", 0.03, 2e-3),
        Level("a slip apart", 0.08, 1.5e-3),
        Level("close", 0.025, 0.02),
        different=0.008,
    )
)
BIRTH_DATE = replace(DATE, shared=0.04, most_shared=0.06, most_different=0.1)
EMAIL = Scale(
    _levels(
        Level("the same", 0.68, 1e-6, 1),
        Level("a slip apart", 0.06, 1e-6),
        Level("the same before the @", 0.04, 3e-5),
        different=0.22,
    ),
    shared=0.05,
    most_shared=0.2,
)
PHONE = Scale(
    _levels(
        Level("the same", 0.66, 1e-6, 1),
        Level("the same local number", 0.04, 1e-6, 1),
        Level("a slip apart", 0.04, 2e-5),
        different=0.26,
    ),
    shared=0.4,
)
CODE = Scale(
    _levels(Level("the same", 0.9, 1e-6, 1), Level("a slip apart", 0.06, 5e-5), different=0.04),
    shared=0.01,
    most_shared=0.05,
)
CATEGORY = Scale(_levels(Level("the same", 0.75, 0.1, 1), Level("alike", 0.05, 0.01), different=0.2), 0.7)
NUMBER = Scale(
    _levels(
        Level("the same", 0.6, 0.02, 1),
        Level("within 5%", 0.12, 0.03),
        Level("within 30%", 0.14, 0.12),
        different=0.14,
    )
)
COORDINATES = Scale(
    _levels(
        Level("within 30 m", 0.55, 2e-5),
        Level("within 150 m", 0.25, 2e-4),
        Level("within 1 km", 0.12, 5e-3),
        Level("within 10 km", 0.04, 0.08),
        different=0.02,
    ),
)
STREET = Scale(
    _levels(
        Level("the same", 0.58, 1e-5, 1),
        Level("nearly the same", 0.20, 1e-5, 0.5),
        Level("the same road", 0.03, 5e-4),
        Level("the same postcode", 0.02, 2e-3, 1),
        Level("the same city", 0.05, 0.05, 1),
        different=0.12,
    )
)
POSTCODE = Scale(
    _levels(
        Level("the same", 0.75, 1e-3, 1),
        Level("a slip apart", 0.06, 4e-3),
        Level("the same city", 0.06, 0.05, 1),
        different=0.13,
    )
)
AREA = Scale(_levels(Level("the same", 0.8, 0.05, 1), Level("alike", 0.05, 1e-3, 0.5), different=0.15))
NUMBERS_IN_NAME = Scale(
    _levels(
        Level("the same code", 0.45, 0.005),
        Level("a code in common", 0.3, 0.005),
        Level("one code in common, others not", 0.06, 0.005),
        Level("a number in common", 0.15, 0.03),
        different=0.04,
    ),
    lookalikes=(0.02, 0.05, 0.13, 0.1, 0.7),
    most_different=0.1,
)

OVERLAPS = np.linspace(0.95, 0.05, 19)
"""The least overlap of words at each level of a text's scale, after the level for equal texts."""


def _text_scale(equal: float, same: float, related: float, unrelated: float, slopes) -> Scale:
    """Each class falls away from its own end of the scale, by the given bits from end to end."""
    overlaps = np.concatenate(([1], OVERLAPS + 0.025, [0.025]))
    names = ["the same", *(f"{overlap:.0%} alike" for overlap in OVERLAPS), "different"]
    of_same, of_related, of_unrelated = (2 ** (slope * overlaps) for slope in (same, related, unrelated))
    of_same[0] = of_same[1:].sum() * equal / (1 - equal)
    levels = map(Level, names, of_same / of_same.sum(), of_unrelated / of_unrelated.sum())
    return Scale(tuple(levels), lookalikes=tuple(of_related), slopes=slopes)


SS = 0
RS = -3
MOST_EQUAL = 0.8
SLOPES = np.arange(-12, 12, 0.25)


def smoothed(spread: Floats, least: float, most: float) -> Floats:
    """The nearest spread over a text's levels that has one slope between its two ends."""
    curves = 2 ** np.outer(SLOPES[(least <= SLOPES) & (most >= SLOPES)], OVERLAPS)
    curves /= curves.sum(axis=1, keepdims=True)
    curve = curves[np.argmax(np.log(curves) @ spread[1:-1])]
    equal = min(spread[0], MOST_EQUAL)
    unequal = np.append(curve * spread[1:-1].sum(), spread[-1])
    return np.append(equal, unequal * (1 - equal) / unequal.sum())


NAME = _text_scale(equal=0.3, same=4, related=-5, unrelated=-30, slopes=(SS, RS))
TEXT = _text_scale(equal=0.3, same=0, related=-3, unrelated=-8, slopes=(-99, 99))
