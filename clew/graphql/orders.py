"""The input types of `orderBy`, and their translation into the planner's sort keys."""

from collections.abc import Iterable
from enum import Enum
from typing import Any

import strawberry

from clew.model.filters import Column, SortKey
from clew.model.vocabulary import EntityType

_LITERALS = ("true", "false", "null")  # which GraphQL does not allow in an enum


@strawberry.enum(description="Either way, entities with no value come last.")
class SortDirection(Enum):
    ASC = "asc"
    DESC = "desc"


def order_type(name: str, declared: EntityType) -> type:
    members = {
        f"property_{key}": strawberry.enum_value(key, name=f"_{key}" if key in _LITERALS else key)
        for key in ("id", "name", *declared.properties)
    }
    keys: Any = Enum(f"{name}SortKey", members)  # type: ignore[misc]
    annotations = {
        "key": strawberry.enum(keys, description=f"What a list of {name} can be sorted by."),
        "direction": SortDirection,
    }
    made = type(f"{name}OrderBy", (), {"__annotations__": annotations, "direction": SortDirection.ASC})
    description = "Numbers sort as numbers, and texts without regard to letter case and accents."
    return strawberry.input(made, description=description)


def as_order(given: Iterable[Any] | None) -> list[SortKey]:
    return [SortKey(Column(each.key.value), each.direction is SortDirection.DESC) for each in given or ()]
