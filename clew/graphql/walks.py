"""Neighbours, hierarchies and shortest paths."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import strawberry
from strawberry import Parent

from clew.graphql.nodes import Node, Peers, ResolvedEdge
from clew.graphql.requests import AsOf, Info, ValidAt, described, path_of, resolved
from clew.model.errors import NotFoundError
from clew.model.filters import Direction
from clew.service.planning.paging import numbered
from clew.service.planning.reading import MOST_IN_PAGE, When, check_range
from clew.service.planning.walks import Reached, Route, Walk, shortest_path
from clew.stores.relational import Origin

if TYPE_CHECKING:
    from clew.graphql.lists import PageInfo
    from clew.graphql.types import Entity, EntityEdge

# Entities have these fields, and these fields have entities.
LazyEntity = Annotated["Entity", strawberry.lazy("clew.graphql.types")]
LazyEdge = Annotated["EntityEdge", strawberry.lazy("clew.graphql.types")]
LazyPageInfo = Annotated["PageInfo", strawberry.lazy("clew.graphql.lists")]
Types = Annotated[list[str] | None, strawberry.argument(description="The edge types to follow. Null is any.")]
Way = Annotated[Direction | None, strawberry.argument(description="The way to follow edges. Null is both.")]
Depth = Annotated[int | None, strawberry.argument(description="The most steps to take. Null is no limit.")]

PAGE_SIZE = 20
HIERARCHY = ["partOf", "reportsTo"]


class Shared:
    """A walk from all the peers at one place. It goes as far as the fields that are asked for need."""

    def __init__(self, walk: Walk, peers: Peers, first: int, after: tuple[int, str]) -> None:
        self._walk, self._peers, self.first, self._after = walk, peers, first, after

    def totals(self) -> dict[str, int]:
        return self._peers.once((self, "totals"), self._walk.totals)

    def pages(self) -> dict[str, list[Reached]]:
        """Each has one more than is shown, if there are more."""
        return self._peers.once((self, "pages"), partial(self._walk.pages, self.first + 1, self._after))

    def reached(self) -> Peers:
        def load() -> Peers:
            shown = (own.id for page in self.pages().values() for own in page[: self.first])
            return Peers(set(shown), self._peers.when)

        return self._peers.once((self, "reached"), load)


class Walked(NamedTuple):
    start: str
    shared: Shared

    @property
    def page(self) -> list[Reached]:
        return self.shared.pages()[self.start][: self.shared.first]


class ResolvedStep(NamedTuple):
    distance: int
    id: str
    via: str
    peers: Peers


class _PageEnd(NamedTuple):
    has_next_page: bool
    end_cursor: str | None


@dataclass(frozen=True)
class ResolvedPath:
    length: int
    ids: list[str]
    edges: list[ResolvedEdge]
    peers: Peers


@strawberry.type(description="An entity that a walk has reached.")
class EntityReached:
    distance: int = described("The fewest steps that lead to it.")
    via: strawberry.ID = described("The entity one step nearer to the start: of several, the first by id.")

    @resolved("The entity itself.", LazyEntity)
    @staticmethod
    def node(parent: Parent[ResolvedStep], info: Info) -> Node:
        return parent.peers.node(parent.id, info)


@strawberry.type(description="The entities within reach of one, each once: nearest first, and then by id.")
class EntityWalk:
    @resolved("How many there are, on all pages.")
    @staticmethod
    def total_count(parent: Parent[Walked]) -> int:
        return parent.shared.totals()[parent.start]

    @resolved("Those on this page.", list[LazyEntity])
    @staticmethod
    def nodes(parent: Parent[Walked], info: Info) -> object:
        return [parent.shared.reached().node(own.id, info) for own in info.context.counted(parent.page)]

    @resolved("The same, with how each was reached.", list[EntityReached])
    @staticmethod
    def reached(parent: Parent[Walked], info: Info) -> object:
        return [ResolvedStep(*own, parent.shared.reached()) for own in info.context.counted(parent.page)]

    @resolved("Where this page ends.", LazyPageInfo)
    @staticmethod
    def page_info(parent: Parent[Walked], info: Info) -> object:
        page, reading = parent.page, info.context.planner.reading
        cursor = reading.cursor("walk", f"{page[-1].distance}:{page[-1].id}") if page else None
        return _PageEnd(len(parent.shared.pages()[parent.start]) > len(page), cursor)


@strawberry.type(description="A way from one entity to another.")
class EntityPath:
    length: int = described("The number of edges.")
    edges: list[LazyEdge] = described("Each as the entity that it leaves has it, so `node` is the next one.")

    @resolved("The entities along it, with both ends.", list[LazyEntity])
    @staticmethod
    def nodes(parent: Parent[ResolvedPath], info: Info) -> object:
        return [parent.peers.node(id, info) for id in parent.ids]


def neighbours_field() -> Any:
    def resolve(
        parent: Parent[Node],
        info: Info,
        types: Types = None,
        direction: Way = None,
        depth: Depth = 1,
        first: int = PAGE_SIZE,
        after: str | None = None,
    ) -> Walked:
        return _walked(parent, info, types, direction, depth, first, after)

    return resolved("The entities within `depth` steps.", EntityWalk)(resolve)


def hierarchy_field(direction: Direction, description: str) -> Any:
    def resolve(
        parent: Parent[Node],
        info: Info,
        types: Types = HIERARCHY,
        depth: Depth = None,
        first: int = PAGE_SIZE,
        after: str | None = None,
    ) -> Walked:
        return _walked(parent, info, types, direction, depth, first, after)

    return resolved(description, EntityWalk)(resolve)


def queries() -> dict[str, Any]:
    description = (
        "A path with the fewest edges between two entities (ids, or SOURCE:ID). Null if there is none."
    )
    return {"shortest_path": resolved(description, EntityPath | None)(_shortest_path)}


def _walked(
    node: Node,
    info: Info,
    types: list[str] | None,
    direction: Direction | None,
    depth: int | None,
    first: int,
    after: str | None,
) -> Walked:
    peers, request = node.peers, info.context
    route = Route(tuple(types or ()), direction, peers.when)

    def begin() -> Shared:
        check_range("first", first, MOST_IN_PAGE)
        position = (0, "") if after is None else numbered(request.planner.reading.position("walk", after))
        walk = Walk(request.planner.graph, peers.ids, route, depth, request.effort, path_of(info))
        return Shared(walk, peers, first, position)

    return Walked(node.entity.id, peers.once((route, depth, first, after), begin))


def _shortest_path(
    info: Info,
    start: Annotated[strawberry.ID, strawberry.argument(name="from")],
    to: strawberry.ID,
    types: Types = None,
    direction: Way = None,
    as_of: AsOf = None,
    valid_at: ValidAt = None,
) -> ResolvedPath | None:
    planner, when, path = info.context.planner, When.of(as_of, valid_at), path_of(info)

    def named(name: str, argument: str) -> str:
        source, colon, record = name.partition(":")
        if colon:
            found = planner.entities.by_origin(Origin(source, record), when=when, path=path)
        else:
            found = planner.entities.by_id(name, when=when, path=path)
        if found is None:
            raise NotFoundError(f"`{argument}` names no entity.")
        return found.id

    first, last, route = named(start, "from"), named(to, "to"), Route(tuple(types or ()), direction, when)
    edges = shortest_path(planner.graph, first, last, route, info.context.effort, path)
    if edges is None:
        return None
    ids = [first, *(edge.node for edge in edges if edge.node)]
    peers = Peers(ids, when)
    return ResolvedPath(len(edges), ids, [ResolvedEdge(*edge, peers) for edge in edges], peers)
