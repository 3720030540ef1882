"""Finds the entities that a write moved into or out of a filter on edges without changing them."""

from bisect import bisect_right
from collections.abc import Collection, Iterator, Sequence

from clew.model.filters import Direction, Filter, Related, leaves
from clew.service.events.changes import PATH, Change, Ending, Kind, Run, changes_of
from clew.service.events.positions import RIPPLE, Position
from clew.service.planning import Planner
from clew.service.planning.reading import When
from clew.service.planning.sieve import passing
from clew.stores.cache import DECODED

TESTED_TOGETHER = 5_000
GIVEN_TOGETHER = 200
_ID_BYTES = 70
_BACK = {Direction.OUT: Direction.IN, Direction.IN: Direction.OUT, None: None}


def within_reach(
    planner: Planner, where: Filter, changed: Collection[str], times: Sequence[When]
) -> set[str]:
    """The changed entities, and all whose test could have looked at one of them at one of those times."""
    reached = set(changed)
    for related in {leaf for leaf in leaves(where) if isinstance(leaf, Related)}:
        far_ends = within_reach(planner, related.node, changed, times) if related.node else changed
        for when in times:
            near_ends = planner.graph.neighbours(
                far_ends, type_name=related.type, direction=_BACK[related.direction], when=when, path=PATH
            )
            reached.update(*near_ends.values())
    return reached


def ripples(planner: Planner, type_name: str | None, where: Filter, ending: Ending) -> Iterator[Run]:
    """As changes that leave each entity as it was. They follow the write's own, in the order of their ids."""
    reading, run = planner.reading, Run(ending.recorded_at, [])
    if (turned := DECODED.get(key := (reading.epoch, ending.offset, reading.view, type_name, where))) is None:
        changed = _changed(planner, ending)
        tested = sorted(within_reach(planner, where, changed, (run.earlier, run.later)))
        turned = [
            id
            for start in range(0, len(tested), TESTED_TOGETHER)
            for id in _turned(planner, type_name, where, run, tested[start : start + TESTED_TOGETHER])
        ]
        own = changes_of(planner, run, 0, moved) if (moved := sorted(changed.intersection(turned))) else ()
        turned = sorted(set(turned) - {change.position.id for change in own})
        if len(tested) > GIVEN_TOGETHER:  # so that each page need not find them all again
            DECODED.keep(key, turned, _ID_BYTES * len(turned))

    def place(id: str) -> Position:
        return Position(ending.offset - 1, RIPPLE + id)

    first, last = (bisect_right(turned, bound, key=place) for bound in (ending.after, ending.until))
    for start in range(first, last, GIVEN_TOGETHER):
        ids = turned[start : min(start + GIVEN_TOGETHER, last)]
        found = planner.entities.load(ids, when=run.later, path=PATH)
        yield Run(
            run.recorded_at, [Change(place(id), Kind.UPDATED, found[id], found[id], None) for id in ids]
        )


def _changed(planner: Planner, ending: Ending) -> set[str]:
    log, offset, ids = planner.reading.changes, ending.offset, set()
    while offset and log.recorded_at(offset) == ending.recorded_at:
        ids.update(log.changed_ids(offset))
        offset -= 1
    return ids


def _turned(planner: Planner, type_name: str | None, where: Filter, run: Run, ids: list[str]) -> set[str]:
    """Of those that were there before and after, the ones that pass at just one of the two times."""
    loaded = planner.entities.load(ids, when=run.earlier, path=PATH).values()
    before = [entity for entity in loaded if entity.live and type_name in (None, entity.type)]
    if not before:
        return set()
    after = planner.entities.load([entity.id for entity in before], when=run.later, path=PATH)
    passed = passing(planner.reading, before, where, run.earlier)
    passes = passing(planner.reading, after.values(), where, run.later)
    return (passed ^ passes) & after.keys()
