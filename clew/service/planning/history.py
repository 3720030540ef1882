"""The versions of entities that a view shows, numbered without gaps, and what each one changed."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import NamedTuple, TypeAlias

from clew.governance.gate import alike, shown
from clew.model.visibility import View
from clew.service.planning.reading import Reading
from clew.service.planning.ties import Tie, Ties
from clew.stores.relational import Entity, Origin, RelationalReader, Value, Version

_INSTANT = timedelta(microseconds=1)
Stored: TypeAlias = list[tuple[Version, Entity]]


class Choice(NamedTuple):
    """How the chosen values of a property changed."""

    property: str
    before: list[str]
    after: list[str]


@dataclass(frozen=True)
class Revision:
    """A version as a view shows it. The differences are from the one before it in that view."""

    version: int
    change: str
    recorded_at: datetime
    merged_into: str | None
    before: Entity | None
    after: Entity | None
    """None where the entity was not there."""

    @property
    def added(self) -> list[Value]:
        return _values_only_in(self.after, self.before)

    @property
    def removed(self) -> list[Value]:
        return _values_only_in(self.before, self.after)

    @property
    def chosen(self) -> list[Choice]:
        ends = (self.before, self.after)
        names = sorted({name for entity in ends if entity for name in entity.values})
        choices = (
            Choice(name, *(entity.chosen(name) if entity else [] for entity in ends)) for name in names
        )
        return [choice for choice in choices if set(choice.before) != set(choice.after)]

    @property
    def joined(self) -> list[Origin]:
        return list(_records_only_in(self.after, self.before))

    @property
    def left(self) -> list[Origin]:
        return list(_records_only_in(self.before, self.after))


class History:
    """The steps that it records are the same whatever a view hides."""

    def __init__(self, reading: Reading) -> None:
        self._reading, self._ties = reading, Ties(reading)

    def numbers(self, entities: Collection[Entity], *, path: str = "") -> dict[str, int]:
        """By id, how many versions the view shows up to the one that is given."""
        found = self.revisions([entity for entity in entities if entity.version > 1], path=path)
        return {entity.id: len(found[entity.id]) if entity.version > 1 else 1 for entity in entities}

    def revisions(self, entities: Collection[Entity], *, path: str = "") -> dict[str, list[Revision]]:
        """By id, the versions up to the one that is given, oldest first."""
        view, last = self._reading.view, {entity.id: entity.version for entity in entities}
        if view.whole:
            stored = self._reading.relational(path, lambda store: store.history(last))
            return {id: list(_every(own[: last[id]])) for id, own in stored.items()}
        ties = self._ties.history(last, path)

        def seen(store: RelationalReader) -> dict[str, list[Revision]]:
            stored = {id: own[: last[id]] for id, own in store.history(last).items()}
            moves = _Moves(store, stored.values(), view)
            return {id: _seen(own, ties, moves, view) for id, own in stored.items()}

        return self._reading.relational(path, seen)


def _every(stored: Stored) -> Iterator[Revision]:
    before = None
    for version, entity in stored:
        after = entity if entity.live else None
        yield Revision(
            version.version, version.change, version.recorded_at, version.merged_into, before, after
        )
        before = after


def _seen(
    stored: Stored, ties: Mapping[tuple[str, datetime], set[Tie]], moves: "_Moves", view: View
) -> list[Revision]:
    """Versions that look the same are one, which has the time of the first."""
    found: list[Revision] = []
    kept, kept_ties, kept_swayed, previous = None, None, False, None
    for version, entity in stored:
        after = shown(entity, view) if entity.live else None
        own_ties, swayed = ties.get((entity.id, version.recorded_at)), _swayed(entity, view)
        if (
            kept
            and after
            and own_ties == kept_ties
            and alike(kept, after, choices=not (swayed or kept_swayed))
        ):
            if kept_swayed and not swayed:
                found[-1], kept, kept_swayed = replace(found[-1], after=after), after, False
        elif kept or after:
            change, into = moves.change(version, previous, entity)
            found.append(Revision(len(found) + 1, change, version.recorded_at, into, kept, after))
            kept, kept_ties, kept_swayed = after, own_ties, swayed
        previous = entity
    return found


def _swayed(entity: Entity, view: View) -> bool:
    """Whether a source that is hidden now had a say in which of this version's values were chosen."""
    return any(origin.source in view.hidden_sources - entity.restricted for origin in entity.records)


class _Moves:
    """Words a change by the records that show. A hidden one that came or went makes no merge or split."""

    def __init__(self, store: RelationalReader, histories: Collection[Stored], view: View) -> None:
        self._hidden = view.hidden_sources
        wanted: dict[datetime, set[Origin]] = defaultdict(set)
        for stored in histories if self._hidden else ():
            for before, (version, entity) in zip([None, *(e for _, e in stored)], stored, strict=False):
                if self._in_doubt(version, before, entity):
                    wanted[version.recorded_at - _INSTANT].update(self._moved(entity, before))
                    wanted[version.recorded_at].update(self._moved(before, entity))
        self._holders = {time: store.holders(origins, time) for time, origins in wanted.items() if origins}

    def change(self, version: Version, before: Entity | None, after: Entity) -> tuple[str, str | None]:
        """The word, and the entity that this one was merged into."""
        gained, heirs = [], []
        if self._in_doubt(version, before, after):
            gained = self._holding(self._moved(after, before), version.recorded_at - _INSTANT)
            heirs = self._holding(self._moved(before, after), version.recorded_at)
        elif version.change != "updated":
            return version.change, version.merged_into
        if not self._moved(before, None):
            return "split" if gained else "created", None
        if self._moved(after, None):
            return "merged" if gained else "split" if heirs else "updated", None
        if heirs:
            return "merged", version.merged_into if version.merged_into in heirs else heirs[0]
        return "deleted", None

    def _in_doubt(self, version: Version, before: Entity | None, after: Entity) -> bool:
        records = (*after.records, *(before.records if before else ()))
        return version.change in ("merged", "split") and any(o.source in self._hidden for o in records)

    def _moved(self, one: Entity | None, other: Entity | None) -> dict[Origin, int]:
        return {o: life for o, life in _records_only_in(one, other).items() if o.source not in self._hidden}

    def _holding(self, records: dict[Origin, int], time: datetime) -> list[str]:
        holders = self._holders.get(time, {})
        return [
            holders[o].id for o, life in records.items() if o in holders and holders[o].records[o] == life
        ]


def _records_only_in(one: Entity | None, other: Entity | None) -> dict[Origin, int]:
    others = other.records if other else {}
    return {origin: life for origin, life in one.records.items() if others.get(origin) != life} if one else {}


def _values_only_in(one: Entity | None, other: Entity | None) -> list[Value]:
    known = {(name, v.value) for name, rivals in other.values.items() for v in rivals} if other else set()
    stated = sorted(one.values.items()) if one else ()
    return [value for name, rivals in stated for value in rivals if (name, value.value) not in known]
