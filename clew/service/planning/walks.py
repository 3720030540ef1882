"""Many steps along edges: all that is within reach of some entities, and the shortest path between two."""

from collections.abc import Callable, Collection, Set
from dataclasses import dataclass, replace
from heapq import nsmallest
from itertools import pairwise
from typing import NamedTuple

from clew.model.errors import InputError
from clew.model.filters import Direction
from clew.service.planning.edges import Edge
from clew.service.planning.graph import Graph
from clew.service.planning.reading import NOW, When

MOST_DEPTH = 1000
# For all the walks of one request. The first bounds its time, and the second its memory.
MOST_VISITED, MOST_FOLLOWED = 250_000, 2_000_000
_NONE: Set[str] = frozenset()
_OPPOSITE = {Direction.OUT: Direction.IN, Direction.IN: Direction.OUT, None: None}


@dataclass(frozen=True)
class Route:
    """Which edges a walk follows. No `types` means any, and no `direction` both."""

    types: tuple[str, ...] = ()
    direction: Direction | None = None
    when: When = NOW


@dataclass
class Effort:
    """What the walks of one request have done so far."""

    visited: int = 0
    followed: int = 0

    def spend(self, *, visited: int = 0, followed: int = 0) -> None:
        self.visited, self.followed = self.visited + visited, self.followed + followed
        if self.visited > MOST_VISITED or self.followed > MOST_FOLLOWED:
            raise InputError(
                f"The answer is not known: a query can read the edges of at most {MOST_VISITED:,} entities, "
                f"and follow at most {MOST_FOLLOWED:,}. Narrow it by `types`, `direction` or `depth`."
            )


class Reached(NamedTuple):
    distance: int
    id: str
    via: str
    """The entity that is one step nearer to the start. Of several, the one with the lowest id."""


class _Spread:
    """The entities at each distance from one."""

    def __init__(self, start: str) -> None:
        self.levels, self.seen = [{start}], {start}

    def after(self, distance: int, last: str) -> int:
        """How many come after that place, by distance and id."""
        if distance >= len(self.levels):
            return 0
        nearer = sum(map(len, self.levels[:distance]))
        return len(self.seen) - nearer - (sum(id <= last for id in self.levels[distance]) if distance else 1)


