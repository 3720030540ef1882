"""Tells another system's file from a newer export, where only the file's name says which source it is."""

from collections.abc import Sequence

import polars as pl

from clew.hub.entries import Part
from clew.ingest.admission import cells, paired
from clew.ingest.arrivals import Arrival
from clew.model.clues import RAW, raw_columns
from clew.model.errors import InputError
from clew.model.mapping import Mapping
from clew.model.vocabulary import ValueType, Vocabulary

_IDENTIFYING = {
    ValueType.PERSON_NAME,
    ValueType.GIVEN_NAME,
    ValueType.FAMILY_NAME,
    ValueType.ORGANIZATION_NAME,
    ValueType.TITLE,
    ValueType.EMAIL,
    ValueType.PHONE,
    ValueType.BIRTH_DATE,
    ValueType.STREET,
    ValueType.ADDRESS,
    ValueType.CODE,
}


def check_columns(source: str, arrival: Arrival, last: Part, mapping: Mapping) -> None:
    """Refuses a table that is laid out unlike the one that the source last had."""
    ours, theirs = set(arrival.columns) - {mapping.id}, set(last.columns) - {mapping.id}
    if 2 * len(ours & theirs) < min(len(ours), len(theirs)):
        raise _refusal(source, arrival, "most of its columns are different")
    if last.sheet and arrival.sheet and last.sheet != arrival.sheet and str(arrival.file) == last.file:
        raise _refusal(source, arrival, f"that source came from the sheet {last.sheet}")


def check_rows(
    source: str,
    arrival: Arrival,
    last: Part,
    rows: pl.DataFrame,
    records: pl.DataFrame,
    mapping: Mapping,
    vocabulary: Vocabulary,
    *,
    snapshot: bool,
) -> None:
    """Refuses rows that would overwrite or delete the source's records for want of a name of their own."""
    elsewhere = str(arrival.file) != last.file
    _, ours, theirs = paired(rows, records)
    if ours.is_empty():
        if snapshot and elsewhere and not rows.is_empty() and not records.is_empty():
            raise _refusal(
                source, arrival, "it holds none of that source's records, and would delete them all"
            )
        return

    shared = [c for c in raw_columns(rows) if c in records.columns and c != f"{RAW}{mapping.id}"]
    identifying = {
        RAW + column
        for type_name in mapping.types
        for column, target in mapping.targets(type_name, vocabulary)
        if (target.kept or vocabulary.types[type_name].properties[target.property].type) in _IDENTIFYING
    }
    strangers = _strangers(ours, theirs, [column for column in shared if column in identifying] or shared)
    # Whoever saves over the same file and changes one row wholly has most likely corrected it.
    if 2 * strangers > ours.height and (elsewhere or strangers > 1):
        raise _refusal(
            source, arrival, f"{strangers:,} of the {ours.height:,} ids that they share name other things"
        )


def _strangers(ours: pl.DataFrame, theirs: pl.DataFrame, columns: Sequence[str]) -> int:
    """How many pairs of rows agree on under a third of the cells that both fill."""
    agreeing = filled = pl.zeros(ours.height, pl.UInt32, eager=True)
    for column in columns:
        left, right = (cells(side, column).str.strip_chars().str.to_lowercase() for side in (ours, theirs))
        both = (left != "") & (right != "")
        filled = filled + both.cast(pl.UInt32)
        agreeing = agreeing + (both & (left == right)).cast(pl.UInt32)
    return int((3 * agreeing < filled).sum())


def _refusal(source: str, arrival: Arrival, reason: str) -> InputError:
    return InputError(
        f"{arrival.label} looks like another system's file than the source {source!r}: {reason}. Nothing was "
        f"loaded. Name it with --source NAME, or give --source {source} if it does come from the same system."
    )
