"""What training believes of each pair so far."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from clew.hub.matching.arrays import Floats
from clew.hub.matching.comparing import BLANK, Grades
from clew.hub.matching.model import Model
from clew.hub.matching.rivalry import SUREST_BITS, Rivalry
from clew.hub.matching.scoring import Evidence, odds

# Dirty data may pass a limit by this factor before its classes are doubted.
SLACK = 2


@dataclass(frozen=True)
class Classes:
    """The probability that each pair is the same, and that it is related. What is left is unrelated."""

    same: Floats
    related: Floats

    @classmethod
    def of(cls, evidence: Evidence, model: Model, rivalry: Rivalry) -> Self:
        same = rivalry.probabilities(odds(evidence, model), model.unclaimed)
        related = np.exp2(np.minimum(evidence.related + model.related, SUREST_BITS))
        return cls(same, (1 - same) * (related / (1 + related)))

    def within_limit(self, grades: Grades, level: int, most: float) -> Self:
        """Takes pairs for related, as far as more of `same` disagrees than one entity's records can.

        In a list of branches with no duplicates, `same` would otherwise come to mean the same chain.
        """
        disagrees = grades.level >= level
        agreeing = self.same[(grades.level != BLANK) & ~disagrees].sum()
        seen = self.same[disagrees].sum()
        if seen * (1 - most) <= SLACK * most * (agreeing + 1):
            return self
        moved = self.same * disagrees * (1 - SLACK * most * (agreeing + 1) / (seen * (1 - most)))
        return type(self)(self.same - moved, self.related + moved)

    def distance(self, other: Self) -> float:
        """The most that any probability differs."""
        return float(np.abs([self.same - other.same, self.related - other.related]).max(initial=0))
