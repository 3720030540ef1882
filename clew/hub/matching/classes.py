"""What training believes of each pair so far."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from clew.hub.matching.arrays import Floats
from clew.hub.matching.model import Model
from clew.hub.matching.rivalry import SUREST_BITS, Rivalry
from clew.hub.matching.scoring import Evidence, odds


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

    def distance(self, other: Self) -> float:
        """The most that any probability differs."""
        return float(np.abs([self.same - other.same, self.related - other.related]).max(initial=0))
