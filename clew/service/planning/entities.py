"""Entities by id or by record, at any time, as the view shows them."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from functools import partial, reduce
from operator import and_
from typing import TypeVar

from clew.governance.gate import shown
from clew.model.consent import ALL, Coverage
from clew.model.visibility import View
from clew.service.planning.reading import NOW, Reading, StoreName, When
from clew.stores.relational import Entity, Origin, RelationalReader

Name = TypeVar("Name", str, Origin)


class Entities:
    def __init__(self, reading: Reading) -> None:
        self._reading = reading

    def by_id(self, entity_id: str, *, when: When = NOW, path: str = "") -> Entity | None:
        return self.by_ids([entity_id], when=when, path=path).get(entity_id)

    def by_ids(self, ids: Collection[str], *, when: When = NOW, path: str = "") -> dict[str, Entity]:
        """The live entity that each id leads to, however old the id is."""
        found = self._stored(ids, when, path)
        if retired := {id: entity for id, entity in found.items() if not entity.live}:
            found |= self._heirs(retired, when, path)
        return self._live(found, when, path)

    def by_origin(self, origin: Origin, *, when: When = NOW, path: str = "") -> Entity | None:
        return self.by_origins([origin], when=when, path=path).get(origin)

    def by_origins(
        self, origins: Collection[Origin], *, when: When = NOW, path: str = ""
    ) -> dict[Origin, Entity]:
        """The entity that holds each record."""
        view = self._reading.view
        unknown = view.hidden_sources | view.widest.veiled_sources
        known = [origin for origin in origins if origin.source not in unknown]
        if not when.valid:
            return self._live(self._unveiled(self._holders(known, when, path)), when, path)
        last = self._unveiled(
            self._reading.relational(path, lambda store: store.last_holders(known, when.known))
        )
        found = self.by_ids({entity.id for entity in last.values()}, when=when, path=path)
        return {origin: found[entity.id] for origin, entity in last.items() if entity.id in found}

    def load(self, ids: Collection[str], *, when: When = NOW, path: str = "") -> dict[str, Entity]:
        """The latest version of each id at that time, live or not."""
        return self._gated(self._stored(ids, when, path).values(), when, path)

    def scan(
        self, type_name: str | None, *, path: str = "", instead_of: StoreName | None = None
    ) -> Iterator[list[Entity]]:
        """Every live entity, in no order that means anything. It is one step, recorded when it ends."""
        with self._reading.step(path, "relational", instead_of):
            for entities in self._reading.stores.relational.scan(type_name):
                if gated := self._gated(entities, NOW, path):
                    yield list(gated.values())

    def _unveiled(self, holders: dict[Origin, Entity]) -> dict[Origin, Entity]:
        """A record whose id is a personal value is only found by it if it is covered for that."""
        if not (consent := self._reading.view.consent):
            return holders
        views = {o: consent.view(e.coverage(consent.column).records[o]) for o, e in holders.items()}
        return {o: entity for o, entity in holders.items() if o.source not in views[o].veiled_sources}

    def _live(self, found: dict[Name, Entity], when: When, path: str) -> dict[Name, Entity]:
        gated = self._gated(found.values(), when, path)
        return {name: seen for name, e in found.items() if (seen := gated.get(e.id)) and seen.live}

    def _stored(self, ids: Collection[str], when: When, path: str) -> dict[str, Entity]:
        """Not yet gated, but without the retired ids that the view had no sight of."""

        def read(store: RelationalReader) -> dict[str, Entity]:
            found = store.entities(ids, when.known)
            if self._reading.view.hidden_sources and (retired := [e for e in found.values() if not e.live]):
                for entity, seen in zip(retired, self._as_retired(store, retired), strict=True):
                    if seen:
                        found[entity.id] = seen
                    else:
                        del found[entity.id]
            return found

        return self._reading.relational(path, read)

    def _as_retired(self, store: RelationalReader, retired: list[Entity]) -> Iterator[Entity | None]:
        """None for an entity that was hidden when it ended. One that went into a hidden one just ended."""
        ids = {id for entity in retired for id in (entity.id, entity.merged_into) if id}
        versions, view = store.history(ids), self._reading.view
        for entity in retired:
            own = versions[entity.id][: entity.version]
            (ending, _), last = own[-1], next((e for _, e in reversed(own) if e.live), None)
            heirs = [
                e
                for v, e in versions.get(entity.merged_into or "", ())
                if v.recorded_at <= ending.recorded_at
            ]
            if not last or not shown(last, view):
                yield None
            else:
                yield entity if not heirs or shown(heirs[-1], view) else replace(entity, merged_into=None)

    def _holders(self, origins: Collection[Origin], when: When, path: str) -> dict[Origin, Entity]:
        return self._reading.relational(path, lambda store: store.holders(origins, when.known))

    def _heirs(self, retired: dict[str, Entity], when: When, path: str) -> dict[str, Entity]:
        """For each old id, the entity that has its founding record, or else the one that it went into."""
        heirs: dict[str, Entity] = {}
        passed = {(id, id) for id in retired}
        while retired:
            holders = self._holders({entity.founder for entity in retired.values()}, when, path)
            onward = {}
            for id, entity in retired.items():
                heir = holders.get(entity.founder)
                # With another life, it is someone else's id now.
                if (
                    heir
                    and heir.records[entity.founder] == entity.founder_life
                    and shown(heir, self._reading.view)
                ):
                    heirs[id] = heir
                elif entity.merged_into and (id, entity.merged_into) not in passed:
                    onward[id] = entity.merged_into
            passed.update(onward.items())
            stored = self._stored(set(onward.values()), when, path) if onward else {}
            reached = {id: stored[into] for id, into in onward.items() if into in stored}
            heirs |= {id: entity for id, entity in reached.items() if entity.live}
            retired = {id: entity for id, entity in reached.items() if not entity.live}
        return heirs

    def _gated(self, entities: Iterable[Entity], when: When, path: str) -> dict[str, Entity]:
        found, view = {entity.id: entity for entity in entities}, self._reading.view
        if when.valid:
            whole = self._reading.relational(path, lambda store: _with_gone_records(store, found, when, view))
            live = [entity for entity in whole if shown(entity, view)]
            found = {id: entity for id, entity in found.items() if not entity.live}
            with self._reading.step(path, "relational", from_log=True):
                held = self._reading.valid_at(live, when) if live else {}
            found |= {e.id: replace(held[e.id], read_coverage=e.read_coverage) for e in live if e.id in held}
        if view.whole:
            return found
        return {id: seen for id, entity in found.items() if (seen := shown(entity, view))}


def _with_gone_records(
    store: RelationalReader, entities: dict[str, Entity], when: When, view: View
) -> list[Entity]:
    """A record that was deleted, or has ceased to hold, still speaks of the past of its last entity.

    Its values will be chosen again, so it is covered only for what all its records are.
    """
    versions = store.history([id for id, entity in entities.items() if entity.version > 1])
    gone = {
        o for id, own in versions.items() for _, e in own for o in e.records if o not in entities[id].records
    }
    records = {id: dict(entity.records) for id, entity in entities.items()}
    holders = {id: [entity] for id, entity in entities.items()}
    for origin, last in (store.last_holders(gone, when.known) if gone else {}).items():
        if last.id in records:
            records[last.id][origin] = last.records[origin]
            holders[last.id].append(last)

    def shared(id: str, column: str) -> Coverage:
        stated = (own for entity in holders[id] for own in entity.coverage(column).records.items())
        masks = (mask for (source, _), mask in stated if source not in view.hidden_sources)
        return Coverage.alike(reduce(and_, masks, ALL), records[id])

    return [
        replace(entity, live=True, records=records[id], read_coverage=partial(shared, id))
        for id, entity in entities.items()
        if records[id] and not entity.merged_into
    ]
