"""Conditions on an entity's chosen values."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, TypeAlias

Operator = Literal["eq", "ne", "in", "contains", "startsWith", "gt", "gte", "lt", "lte", "isNull"]
Operand: TypeAlias = str | float | bool | tuple[str | float, ...]


@dataclass(frozen=True)
class Column:
    name: str
    """`id`, `type`, `name` or a property."""
    numeric: bool = False


@dataclass(frozen=True)
class Comparison:
    """Holds if any of the column's values passes. `ne` is the opposite of `eq`, so no value passes too."""

    column: Column
    operator: Operator
    operand: Operand


@dataclass(frozen=True)
class AllOf:
    parts: tuple["Filter", ...] = ()


@dataclass(frozen=True)
class AnyOf:
    parts: tuple["Filter", ...] = ()


@dataclass(frozen=True)
class Not:
    part: "Filter"


Filter: TypeAlias = Comparison | AllOf | AnyOf | Not


def comparisons(where: Filter) -> Iterator[Comparison]:
    if isinstance(where, Comparison):
        yield where
    else:
        for part in (where.part,) if isinstance(where, Not) else where.parts:
            yield from comparisons(part)
