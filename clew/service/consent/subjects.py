"""Finds the records that a grant or a withdrawal is about."""

from contextlib import suppress
from dataclasses import dataclass

import polars as pl

from clew.hub.changelog import ChangeLog
from clew.hub.state import JournalState
from clew.model.clues import Origin, origin_frame
from clew.model.errors import NotFoundError
from clew.model.visibility import EVERYTHING, View
from clew.service.lookup import find_entity


@dataclass(frozen=True)
class Subject:
    entity: str | None
    type: str | None
    records: tuple[Origin, ...]
    """The one that was named comes first, and else one that shows. Hidden ones are among the rest."""
    is_live: bool


def find_subject(state: JournalState, log: ChangeLog, name: str, view: View) -> Subject:
    """A record that has gone stands for itself, and for the entity that it was last in."""
    source, colon, record_id = name.partition(":")
    try:
        found = find_entity(log, name, view)
    except NotFoundError:
        if not colon or source in view.hidden_sources | view.veiled_sources:
            raise
        if (clues := state.clues(source, pl.Series([record_id]))).is_empty():
            raise NotFoundError(f"There is no record {name}. Give an id or SOURCE:ID.") from None
        return _with_heirs(log, Origin(source, record_id, clues["life"][-1]))
    every = find_entity(log, found.id, EVERYTHING).records
    return Subject(found.id, found.type, tuple(dict.fromkeys(found.records + every)), is_live=True)


def _with_heirs(log: ChangeLog, origin: Origin) -> Subject:
    for entity in log.versions_with(origin_frame([origin])).links.filter(**origin._asdict())["entity"][-1:]:
        with suppress(NotFoundError):
            found = find_entity(log, entity, EVERYTHING)
            return Subject(found.id, found.type, (origin, *found.records), is_live=False)
    return Subject(None, None, (origin,), is_live=False)
