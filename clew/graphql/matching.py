"""Questions to the matcher."""

from dataclasses import dataclass
from decimal import Decimal
from typing import TYPE_CHECKING, Any

import strawberry
from graphql import Undefined

from clew.graphql.nodes import Node, Peers
from clew.graphql.requests import Info, described, path_of
from clew.graphql.scalars import RawRecord
from clew.graphql.types import Entity, EntityRecord
from clew.model.errors import InputError
from clew.model.vocabulary import ValueType, Vocabulary

if TYPE_CHECKING:
    from clew.service.explanations import Explanation

_EXACT = 2**53  # a float has lost digits of any whole number past this
MATCHES = 10


@dataclass(frozen=True)
class MatchedNode:
    probability: float
    entity: Node


@strawberry.type(description="An entity that a record may belong to.")
class EntityMatch:
    probability: float = described("That the record and the closest of the entity's are the same thing.")
    entity: Entity


@strawberry.type(description="What one property says about whether two records are one.")
class EntityWeight:
    property: str
    values: list[str] = described("What each of the two records says.")
    agreement: str
    bits: float = described("Above zero it speaks for their being one, and below against.")


@strawberry.type(description="Why two records are one entity, or are not.")
class EntityExplanation:
    one: EntityRecord
    other: EntityRecord
    together: bool
    reason: str
    probability: float | None = described("By their values alone. Null where the model has no say.")
    prior: float | None = described("In bits: how seldom any two records are one.")
    kinship: float | None = described("In bits: how often relatives or branches agree like this.")
    weights: list[EntityWeight]


def queries() -> dict[str, Any]:
    return {
        "match": strawberry.field(
            _match,
            graphql_type=list[EntityMatch],
            description="The entities that a record may belong to, likeliest first. Nothing is stored.",
        ),
        "explain": strawberry.field(
            _explain,
            description="Why two records (SOURCE:ID) are together or apart, or how one entity's are linked.",
        ),
    }


def _match(info: Info, type: str, record: RawRecord, first: int = MATCHES) -> list[MatchedNode]:
    found = info.context.planner.match(
        type, texts_of(info.context.planner.vocabulary, record, "record"), first=first, path=path_of(info)
    )
    nodes = Peers.nodes(info.context.counted([match.entity for match in found]))
    return [MatchedNode(match.probability, node) for match, node in zip(found, nodes, strict=True)]


def texts_of(
    vocabulary: Vocabulary, record: object, argument: str, null: str | None = None
) -> dict[str, str]:
    """`null` is the text that null stands for, where it is not left out."""
    if not isinstance(record, dict):
        raise InputError(f'`{argument}` must be an object, such as {{ email: "ann@example.com" }}.')
    # A variable that was not given stands in the object as Undefined.
    stated = {name: null if value is None else value for name, value in record.items()}
    given = {name: value for name, value in stated.items() if value not in (None, Undefined)}
    for name, value in given.items():
        if type(value) not in (str, int, float):
            raise InputError(f"`{argument}.{name}` must be a text or a number.")
        if type(value) is float and not abs(value) < _EXACT:
            raise InputError(f"`{argument}.{name}` has more digits than a number keeps. Write it as a text.")
    return {name: _spelt(vocabulary, name, value) for name, value in given.items()}


def _spelt(vocabulary: Vocabulary, name: str, value: str | float) -> str:
    if not isinstance(value, float):
        return str(value)
    text, types = format(Decimal(repr(value)), "f"), vocabulary.types.values()
    numeric = any(name in own.properties and own.properties[name].type is ValueType.NUMBER for own in types)
    return (
        text + "0" if numeric and text[-4:-3] == "." else text
    )  # since the text 12.125 could also be read as 12,125


def _explain(info: Info, one: strawberry.ID, other: strawberry.ID | None = None) -> list[EntityExplanation]:
    return info.context.counted(list(map(_explanation, info.context.hub.explain(one, other))))


def _explanation(found: "Explanation") -> EntityExplanation:
    weighing = found.weighing
    weights = [
        EntityWeight(
            property=weight.property,
            values=list(found.values.get(weight.property, ("", ""))),
            agreement=weight.agreement,
            bits=weight.bits,
        )
        for weight in (weighing.weights if weighing else ())
    ]
    one, other = (EntityRecord(source=origin.source, id=origin.id) for origin in (found.one, found.other))
    return EntityExplanation(
        one=one,
        other=other,
        together=found.together,
        reason=found.reason,
        probability=weighing.probability if weighing else None,
        prior=weighing.prior if weighing else None,
        kinship=weighing.kinship if weighing else None,
        weights=weights,
    )
