"""Tests entities that are at hand against a checked filter, with the outcome that the stores would give."""

import math
import operator
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from typing import Any

from clew.model.filters import (
    AllOf,
    AnyOf,
    Column,
    Comparison,
    Filter,
    Not,
    Related,
    Search,
    leaves,
    lower_case,
)
from clew.service.planning.entities import Entities
from clew.service.planning.graph import Graph
from clew.service.planning.reading import NOW, Reading, When
from clew.stores.relational import Entity
from clew.stores.search.scanning import Scanned

_TESTS: dict[str, Callable[[Any, Any], bool]] = {
    "eq": operator.eq,
    "in": lambda value, operand: value in operand,
    "contains": lambda value, operand: lower_case(operand) in lower_case(value),
    "startsWith": lambda value, operand: lower_case(value).startswith(lower_case(operand)),
    "gt": operator.gt,
    "gte": operator.ge,
    "lt": operator.lt,
    "lte": operator.le,
}


def passing(
    reading: Reading, entities: Collection[Entity], where: Filter, when: When = NOW, path: str = ""
) -> set[str]:
    """The ids of those that pass, of gated entities with distinct ids. Their edges are read as of `when`."""
    live = [entity for entity in entities if entity.live]
    found: dict[Filter, set[str]] = {}
    if searches := {leaf for leaf in leaves(where) if isinstance(leaf, Search)}:
        scanned = Scanned(live, reading.vocabulary)
        found |= {search: set(scanned.search(search.text).ids()) for search in searches}
    for related in {leaf for leaf in leaves(where) if isinstance(leaf, Related)}:
        found[related] = _related(reading, [entity.id for entity in live], related, when, path)
    return {entity.id for entity in live if passes(entity, where, found)}


def passes(entity: Entity, where: Filter, found: Mapping[Filter, set[str]] | None = None) -> bool:
    """`found` has the ids that pass each `Search` and `Related`, if the filter has any."""
    match where:
        case Comparison(column, "isNull", operand):
            return operand != bool(texts(entity, column))
        case Comparison(column, "ne", operand):
            return operand not in _values(entity, column)
        case Comparison(column, test, operand):
            return any(_TESTS[test](value, operand) for value in _values(entity, column))
        case AllOf(parts):
            return all(passes(entity, part, found) for part in parts)
        case AnyOf(parts):
            return any(passes(entity, part, found) for part in parts)
        case Not(part):
            return not passes(entity, part, found)
    return entity.id in (found or {})[where]


def texts(entity: Entity, column: Column) -> list[str]:
    if column.name not in ("id", "type", "name"):
        return entity.chosen(column.name)
    return [] if (own := getattr(entity, column.name)) is None else [own]


def _values(entity: Entity, column: Column) -> list[str] | list[float]:
    if not column.numeric:
        return texts(entity, column)
    numbers = []
    for text in texts(entity, column):
        with suppress(ValueError):
            numbers.append(float(text))
    return list(filter(math.isfinite, numbers))


def _related(reading: Reading, ids: list[str], related: Related, when: When, path: str) -> set[str]:
    entities = Entities(reading)
    neighbours = Graph(reading, entities).neighbours(
        ids, type_name=related.type, direction=related.direction, when=when, path=path
    )
    if related.node is None or not neighbours:
        return set(neighbours)
    far_ends = entities.load(set().union(*neighbours.values()), when=when, path=path)
    kept = passing(reading, far_ends.values(), related.node, when, path)
    return {entity for entity, own in neighbours.items() if not own.isdisjoint(kept)}
