"""The resolver: follows the journal, and appends to the change log whatever that changes for entities."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from clew.hub.assembly import Assembled, Assembly
from clew.hub.changelog import ChangeLog, Head, Totals, stage_batch
from clew.hub.edits import edited_values
from clew.hub.entries import Edit
from clew.hub.fingerprints import FINGERPRINTS, fingerprints, without
from clew.hub.grouping import group_records
from clew.hub.identity import identify
from clew.hub.journal import Journal, JournalState
from clew.hub.records import Records, read_records
from clew.model.changes import Changes
from clew.model.progress import Progress


def resolve(journal: Journal, log: ChangeLog, progress: Progress, *, wait: bool = True) -> None:
    """Brings the change log up to the journal, in one commit. The log's draft is the resolver's lease."""
    with log.draft(wait=wait) as draft:
        state = journal.state()
        before = state.at(log.totals().resolved)
        if before.last_act == state.last_act:
            return
        records = read_records(state, progress)
        grouping = group_records(records, state, progress)
        if grouping.trainings:
            journal.append(*grouping.trainings)

        progress("Choosing values", 0)
        head = log.head()
        members = records.origins.select("source", "id", "clue", "type", grouping.groups)
        identities = identify(members, head)
        restated = pl.col("group").is_in(grouping.groups.filter(_restated(records, before, state)).implode())
        touched = identities.groups.filter(pl.col("regrouped") | restated)
        entities = pl.concat([touched, identities.retired], how="diagonal").sort("id")
        rows = entities.select("group").with_row_index("entity")
        owners = members.select("group").join(rows, on="group", how="left", maintain_order="left")["entity"]
        totals = Totals(
            resolved=state.last_act,
            records=dict(members["source"].value_counts().sort("source").iter_rows()),
            entities=dict(identities.groups["type"].value_counts().sort("type").iter_rows()),
        )
        assembly = Assembly(entities, owners, records, edited_values(state, records), state.vocabulary)

        entries, done = [], 0
        for batch in _really_changed(assembly.batches(), touched.filter(~pl.col("regrouped")), head, log):
            entries.append(stage_batch(draft, batch.changes, batch.properties, totals))
            done += batch.changes.entities.height
            progress("Choosing values", done / entities.height)
        # Even a run that changes nothing leaves an entry, which says how far the journal is resolved.
        draft.commit(*entries or [stage_batch(draft, Changes.empty(), {}, totals)])
        progress("Choosing values", 1)


def _restated(records: Records, before: JournalState, state: JournalState) -> pl.Series:
    """Whether each record's entity could read differently with the very same clues."""
    redeclared = before.declared != state.declared or any(
        state.vocabulary.types[type_name].properties.get(name, declared) != declared
        for type_name, entity_type in before.vocabulary.types.items()
        for name, declared in entity_type.properties.items()
    )
    sources = [
        name for name, mapping in state.mappings.items() if redeclared or before.mappings.get(name) != mapping
    ]
    # An edit moves on when its record goes, so any record that an edit names can be affected.
    edited = records.numbers(
        origin
        for view in (before, state)
        for logged in view.standing(Edit)
        for origin in logged.entry.records
    )
    return records.origins["source"].is_in(sources).scatter(list(edited.values()), True)


def _really_changed(
    batches: Iterator[Assembled], doubtful: pl.DataFrame, head: Head, log: ChangeLog
) -> Iterator[Assembled]:
    """Leaves out each doubtful entity that has come out just as its last version was."""
    offsets = head.known.join(doubtful, on="id", how="semi").select("id", "offset")
    last = [FINGERPRINTS.to_frame()]
    for (offset,), ids in offsets.group_by("offset"):
        logged = log.batch(offset)
        last.append(fingerprints(logged.changes, logged.properties).join(ids, on="id", how="semi"))
    known = pl.concat(last)
    for batch in batches:
        if not known.is_empty():
            same = fingerprints(batch.changes, batch.properties).join(known, on=known.columns, how="semi")
            batch = replace(batch, changes=without(batch.changes, same["id"]))
        if not batch.changes.entities.is_empty():
            yield batch
