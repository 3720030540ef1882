"""Finds records that say exactly the same, which are one entity under any model if that identifies it."""

from collections.abc import Mapping
from zlib import crc32

import numpy as np

from clew.hub.matching.arrays import Hashes, Pairs, Spans
from clew.hub.matching.blocking import Part, blocks, entries, pairs_in
from clew.hub.matching.encoding import BANDS, Encoded, band_of, counted_here
from clew.hub.rows import distinct
from clew.model.vocabulary import ValueType

# A record is identifying if its values are worth this much: an email, or a whole name and a street.
IDENTIFYING = 4
WORTH = {
    ValueType.TITLE: 4,
    ValueType.ORGANIZATION_NAME: 4,
    ValueType.EMAIL: 4,
    ValueType.PHONE: 4,
    ValueType.CODE: 4,
    ValueType.URL: 4,
    ValueType.BIRTH_DATE: 2,
    ValueType.STREET: 2,
    ValueType.ADDRESS: 2,
    ValueType.COORDINATES: 2,
    ValueType.POSTCODE: 2,
    ValueType.TEXT: 2,
    ValueType.GIVEN_NAME: 1,
    ValueType.FAMILY_NAME: 1,
}
# What any value is worth at most, unless it is the entity's own: an employer's name, or a kept column.
BORROWED_WORTH = 2


def copies(encoded: Encoded, commonest: Mapping[str, int]) -> Pairs:
    """The pairs of identical, identifying records. `encoded` must still hold its placeholders."""
    alone = Spans(np.arange(encoded.size), np.ones(encoded.size, np.int32))
    prints = fingerprints(encoded)
    index = entries([Part(alone, prints)])
    pairs = Pairs.unpacked(pairs_in(index, blocks(index)))
    pairs = pairs[prints[pairs.left] == prints[pairs.right]]
    records, twinned = pairs.right, distinct(np.append(pairs.left, pairs.right))
    copied = band_of(counted_here("", prints[twinned])[np.searchsorted(twinned, records)])
    worth = np.zeros(len(pairs), np.int32)
    for name, column in encoded.columns.items():
        if column.type not in WORTH or not column.holders:
            continue
        spans = column.spans[records]
        band, full = column.band[spans.first], WORTH[column.type]
        if encoded.properties[name].kept or (column.type is ValueType.ORGANIZATION_NAME and name != "name"):
            full = min(full, BORROWED_WORTH)
        # A value that only these copies make common is no placeholder, but it cannot identify them alone.
        value = np.where(band <= commonest.get(name, BANDS), full, (band <= copied + 1) * BORROWED_WORTH)
        worth += value * (spans.size > 0)
    return pairs[worth >= IDENTIFYING]


def fingerprints(encoded: Encoded) -> Hashes:
    """Equal for records that have the same values, in whatever order."""
    prints = np.zeros(encoded.size, np.uint64)
    for column in encoded.columns.values():
        if column.holders:
            record, row = column.spans.rows()
            salt = np.uint64(crc32(column.name.encode()) << 1 | 1)
            np.add.at(prints, record, column.code[row] * salt)
    return prints
