"""Versions that were written before the last change of policy, read without what the policies hide now."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache, partial
from typing import Any

from clew.clean.detection import Probe, masked
from clew.clean.detection.finders import Hint
from clew.hub.entries import Load, Remap, Retrain
from clew.hub.policies import Rulebook, hiding, key_columns
from clew.hub.state import JournalState
from clew.model.mapping import Mapping
from clew.model.policies import WITHHELD
from clew.stores.graph import Link
from clew.stores.relational import Entity, Origin, RelationalReader, Value, Version

# Its mark is not the present's, so that the version which a policy makes is a change, and streams get it.
_withheld = partial(masked, mark=WITHHELD)


class Past:
    """`since` is when the entities first reflected the policies. What was current then hides enough."""

    def __init__(self, state: JournalState, since: datetime) -> None:
        self._state, self.since, self._rulebook = state, since, Rulebook.of(state)
        self._mappings: dict[str, list[Mapping]] = defaultdict(list)
        for logged in state.outline.notable:
            if isinstance(logged.entry, Load | Remap | Retrain):
                for source, mapping in logged.entry.mappings.items():
                    self._mappings[source].append(mapping)
        self._probes, self._key_probes = cache(self._for_property), cache(self._for_key)

    def covers(self, known: datetime | None) -> bool:
        return known is not None and known < self.since

    def reader(self, reader: RelationalReader) -> "_Reader":
        return _Reader(reader, self)

    def entity(self, entity: Entity) -> Entity:
        name, types = entity.name, self._state.vocabulary.types
        if name and name != entity.founder.id:
            parts = "name", *(types[entity.type].display if entity.type in types else ())
            probes = (self._of(entity.records, entity.type, part) for part in parts)
            name = _withheld(name, set().union(*probes))
        return replace(entity, name=name, read_values=partial(self._values, entity))

    def versions(self, stored: list[tuple[Version, Entity]]) -> list[tuple[Version, Entity]]:
        ended = sum(version.recorded_at <= self.since for version, _ in stored[1:])
        return [(version, self.entity(entity)) for version, entity in stored[:ended]] + stored[ended:]

    def key(self, identifier: str, value: str) -> str:
        return _withheld(value, self._key_probes(identifier))

    def link(self, link: Link) -> Link:
        stated = json.loads(link.properties or "{}")
        shown = {
            name: text and _withheld(text, self._for_edge(link.source, name)) for name, text in stated.items()
        }
        return link._replace(
            value=self.key(link.identifier, link.value), properties=link.properties and json.dumps(shown)
        )

    def _values(self, entity: Entity) -> dict[str, tuple[Value, ...]]:
        def shown(value: Value) -> Value:
            probes = self._of(entity.records if value.edited else value.records, entity.type, value.property)
            return replace(value, value=_withheld(value.value, probes))

        return {name: tuple(map(shown, rivals)) for name, rivals in entity.values.items()}

    def _of(self, records: Iterable[Origin], type_name: str, name: str) -> set[Probe]:
        return {probe for origin in records for probe in self._probes(origin.source, type_name, name)}

    def _for_property(self, source: str, type_name: str, name: str) -> list[Probe]:
        """A part of a name or an address has no column of its own, and may have come from any."""
        probes = self._rulebook.property(source, type_name, name)
        for mapping in self._mappings.get(source, ()):
            own = [c for c, targets in mapping.columns.items() if any(t.property == name for t in targets)]
            found = self._in(source, mapping, own or mapping.columns)
            probes += found if own else [p._replace(hint=min(p.hint, Hint.PROSE)) for p in found]
        return list(set(probes))

    def _for_key(self, identifier: str) -> list[Probe]:
        return [
            probe
            for source, mappings in self._mappings.items()
            for mapping in mappings
            for name, column in key_columns(mapping)
            if name == identifier and name not in self._mappings
            for probe in self._in(source, mapping, [column])
        ]

    def _for_edge(self, source: str, name: str) -> list[Probe]:
        return [
            probe
            for mapping in self._mappings.get(source, ())
            for edge in mapping.edges
            if name in edge.properties
            for probe in self._in(source, mapping, [edge.properties[name]])
        ]

    def _in(self, source: str, mapping: Mapping, columns: Iterable[str]) -> list[Probe]:
        """For these columns, and for those that their SQL may read."""
        read = set(columns)
        for name, sql in reversed(mapping.computed.items()):
            if name in read:
                known = (*self._state.columns(source), *mapping.computed)
                read |= {column for column in known if column.lower() in sql.lower()}
        return hiding(self._rulebook.column(source, column, mapping) for column in read)


@dataclass(frozen=True)
class _Reader:
    """The relational store's reader, for each question whose answer can show a past version's values."""

    reader: RelationalReader
    past: Past

    def entities(self, ids: Collection[str], as_of: datetime | None) -> dict[str, Entity]:
        found = self.reader.entities(ids, as_of)
        return {id: self.past.entity(e) for id, e in found.items()} if self.past.covers(as_of) else found

    def holders(self, origins: Collection[Origin], as_of: datetime | None) -> dict[Origin, Entity]:
        found = self.reader.holders(origins, as_of)
        return {o: self.past.entity(e) for o, e in found.items()} if self.past.covers(as_of) else found

    def last_holders(self, origins: Collection[Origin], as_of: datetime | None) -> dict[Origin, Entity]:
        return {o: self.past.entity(e) for o, e in self.reader.last_holders(origins, as_of).items()}

    def history(self, ids: Collection[str]) -> dict[str, list[tuple[Version, Entity]]]:
        return {id: self.past.versions(stored) for id, stored in self.reader.history(ids).items()}

    def __getattr__(self, name: str) -> Any:
        return getattr(self.reader, name)
