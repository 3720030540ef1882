"""The input types of `where`, and their translation into the planner's filters."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum
from typing import Any, TypeAlias

import strawberry
from strawberry import UNSET
from strawberry.types import get_object_definition

from clew.model.filters import KEYWORDS, Direction, Filter, read_filter
from clew.model.vocabulary import Property, ValueType, Vocabulary

_Fields: TypeAlias = dict[str, tuple[Any, str | None]]
"""By name, the type and the description."""


@strawberry.input(description="Tests of a text, all of which must pass. Dates in ISO 8601 compare in order.")
class TextFilter:
    eq: str | None = UNSET
    ne: str | None = strawberry.field(default=UNSET, description="The opposite of `eq`: no value passes too.")
    in_: list[str] | None = strawberry.field(default=UNSET, name="in")
    contains: str | None = strawberry.field(default=UNSET, description="In any letter case.")
    starts_with: str | None = strawberry.field(
        default=UNSET, name="startsWith", description="In any letter case."
    )
    gt: str | None = UNSET
    gte: str | None = UNSET
    lt: str | None = UNSET
    lte: str | None = UNSET
    is_null: bool | None = strawberry.field(default=UNSET, name="isNull")


@strawberry.input(description="Tests of a number, all of which must pass.")
class NumberFilter:
    eq: float | None = UNSET
    ne: float | None = strawberry.field(
        default=UNSET, description="The opposite of `eq`: no value passes too."
    )
    in_: list[float] | None = strawberry.field(default=UNSET, name="in")
    gt: float | None = UNSET
    gte: float | None = UNSET
    lt: float | None = UNSET
    lte: float | None = UNSET
    is_null: bool | None = strawberry.field(default=UNSET, name="isNull")


@dataclass(frozen=True)
class Filters:
    """The input types of one schema."""

    by_type: dict[str, type]
    any_type: type

    @classmethod
    def of(cls, vocabulary: Vocabulary) -> "Filters":
        any_type, edges = type("EntityFilter", (), {}), type("EntityEdgeFilter", (), {})
        _input(
            edges,
            "Passes if any one edge does. Use `and` to ask for several, and `not` for none.",
            {
                "type": (str, "The edge's type."),
                "direction": (Direction, None),
                "node": (any_type, "Tests of the entity at the far end."),
            },
        )
        tests = {"type": (TextFilter, "The name of its type.")} | _tests(
            any_type, _every_property(vocabulary), edges
        )
        _input(any_type, "Tests that must all pass. It offers the properties of every type.", tests)
        by_type = {name: type(f"{name}Filter", (), {}) for name in vocabulary.types}
        for name, made in by_type.items():
            tests = _tests(made, vocabulary.types[name].properties, edges)
            _input(made, f"Tests of the chosen values of a {name}, all of which must pass.", tests)
        return cls(by_type, any_type)


def _tests(own: Any, properties: Mapping[str, Property], edges: type) -> _Fields:
    fields: _Fields = {"id": (TextFilter, None), "name": (TextFilter, "The name to display.")}
    for key, declared in properties.items():
        test = NumberFilter if declared.type is ValueType.NUMBER else TextFilter
        # No property starts with an underscore, so one that is called `not` can safely be `_not` here.
        fields.setdefault(f"_{key}" if key in KEYWORDS else key, (test, declared.description or None))
    return fields | {
        "search": (str, "Passes if a search for this text finds it."),
        "edges": (edges, "A condition on its neighbours."),
        "and": (list[own], None),
        "or": (list[own], None),
        "not": (own, None),
    }


def _input(made: type, description: str, fields: _Fields) -> None:
    """Makes an input of an empty class, which its own fields can therefore name."""
    made.__annotations__ = {f"field_{name}": kind | None for name, (kind, _) in fields.items()}
    for name, (_, meaning) in fields.items():
        setattr(made, f"field_{name}", strawberry.field(name=name, default=UNSET, description=meaning))
    strawberry.input(made, description=description)


def as_filter(where: object | None) -> Filter | None:
    return None if where is None else read_filter(as_data(where))


def as_data(given: Any) -> Any:
    """An input as JSON would have it: the fields that the query sets, under their names in the schema."""
    if isinstance(given, list):
        return list(map(as_data, given))
    if isinstance(given, Enum):
        return given.name
    if (definition := get_object_definition(given)) is None:
        return given
    fields = ((f.graphql_name or f.python_name, getattr(given, f.python_name)) for f in definition.fields)
    return {name: as_data(value) for name, value in fields if value is not UNSET}


def _every_property(vocabulary: Vocabulary) -> Mapping[str, Property]:
    """Where types disagree a property is a text, which the planner reads as a number if it has to."""
    merged: dict[str, Property] = {}
    for declared in vocabulary.types.values():
        for name, stated in declared.properties.items():
            if name not in merged or merged[name].type is ValueType.NUMBER is not stated.type:
                merged[name] = stated
    return merged