class Walk:
    """Spreads from each start, a level at a time for them all, and only as far as it is asked to."""

    def __init__(
        self,
        graph: Graph,
        starts: Collection[str],
        route: Route,
        depth: int | None,
        effort: Effort,
        path: str,
    ) -> None:
        graph.checked(route.types)
        if depth is not None and not 1 <= depth <= MOST_DEPTH:
            raise InputError(f"`depth` must be between 1 and {MOST_DEPTH:,}, and is {depth:,}.")
        self._graph, self._route, self._depth, self._effort, self._path = graph, route, depth, effort, path
        self._spreads = {start: _Spread(start) for start in starts}
        self._next: dict[str, Set[str]] = {}
        self._ahead: dict[str, Set[str]] = {}
        """What the store has read ahead. It counts as effort only when used, as on any other engine."""

    def totals(self) -> dict[str, int]:
        """How many others each start reaches."""
        self._spread_while(lambda spread: True)
        return {start: len(spread.seen) - 1 for start, spread in self._spreads.items()}

    def pages(self, size: int, after: tuple[int, str] = (0, "")) -> dict[str, list[Reached]]:
        """For each start, the next few after a distance and an id, in that order."""
        self._spread_while(lambda spread: spread.after(*after) < size)
        return {start: self._page(spread, size, *after) for start, spread in self._spreads.items()}

    def levels(self, start: str) -> list[set[str]]:
        return self._spreads[start].levels

    def advance(self, starts: Collection[str]) -> None:
        """Adds a level to each of these. An empty one is the last."""
        spreads = [self._spreads[start] for start in starts]
        if any(len(spread.levels) > MOST_DEPTH + 1 for spread in spreads):
            raise InputError(f"The answer is not known: a walk can take at most {MOST_DEPTH:,} steps.")
        if unread := {id for spread in spreads for id in spread.levels[-1] if id not in self._next}:
            self._effort.spend(visited=len(unread))
            self._read(unread, min(len(spread.levels) for spread in spreads) - 1)
        for spread in spreads:
            ends = [self._next[id] for id in spread.levels[-1]]
            self._effort.spend(followed=sum(map(len, ends)))
            spread.levels.append(set[str]().union(*ends) - spread.seen)
            spread.seen |= spread.levels[-1]

    def way_back(self, start: str, end: str) -> list[str]:
        """A shortest way from an entity of the last level to the start, with both."""
        way = [end]
        for level in reversed(self.levels(start)[:-1]):
            way.append(min(id for id in level if way[-1] in self._next[id]))
        return way

    def _read(self, ids: Set[str], distance: int) -> None:
        if missing := {id for id in ids if id not in self._ahead}:
            route = self._route
            self._ahead |= self._graph.spread(
                missing,
                route.types,
                route.direction,
                route.when,
                levels=(self._depth or MOST_DEPTH) - distance,
                most=max(MOST_FOLLOWED - self._effort.followed, 0),
                path=self._path,
            )
        self._next |= {id: self._ahead.pop(id, _NONE) for id in ids}

    def _spread_while(self, wanting: Callable[[_Spread], bool]) -> None:
        def goes_on(spread: _Spread) -> bool:
            return bool(spread.levels[-1]) and len(spread.levels) - 1 != self._depth and wanting(spread)

        starts = list(self._spreads)
        while starts := [start for start in starts if goes_on(self._spreads[start])]:
            self.advance(starts)

    def _page(self, spread: _Spread, size: int, distance: int, last: str) -> list[Reached]:
        page: list[Reached] = []
        for own in range(max(distance, 1), len(spread.levels)):
            level = spread.levels[own]
            ids = nsmallest(size - len(page), (id for id in level if id > last) if own == distance else level)
            if wanted := set(ids):
                nearer = sorted(spread.levels[own - 1], reverse=True)
                via = {id: parent for parent in nearer for id in self._next[parent] & wanted}
                page += [Reached(own, id, via[id]) for id in ids]
        return page


def shortest_path(
    graph: Graph, start: str, end: str, route: Route, effort: Effort, path: str = ""
) -> list[Edge] | None:
    """The edge of each step, as the entity that it leaves has it. None only if there is surely no path.

    It spreads from both ends, each time from the one with fewer entities to go on from.
    """
    back = replace(route, direction=_OPPOSITE[route.direction])
    onward, backward = (
        Walk(graph, [start], route, None, effort, path),
        Walk(graph, [end], back, None, effort, path),
    )
    ahead, behind = onward.levels(start), backward.levels(end)
    while not (met := ahead[-1] & behind[-1]):
        if not (ahead[-1] and behind[-1]):
            return None
        if (len(ahead[-1]), len(ahead)) <= (len(behind[-1]), len(behind)):
            onward.advance([start])
        else:
            backward.advance([end])
    way = onward.way_back(start, min(met))[::-1] + backward.way_back(end, min(met))[1:]
    return _edges_along(graph, way, route, path)


def _edges_along(graph: Graph, way: list[str], route: Route, path: str) -> list[Edge]:
    """Reads only the edges that the entities state themselves, which are few however many point at them."""
    stated = graph.edges(way, type_name=route.types, direction=Direction.OUT, when=route.when, path=path)

    def between(one: str, other: str) -> Edge:
        outward = [edge for edge in stated.get(one, ()) if edge.node == other]
        if outward and route.direction is not Direction.IN:
            return outward[0]
        inward = next(edge for edge in stated[other] if edge.node == one)
        return inward._replace(direction=Direction.IN, node=other)

    return [between(one, other) for one, other in pairwise(way)]
