"""What resolvers hand to each other: entities that load their edges and history together with their peers."""

from collections.abc import Collection, Sized
from dataclasses import dataclass
from datetime import datetime
from typing import TypeAlias, TypeVar

import strawberry

from clew.model.errors import InputError
from clew.service.edges import Direction, Edge
from clew.service.planner import Planner
from clew.stores.relational import Entity, Version

# Lists nest, so a short query can ask for more than any memory holds.
MOST_OBJECTS = 250_000

Items = TypeVar("Items", bound=Sized)


class TooLargeError(BaseException):
    """Ends a query at once. GraphQL would catch an Exception, and go on to the next field."""


@dataclass
class Request:
    planner: Planner
    objects: int = 0

    def counted(self, items: Items) -> Items:
        self.objects += len(items)
        if self.objects > MOST_OBJECTS:
            raise TooLargeError
        return items


Info: TypeAlias = strawberry.Info[Request, None]


def path_of(info: Info) -> str:
    """The field's place in the response, without positions in lists: one step serves them all."""
    return ".".join(key for key in info.path.as_list() if isinstance(key, str))


class Peers:
    """The entities at one place in a response. What is asked of one is loaded for all, in one step."""

    def __init__(self, ids: Collection[str], as_of: datetime | None = None) -> None:
        self._ids = ids
        self._as_of = as_of
        self._entities: dict[str, Entity] | None = None
        self._history: dict[str, list[Version]] | None = None
        self._edges: dict[tuple[object, ...], dict[str, list[ResolvedEdge]]] = {}

    @classmethod
    def nodes(cls, entities: Collection[Entity], as_of: datetime | None = None) -> list["Node"]:
        """Makes peers of entities that are loaded already."""
        peers = cls([entity.id for entity in entities], as_of)
        peers._entities = {entity.id: entity for entity in entities}
        return [Node(entity, peers) for entity in entities]

    def node(self, entity_id: str, info: Info) -> "Node":
        return Node(self._loaded(info)[entity_id], self)

    def history(self, entity_id: str, info: Info) -> list[Version]:
        if self._history is None:
            self._history = info.context.planner.history(self._loaded(info).values(), path=path_of(info))
        return self._history[entity_id]

    def edges(
        self, entity_id: str, info: Info, type_name: str | None, direction: Direction | None, part: slice
    ) -> list["ResolvedEdge"]:
        arguments = (type_name, direction, part.start, part.stop)
        if arguments not in self._edges:
            found = info.context.planner.edges(
                self._loaded(info).values(),
                type_name=type_name,
                direction=direction,
                as_of=self._as_of,
                path=path_of(info),
            )
            shown = {entity: edges[part] for entity, edges in found.items()}
            far_ends = Peers({e.node for edges in shown.values() for e in edges if e.node}, self._as_of)
            self._edges[arguments] = {
                entity: [ResolvedEdge(**vars(edge), far_ends=far_ends) for edge in edges]
                for entity, edges in shown.items()
            }
        return self._edges[arguments].get(entity_id, [])

    def _loaded(self, info: Info) -> dict[str, Entity]:
        if self._entities is None:
            ids = info.context.counted(self._ids)
            self._entities = info.context.planner.entities(ids, as_of=self._as_of, path=path_of(info))
        return self._entities


@dataclass(frozen=True)
class Node:
    entity: Entity
    peers: Peers


@dataclass(frozen=True)
class MatchedNode:
    probability: float
    entity: Node


@dataclass(frozen=True)
class ResolvedEdge(Edge):
    far_ends: Peers


def window(first: int | None, skip: int) -> slice:
    if skip < 0 or (first or 0) < 0:
        raise InputError("`first` and `skip` cannot be negative.")
    return slice(skip, None if first is None else skip + first)
