"""What resolvers hand to each other: entities that load their edges and history together with their peers."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple, TypeVar

from clew.graphql.requests import Info, path_of
from clew.model.errors import InputError
from clew.model.filters import Direction
from clew.service.planning.edges import Identifier
from clew.service.planning.history import History, Revision
from clew.service.planning.reading import NOW, When
from clew.stores.relational import Entity, Origin, Value

Loaded = TypeVar("Loaded")


class Peers:
    """The entities at one place in a response. What is asked of one is loaded for all, in one step."""

    def __init__(self, ids: Collection[str], when: When = NOW) -> None:
        self.ids, self.when = ids, when
        self._entities: dict[str, Entity] | None = None
        self._answers: dict[Hashable, Any] = {}

    @classmethod
    def nodes(cls, entities: Collection[Entity], when: When = NOW) -> list["Node"]:
        """Makes peers of entities that are loaded already."""
        peers = cls([entity.id for entity in entities], when)
        peers._entities = {entity.id: entity for entity in entities}
        return [Node(entity, peers) for entity in entities]

    def once(self, question: Hashable, load: Callable[[], Loaded]) -> Loaded:
        """What `load` gave, or how it refused, when the first of the peers was asked this."""
        if question not in self._answers:
            try:
                self._answers[question] = load()
            except InputError as refusal:
                self._answers[question] = refusal
        answer: Loaded | InputError = self._answers[question]
        if isinstance(answer, InputError):
            raise answer.with_traceback(None)
        return answer

    def node(self, entity_id: str, info: Info) -> "Node":
        return Node(self._loaded(info)[entity_id], self)

    def version(self, entity: Entity, info: Info) -> int:
        if (reading := info.context.planner.reading).view.whole:
            return entity.version

        def load() -> dict[str, int]:
            return History(reading).numbers(self._loaded(info).values(), path=path_of(info))

        return self.once("version", load)[entity.id]

    def history(self, entity_id: str, info: Info) -> list["ResolvedVersion"]:
        def load() -> dict[str, list[ResolvedVersion]]:
            history = History(info.context.planner.reading)
            return _with_peers(history.revisions(self._loaded(info).values(), path=path_of(info)))

        return self.once("history", load)[entity_id]

    def origins(self, entity_id: str, info: Info) -> dict[tuple[str, str], "ResolvedVersion"]:
        """By property and value, the last version that added it."""

        def load() -> dict[tuple[str, str], ResolvedVersion]:
            history = self.history(entity_id, info)
            return {(value.property, value.value): own for own in history for value in own.revision.added}

        return self.once(("origins", entity_id), load)

    def identifiers(self, entity_id: str, info: Info) -> list[Identifier]:
        graph = info.context.planner.graph
        found = self.once(
            "identifiers", lambda: graph.identifiers(self.ids, when=self.when, path=path_of(info))
        )
        return found.get(entity_id, [])

    def edges(
        self, entity_id: str, info: Info, type_name: str | None, direction: Direction | None, part: slice
    ) -> list["ResolvedEdge"]:
        def load() -> dict[str, list[ResolvedEdge]]:
            found = info.context.planner.graph.edges(
                self.ids,
                part=part,
                type_name=type_name,
                direction=direction,
                when=self.when,
                path=path_of(info),
            )
            far_ends = Peers({e.node for edges in found.values() for e in edges if e.node}, self.when)
            return {id: [ResolvedEdge(*edge, far_ends) for edge in edges] for id, edges in found.items()}

        return self.once(("edges", type_name, direction, part.start, part.stop), load).get(entity_id, [])

    def _loaded(self, info: Info) -> dict[str, Entity]:
        if self._entities is None:
            ids = info.context.counted(self.ids)
            self._entities = info.context.planner.entities.load(ids, when=self.when, path=path_of(info))
        return self._entities


class Node(NamedTuple):
    entity: Entity
    peers: Peers


class ResolvedValue(NamedTuple):
    property: str
    value: str
    chosen: bool
    valid: bool
    edited: bool
    records: tuple[Origin, ...]
    node: Node


class ResolvedVersion(NamedTuple):
    version: int
    change: str
    recorded_at: datetime
    merged_into: str | None
    revision: Revision
    node: Node | None
    previous: Node | None


class ResolvedEdge(NamedTuple):
    type: str
    direction: Direction
    node: str | None
    placeholder: Identifier | None
    properties: tuple[tuple[str, str], ...]
    since: str | None
    until: str | None
    far_ends: Peers


def _with_peers(histories: dict[str, list[Revision]]) -> dict[str, list[ResolvedVersion]]:
    """The peers of a past version are the others that were recorded at its time."""
    by_time = defaultdict(list)
    for revision in (revision for history in histories.values() for revision in history):
        if revision.after:
            by_time[revision.recorded_at].append((revision.after, revision.version))
    nodes: dict[tuple[str, datetime], Node] = {}
    for time, numbered in by_time.items():
        peers = Peers.nodes([entity for entity, _ in numbered], When(time))
        peers[0].peers.once("version", partial(dict, ((entity.id, number) for entity, number in numbered)))
        nodes |= {(node.entity.id, time): node for node in peers}
    found = {}
    for id, history in histories.items():
        own = [nodes.get((id, revision.recorded_at)) for revision in history]
        found[id] = [
            ResolvedVersion(r.version, r.change, r.recorded_at, r.merged_into, r, node, previous)
            for r, node, previous in zip(history, own, [None, *own], strict=False)
        ]
    return found


def with_lineage(values: Iterable[Value], node: Node | None) -> list[ResolvedValue]:
    return [ResolvedValue(**vars(value), node=node) for value in values] if node else []


def window(first: int | None, skip: int) -> slice:
    if skip < 0 or (first or 0) < 0:
        raise InputError("`first` and `skip` cannot be negative.")
    return slice(skip, None if first is None else skip + first)
