"""A page: a few versions of entities, each with its records and values, as one text.

A version has four parts: its fields, its records, its values and its claims. A record is a source, an id and
a life. A claim is a number that packs a record, a property and flags, and is about the next value unless it
is REPEATED. Every byte is encrypted twice on its way to the disk, so spelling those out would be costly.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime

import numpy as np
import polars as pl
import pyarrow as pa

from clew.model.changes import ENTITIES, Changes
from clew.stores.frames import (
    TEXT,
    arrow,
    categories,
    integers,
    joined,
    repeats,
    stable_order,
    starts,
    texts,
)
from clew.stores.relational import Entity, Origin, Value, Version

# Reading one entity decrypts and expands its whole page, and a write pays for each page.
PAGE_ENTITIES = 32
BETWEEN_VERSIONS, BETWEEN_PARTS, BETWEEN_FIELDS = b"\xfd", b"\xfe", b"\xff"
EDIT = 0  # an entity's records are numbered from 1
CHOSEN, INVALID, AMBIGUOUS, REPEATED, FLAGS = 1, 2, 4, 8, 16


def encode(changes: Changes) -> tuple[list[bytes], list[str]]:
    """The pages of a batch's entities, and the properties in the order in which those pages number them."""
    count, values = changes.entities.height, changes.values
    owners, first_records = integers(values["entity"]), starts(integers(changes.records["entity"]), count)
    properties, places = categories(values["property"])
    record = values["record"].to_numpy() - first_records[owners] + 1
    record = np.where(np.isnan(record), EDIT, record).astype(np.int64)
    repeated = repeats(values)
    flags = (
        values["chosen"].to_numpy() * CHOSEN
        + (values["status"] == "invalid").to_numpy() * INVALID
        + (values["status"] == "ambiguous").to_numpy() * AMBIGUOUS
        + repeated * REPEATED
    )
    claims = (record * len(properties) + places) * FLAGS + flags
    order = stable_order(owners)
    spelt_out = order[~repeated[order]]
    parts = [
        _fields_of(changes.entities, ENTITIES),
        joined(_fields_of(changes.records, ("source", "id", "life")), first_records, BETWEEN_FIELDS),
        joined(texts(values["value"].gather(spelt_out)), starts(owners[spelt_out], count), BETWEEN_FIELDS),
        joined(_spelt(arrow(claims[order])), starts(owners, count), BETWEEN_FIELDS),
    ]
    cuts = np.append(np.arange(0, count, PAGE_ENTITIES), count)
    return joined(_side_by_side(parts, BETWEEN_PARTS), cuts, BETWEEN_VERSIONS).to_pylist(), properties


class Page:
    def __init__(self, content: bytes, properties: Sequence[str], recorded_at: datetime) -> None:
        self._versions = content.split(BETWEEN_VERSIONS)
        self._properties = properties
        self._recorded_at = recorded_at

    def id(self, row: int) -> str:
        return self._head(row)["id"]

    def version(self, row: int) -> Version:
        head = self._head(row)
        return Version(int(head["version"]), head["change"], self._recorded_at, head["merged_into"] or None)

    def entity(self, row: int) -> Entity:
        head = self._head(row)
        records, values, claims = map(_fields, self._versions[row].split(BETWEEN_PARTS)[1:])
        origins = tuple(map(Origin, records[::3], records[1::3]))
        return Entity(
            id=head["id"],
            version=int(head["version"]),
            type=head["type"],
            name=head["name"] or None,
            live=head["live"] == "true",
            merged_into=head["merged_into"] or None,
            founder=Origin(head["founder_source"], head["founder_id"]),
            founder_life=int(head["founder_life"]),
            records=dict(zip(origins, map(int, records[2::3]), strict=True)),
            values=self._values(values, claims, origins),
        )

    def _head(self, row: int) -> dict[str, str]:
        return dict(zip(ENTITIES, _fields(self._versions[row].partition(BETWEEN_PARTS)[0]), strict=True))

    def _values(
        self, values: list[str], claims: list[str], records: tuple[Origin, ...]
    ) -> dict[str, tuple[Value, ...]]:
        stated: dict[str, dict[str, dict[int, int]]] = defaultdict(lambda: defaultdict(dict))
        unread, text = iter(values), ""
        for claim in map(int, claims):
            if not claim & REPEATED:
                text = next(unread, "")  # a part that is one empty text looks like one that has none
            record, name = divmod(claim // FLAGS, len(self._properties))
            stated[self._properties[name]][text][record] = claim % FLAGS
        found = {}
        for property_name, by_text in stated.items():
            rivals = [_value(property_name, text, flags, records) for text, flags in by_text.items()]
            found[property_name] = tuple(sorted(rivals, key=lambda value: not value.chosen))
        return found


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


def _fields(part: bytes) -> list[str]:
    return [field.decode() for field in part.split(BETWEEN_FIELDS)] if part else []


def _fields_of(frame: pl.DataFrame, names: Iterable[str]) -> pa.Array:
    return _side_by_side([_spelt(frame[name].to_arrow()) for name in names], BETWEEN_FIELDS)


def _spelt(column: pa.Array) -> pa.Array:
    return (column if column.type == pa.large_string() else column.cast(pa.large_string())).view(TEXT)


def _side_by_side(columns: list[pa.Array], separator: bytes) -> pa.Array:
    """One text for each row, in which a null is empty."""
    import pyarrow.compute as pc

    return pc.binary_join_element_wise(*columns, arrow([separator])[0], null_handling="replace")
