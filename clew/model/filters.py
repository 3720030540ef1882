"""Conditions on an entity, and their spelling as plain data, which is that of GraphQL's `where`."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import Enum
from typing import Any, Literal, TypeAlias, cast, get_args

import polars as pl

from clew.model.errors import InputError

Operator = Literal["eq", "ne", "in", "contains", "startsWith", "gt", "gte", "lt", "lte", "isNull"]
Operand: TypeAlias = str | float | bool | tuple[str | float, ...]

MOST_DEPTH = 20
KEYWORDS = ("and", "or", "not", "search", "edges")
"""A property of such a name has an underscore before it in a filter."""
SPECIAL_LOWER_CASE = {"ς": "σ", "i̇": "i"}
"""What Σ at the end of a word, and İ, turn into. Without these a text would not contain its own parts."""


class Direction(Enum):
    OUT = "out"
    IN = "in"


@dataclass(frozen=True)
class Column:
    name: str
    """`id`, `type`, `name` or a property."""
    numeric: bool = False


@dataclass(frozen=True)
class Comparison:
    """Holds if any of the column's chosen values passes. `ne` is just the opposite of `eq`."""

    column: Column
    operator: Operator
    operand: Operand


@dataclass(frozen=True)
class Search:
    """Holds for the entities that a search for the text finds."""

    text: str


@dataclass(frozen=True)
class Related:
    """Holds if any edge of that type and direction leads to an entity that passes `node`."""

    type: str | None = None
    direction: Direction | None = None
    node: "Filter | None" = None


@dataclass(frozen=True)
class AllOf:
    parts: tuple["Filter", ...] = ()


@dataclass(frozen=True)
class AnyOf:
    parts: tuple["Filter", ...] = ()


@dataclass(frozen=True)
class Not:
    part: "Filter"


@dataclass(frozen=True, eq=False)
class Among:
    """Holds for these ids. It carries one store's answer to the next, and has no spelling."""

    ids: pl.Series


Leaf: TypeAlias = Comparison | Search | Related | Among
Filter: TypeAlias = Leaf | AllOf | AnyOf | Not
ALWAYS, NEVER = AllOf(), AnyOf()


@dataclass(frozen=True)
class SortKey:
    """Texts sort without regard to letter case and accents. No value comes last, in either direction."""

    column: Column
    descending: bool = False


def leaves(where: Filter) -> Iterator[Leaf]:
    """The tests of the entity itself. Those of its neighbours stay inside their `Related`."""
    if isinstance(where, Not):
        yield from leaves(where.part)
    elif isinstance(where, AllOf | AnyOf):
        for part in where.parts:
            yield from leaves(part)
    else:
        yield where


def lower_case(text: str) -> str:
    text = text.lower()
    for special, plain in SPECIAL_LOWER_CASE.items():
        text = text.replace(special, plain)
    return text


def of_type(type_name: str | None) -> Filter:
    return ALWAYS if type_name is None else Comparison(Column("type"), "eq", type_name)


def read_filter(where: object, depth_left: int = MOST_DEPTH) -> Filter:
    """Checks the shape alone. Whether the names exist depends on the vocabulary."""
    if not depth_left:
        raise InputError(f"A filter can nest at most {MOST_DEPTH} deep.")
    parts: list[Filter] = []
    for name, given in _members(where, "A filter"):
        if name == "not":
            parts.append(Not(read_filter(given, depth_left - 1)))
        elif name in ("and", "or"):
            nested = tuple(read_filter(part, depth_left - 1) for part in _listed(given))
            parts.append(AllOf(nested) if name == "and" else AnyOf(nested))
        elif name == "search":
            parts.append(Search(_text(given, name)))
        elif name == "edges":
            parts.append(_related(given, depth_left - 1))
        else:
            column = Column(name.removeprefix("_"))
            tests = [_comparison(column, *test) for test in _members(given, f"The test of `{name}`")]
            if not tests:  # as when its variable was not given
                raise InputError(f"The test of `{name}` is empty. Give it a value, or leave it out.")
            parts += tests
    return AllOf(tuple(parts))


def _related(given: object, depth_left: int) -> Related:
    stated = dict(_members(given, "`edges`"))
    if unknown := stated.keys() - {"type", "direction", "node"}:
        raise InputError(f"`edges` takes `type`, `direction` and `node`, and no `{min(unknown)}`.")
    direction = _text(stated["direction"], "direction").upper() if "direction" in stated else None
    if direction not in (None, *Direction.__members__):
        raise InputError("`direction` must be OUT or IN.")
    return Related(
        _text(stated["type"], "type") if "type" in stated else None,
        Direction[direction] if direction else None,
        read_filter(stated["node"], depth_left) if "node" in stated else None,
    )


def _comparison(column: Column, operator: str, operand: Any) -> Comparison:
    if operator not in get_args(Operator):
        raise InputError(f"There is no test `{operator}`. The tests are {', '.join(get_args(Operator))}.")
    operands = tuple(_listed(operand)) if operator == "in" else (operand,)
    kinds, wanted = (
        ((bool,), "true or false") if operator == "isNull" else ((str, int, float), "a text or number")
    )
    if any(type(each) not in kinds for each in operands):
        raise InputError(f"`{column.name}.{operator}` takes {wanted}.")
    return Comparison(column, cast(Operator, operator), operands if operator == "in" else operand)


def _members(given: object, what: str) -> Iterator[tuple[str, Any]]:
    if not isinstance(given, Mapping):
        raise InputError(f'{what} must be an object, as in {{"city": {{"eq": "Leeds"}}}}.')
    for name, value in given.items():
        if value is None:  # to pass over it would return entities that the caller meant to leave out
            raise InputError(f"`{name}` cannot be null in a filter. Leave it out, or use `isNull`.")
        yield str(name), value


def _listed(given: object) -> list[Any]:
    """As in GraphQL, one item stands for a list of one."""
    return list(given) if isinstance(given, list | tuple) else [given]


def _text(given: object, name: str) -> str:
    if not isinstance(given, str):
        raise InputError(f"`{name}` must be a text.")
    return given
