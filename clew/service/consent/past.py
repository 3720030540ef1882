"""Past versions, without what their records have since ceased to be covered for."""

from collections.abc import Collection, Iterable, Set
from dataclasses import dataclass, replace
from datetime import datetime
from functools import reduce
from operator import or_
from typing import Any, TypeVar

from clew.model import clues
from clew.model.consent import NOTHING, Mask
from clew.model.visibility import Consenting
from clew.stores.relational import Entity, Origin, RelationalReader, Version

Name = TypeVar("Name")


@dataclass(frozen=True)
class Narrowed:
    """The relational store's reader, for each question whose answer can be a past version."""

    reader: RelationalReader
    consent: Consenting
    hidden_sources: frozenset[str]

    def entities(self, ids: Collection[str], as_of: datetime | None) -> dict[str, Entity]:
        found = self.reader.entities(ids, as_of)
        return self._narrowed(found) if as_of else found

    def holders(self, origins: Collection[Origin], as_of: datetime | None) -> dict[Origin, Entity]:
        found = self.reader.holders(origins, as_of)
        return self._narrowed(found) if as_of else found

    def last_holders(self, origins: Collection[Origin], as_of: datetime | None) -> dict[Origin, Entity]:
        return self._narrowed(self.reader.last_holders(origins, as_of))

    def history(self, ids: Collection[str]) -> dict[str, list[tuple[Version, Entity]]]:
        stored = self.reader.history(ids)
        found = self._narrowed({(id, e.version): e for id, own in stored.items() for _, e in own[:-1]})
        return {id: [(v, found.get((id, e.version), e)) for v, e in own] for id, own in stored.items()}

    def __getattr__(self, name: str) -> Any:
        return getattr(self.reader, name)

    def _narrowed(self, found: dict[Name, Entity]) -> dict[Name, Entity]:
        now = self._now(found.values()) if found else {}

        def narrowed(entity: Entity) -> Entity:
            then = entity.coverage(self.consent.column)
            seen = ((o, life) for o, life in entity.records.items() if o.source not in self.hidden_sources)
            losses = (then.records[o] - now.get((o, life), NOTHING) for o, life in seen)
            if not (lost := reduce(or_, losses, NOTHING)):
                return entity
            return replace(entity, read_coverage=lambda column: then.without(lost))

        return {name: narrowed(entity) for name, entity in found.items()}

    def _now(self, entities: Iterable[Entity]) -> dict[tuple[Origin, int], Mask]:
        """By record and life. One that has gone has lost every grant, and keeps every objection."""
        column, wanted = self.consent.column, {life for e in entities for life in e.records.items()}
        holders = self.reader.holders({origin for origin, _ in wanted}, None)
        now = {(o, e.records[o]): e.coverage(column).records[o] for o, e in holders.items()}
        if not self.consent.default or not (gone := {origin for origin, _ in wanted - now.keys()}):
            return now
        last = self.reader.last_holders(gone, None)
        heirs = self._heirs({entity.id for entity in last.values()})
        withdrawn = self.consent.withdrawn([clues.Origin(*o, e.records[o]) for o, e in last.items()])
        for (origin, entity), own in zip(last.items(), withdrawn, strict=True):
            left = entity.coverage(column).records[origin] & heirs[entity.id].coverage(column).shared()
            now[origin, entity.records[origin]] = left - own
        return now

    def _heirs(self, ids: set[str], passed: Set[str] = frozenset()) -> dict[str, Entity]:
        """The latest version of each, or of the entity that it has gone into since."""
        found = self.reader.entities(ids, None)
        onward = {id: entity.merged_into for id, entity in found.items() if entity.merged_into}
        reached = self._heirs(ahead, passed | ids) if (ahead := set(onward.values()) - passed) else {}
        return found | {id: reached[into] for id, into in onward.items() if into in reached}
