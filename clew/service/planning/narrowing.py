"""Splits a filter among the stores, and leaves one that the columnar store can finish alone.

Texts go first, since the index tells at once how much each finds. Conditions on edges go last, the narrowest
first, and each is followed from whichever of its two ends is less work. Ids pass between stores whole.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import polars as pl

from clew.model.filters import (
    ALWAYS,
    NEVER,
    AllOf,
    Among,
    AnyOf,
    Column,
    Direction,
    Filter,
    Not,
    Related,
    Search,
    leaves,
)
from clew.service.planning.finding import Finding
from clew.service.planning.graph import Graph

# A read of all edges takes about this share of the time that looking each up would.
SCAN_SHARE = 0.1
_ALL = 2**31
_REVERSED = {Direction.OUT: Direction.IN, Direction.IN: Direction.OUT, None: None}


@dataclass(frozen=True)
class Narrowing:
    finding: Finding
    graph: Graph
    path: str
    _searched: dict[str, Among] = field(default_factory=dict)
    _counted: dict[Filter, dict[str | None, int]] = field(default_factory=dict)

    def narrowed(self, where: Filter, context: Filter = ALWAYS) -> Filter:
        """It is exact for the entities that pass `context`, and says nothing of the others."""
        match where:
            case Search(text):
                if text not in self._searched:
                    self._searched[text] = Among(self.finding.hits(text, None, self.path).ids())
                return self._searched[text]
            case Related():
                return self._related(where, context)
            case Not(part):
                return Not(self.narrowed(part, context))
            case AnyOf(parts):
                return AnyOf(tuple(self.narrowed(part, context) for part in parts))
            case AllOf():
                done = self._own(where)
                walks = [part for part in _conjuncts(where) if _walks(part)]
                for part in sorted(walks, key=self._breadth) if len(walks) > 1 else walks:
                    done = AllOf((*done.parts, self.narrowed(part, AllOf((context, done)))))
                return done
        return where

    def _related(self, related: Related, context: Filter) -> Filter:
        kind, direction, node = related.type, related.direction, related.node
        if not (edges := self._edges(related)) or not (near := self._work(context, edges)):
            return NEVER
        if node and self._breadth(related) < min(near, edges * SCAN_SHARE):
            far_ends = self._ids(self.narrowed(node)).to_list()
            return Among(self.graph.pairs(far_ends, kind, _REVERSED[direction], self.path)["node"])
        starts = self._ids(context).to_list() if near < edges * SCAN_SHARE else None
        pairs = self.graph.pairs(starts, kind, direction, self.path)
        if node and pairs.height:
            reached = Among(pairs["node"])
            kept = self._ids(AllOf((reached, self.narrowed(node, reached))))
            pairs = pairs.filter(pl.col("node").is_in(kept.implode()))
        return Among(pairs["entity"])

    def _own(self, where: Filter) -> AllOf:
        """The parts that need no edges. All that pass the whole filter pass these."""
        return AllOf(tuple(self.narrowed(part) for part in _conjuncts(where) if not _walks(part)))

    def _breadth(self, where: Filter) -> float:
        """The work that a condition would be by itself."""
        if not isinstance(where, Related):
            return math.inf
        edges = self._edges(where)
        return min(edges, self._work(self._own(where.node), edges)) if where.node and edges else edges

    def _work(self, starts: Filter, edges: int) -> float:
        """About how many entities and edges a step reads, if a type's entities share the edges evenly."""
        counts = self._counts(starts)
        share = max((count / self._counts(ALWAYS)[kind] for kind, count in counts.items()), default=0)
        return sum(counts.values()) + share * edges

    def _edges(self, related: Related) -> int:
        count = self.graph.edge_count(related.type)
        return sum(self._counts(ALWAYS).values()) if count is None else count

    def _counts(self, where: Filter) -> dict[str | None, int]:
        """By type."""
        if where not in self._counted:
            groups = self.finding.table(lambda t: t.aggregate(where, [Column("type")], None, _ALL), self.path)
            self._counted[where] = {group.keys[0]: group.count for group in groups}
        return self._counted[where]

    def _ids(self, where: Filter) -> pl.Series:
        return self.finding.table(lambda table: table.ids(where), self.path)


def among(ids: Iterable[str]) -> Among:
    return Among(pl.Series("id", list(ids), pl.String))


def _conjuncts(where: Filter) -> Iterator[Filter]:
    if isinstance(where, AllOf):
        for part in where.parts:
            yield from _conjuncts(part)
    else:
        yield where


def _walks(where: Filter) -> bool:
    return any(isinstance(leaf, Related) for leaf in leaves(where))
