"""Stewards' edits as cleaned values, each attached to the record that it goes with."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date

import polars as pl

from clew.clean import clean_records
from clew.hub.entries import Edit
from clew.hub.journal import JournalState
from clew.hub.records import Records
from clew.model import cleaned
from clew.model.mapping import Mapping, Target, Targets
from clew.model.vocabulary import Vocabulary

# `record` is the one that the edit goes with, and a null value clears the property.
EDITED = pl.Schema({**cleaned.VALUES, "offset": pl.UInt32()})
SEPARATOR = ";"
"""Stands between the values in an edit of a property that holds many."""


def clean_edits(
    edits: Sequence[dict[str, str]], type_name: str, region: str | None, vocabulary: Vocabulary, today: date
) -> dict[str, pl.DataFrame]:
    """By property, what the edits assert, cleaned as a source's rows would be. `record` numbers the edits."""
    properties = vocabulary.types[type_name].properties
    rows = pl.DataFrame(edits, {name: pl.String for edit in edits for name in edit})
    named = [name for name in rows.columns if name in properties]
    targets: dict[str, Targets] = {
        n: (Target(property=n, separator=SEPARATOR if properties[n].many else None),) for n in named
    }
    clean = clean_records(rows, Mapping(type=type_name, region=region, columns=targets), vocabulary, today)
    values = {
        name: frame.filter(pl.col("status") != "alternative") for (_, name), frame in clean.values.items()
    }
    for name in named:
        asserted = values.get(name, cleaned.VALUES.to_frame())
        cleared = (
            rows[name].is_not_null().arg_true().to_frame("record").join(asserted, on="record", how="anti")
        )
        values[name] = pl.concat([asserted, cleared], how="diagonal")
    return values


def edited_values(state: JournalState, records: Records) -> dict[tuple[str, str], pl.DataFrame]:
    """By type and property, the values of every standing edit that still has a record (EDITED)."""
    edits = state.standing(Edit)
    numbers = records.numbers(origin for logged in edits for origin in logged.entry.records)
    alike = defaultdict(list)
    for logged in edits:
        if anchor := next((origin for origin in logged.entry.records if origin in numbers), None):
            type_name = records.origins["type"][numbers[anchor]]
            alike[type_name, state.mappings[anchor.source].region].append((numbers[anchor], logged))

    frames = defaultdict(list)
    for (type_name, region), anchored in alike.items():
        anchors = pl.Series([record for record, _ in anchored], dtype=pl.UInt32)
        offsets = pl.Series([logged.offset for _, logged in anchored], dtype=pl.UInt32)
        texts = [logged.entry.values for _, logged in anchored]
        today = anchored[-1][1].recorded_at.date()
        for name, frame in clean_edits(texts, type_name, region, state.vocabulary, today).items():
            edit = frame["record"]
            frames[type_name, name].append(frame.with_columns(record=anchors[edit], offset=offsets[edit]))
    return {name: pl.concat(parts) for name, parts in frames.items()}
