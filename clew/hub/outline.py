"""The journal's entries, sorted by what they bear on, so that a million small loads slow no question down."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import accumulate
from operator import attrgetter

from clew.hub.entries import JournalEntry, Load, Part
from clew.hub.log import Logged

_OFFSET = attrgetter("offset")


@dataclass(frozen=True)
class Loads:
    """All that was ever loaded into one source, undone or not."""

    parts: tuple[Logged[Part], ...] = ()
    turnovers: tuple[int, ...] = (0,)
    """At place n, how many clues the first n parts brought."""
    columns: dict[str, int] = field(default_factory=dict)
    """The offset at which each column first came."""

    def extended(self, parts: list[Logged[Part]]) -> "Loads":
        running = accumulate((part.entry.counts.turnover for part in parts), initial=self.turnovers[-1])
        columns = dict(self.columns)
        for part in parts:
            columns |= {name: part.offset for name in part.entry.columns if name not in columns}
        return Loads(self.parts + tuple(parts), self.turnovers[:-1] + tuple(running), columns)

    def until(self, offset: int) -> "Loads":
        count = self.count_until(offset)
        columns = {name: first for name, first in self.columns.items() if first <= offset}
        return Loads(self.parts[:count], self.turnovers[: count + 1], columns)

    def count_until(self, offset: int) -> int:
        return bisect_right(self.parts, offset, key=_OFFSET)


@dataclass(frozen=True)
class Outline:
    notable: tuple[Logged[JournalEntry], ...] = ()
    """Every entry but the loads that bring nothing but clues."""
    loads: dict[str, Loads] = field(default_factory=dict)

    def extended(self, entries: Iterable[Logged[JournalEntry]]) -> "Outline":
        notable, parts = [], defaultdict(list)
        for logged in entries:
            if not isinstance(logged.entry, Load) or logged.entry.mappings:
                notable.append(logged)
            for part in parts_of(logged):
                parts[part.entry.source].append(part)
        grown = {source: self.loads.get(source, Loads()).extended(own) for source, own in parts.items()}
        return Outline(self.notable + tuple(notable), self.loads | grown)

    def until(self, offset: int) -> "Outline":
        loads = {source: own.until(offset) for source, own in self.loads.items() if own.count_until(offset)}
        return Outline(self.notable[: bisect_right(self.notable, offset, key=_OFFSET)], loads)


def parts_of(logged: Logged[JournalEntry]) -> list[Logged[Part]]:
    parts = logged.entry.parts if isinstance(logged.entry, Load) else ()
    return [Logged(logged.offset, logged.recorded_at, part) for part in parts]
