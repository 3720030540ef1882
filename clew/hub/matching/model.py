"""What training learns: which keys block, and what each level of agreement weighs. No data values."""

from typing import Self

from clew.hub.matching.arrays import Floats
from clew.model.documents import Document


class Weights(Document):
    """One comparison. Each tuple has a probability for each of its levels, closest agreement first."""

    same: tuple[float, ...]
    """Between two records of one entity."""
    related: tuple[float, ...]
    """Between relatives, branches of a chain, variants of a product and the like."""
    unrelated: tuple[float, ...]
    """Between two records drawn at random."""
    holders: int
    """How many records had a value, which turns a value's count into its frequency."""
    trust: float = 1.0
    """The share of its evidence that counts, which is less where it repeats another comparison."""
    caution: float = 0.0
    """Bits added in favour of `related` where the values plainly differ."""
    taught: tuple[float, ...] = ()
    """For each level, the bits that stewards' answers have added."""

    @classmethod
    def of(cls, same: Floats, related: Floats, unrelated: Floats, holders: int) -> Self:
        return cls(
            same=same.tolist(), related=related.tolist(), unrelated=unrelated.tolist(), holders=holders
        )


class Model(Document):
    records: int
    """How many records it was trained on."""
    commonest: dict[str, int] = {}
    """By property, the highest band of counts in which a value is not taken for a placeholder."""
    keys: tuple[tuple[str, ...], ...] = ()
    """Two records are compared if they share every part of one of these keys."""
    weights: dict[str, Weights] = {}
    """By comparison. One that is not here is weighed by the priors of its value type."""
    same: float = 0.0
    """The odds, in bits, that two records drawn at random are one entity rather than unrelated."""
    related: float = 0.0
    """The odds, in bits, that they are related rather than unrelated."""
    threshold: float = 1.0
    """The odds, in bits, above which records join. A false merge costs more than a missed one."""
    unclaimed: float = 0.0
    """Bits added for records of two duplicate-free sources, since most others have a partner already."""
