"""What is believed before any data is seen: each kind of comparison's levels, and how likely each is."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from clew.hub.matching.arrays import Floats
from clew.hub.matching.curves import OVERLAPS, STEEPEST, curve, with_equal


class Level(NamedTuple):
    name: str
    same: float
    """Its probability between two records of one entity."""
    unrelated: float
    """Its probability between two records drawn at random. The last level takes what is left."""
    rarity: float = 0.0
    """How much the value's own frequency matters: 1 if it sets the chance, 0.5 if it sways it."""
    neighbours: float = 0.0
    """How often related entities are at this level because their numbers were given out side by side."""
    most: float = 1.0
    """The most that one entity's records may be found at this level or a later one.

    Without such a limit, `same` could come to mean `related`.
    """


class Slopes(NamedTuple):
    same: float
    """The least that training may find."""
    related: float
    """The most."""


@dataclass(frozen=True)
class Scale:
    levels: tuple[Level, ...]
    """Closest agreement first. The last is plain disagreement."""
    shared: float = 0.5
    """How often related entities have the value in common."""
    most_shared: float = 1.0
    """The most that training may raise that to. Without it, `related` could come to mean `same`."""
    lookalikes: tuple[float, ...] = ()
    """The levels between related entities, where they resemble each other rather than share a value."""
    slopes: Slopes | None = None
    """Set for texts, whose levels lie on a curve."""
    tells_kin_apart: bool = False
    """Close relatives may differ in nothing but this."""

    @cached_property
    def names(self) -> list[str]:
        return [level.name for level in self.levels]

    @cached_property
    def limits(self) -> dict[int, float]:
        """The levels that have a limit, each with its `most`."""
        return {place: level.most for place, level in enumerate(self.levels) if level.most < 1}

    @property
    def same(self) -> Floats:
        same: Floats = np.array([level.same for level in self.levels])
        return same / float(same.sum())

    @property
    def unrelated(self) -> Floats:
        agreeing = [level.unrelated for level in self.levels[:-1]]
        return np.array([*agreeing, 1 - sum(agreeing)])

    @property
    def neighbours(self) -> Floats:
        return np.array([level.neighbours for level in self.levels])

    def level(self, name: str) -> int:
        return self.names.index(name)

    def sharing(self, shared: float, most_shared: float = 1.0) -> Self:
        return replace(self, shared=shared, most_shared=most_shared)

    def differing(self, most: float, start: str = "different") -> Self:
        """The scale with a limit on the levels from `start` on."""
        levels = (level._replace(most=most) if level.name == start else level for level in self.levels)
        return replace(self, levels=tuple(levels))

    def related(self, same: Floats, unrelated: Floats) -> Floats:
        if self.lookalikes:
            return np.array(self.lookalikes)
        related: Floats = self.shared * same + (1 - self.shared) * unrelated + self.neighbours
        return related / float(related.sum())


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
    tells_kin_apart=True,
).differing(0.1)
FAMILY_NAME = Scale(
    _levels(
        Level("the same", 0.82, 1e-3, 1),
        Level("a slip apart", 0.10, 4e-4, 0.5),
        Level("part of the other", 0.03, 4e-4, 0.5),
        Level("alike", 0.02, 3e-3),
        different=0.03,
    ),
    shared=0.8,
).differing(0.15)
NAME_SUFFIX = Scale(
    _levels(Level("the same", 1, 0.4), different=1e-4), 0.05, 0.05, tells_kin_apart=True
).differing(1e-4)
GENDER = Scale(_levels(Level("the same", 0.98, 0.5), different=0.02), 0, 0).differing(0.05)
DATE = Scale(
    _levels(
        Level("the same", 0.85, 1e-4, 1),
        Level("the same as far as both go", 0.03, 2e-3),
        Level("a slip apart", 0.08, 1.5e-3),
        Level("close", 0.025, 0.02),
        different=0.008,
    )
)
BIRTH_DATE = replace(DATE, shared=0.04, most_shared=0.06, tells_kin_apart=True).differing(0.1)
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
        Level("a slip apart", 0.04, 2e-5, neighbours=0.04),
        different=0.26,
    ),
    shared=0.4,
)
CODE = Scale(
    _levels(
        Level("the same", 0.9, 1e-6, 1), Level("a slip apart", 0.05, 5e-5, neighbours=0.1), different=0.04
    ),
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
SITE = COORDINATES.sharing(0.1, 0.2).differing(0.15, "within 10 km")
"""Where an organisation is."""
TOWN_CENTRE = replace(SITE, levels=_levels(*SITE.levels[:-1], different=0.5)).differing(0.45, "within 10 km")
STREET = Scale(
    _levels(
        Level("the same", 0.58, 1e-5, 1),
        Level("nearly the same", 0.20, 1e-5, 0.5),
        Level("the same road", 0.03, 5e-4, neighbours=0.04),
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
).differing(0.1)
# A word more in an organisation's name is mostly its town or `group`. In a title it makes another thing.
WORDS_IN_TITLE = Scale(
    (
        Level("only respelt", 0.2, 0.05),
        Level("none swapped", 0.75, 0.92),
        Level("a qualifier apart", 0.04, 0.02, most=0.1),
        Level("swapped for others", 0.01, 0, most=0.01),
    ),
    lookalikes=(0.05, 0.5, 0.2, 0.25),
)
WORDS_IN_LISTING = WORDS_IN_TITLE.differing(0.2, "a qualifier apart")
"""Where one seller pads its titles."""
WORDS_IN_NAME = Scale(
    (Level("none swapped", 0.99, 0.99), Level("swapped for others", 0.01, 0, most=0.01)),
    lookalikes=(0.7, 0.3),
)
VARIANT = Scale(
    _levels(Level("the same", 0.95, 0.2), Level("alike", 0.04, 0.01), different=2e-4),
    lookalikes=(0.002, 0.002, 0.996),
).differing(2e-4)


def _text_scale(same: float, related: float, unrelated: float, slopes: Slopes, shared: float) -> Scale:
    """From the slope of each class's curve, and how often related entities have the very same text."""
    names = ["the same", *(f"{overlap:.0%} alike" for overlap in OVERLAPS), "different"]
    levels = map(Level, names, with_equal(curve(same), 0.3), curve(unrelated))
    return Scale(tuple(levels), lookalikes=tuple(with_equal(curve(related), shared)), slopes=slopes)


NAME = _text_scale(same=4, related=-4, unrelated=-27, slopes=Slopes(same=0, related=-2), shared=0.01)
TEXT = _text_scale(
    same=0, related=-3, unrelated=-8, slopes=Slopes(same=-STEEPEST, related=STEEPEST), shared=0.3
)
AUTHORS = TEXT.differing(0.2, "20% alike")
