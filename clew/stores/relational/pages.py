"""A page: a few versions of entities, each with its records and values.

A version's text has three parts: its fields, its records and its values. A record is a source, an id and a
life. After all the texts come the versions' claims. A claim is a number that packs a record, a property and
flags, and is about the next value unless it is REPEATED.
"""

import struct
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

from clew.model.changes import ENTITIES
from clew.model.consent import Coverage, is_consent, read_mask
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
    taken,
    texts,
    unpacked,
)
from clew.stores.graph import Holding
from clew.stores.relational import Entity, Origin, StoredValues, Value, Version

# Reading one entity decrypts its whole page, and a write pays for each page.
PAGE_ENTITIES = 32
BETWEEN_VERSIONS, BETWEEN_PARTS, BETWEEN_FIELDS = b"\xfd", b"\xfe", b"\xff"
_BETWEEN_TEXTS = BETWEEN_FIELDS.decode(errors="surrogateescape")
FIELDS, RECORDS, VALUES = range(3)
EDIT = 0  # an entity's records are numbered from 1
CHOSEN, INVALID, AMBIGUOUS, REPEATED, FLAGS = 1, 2, 4, 8, 16
_COUNT = np.dtype("<u4")
_FORMAT_OF_WIDTH = {1: "B", 2: "H", 4: "I", 8: "Q"}
_ID, _VERSION, _CHANGE, _TYPE, _NAME, _LIVE, _MERGED_INTO, _FOUNDER_SOURCE, _FOUNDER_ID, _FOUNDER_LIFE = (
    range(len(ENTITIES))
)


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


class Written(NamedTuple):
    """What the pages of one batch have in common."""

    recorded_at: datetime
    properties: Sequence[str]
    restricted: frozenset[str]
    consents: frozenset[str]
    """Those of the properties that are about consent."""

    @classmethod
    def of(cls, recorded_at: datetime, properties: Sequence[str], restricted: frozenset[str]) -> "Written":
        return cls(recorded_at, properties, restricted, frozenset(filter(is_consent, properties)))


class Page:
    def __init__(self, content: bytes, written: Written) -> None:
        versions, self._claim_counts, self._claims = unpacked(content, 3)
        self._versions = versions.split(BETWEEN_VERSIONS)
        self._written = written

    def version(self, row: int) -> Version:
        head = _texts(self._versions[row].partition(BETWEEN_PARTS)[0])
        return Version(
            int(head[_VERSION]), head[_CHANGE], self._written.recorded_at, head[_MERGED_INTO] or None
        )

    def entity(self, row: int) -> Entity:
        parts = self._versions[row].split(BETWEEN_PARTS)
        head, records = _texts(parts[FIELDS]), _texts(parts[RECORDS])
        origins = tuple(map(Origin, records[::3], records[1::3]))
        values = partial(self._values, row, parts[VALUES], origins)
        return Entity(
            id=head[_ID],
            version=int(head[_VERSION]),
            type=head[_TYPE],
            name=head[_NAME] or None,
            live=head[_LIVE] == "true",
            merged_into=head[_MERGED_INTO] or None,
            founder=Origin(head[_FOUNDER_SOURCE], head[_FOUNDER_ID]),
            founder_life=int(head[_FOUNDER_LIFE]),
            records=dict(zip(origins, map(int, records[2::3]), strict=True)),
            read_values=values,
            restricted=self._written.restricted,
            read_coverage=(lambda column: values().coverage(column)) if self._written.consents else None,
        )

    def keys(self, row: int) -> list[Holding]:
        """The version's records that are the first to have their ids."""
        head, records, _ = self._versions[row].split(BETWEEN_PARTS)
        fields, parts = head.split(BETWEEN_FIELDS, _TYPE + 1), iter(_texts(records))
        entity, type_name = fields[_ID].decode(), fields[_TYPE].decode()
        return [
            Holding(entity, type_name, source, source, id)
            for source, id, life in zip(parts, parts, parts, strict=True)
            if life == "0"
        ]

    def _values(self, row: int, part: bytes, records: tuple[Origin, ...]) -> "_Values":
        counts = struct.unpack(f"<{len(self._versions)}I", self._claim_counts)
        width = len(self._claims) // total if (total := sum(counts)) else 1
        claims = struct.unpack_from(
            f"<{counts[row]}{_FORMAT_OF_WIDTH[width]}", self._claims, width * sum(counts[:row])
        )
        return _Values(claims, part, self._written, records)


class _Values(StoredValues):
    def __init__(
        self, claims: Sequence[int], part: bytes, written: Written, records: tuple[Origin, ...]
    ) -> None:
        properties = self._properties = written.properties
        self._records = records
        self._claimed: dict[str, list[tuple[bytes, int]]] = defaultdict(list)
        unread, text, count = iter(part.split(BETWEEN_FIELDS)), b"", len(properties)
        for claim in claims:
            if not claim & REPEATED:
                text = next(unread)
            self._claimed[properties[claim // FLAGS % count]].append((text, claim))
        self._consents = {name: self._claimed.pop(name, None) for name in written.consents}

    def coverage(self, column: str) -> Coverage | None:
        if not (claimed := self._consents.get(column)):
            return None
        masks = {claim // FLAGS // len(self._properties): read_mask(text.decode()) for text, claim in claimed}
        own = masks[EDIT]
        return Coverage(own, {origin: masks.get(n, own) for n, origin in enumerate(self._records, EDIT + 1)})

    def chosen(self, property_name: str) -> list[str]:
        found = []
        for text, claim in self._claimed.get(property_name, ()):
            if claim & CHOSEN:
                found.append(text.decode())
        return found if len(found) < 2 else list(dict.fromkeys(found))

    def __getitem__(self, property_name: str) -> tuple[Value, ...]:
        return self._whole[property_name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._claimed)

    def __len__(self) -> int:
        return len(self._claimed)

    @cached_property
    def _whole(self) -> dict[str, tuple[Value, ...]]:
        found = {}
        for name, claimed in self._claimed.items():
            by_text: dict[bytes, dict[int, int]] = defaultdict(dict)
            for text, claim in claimed:
                by_text[text][claim // FLAGS // len(self._properties)] = claim % FLAGS
            rivals = [_value(name, text.decode(), flags, self._records) for text, flags in by_text.items()]
            found[name] = tuple(sorted(rivals, key=lambda value: not value.chosen))
        return found


def _texts(part: bytes) -> list[str]:
    """A byte that is not UTF-8 decodes to a character that no stored text has."""
    return part.decode(errors="surrogateescape").split(_BETWEEN_TEXTS) if part else []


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
