"""The JSON that holds the records and values of one version of an entity.

    [[["crm", "17", 4]], [["city", "Leeds", 0, 1]]]

A record is its source, its id and its latest clue. A value is its property, its text, the place of its record
in the first list (-1 for a steward's edit) and its flags.
"""

import json
from collections import defaultdict

import polars as pl

from clew.model.changes import Changes
from clew.stores.frames import joined_by_entity
from clew.stores.relational import Origin, Value

EDIT = -1
CHOSEN, INVALID, AMBIGUOUS = 1, 2, 4
ESCAPES = {character: json.dumps(character)[1:-1] for character in ('"', "\\", *map(chr, range(32)))}


def encode(changes: Changes) -> pl.Series:
    """A body for each entity."""
    count = changes.entities.height
    records = changes.records.select(
        "entity",
        text=pl.format('["{}","{}",{}]', _escaped("source"), _escaped("id"), pl.col("clue").fill_null(0)),
    )
    places = changes.records.select(pl.int_range(pl.len()).over("entity")).to_series()
    flags = (
        pl.col("chosen").cast(pl.UInt8) * CHOSEN
        + (pl.col("status") == "invalid").cast(pl.UInt8) * INVALID
        + (pl.col("status") == "ambiguous").cast(pl.UInt8) * AMBIGUOUS
    )
    values = changes.values.select(
        "entity",
        text=pl.format(
            '["{}","{}",{},{}]',
            "property",
            _escaped("value"),
            places.gather(changes.values["record"]).fill_null(EDIT),
            flags,
        ),
    )
    return pl.select(
        body=pl.format(
            "[[{}],[{}]]", joined_by_entity(records, count, ","), joined_by_entity(values, count, ",")
        )
    ).to_series()


def decode(body: str) -> tuple[tuple[Origin, ...], dict[str, tuple[Value, ...]]]:
    stored_records, stored_values = json.loads(body)
    records = tuple(Origin(source, record_id) for source, record_id, _ in stored_records)
    statements: dict[str, dict[str, dict[int, int]]] = defaultdict(lambda: defaultdict(dict))
    for name, text, place, flags in stored_values:
        statements[name][text][place] = flags
    values = {}
    for name, texts in statements.items():
        rivals = [_value(name, text, flags, records) for text, flags in texts.items()]
        values[name] = tuple(sorted(rivals, key=lambda value: not value.chosen))
    return records, values


def _value(name: str, text: str, flags: dict[int, int], records: tuple[Origin, ...]) -> Value:
    """One value, from the flags of each record that states it."""
    return Value(
        property=name,
        value=text,
        chosen=any(flag & CHOSEN for flag in flags.values()),
        valid=not all(flag & INVALID for flag in flags.values()),
        edited=EDIT in flags,
        records=tuple(records[place] for place in sorted(flags) if place != EDIT),
    )


def _escaped(column: str) -> pl.Expr:
    return pl.col(column).str.replace_many(ESCAPES)
