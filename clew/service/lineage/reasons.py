"""Words why a value was chosen or was not, by the merits that `clew.hub.choosing` ranks values by."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from clew.model.vocabulary import Property, ValueType, Vocabulary
from clew.stores.relational import Value

_SHORT_NAME_LENGTH = 2
# For each merit, why a value that has more of it won, and why one that has less lost.
_WORDS = {
    "valid": ("It is plainly valid, and its rival is not.", "It is in doubt, and the chosen value is not."),
    "follows": (
        "It came with the chosen {leader}.",
        "Its record gave another {leader} than the chosen one.",
    ),
    "spelt": (
        "It is spelt out, and its rival is an initial.",
        "It is an initial, and the chosen name is not.",
    ),
    "priority": ("It is from the more trusted source.", "The chosen value is from a more trusted source."),
    "frequent": ("More records state it than its rival.", "More records state the chosen value."),
    "recent": ("Its record is the more recent.", "The chosen value's record is more recent."),
    "spelling": ("It is the commonest spelling.", "The chosen spelling is commoner."),
    "first": (
        "It ties on every rule, and its record comes first by source and id.",
        "It ties on every rule, and the chosen value's record comes first by source and id.",
    ),
}
_ONE_OF_MANY = "The property keeps every distinct value."


@dataclass(frozen=True)
class Statement:
    """One record's assertion of a value. A contest's are sorted by source and id."""

    value: str
    key: str
    """Equal for spellings of one value."""
    status: str
    source: str
    recency: datetime
    leads: bool
    """Its record gave the chosen value of the property that this one follows."""


@dataclass(frozen=True)
class Reason:
    rule: str
    text: str


def plain_reason(value: Value) -> Reason | None:
    """What the value itself tells, if that settles it."""
    if not value.valid and not value.chosen:
        return Reason("invalid", "It is not valid for its property, so it is never chosen.")
    return Reason("edit", "A steward entered it.") if value.edited and value.chosen else None


class Contest:
    """One entity's values for one property, with the statements that had a say."""

    def __init__(
        self, values: Sequence[Value], stated: Sequence[Statement], declared: Property, vocabulary: Vocabulary
    ) -> None:
        self._values, self._declared, self._vocabulary = values, declared, vocabulary
        self._stated = [statement for statement in stated if statement.status != "invalid"]
        self._keys = Counter(statement.key for statement in self._stated)
        self._spellings = Counter(statement.value for statement in self._stated)
        # Of each value, its best statement's merits, and its key.
        self._best: dict[str, tuple[dict[str, float], str]] = {}
        ranked = [(self._merits(own, place), own) for place, own in enumerate(self._stated)]
        for merits, own in sorted(ranked, key=lambda pair: list(pair[0].values())):
            self._best[own.value] = merits, own.key

    def reason(self, value: Value, *, edited: bool) -> Reason:
        """`edited`: a steward's edit of the property is in force."""
        if reason := plain_reason(value):
            return reason
        if value.value not in self._best:
            return Reason("restricted", "Only a restricted source states it, so it is never chosen.")
        if edited and not value.chosen:
            return Reason("edit", "A steward's edit outranks what the sources say.")
        merits, key = self._best[value.value]
        others = [
            self._best[other.value]
            for other in self._values
            if other.chosen != value.chosen and other.value in self._best
        ]
        rivals = [own for own, other_key in others if other_key == key or not self._declared.many]
        if rivals:
            rival = max(rivals, key=lambda own: list(own.values()))
            winner, loser = (merits, rival) if value.chosen else (rival, merits)
            rule = next(name for name in winner if winner[name] != loser[name])
            # A record whose leader is plainly another loses, whatever its other merits.
            return self._worded(rule if winner[rule] > loser[rule] else "follows", value)
        if not value.chosen:
            return self._worded("follows", value)
        if len(self._best) > 1:
            return Reason("many", _ONE_OF_MANY)
        return Reason("only", "No valid value competes with it.")

    def _worded(self, rule: str, value: Value) -> Reason:
        return Reason(rule, _WORDS[rule][not value.chosen].format(leader=self._declared.follows))

    def _merits(self, own: Statement, place: int) -> dict[str, float]:
        """Weightiest first. More is better in each."""
        declared = self._declared
        sources = declared.priority or self._vocabulary.priority
        listed = [name for name in (own.source, own.source.partition(".")[0]) if name in sources]
        rules = {
            "priority": len(sources) - sources.index(listed[0]) if listed else 0,
            "frequent": self._keys[own.key],
            "recent": own.recency.timestamp(),
        }
        return {
            "valid": own.status == "valid",
            "follows": own.leads,
            "spelt": declared.type is ValueType.GIVEN_NAME and len(own.value) > _SHORT_NAME_LENGTH,
            **{rule: rules[rule] for rule in declared.choose or self._vocabulary.choose},
            "spelling": self._spellings[own.value],
            "first": -place,
        }
