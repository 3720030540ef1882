"""Walks along edges."""

from collections.abc import Collection
from datetime import datetime

from clew.model.errors import InputError
from clew.model.filters import Direction
from clew.service.planning import edges
from clew.service.planning.edges import Edge
from clew.service.planning.entities import Entities
from clew.service.planning.reading import NOW, Reading, When
from clew.stores.graph import Key
from clew.stores.relational import Entity, Origin


class Graph:
    def __init__(self, reading: Reading, entities: Entities) -> None:
        self._reading, self._entities = reading, entities

    def edges(
        self,
        entities: Collection[Entity],
        *,
        type_name: str | None = None,
        direction: Direction | None = None,
        when: When = NOW,
        path: str = "",
    ) -> dict[str, list[Edge]]:
        """The edges of each entity that has any, by its id."""
        if type_name is not None and type_name not in self._reading.vocabulary.edges:
            known = ", ".join(self._reading.vocabulary.edges)
            raise InputError(f"There is no edge type {type_name!r}. The edge types are {known}.")
        found = []
        if direction is not Direction.IN:
            found += self._outgoing(entities, type_name, when.known, path)
        if direction is not Direction.OUT:
            found += self._incoming(entities, type_name, when.known, path)
        return edges.by_entity(found)

    def neighbours(
        self,
        ids: Collection[str],
        *,
        type_name: str | None = None,
        direction: Direction | None = None,
        when: When = NOW,
        path: str = "",
    ) -> dict[str, set[str]]:
        """By each id that has any, the ids at the far ends of its edges."""
        entities = self._entities.load(ids, when=when, path=path).values()
        found = self.edges(entities, type_name=type_name, direction=direction, when=when, path=path)
        far_ends = {entity: {edge.node for edge in own if edge.node} for entity, own in found.items()}
        return {entity: nodes for entity, nodes in far_ends.items() if nodes}

    def _outgoing(
        self, entities: Collection[Entity], type_name: str | None, as_of: datetime | None, path: str
    ) -> list[tuple[str, Edge]]:
        with self._reading.step(path, "graph"):
            stated = self._reading.stores.graph.links_from([entity.id for entity in entities], as_of)
            links = [link for link in stated if type_name in (None, link.type)]
            holders = self._reading.stores.graph.holders({link.to for link in links}, as_of)
        if links:
            with self._reading.step(path, "relational"):
                records = self._reading.stores.relational.holders({Origin(*link.to) for link in links}, as_of)
            holders += [
                (entity.id, Key(*origin)) for origin, entity in records.items() if origin in _known_as(entity)
            ]
        return edges.outgoing(links, holders)

    def _incoming(
        self, entities: Collection[Entity], type_name: str | None, as_of: datetime | None, path: str
    ) -> list[tuple[str, Edge]]:
        with self._reading.step(path, "graph"):
            holders = self._reading.stores.graph.identifiers([entity.id for entity in entities], as_of)
            holders += [(entity.id, Key(*origin)) for entity in entities for origin in _known_as(entity)]
            links = self._reading.stores.graph.links_to({key for _, key in holders}, as_of)
        return edges.incoming((link for link in links if type_name in (None, link.type)), holders)


def _known_as(entity: Entity) -> set[Origin]:
    """The records that edges lead to. One that has taken over another's id does not take its edges."""
    return {origin for origin, life in entity.records.items() if not life}
