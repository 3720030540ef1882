"""Turns what a steward asks for into a checked journal entry that names records, and describes entries."""

from collections.abc import Sequence
from datetime import UTC, datetime
from difflib import get_close_matches
from pathlib import Path

import polars as pl

from clew.hub.changelog import Head
from clew.hub.edits import clean_edits
from clew.hub.entries import Act, Edit, Extend, JournalEntry, Load, Merge, Remap, Split, Undo
from clew.hub.journal import JournalState
from clew.hub.log import Logged
from clew.model.clues import Origin
from clew.model.errors import InputError, NotFoundError


def find_entity(head: Head, name: str) -> tuple[str, tuple[Origin, ...]]:
    """The type and the records of the entity that an id, an old id or SOURCE:ID leads to.

    The record that was named comes first, or else the one that the id is tied to.
    """
    source, colon, record_id = name.partition(":")
    named = Origin(source, record_id)
    entity = _holder(head, named) if colon else None
    next_id = None if colon else name
    while entity is None and next_id and not (row := head.known.filter(id=next_id)).is_empty():
        named, next_id = (
            Origin(row["founder_source"].item(), row["founder_id"].item()),
            row["merged_into"].item(),
        )
        entity = _holder(head, named)
    if entity is None:
        raise NotFoundError(
            f"There is no live {'record' if colon else 'entity'} {name}. Give an id or SOURCE:ID."
        )
    records = map(Origin._make, head.links.filter(entity=entity).select("source", "id").iter_rows())
    return head.known.filter(id=entity)["type"].item(), tuple(sorted(records, key=lambda o: (o != named, o)))


def edit(state: JournalState, head: Head, name: str, values: dict[str, str], who: str, why: str) -> Edit:
    type_name, records = find_entity(head, name)
    properties = state.vocabulary.types[type_name].properties
    if not values:
        raise InputError("An edit needs at least one property=value.")
    for unknown in values.keys() - properties.keys():
        close = get_close_matches(unknown, properties, n=1)
        hint = f"Did you mean {close[0]!r}?" if close else f"It has {', '.join(properties)}."
        raise InputError(f"{type_name} has no property {unknown!r}. {hint}")
    region, today = state.mappings[records[0].source].region, datetime.now(UTC).date()
    cleaned = clean_edits([values], type_name, region, state.vocabulary, today)
    for edited in values:
        if (cleaned[edited]["status"] == "invalid").any():
            raise InputError(
                f"The value for {edited} is not a valid {properties[edited].type.replace('_', ' ')}."
            )
        if (cleaned[edited]["status"] == "ambiguous").any():
            raise InputError(
                f"The value for {edited} reads two ways. Write a date as 1990-03-04, a number as 1234.50."
            )
    return Edit(who=who, why=why, records=records, values=values)


def merge(head: Head, names: Sequence[str], who: str, why: str) -> Merge:
    found = [find_entity(head, name) for name in names]
    if len({frozenset(records) for _, records in found}) < 2:
        raise InputError("A merge needs two different entities, and these are one already.")
    if len(types := sorted({type_name for type_name, _ in found})) > 1:
        raise InputError(f"Entities of different types cannot be merged: {' and '.join(types)}.")
    return Merge(who=who, why=why, records=tuple(dict.fromkeys(o for _, records in found for o in records)))


def split(head: Head, names: Sequence[str], who: str, why: str) -> Split:
    if not names or not all(":" in name for name in names):
        raise InputError("Name each record to split off as SOURCE:ID.")
    found = [find_entity(head, name)[1] for name in names]
    if len(set(map(frozenset, found))) > 1:
        raise InputError("The records to split off must all be in one entity.")
    leaving = tuple(dict.fromkeys(records[0] for records in found))
    if not (staying := tuple(origin for origin in found[0] if origin not in leaving)):
        raise InputError("The entity has no other record to split from.")
    return Split(who=who, why=why, records=leaving, apart_from=staying)


def undo(state: JournalState, offset: int | None, who: str, why: str) -> Undo:
    """Undoes the act at that offset, or else the latest one that is not itself an undo."""
    acts = {logged.offset: logged.entry for logged in state.standing(Act)}
    if offset is None:
        offset = max((at for at, act in acts.items() if not isinstance(act, Undo)), default=None)
    if offset is None:
        raise InputError("There is nothing to undo.")
    if offset in state.undone:
        raise InputError(f"Entry {offset} is undone already.")
    if offset not in acts:
        raise NotFoundError(f"The journal has no load or decision {offset}. `clew log` lists them.")
    return Undo(who=who, why=why, offset=offset)


def check_outcome(state: JournalState, act: JournalEntry) -> None:
    """Raises InputError if the act would leave a mapping that names what the vocabulary lacks."""
    after = JournalState(
        [*state.entries, Logged(len(state.entries) + 1, datetime.now(UTC), act)], state.frames
    )
    vocabulary = after.declared
    for source, mapping in after.mappings.items():
        mapping.check(source, vocabulary, after.columns(source))


def acts(state: JournalState) -> pl.DataFrame:
    """Every load and decision, oldest first."""
    rows = [
        (
            logged.offset,
            logged.recorded_at,
            act.who,
            logged.entry.kind,
            describe(act),
            act.why,
            logged.offset in state.undone,
        )
        for logged in state.entries
        if isinstance(act := logged.entry, Act)
    ]
    schema = pl.Schema(
        {"offset": pl.Int64(), "recorded_at": pl.Datetime("us", "UTC")}
        | dict.fromkeys(("who", "kind", "what", "why"), pl.String())
        | {"undone": pl.Boolean()}
    )
    return pl.DataFrame(rows, schema, orient="row")


def describe(act: Act) -> str:
    match act:
        case Load(parts=parts):
            tables = dict.fromkeys(Path(part.file).name if part.file else part.source for part in parts)
            return f"load of {', '.join(tables)}"
        case Remap(mappings=mappings):
            return f"change to the mapping of {', '.join(mappings)}"
        case Extend():
            return "change to the vocabulary"
        case Edit(records=records, values=values):
            return f"edit of {', '.join(values)} on {records[0]}"
        case Merge(records=records):
            return f"merge of {records[0]} and {len(records) - 1} more"
        case Split(records=records):
            return f"split of {', '.join(map(str, records))}"
        case Undo(offset=offset):
            return f"undo of entry {offset}"
    return "retraining"


def _holder(head: Head, origin: Origin) -> str | None:
    return next(iter(head.links.filter(source=origin.source, id=origin.id)["entity"]), None)
