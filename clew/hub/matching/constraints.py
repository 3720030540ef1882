"""What outranks the model: decisions, then identifiers, then duplicate-free sources."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl

from clew.hub.matching.arrays import Hashes, Ints, Pairs, components
from clew.hub.matching.population import Population

ANY_SOURCE = -1


@dataclass(frozen=True)
class Settled:
    """Records are numbered by rank."""

    groups: Ints
    """Each record's group before any comparing, labelled by its lowest record."""
    apart: Pairs
    """Records that are never in one group."""
    sources: Ints
    """A number for each record's source if that is duplicate-free, and otherwise `ANY_SOURCE`."""
    lots: Hashes


def settle(population: Population, ranks: Ints) -> Settled:
    decided = _Decided()
    for constraint in reversed(population.constraints):
        together = sorted(ranks[list(constraint.together)].tolist())
        decided.join(together)
        decided.separate(together, ranks[list(constraint.apart_from)].tolist())

    shared = _shared_identifiers(population, ranks)
    links = Pairs(shared["record"].to_numpy(), shared["first"].to_numpy())
    groups = components(len(population), _joined(decided.links(), links))
    apart = _pairs(decided.apart)
    # Identifiers are followed one at a time only where, all together, they would undo a split.
    clashes = groups[apart.left][groups[apart.left] == groups[apart.right]]
    if len(clashes):
        disputed = np.isin(groups[links.left], clashes)
        holders = shared.filter(disputed).group_by("identifier", "value").agg(pl.col("record").sort())
        for records in holders.sort("identifier", "value")["record"].to_list():
            decided.join(records)
        groups = components(len(population), _joined(decided.links(), links[~disputed]))

    numbers = {source: number for number, source in enumerate(sorted(population.unique_sources))}
    sources = np.full(len(population), ANY_SOURCE, np.int32)
    if numbers:
        sources[ranks] = population.origins["source"].replace_strict(numbers, default=ANY_SOURCE).to_numpy()
    return Settled(groups, apart, sources, np.sort(population.lots))


class _Decided:
    """Groups of the few records that decisions name. Whatever is asked first outranks what is asked later."""

    def __init__(self) -> None:
        self.apart: list[tuple[int, int]] = []
        self._parent: dict[int, int] = {}
        self._barred: dict[int, set[int]] = defaultdict(set)

    def join(self, records: Iterable[int]) -> None:
        """Each record joins the first of the earlier ones that it is not barred from."""
        roots: list[int] = []
        for root in map(self._root, records):
            host = next((r for r in map(self._root, roots) if r not in self._barred[root]), None)
            if host is None:
                roots.append(root)
            elif host != root:
                self._parent[root] = host
                for other in self._barred.pop(root):
                    self._bar(host, self._root(other))

    def separate(self, records: list[int], others: list[int]) -> None:
        for record in {self._root(record): record for record in records}.values():
            for other in others:
                if self._root(record) != self._root(other):
                    self._bar(self._root(record), self._root(other))
                    self.apart.append((record, other))

    def links(self) -> Pairs:
        return _pairs(list(self._parent.items()))

    def _bar(self, one: int, other: int) -> None:
        self._barred[one].add(other)
        self._barred[other].add(one)

    def _root(self, record: int) -> int:
        while (parent := self._parent.get(record)) is not None:
            self._parent[record] = self._parent.get(parent, parent)
            record = self._parent[record]
        return record


def _shared_identifiers(population: Population, ranks: Ints) -> pl.DataFrame:
    """The identifiers, each with the first record that has its value."""
    identifiers = population.identifiers.drop_nulls()
    ranked = identifiers.with_columns(record=ranks[identifiers["record"].to_numpy()])
    return ranked.with_columns(first=pl.col("record").min().over("identifier", "value"))


def _pairs(listed: list[tuple[int, int]]) -> Pairs:
    return Pairs(*np.array(listed, np.int32).reshape(-1, 2).T)


def _joined(one: Pairs, other: Pairs) -> Pairs:
    return Pairs(np.append(one.left, other.left), np.append(one.right, other.right))
