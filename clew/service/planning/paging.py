"""Where a sorted list goes on. Each entity keeps the place that it had when the first page was read.

So no entity comes twice or is passed over, even if the value that it is sorted by changes. A cursor holds
only the offset of the first page and the last id. The values come from the entities' versions.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from clew.governance.gate import shown
from clew.model.errors import InputError
from clew.model.filters import AllOf, Filter, SortKey
from clew.service.planning.finding import Finding
from clew.service.planning.narrowing import among
from clew.service.planning.reading import Reading, bad_cursor
from clew.service.planning.sieve import texts
from clew.stores.columnar import Place

MOST_MOVED = 100_000


@dataclass(frozen=True)
class Resumption:
    start: int
    after: Place | None = None
    moved: Sequence[Place] = ()


def resumed(
    reading: Reading, finding: Finding, where: Filter, order: Sequence[SortKey], position: str, path: str
) -> Resumption:
    start, last_id = numbered(position)
    if not 0 < start <= reading.offset:
        raise bad_cursor()
    offsets = range(start + 1, reading.offset + 1)
    changed = []
    if offsets:
        since = among(id for offset in offsets for id in reading.changes.changed_ids(offset))
        changed = finding.table(lambda table: table.ids(AllOf((where, since))), path).to_list()
    if len(changed) > MOST_MOVED:
        raise InputError(
            f"Over {MOST_MOVED:,} entities of this list have changed since its first page. Start again."
        )
    places = _places(reading, {last_id, *changed}, order, start, path)
    if last_id not in places:
        raise bad_cursor()
    return Resumption(start, places[last_id], [places[id] for id in changed])


def numbered(position: str) -> tuple[int, str]:
    """A position that is a number and an id."""
    number, _, entity_id = position.partition(":")
    if not (number.isdecimal() and len(number) < 19 and entity_id):
        raise bad_cursor()
    return int(number), entity_id


def _places(
    reading: Reading, ids: Collection[str], order: Sequence[SortKey], start: int, path: str
) -> dict[str, Place]:
    """An entity that was not there at the start stands where it first appeared."""
    histories = reading.relational(path, lambda store: store.history(ids))
    began, places = reading.changes.recorded_at(start), {}
    for id, versions in histories.items():
        then = max(sum(version.recorded_at <= began for version, _ in versions) - 1, 0)
        gated = (shown(entity, reading.view) for _, entity in versions[then:] if entity.live)
        if entity := next(filter(None, gated), None):
            places[id] = Place(id, [texts(entity, key.column) for key in order])
    return places
