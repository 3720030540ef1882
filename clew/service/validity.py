"""Entities as they held at a time, chosen again from what their records said of that time."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from datetime import datetime
from operator import attrgetter

import numpy as np
import polars as pl

from clew.hub.assembly import Assembled, Assembly
from clew.hub.edits import edited_values
from clew.hub.log import Logged
from clew.hub.policies import Rulebook
from clew.hub.records import clean_clues
from clew.hub.rows import ABSENT
from clew.hub.state import JournalState
from clew.hub.timeline import holding, microseconds, upserts
from clew.model.changes import ENTITIES, ChangeBatch
from clew.model.clues import ORIGIN
from clew.service.planning.reading import When
from clew.service.storage import Storage
from clew.stores.batch import Batch
from clew.stores.relational import Entity, pages


def valid_at(
    storage: Storage, entities: Collection[Entity], when: When, offset: int | None = None
) -> dict[str, Entity]:
    """Takes live entities as known at `when.known`, and leaves out those of which no record held.

    `offset` is the one in the change log at which they were read. The answer is not gated.
    """
    if when.valid is None or not entities:
        return {entity.id: entity for entity in entities}
    runs, head = storage.changes.entries(), storage.journal.state()
    last = min(len(runs) if offset is None else offset, _count_until(runs, when.known))
    state = head.at(runs[last - 1].entry.totals.resolved)
    listed = sorted(entities, key=attrgetter("id"))
    rulebook = Rulebook(state, head.policies)
    records = clean_clues(
        _held(listed, state, microseconds(when.valid)), state, stopping=True, rulebook=rulebook
    )
    # A life is another's if the source has reused the id, and a row of mixed types may have had another.
    places = {(*o, life, e.type): place for place, e in enumerate(listed) for o, life in e.records.items()}
    named = records.origins[[*ORIGIN, "type"]].iter_rows()
    owners = np.array([places.get(origin, ABSENT) for origin in named], np.int64)
    held = np.unique(owners[owners != ABSENT])
    if not len(held):
        return {}

    made = _count_until(state.entries, when.valid)  # like a clue that says no more, an edit holds from then
    edits = {
        field: frame.filter(pl.col("offset") <= made)
        for field, frame in edited_values(state, records, rulebook).items()
    }
    restricted = state.restricted | head.restricted
    versions = _versions([listed[place] for place in held])
    owners = np.where(owners == ABSENT, ABSENT, held.searchsorted(owners))
    assembly = Assembly(versions, owners, records, edits, state.vocabulary, restricted)
    found = (entity for batch in assembly.batches() for entity in _entities(batch, when.valid, restricted))
    return {entity.id: entity for entity in found}


def _count_until(entries: Sequence[Logged[object]], moment: datetime | None) -> int:
    return len(entries) if moment is None else bisect_right(entries, moment, key=attrgetter("recorded_at"))


def _held(entities: list[Entity], state: JournalState, at: int) -> Iterator[tuple[str, pl.DataFrame]]:
    ids = defaultdict(list)
    for entity in entities:
        for origin in entity.records:
            ids[origin.source].append(origin.id)
    for source, own in ids.items():
        yield source, upserts(holding(state.clues(source, pl.Series(own)), at))


def _versions(entities: list[Entity]) -> pl.DataFrame:
    rows = [
        (e.id, e.version, "updated", e.type, None, True, None, *e.founder, e.founder_life) for e in entities
    ]
    return pl.DataFrame(rows, ENTITIES, orient="row")


def _entities(assembled: Assembled, moment: datetime, restricted: frozenset[str]) -> Iterator[Entity]:
    """By way of the relational store's pages, so that they read just as stored ones do."""
    batch = Batch.of(ChangeBatch(0, moment, assembled.changes, assembled.properties, restricted))
    written = pages.Written.of(moment, batch.values.properties, restricted)
    encoded = [pages.Page(content, written) for content in pages.encode(batch)]
    for number in range(batch.entities.height):
        page, row = divmod(number, pages.PAGE_ENTITIES)
        yield encoded[page].entity(row)
