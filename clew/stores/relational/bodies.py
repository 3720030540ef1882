"""The JSON that holds the records and values of one version of an entity.

    [["crm", "17", 0, "shop", "4", 0], ["Leeds", 17, 33, "Ann", 25]]

First come the records, each a source, an id and a life. Then each value is followed by a number for each
statement of it, which packs the record, the property and the flags. Every byte here is encrypted twice on its
way to the disk, so spelling those out would double the cost of a load.
"""

import json
from collections import defaultdict
from collections.abc import Sequence

import polars as pl

from clew.model.changes import Changes
from clew.stores.frames import joined_by_entity, repeats
from clew.stores.relational import Origin, Value

EDIT = 0  # records are numbered from 1
CHOSEN, INVALID, AMBIGUOUS, FLAGS = 1, 2, 4, 8
ESCAPES = {character: json.dumps(character)[1:-1] for character in ('"', "\\", *map(chr, range(32)))}


def encode(changes: Changes) -> tuple[pl.Series, list[str]]:
    """A body for each entity, and the properties in the order in which those bodies number them."""
    properties = changes.values["property"].unique(maintain_order=True).to_list()
    records = changes.records.select(
        "entity", text=pl.format('"{}","{}",{}', _escaped("source"), _escaped("id"), "life")
    )
    row = pl.int_range(pl.len())
    first_of_entity = pl.when(pl.col("entity").ne_missing(pl.col("entity").shift())).then(row).forward_fill()
    numbers = changes.records.select(row - first_of_entity + 1).to_series()
    record = pl.lit(numbers).gather("record").fill_null(EDIT)
    name = pl.col("property").cast(pl.Enum(properties)).to_physical()
    flags = (
        pl.col("chosen") * CHOSEN
        + (pl.col("status") == "invalid") * INVALID
        + (pl.col("status") == "ambiguous") * AMBIGUOUS
    )
    statement = ((record * len(properties) + name) * FLAGS + flags).cast(pl.String)
    values = changes.values.with_columns(statement=statement).select(
        "entity",
        text=pl.when(repeats())
        .then("statement")
        .otherwise(pl.format('"{}",{}', _escaped("value"), "statement")),
    )
    lists = (joined_by_entity(texts, changes.entities.height, ",") for texts in (records, values))
    return pl.select(body=pl.format("[[{}],[{}]]", *lists)).to_series(), properties


def decode(body: str, properties: Sequence[str]) -> tuple[dict[Origin, int], dict[str, tuple[Value, ...]]]:
    origins, items = json.loads(body)
    records = tuple(map(Origin, origins[::3], origins[1::3]))
    statements: dict[str, dict[str, dict[int, int]]] = defaultdict(lambda: defaultdict(dict))
    text = ""
    for item in items:
        if isinstance(item, str):
            text = item
        else:
            record, name = divmod(item // FLAGS, len(properties))
            statements[properties[name]][text][record] = item % FLAGS
    values = {}
    for property_name, texts in statements.items():
        rivals = [_value(property_name, text, flags, records) for text, flags in texts.items()]
        values[property_name] = tuple(sorted(rivals, key=lambda value: not value.chosen))
    return dict(zip(records, origins[2::3], strict=True)), values


def _value(name: str, text: str, flags: dict[int, int], records: tuple[Origin, ...]) -> Value:
    """One value, from the flags of each record that states it."""
    return Value(
        property=name,
        value=text,
        chosen=any(flag & CHOSEN for flag in flags.values()),
        valid=not all(flag & INVALID for flag in flags.values()),
        edited=EDIT in flags,
        records=tuple(records[number - 1] for number in sorted(flags) if number != EDIT),
    )


def _escaped(column: str) -> pl.Expr:
    return pl.col(column).str.replace_many(ESCAPES)
