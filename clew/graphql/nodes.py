"""What resolvers hand to each other: entities that load their edges and history together with their peers."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

from clew.graphql.requests import Info, path_of
from clew.model.errors import InputError
from clew.model.filters import Direction
from clew.service.planning.edges import Identifier
from clew.service.planning.reading import NOW, When
from clew.stores.relational import Entity, Version


class Peers:
    """The entities at one place in a response. What is asked of one is loaded for all, in one step."""

    def __init__(self, ids: Collection[str], when: When = NOW) -> None:
        self._ids = ids
        self._when = when
        self._entities: dict[str, Entity] | None = None
        self._history: dict[str, list[Version]] | None = None
        self._edges: dict[tuple[object, ...], dict[str, list[ResolvedEdge]]] = {}

    @classmethod
    def nodes(cls, entities: Collection[Entity], when: When = NOW) -> list["Node"]:
        """Makes peers of entities that are loaded already."""
        peers = cls([entity.id for entity in entities], when)
        peers._entities = {entity.id: entity for entity in entities}
        return [Node(entity, peers) for entity in entities]

    def node(self, entity_id: str, info: Info) -> "Node":
        return Node(self._loaded(info)[entity_id], self)

    def history(self, entity_id: str, info: Info) -> list[Version]:
        if self._history is None:
            self._history = info.context.planner.entities.history(
                self._loaded(info).values(), path=path_of(info)
            )
        return self._history[entity_id]

    def edges(
        self, entity_id: str, info: Info, type_name: str | None, direction: Direction | None, part: slice
    ) -> list["ResolvedEdge"]:
        arguments = (type_name, direction, part.start, part.stop)
        if arguments not in self._edges:
            found = info.context.planner.graph.edges(
                self._ids,
                part=part,
                type_name=type_name,
                direction=direction,
                when=self._when,
                path=path_of(info),
            )
            shown = found
            far_ends = Peers({e.node for edges in shown.values() for e in edges if e.node}, self._when)
            self._edges[arguments] = {
                entity: [ResolvedEdge(*edge, far_ends) for edge in edges] for entity, edges in shown.items()
            }
        return self._edges[arguments].get(entity_id, [])

    def _loaded(self, info: Info) -> dict[str, Entity]:
        if self._entities is None:
            ids = info.context.counted(self._ids)
            self._entities = info.context.planner.entities.load(ids, when=self._when, path=path_of(info))
        return self._entities


@dataclass(frozen=True)
class Node:
    entity: Entity
    peers: Peers


class ResolvedEdge(NamedTuple):
    type: str
    direction: Direction
    node: str | None
    placeholder: Identifier | None
    properties: tuple[tuple[str, str], ...]
    since: str | None
    until: str | None
    far_ends: Peers


def window(first: int | None, skip: int) -> slice:
    if skip < 0 or (first or 0) < 0:
        raise InputError("`first` and `skip` cannot be negative.")
    return slice(skip, None if first is None else skip + first)
