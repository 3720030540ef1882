"""The input types of `where`, and their translation into the planner's filters."""

from collections.abc import Iterator, Mapping
from typing import Any, cast

import strawberry
from strawberry import UNSET
from strawberry.types import get_object_definition

from clew.model.errors import InputError
from clew.model.vocabulary import Property, ValueType
from clew.stores.columnar.filters import AllOf, AnyOf, Column, Comparison, Filter, Not, Operator

MOST_DEPTH = 20
LOGIC = ("and", "or", "not")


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


def filter_input(name: str, description: str, properties: Mapping[str, Property]) -> type:
    """An input with a field for each property, and `and`, `or` and `not`."""
    tests = {"id": TextFilter, "name": TextFilter} | {
        key: NumberFilter if declared.type is ValueType.NUMBER else TextFilter
        for key, declared in properties.items()
        if key != "name"
    }
    made: Any = type(name, (), {})
    fields = {
        # No property starts with an underscore, so one that is called `not` can safely be `_not` here.
        f"property_{key}": (f"_{key}" if key in LOGIC else key, test | None)
        for key, test in tests.items()
    } | {"and_": ("and", list[made] | None), "or_": ("or", list[made] | None), "not_": ("not", made | None)}
    made.__annotations__ = {attribute: annotation for attribute, (_, annotation) in fields.items()}
    for attribute, (public, _) in fields.items():
        setattr(made, attribute, strawberry.field(name=public, default=UNSET))
    return cast(type, strawberry.input(made, description=description))


def as_filter(where: object | None) -> Filter | None:
    return None if where is None else _filter(where, MOST_DEPTH)


def _filter(where: object, depth_left: int) -> Filter:
    if not depth_left:
        raise InputError(f"A filter can nest at most {MOST_DEPTH} deep.")
    parts: list[Filter] = []
    for name, given in _given(where):
        if name == "not":
            parts.append(Not(_filter(given, depth_left - 1)))
        elif name in LOGIC:
            nested = tuple(_filter(part, depth_left - 1) for part in given)
            parts.append(AllOf(nested) if name == "and" else AnyOf(nested))
        else:
            column = Column(name.removeprefix("_"))
            parts += [
                Comparison(column, cast(Operator, test), tuple(operand) if test == "in" else operand)
                for test, operand in _given(given)
            ]
    return AllOf(tuple(parts))


def _given(value: object) -> Iterator[tuple[str, Any]]:
    """The fields of an input that the query sets, under their names in the schema."""
    for field in get_object_definition(value, strict=True).fields:
        name, given = field.graphql_name or field.python_name, getattr(value, field.python_name)
        if given is None:  # to pass over it would return entities that the caller meant to leave out
            raise InputError(f"`{name}` cannot be null in a filter. Leave it out, or use `isNull`.")
        if given is not UNSET:
            yield name, given
