"""The input types of `where`, and their translation into the planner's filters."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum
from typing import Any, cast

import strawberry
from strawberry import UNSET
from strawberry.types import get_object_definition

from clew.model.filters import KEYWORDS, Filter, read_filter
from clew.model.vocabulary import Property, ValueType, Vocabulary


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
        by_type = {
            name: _input(
                f"{name}Filter",
                f"Tests of the chosen values of a {name}, all of which must pass.",
                declared.properties,
            )
            for name, declared in vocabulary.types.items()
        }
        description = "Tests that must all pass. It offers the properties of every type."
        return cls(by_type, _input("EntityFilter", description, _every_property(vocabulary)))


def _input(name: str, description: str, properties: Mapping[str, Property]) -> type:
    """An input with a field for each property, and `and`, `or` and `not`."""
    tests = {"id": TextFilter, "name": TextFilter} | {
        key: NumberFilter if declared.type is ValueType.NUMBER else TextFilter
        for key, declared in properties.items()
        if key != "name"
    }
    made: Any = type(name, (), {})
    fields = {
        # No property starts with an underscore, so one that is called `not` can safely be `_not` here.
        f"property_{key}": (f"_{key}" if key in KEYWORDS else key, test | None)
        for key, test in tests.items()
    } | {"and_": ("and", list[made] | None), "or_": ("or", list[made] | None), "not_": ("not", made | None)}
    made.__annotations__ = {attribute: annotation for attribute, (_, annotation) in fields.items()}
    for attribute, (public, _) in fields.items():
        setattr(made, attribute, strawberry.field(name=public, default=UNSET))
    return cast(type, strawberry.input(made, description=description))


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
            if name not in merged or stated.type is not ValueType.NUMBER:
                merged[name] = stated
    return merged
