"""Edges as a reader sees them: links whose far ends are resolved, each shown once."""

import json
from collections import defaultdict
from collections.abc import Iterable
from heapq import nsmallest
from typing import NamedTuple

from clew.model.filters import Direction
from clew.stores.graph import Holding, Key, Link


class Identifier(NamedTuple):
    identifier: str
    value: str


class Edge(NamedTuple):
    type: str
    direction: Direction
    node: str | None
    """The id of the entity at the far end."""
    placeholder: Identifier | None
    """What the far end is called, for as long as no entity answers to that."""
    properties: tuple[tuple[str, str], ...]
    since: str | None
    until: str | None


def by_key(holdings: Iterable[Holding]) -> dict[Key, list[str]]:
    """The ids of the entities that answer to each key, perhaps repeated."""
    ids = defaultdict(list)
    for held in holdings:
        ids[held.identifier, held.value].append(held.entity)
    return dict(ids)


def in_order(
    ends: Iterable[tuple[Link, str | None]], direction: Direction, part: slice
) -> tuple[list[Edge], int]:
    """A part of the edges that links make with their far ends, and how many edges there are in all.

    There are no repeats, such as two records of one entity make, and the order is always the same.
    """
    places = {
        (
            link.type,
            link.since or "",
            link.until or "",
            node or "",
            () if node else (link.identifier, link.value),
            _properties(link.properties) if link.properties else (),
        )
        for link, node in ends
    }
    leading = sorted(places) if part.stop is None else nsmallest(part.stop, places)
    edges = [
        Edge(
            type_name,
            direction,
            node or None,
            Identifier(*key) if key else None,
            own,
            since or None,
            until or None,
        )
        for type_name, since, until, node, key, own in leading[part]
    ]
    return edges, len(places)


def _properties(stated: str) -> tuple[tuple[str, str], ...]:
    return tuple(sorted((name, value) for name, value in json.loads(stated).items() if value is not None))
