"""Entities by id or by record, at any time."""

from collections.abc import Collection

from clew.service.planning.reading import NOW, Reading, When
from clew.stores.relational import Entity, Origin, Version


class Entities:
    def __init__(self, reading: Reading) -> None:
        self._reading = reading

    def by_id(self, entity_id: str, *, when: When = NOW, path: str = "") -> Entity | None:
        """The live entity that an id leads to, however old the id is."""
        seen: set[str] = set()
        next_id: str | None = entity_id
        while next_id and next_id not in seen:
            seen.add(next_id)
            found = self.load([next_id], when=when, path=path).get(next_id)
            if found is None or found.live:
                return found
            heir = self.by_origin(found.founder, when=when, path=path)
            if heir and heir.records[found.founder] == found.founder_life:  # or it is someone else's id now
                return heir
            next_id = found.merged_into
        return None

    def by_origin(self, origin: Origin, *, when: When = NOW, path: str = "") -> Entity | None:
        """The entity that holds a record."""
        with self._reading.step(path, "relational"):
            return self._reading.stores.relational.holders([origin], when.known).get(origin)

    def load(self, ids: Collection[str], *, when: When = NOW, path: str = "") -> dict[str, Entity]:
        with self._reading.step(path, "relational"):
            return self._reading.stores.relational.entities(ids, when.known)

    def history(self, entities: Collection[Entity], *, path: str = "") -> dict[str, list[Version]]:
        """The versions of each entity, up to the one that is given."""
        with self._reading.step(path, "relational"):
            found = self._reading.stores.relational.history([entity.id for entity in entities])
        return {entity.id: found[entity.id][: entity.version] for entity in entities}
