"""A page: a few versions of entities, each with its records and values.

A version's text has three parts: its fields, its records and its values. A record is a source, an id and a
life. After all the texts come the versions' claims. A claim is a number that packs a record, a property and
flags, and is about the next value unless it is REPEATED.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import partial

import numpy as np
import polars as pl
import pyarrow as pa

from clew.model.changes import ENTITIES
from clew.stores.batch import EDITED, Batch, Values
from clew.stores.frames import (
    Integers,
    integers,
    joined,
    narrowed,
    packed,
    pieces,
    side_by_side,
    starts,
    stored_numbers,
    taken,
    texts,
    unpacked,
)
from clew.stores.relational import Entity, Origin, Value, Version

# Reading one entity decrypts its whole page, and a write pays for each page.
PAGE_ENTITIES = 32
BETWEEN_VERSIONS, BETWEEN_PARTS, BETWEEN_FIELDS = b"\xfd", b"\xfe", b"\xff"
FIELDS, RECORDS, VALUES = range(3)
EDIT = 0  # an entity's records are numbered from 1
CHOSEN, INVALID, AMBIGUOUS, REPEATED, FLAGS = 1, 2, 4, 8, 16
_COUNT = np.dtype("<u4")


def encode(batch: Batch) -> list[bytes]:
    """The pages of a batch's entities. They number the properties as the batch's values do."""
    entities, records, values = batch.entities, batch.records, batch.values
    count = entities.height
    first_records, first_claims = starts(integers(records["entity"]), count), starts(values.owners, count)
    order = values.owners.argsort(kind="stable")  # which has only to merge the properties' sorted rows
    spelt_out = order[~values.repeated[order]]
    first_values = starts(values.owners[~values.repeated], count)
    parts = [
        _fields_of(entities, ENTITIES),
        joined(_fields_of(records, ("source", "id", "life")), first_records, BETWEEN_FIELDS),
        joined(taken(values.texts, spelt_out), first_values, BETWEEN_FIELDS),
    ]
    cuts = np.append(np.arange(0, count, PAGE_ENTITIES), count)
    return packed(
        [
            joined(side_by_side(parts, BETWEEN_PARTS), cuts, BETWEEN_VERSIONS),
            pieces(np.diff(first_claims).astype(_COUNT), cuts),
            pieces(narrowed(_claims(values, first_records))[order], first_claims[cuts]),
        ]
    )


def _claims(values: Values, first_records: Integers) -> Integers:
    record = np.where(values.records == EDITED, EDIT, values.records - first_records[values.owners] + 1)
    masks = {
        CHOSEN: values.chosen,
        INVALID: values.invalid,
        AMBIGUOUS: values.ambiguous,
        REPEATED: values.repeated,
    }
    flags = sum(mask * np.uint8(flag) for flag, mask in masks.items())
    claims: Integers = (record * len(values.properties) + values.places) * FLAGS + flags
    return claims


class Page:
    def __init__(self, content: bytes, properties: Sequence[str], recorded_at: datetime) -> None:
        versions, self._claim_counts, self._claims = unpacked(content, 3)
        self._versions = versions.split(BETWEEN_VERSIONS)
        self._properties = properties
        self._recorded_at = recorded_at

    def id(self, row: int) -> str:
        return self._head(row)["id"]

    def version(self, row: int) -> Version:
        head = self._head(row)
        return Version(int(head["version"]), head["change"], self._recorded_at, head["merged_into"] or None)

    def entity(self, row: int) -> Entity:
        head = self._head(row)
        records = self._part(row, RECORDS)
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
            read_values=partial(self._values, row, origins),
        )

    def _head(self, row: int) -> dict[str, str]:
        return dict(zip(ENTITIES, self._part(row, FIELDS), strict=True))

    def _part(self, row: int, place: int) -> list[str]:
        part = self._versions[row].split(BETWEEN_PARTS)[place]
        return [field.decode() for field in part.split(BETWEEN_FIELDS)] if part else []

    def _values(self, row: int, records: tuple[Origin, ...]) -> dict[str, tuple[Value, ...]]:
        bounds = [0, *np.frombuffer(self._claim_counts, _COUNT).cumsum().tolist()]
        stated: dict[str, dict[str, dict[int, int]]] = defaultdict(lambda: defaultdict(dict))
        unread, text = iter(self._part(row, VALUES)), ""
        for claim in stored_numbers(self._claims, bounds[-1])[bounds[row] : bounds[row + 1]].tolist():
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


def _fields_of(frame: pl.DataFrame, names: Iterable[str]) -> pa.Array:
    return side_by_side([texts(frame[name]) for name in names], BETWEEN_FIELDS)
