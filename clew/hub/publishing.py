"""Turns groups of records into the next versions of entities, and commits those that say something new."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

import polars as pl

from clew.hub.assembly import Assembled, Assembly
from clew.hub.changelog import BatchEntry, ChangeLog, Head, Totals, stage_batch
from clew.hub.edits import edited_values
from clew.hub.entries import Edit
from clew.hub.fingerprints import FINGERPRINTS, fingerprints, only
from clew.hub.identity import identify
from clew.hub.journal import JournalState
from clew.hub.log import Draft
from clew.hub.records import Records
from clew.model.changes import Changes
from clew.model.clues import ORIGIN
from clew.model.progress import Progress

STAGE = "Choosing values"


@dataclass(frozen=True)
class Reformed:
    """All of a hub's records, or those of some whole entities, with their groups under one state."""

    state: JournalState
    models: dict[str, int]
    records: Records
    groups: pl.Series
    head: Head
    """The entities that these records, and the ones that have gone, were in or had founded."""


def publish(
    reformed: Reformed, before: JournalState, log: ChangeLog, draft: Draft[BatchEntry], progress: Progress
) -> None:
    progress(STAGE, 0)
    state, records, head = reformed.state, reformed.records, reformed.head
    members = records.origins.select(*ORIGIN, "clue", "type", reformed.groups)
    identities = identify(members, head)
    restated = reformed.groups.filter(_restated(records, before, state))
    touched = identities.groups.filter(pl.col("regrouped") | pl.col("group").is_in(restated.implode()))
    entities = pl.concat([touched, identities.retired], how="diagonal").sort("id")
    rows = entities.select("group").with_row_index("entity")
    owners = members.select("group").join(rows, on="group", how="left", maintain_order="left")["entity"]
    totals = Totals(
        resolved=state.last_act,
        records=_recounted(log.totals().records, head.links["source"], members["source"]),
        entities=_recounted(
            log.totals().entities, head.known.filter("live")["type"], identities.groups["type"]
        ),
        models=reformed.models,
    )
    assembly = Assembly(entities, owners, records, edited_values(state, records), state.vocabulary)

    entries, done = [], 0
    for batch in _really_changed(assembly.batches(), touched.filter(~pl.col("regrouped")), head, log):
        entries.append(stage_batch(draft, batch.changes, batch.properties, totals))
        done += batch.changes.entities.height
        progress(STAGE, done / entities.height)
    # Even a run that changes nothing leaves an entry, which says how far the journal is resolved.
    draft.commit(*entries or [stage_batch(draft, Changes.empty(), {}, totals)])
    progress(STAGE, 1)


def _recounted(counts: dict[str, int], old: pl.Series, new: pl.Series) -> dict[str, int]:
    gone, come = (Counter(dict(names.value_counts().iter_rows())) for names in (old, new))
    return dict(sorted((Counter(counts) + come - gone).items()))


def _restated(records: Records, before: JournalState, state: JournalState) -> pl.Series:
    """Whether each record's entity could read differently with the very same clues."""
    # An edit moves on when its record goes, so any record that an edit names can be affected.
    edits = (logged.entry for view in (before, state) for logged in view.decisions)
    edited = records.numbers(origin for edit in edits if isinstance(edit, Edit) for origin in edit.records)
    return records.origins["source"].is_in(state.restated_since(before)).scatter(list(edited.values()), True)


def _really_changed(
    batches: Iterator[Assembled], doubtful: pl.DataFrame, head: Head, log: ChangeLog
) -> Iterator[Assembled]:
    """Leaves out each doubtful entity that has come out just as its last version was."""
    offsets = head.known.join(doubtful, on="id", how="semi").select("id", "offset")
    last = [FINGERPRINTS.to_frame()]
    for (offset,), ids in offsets.group_by("offset"):
        logged = log.batch(offset)
        last.append(fingerprints(only(logged.changes, ids["id"]), logged.properties))
    known = pl.concat(last)
    for batch in batches:
        if not known.is_empty():
            changed = fingerprints(batch.changes, batch.properties).join(known, on=known.columns, how="anti")
            batch = replace(batch, changes=only(batch.changes, changed["id"]))
        if not batch.changes.entities.is_empty():
            yield batch
