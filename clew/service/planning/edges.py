"""Edges as a reader sees them: links whose far ends are resolved, each shown once."""

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from clew.model.filters import Direction
from clew.stores.graph import Key, Link


@dataclass(frozen=True)
class Edge:
    type: str
    direction: Direction
    node: str | None
    """The id of the entity at the far end."""
    placeholder: Key | None
    """What the far end is called, for as long as no entity answers to that."""
    properties: tuple[tuple[str, str], ...]
    since: str | None
    until: str | None


def outgoing(links: Iterable[Link], holders: Iterable[tuple[str, Key]]) -> list[tuple[str, Edge]]:
    """Each link as an edge of the entity that states it: one for each entity that its far end names."""
    ids = _by_key(holders)
    return [
        (link.entity, _edge(link, Direction.OUT, node)) for link in links for node in ids[link.to] or (None,)
    ]


def incoming(links: Iterable[Link], holders: Iterable[tuple[str, Key]]) -> list[tuple[str, Edge]]:
    """Each link as an edge of the entities that it points at."""
    ids = _by_key(holders)
    return [(entity, _edge(link, Direction.IN, link.entity)) for link in links for entity in ids[link.to]]


def by_entity(edges: Iterable[tuple[str, Edge]]) -> dict[str, list[Edge]]:
    """Without repeats, such as two records of one entity make, and in an order that is always the same."""
    found = defaultdict(list)
    for entity, edge in sorted(set(edges), key=lambda pair: _place(pair[1])):
        found[entity].append(edge)
    return dict(found)


def _place(edge: Edge) -> tuple[object, ...]:
    dates = (edge.since or "", edge.until or "")
    far_end = (edge.node or "", edge.placeholder or ())
    return (edge.direction is Direction.IN, edge.type, dates, far_end, edge.properties)


def _by_key(holders: Iterable[tuple[str, Key]]) -> dict[Key, list[str]]:
    ids: dict[Key, list[str]] = defaultdict(list)
    for entity, key in holders:
        ids[key].append(entity)
    return ids


def _edge(link: Link, direction: Direction, node: str | None) -> Edge:
    stated = json.loads(link.properties or "{}")
    properties = tuple(sorted((name, value) for name, value in stated.items() if value is not None))
    return Edge(link.type, direction, node, None if node else link.to, properties, link.since, link.until)
