"""Turns changes into the events of one type and filter."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Generic, TypeVar

from clew.model.filters import Filter, Related, leaves
from clew.service.events.changes import Kind, Run, Stretch
from clew.service.events.positions import Position
from clew.service.events.ripples import ripples
from clew.service.planning import Planner
from clew.service.planning.reading import When
from clew.service.planning.sieve import passing
from clew.stores.relational import Entity

Shown = TypeVar("Shown", covariant=True)
Other = TypeVar("Other")


@dataclass(frozen=True)
class Event(Generic[Shown]):
    kind: Kind
    id: str
    type: str
    entity: Shown | None
    """As the change left it, or None if it is no longer in the filtered list."""
    merged_into: str | None
    recorded_at: datetime
    cursor: str

    def showing(self, entity: Other | None) -> "Event[Other]":
        return Event(self.kind, self.id, self.type, entity, self.merged_into, self.recorded_at, self.cursor)


@dataclass(frozen=True)
class Selection:
    type_name: str | None
    where: Filter | None

    @classmethod
    def of(cls, planner: Planner, type_name: str | None, where: Filter | None) -> "Selection":
        """Raises InputError unless both fit the vocabulary."""
        type_name = None if type_name is None else planner.vocabulary.type_named(type_name)
        return cls(type_name, None if where is None else planner.lists.checked(type_name, where))

    def has(self, *kinds: type[Filter]) -> bool:
        """Whether the filter has a condition of such a kind."""
        return any(isinstance(part, kinds) for part in leaves(self.where)) if self.where else False

    def runs(self, planner: Planner, stretch: Stretch) -> Iterator[Run]:
        """Every change in the stretch that can be an event, in order."""
        for part in stretch.parts:
            if isinstance(part, Run):
                yield part
            elif self.where and self.has(Related):
                yield from ripples(planner, self.type_name, self.where, part)

    def events(self, planner: Planner, run: Run) -> Iterator[tuple[Position, Event[Entity]]]:
        """Whoever applies them to the filtered list as it was before the run has the list as it is after."""
        now_in = self._passing(planner, (change.after for change in run.changes), run.later)
        others = (change.before for change in run.changes if change.position.id not in now_in)
        was_in = self._passing(planner, others, run.earlier)
        for change in run.changes:
            id = (change.after or change.before or change.position).id
            leaving = Kind.LEFT if change.after else change.kind
            if change.after and id in now_in:
                kind, type_name, entity = change.kind, change.after.type, change.after
            elif change.before and id in was_in:
                kind, type_name, entity = leaving, change.before.type, None
            elif types := [name for name in change.taken_from if self.type_name in (None, name)]:
                kind, type_name, entity = leaving, types[0], None
            else:
                continue
            cursor = change.position.cursor(planner.reading)
            yield (
                change.position,
                Event(kind, id, type_name, entity, change.merged_into, run.recorded_at, cursor),
            )

    def _passing(self, planner: Planner, entities: Iterable[Entity | None], when: When) -> set[str]:
        of_type = [entity for entity in entities if entity and self.type_name in (None, entity.type)]
        if self.where is None or not of_type:
            return {entity.id for entity in of_type}
        return passing(planner.reading, of_type, self.where, when)
