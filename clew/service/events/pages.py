"""Events a page at a time, for those who poll."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Generic

from clew.model.filters import read_filter
from clew.model.vocabulary import Vocabulary
from clew.service.events.changes import BATCH_COST, PATH, ChangeReader, Run
from clew.service.events.positions import Position
from clew.service.events.selection import Event, Selection, Shown
from clew.service.planning import Planner
from clew.service.planning.reading import MOST_IN_PAGE, check_range
from clew.stores.relational import Entity

# A page ends after looking at this many changes, so that a narrow filter cannot make it read the whole log.
MOST_EXAMINED = 20_000


@dataclass(frozen=True)
class Page(Generic[Shown]):
    events: list[Event[Shown]]
    cursor: str
    """Where the next page starts."""
    has_more: bool
    """The log goes on. Even an empty page can have more."""


def read_page(
    planner: Planner,
    selection: Selection,
    after: str | None,
    first: int,
    until: str | None = None,
    reader: ChangeReader | None = None,
) -> Page[Entity]:
    """The events that follow the cursor `after`, up to the cursor `until`. None is the present."""
    check_range("first", first, MOST_IN_PAGE)
    reached, end = Position.of(after, planner.reading), Position.of(until, planner.reading)
    with planner.reading.discreetly(PATH):
        return _page(planner, selection, reached, end, first, reader or ChangeReader())


def _page(
    planner: Planner, selection: Selection, reached: Position, end: Position, first: int, reader: ChangeReader
) -> Page[Entity]:
    reading = planner.reading
    events: list[Event[Entity]] = []
    left, last_time = MOST_EXAMINED, None
    for run in _runs(planner, selection, reached, end, first + 1, reader):
        left -= BATCH_COST * (run.recorded_at != last_time)
        if left <= 0:
            return Page(events, reached.cursor(reading), True)
        examined, last_time = run.changes[:left], run.recorded_at
        for _, event in selection.events(planner, replace(run, changes=examined)):
            if len(events) == first:
                return Page(events, events[-1].cursor if events else reached.cursor(reading), True)
            events.append(event)
        reached, left = examined[-1].position, left - len(examined)
        if len(examined) < len(run.changes):
            return Page(events, reached.cursor(reading), True)
    return Page(events, end.cursor(reading), False)


def poll(
    planner: Planner,
    type_name: str | None,
    where: object,
    after: str | None,
    first: int,
    until: str | None = None,
    reader: ChangeReader | None = None,
) -> Page[dict[str, Any]]:
    """As `read_page`, in plain data. An entity has a text or a list for each property, and its `records`."""
    selection = Selection.of(planner, type_name, None if where is None else read_filter(where))
    page = read_page(planner, selection, after, first, until, reader)
    events = [
        event.showing(as_data(event.entity, planner.vocabulary) if event.entity else None)
        for event in page.events
    ]
    return Page(events, page.cursor, page.has_more)


def _runs(
    planner: Planner, selection: Selection, after: Position, until: Position, size: int, reader: ChangeReader
) -> Iterator[Run]:
    """The first stretch is enough if every change is an event. The next ones grow."""
    while after < until:
        stretch = reader.stretch(planner, after, until, size)
        yield from selection.runs(planner, stretch)
        after, size = stretch.end, min(2 * size, MOST_IN_PAGE)


def as_data(entity: Entity, vocabulary: Vocabulary) -> dict[str, Any]:
    declared = vocabulary.types[entity.type].properties if entity.type in vocabulary.types else {}
    data: dict[str, Any] = {"id": entity.id, "type": entity.type, "name": entity.name}
    for name in sorted(entity.values.keys() - {"name"}):
        if texts := entity.chosen(name):
            data[name] = texts if name in declared and declared[name].many else texts[0]
    return data | {"records": [origin._asdict() for origin in entity.records]}
