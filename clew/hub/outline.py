"""The journal's entries, sorted by what they bear on, so that a million small loads slow no question down."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import accumulate
from operator import attrgetter

from clew.hub.consent.register import Register
from clew.hub.entries import (
    Bequest,
    Consent,
    Extend,
    JournalEntry,
    Load,
    Part,
    Policy,
    Purpose,
    Remap,
    Restrict,
    Retrain,
    Tick,
    Undo,
)
from clew.hub.log import Body, Logged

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
    """Every entry but consents, and the loads that bring nothing but clues."""
    loads: dict[str, Loads] = field(default_factory=dict)
    scheduled: tuple[Logged[Part], ...] = ()
    """The parts that have times due."""
    files: tuple[Logged[Part], ...] = ()
    """Those that came from a file or a frame, and not from a batch."""
    consents: tuple[Logged[Consent], ...] = ()
    withdrawals: tuple[Logged[Consent], ...] = ()
    consented: frozenset[str] = frozenset()
    """The purposes that any grant, withdrawal or mapping has named, also after this outline's end."""
    register: Register = field(default_factory=Register, compare=False)

    def extended(self, entries: Iterable[Logged[JournalEntry]]) -> "Outline":
        notable, scheduled, files, parts = [], [], [], defaultdict(list)
        consents, consented = [], set[str]()
        for logged in entries:
            entry = logged.entry
            if isinstance(entry, Consent):
                consents.append(Logged(logged.offset, logged.recorded_at, entry))
                consented.add(entry.purpose)
            elif entry.mappings if isinstance(entry, Load) else not isinstance(entry, Tick):
                notable.append(logged)
                consented.update(entry.purposes if isinstance(entry, Bequest) else mapped_purposes(entry))
            for part in parts_of(logged):
                parts[part.entry.source].append(part)
                if part.entry.due:
                    scheduled.append(part)
            if isinstance(entry, Load) and not entry.delivery:
                files += parts_of(logged)
        grown = {source: self.loads.get(source, Loads()).extended(own) for source, own in parts.items()}
        return Outline(
            self.notable + tuple(notable),
            self.loads | grown,
            self.scheduled + tuple(scheduled),
            self.files + tuple(files),
            self.consents + tuple(consents),
            self.withdrawals + tuple(logged for logged in consents if not logged.entry.granted),
            self.consented | consented,
            self.register,
        )

    def until(self, offset: int) -> "Outline":
        loads = {source: own.until(offset) for source, own in self.loads.items() if own.count_until(offset)}
        return Outline(
            _until(self.notable, offset),
            loads,
            _until(self.scheduled, offset),
            _until(self.files, offset),
            _until(self.consents, offset),
            _until(self.withdrawals, offset),
            self.consented,
            self.register,
        )


def _until(entries: tuple[Logged[Body], ...], offset: int) -> tuple[Logged[Body], ...]:
    return entries[: bisect_right(entries, offset, key=_OFFSET)]


def is_rule(entry: JournalEntry) -> bool:
    """Whether it can change what the gate shows of the same entities."""
    if isinstance(entry, Load | Retrain):
        return bool(entry.mappings)
    if isinstance(entry, Consent):
        return not entry.granted
    return isinstance(entry, Purpose | Restrict | Policy | Extend | Remap | Undo | Bequest)


def mapped_purposes(entry: JournalEntry) -> set[str]:
    mappings = entry.mappings.values() if isinstance(entry, Load | Remap | Retrain) else ()
    return {own.purpose for mapping in mappings for own in mapping.consent}


def parts_of(logged: Logged[JournalEntry]) -> list[Logged[Part]]:
    parts = logged.entry.parts if isinstance(logged.entry, Load) else ()
    return [Logged(logged.offset, logged.recorded_at, part) for part in parts]
