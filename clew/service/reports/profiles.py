"""A subject's entity as the stores have it, seen without any restricted source."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

from clew.model.filters import Direction
from clew.model.visibility import View
from clew.service.planning import Planner
from clew.service.planning.entities import Entities
from clew.service.planning.graph import Graph
from clew.service.planning.history import History
from clew.service.reports.document import Edge, RecordName, Value
from clew.service.reports.subjects import Subject
from clew.stores.relational import Entity


@dataclass(frozen=True)
class Profile:
    type: str | None = None
    name: str | None = None
    values: tuple[Value, ...] = ()
    edges: tuple[Edge, ...] = ()
    parts: frozenset[str] = frozenset()
    """All that a reader can ever have had of it, by the read log's names."""


def profile_of(subject: Subject, foreign: Collection[tuple[str, str]], planner: Planner) -> Profile:
    """`foreign` are the properties, by source and name, that hold someone else's values."""
    view = View(subject.state.restricted | planner.reading.view.hidden_sources)
    reading = replace(planner.reading, view=view)
    entities, id = Entities(reading), subject.entity
    if id is None or not (stored := reading.relational(None, lambda store: store.entities([id], None))):
        return Profile()
    graph, parts = Graph(reading, entities), {"name", "records"}
    for revision in History(reading).revisions(stored.values())[id]:
        parts.update(revision.after.values if revision.after else ())
    edges = tuple(_edges(subject, graph, entities, id))
    parts.update(["edges"] * bool(edges), ["identifiers"] * bool(graph.identifiers([id])))
    profile = Profile(stored[id].type, edges=edges, parts=frozenset(parts))
    if (entity := entities.by_id(id)) is None or entity.id != id:
        return profile
    declared = reading.vocabulary.types[entity.type].properties
    return replace(profile, name=entity.name, values=tuple(_values(entity, list(declared), foreign)))


def _values(entity: Entity, order: list[str], foreign: Collection[tuple[str, str]]) -> Iterator[Value]:
    for name in dict.fromkeys([*order, *entity.values]):
        for own in entity.values.get(name, ()):
            records = [RecordName(**o._asdict()) for o in own.records if (o.source, name) not in foreign]
            if records or own.edited:
                yield Value(
                    property=name,
                    value=own.value,
                    chosen=own.chosen,
                    edited=own.edited,
                    records=tuple(records),
                )


def _edges(subject: Subject, graph: Graph, entities: Entities, id: str) -> Iterator[Edge]:
    """An edge that comes in is stated by someone else's record, so it gives no more than its type."""
    edges = graph.edges([id]).get(id, [])
    others = entities.load({edge.node for edge in edges if edge.node})
    alike: Counter[str] = Counter()
    for edge in edges:
        if edge.placeholder and subject.is_restricted_key(edge.placeholder.identifier):
            continue
        other, outward = others.get(edge.node or ""), edge.direction is Direction.OUT
        shown = Edge(
            type=edge.type,
            direction="out" if outward else "in",
            other_type=other.type if other else None,
            other_name=other.name if other and subject.public.shows(other.type, "name") else None,
            properties=dict(edge.properties) if outward else {},
            since=edge.since if outward else None,
            until=edge.until if outward else None,
        )
        alike[shown.model_dump_json()] += 1
    for text, count in sorted(alike.items()):
        yield Edge.model_validate_json(text).model_copy(update={"count": count})
