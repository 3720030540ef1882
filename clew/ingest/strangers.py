"""Tells another system's file from a newer export, where only the file's name says which source it is."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from clew.hub.state import JournalState
from clew.hub.timeline import latest
from clew.ingest.arrivals import Arrival
from clew.ingest.likeness import Marks, agreement, paired
from clew.model.clues import raw_columns
from clew.model.errors import InputError


def check_columns(source: str, arrivals: Sequence[Arrival], state: JournalState) -> None:
    """Refuses a table that is laid out unlike the source's others, in this load or in its last."""
    first = arrivals[0]
    for arrival in arrivals[1:]:
        # crm.1.csv and crm.2.csv, side by side and with the same columns, are parts of one export.
        if _series(arrival) != _series(first):
            raise _refusal(source, arrival, f"{first.file}, in the same load, has that name too")
    if source in state.sources:
        last, id_column = state.last_file(source), state.mappings[source].id
        ours, theirs = (
            {*own} - {id_column} for own in (first.columns, last.columns if last else state.columns(source))
        )
        if 2 * len(ours & theirs) < min(len(ours), len(theirs)):
            raise _refusal(source, first, "most of its columns are different")
        if last and last.sheet and first.sheet and last.sheet != first.sheet and str(first.file) == last.file:
            raise _refusal(source, first, f"that source came from the sheet {last.sheet}")


def check_rows(
    source: str,
    arrivals: Sequence[Arrival],
    rows: pl.DataFrame,
    earlier: pl.DataFrame,
    marks: Marks,
    state: JournalState,
    *,
    snapshot: bool,
) -> None:
    """Refuses rows that would overwrite or delete others for want of a source name of their own."""

    def check(arrival: Arrival, newer: pl.DataFrame, older: pl.DataFrame, tolerated: int) -> int:
        """Returns how many ids the two share."""
        _, ours, theirs = paired(newer, older)
        shared = {*raw_columns(ours)} & {*raw_columns(theirs)} - {marks.id}
        filled, agreeing = agreement(ours, theirs, shared & {*marks.names, *marks.others} or shared)
        strangers = int((3 * agreeing < filled).sum())
        if strangers > max(ours.height / 2, tolerated):
            raise _refusal(source, arrival, f"{strangers:,} of {ours.height:,} shared ids name other things")
        return ours.height

    for number, arrival in enumerate(arrivals[1:], 1):
        check(arrival, rows.filter(arrival=number), rows.filter(pl.col("arrival") < number), tolerated=0)
    parts = state.sources.get(source, [])
    if not rows.is_empty() and any(part.entry.counts.accepted for part in parts):
        file, last = arrivals[0].file, Path((state.last_file(source) or parts[-1].entry).file or "")
        # Whoever saves over the same file and changes one row wholly has most likely corrected it.
        shared = check(
            arrivals[0], rows, latest(earlier, state.clock).filter(~pl.col("deleted")), int(file == last)
        )
        if file and not shared and (file.parent != last.parent or (snapshot and file != last)):
            raise _refusal(source, arrivals[0], "it comes from elsewhere, and holds none of its records")


def _series(arrival: Arrival) -> object:
    return arrival.file and (arrival.file.parent, arrival.file.suffix, set(arrival.columns))


def _refusal(source: str, arrival: Arrival, reason: str) -> InputError:
    return InputError(
        f"{arrival.label} looks like another system's file than the source {source!r}: {reason}. Nothing was "
        f"loaded. Name it with --source NAME, or give --source {source} if it does come from the same system."
    )
