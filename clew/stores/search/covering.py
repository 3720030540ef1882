"""Which values of entities whose records differ in consent show to each purpose."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

from clew.model.consent import is_consent, read_mask
from clew.stores.batch import EDITED, Batch
from clew.stores.frames import Integers, Mask, categories, taken


class Covered(NamedTuple):
    column: str
    entities: Mask
    """Whether each is mixed."""
    values: Mask
    """Whether each row is of such an entity, and shows as the gate would show it."""


def covered(batch: Batch) -> Iterator[Covered]:
    values = batch.values
    for place, column in enumerate(values.properties):
        if not is_consent(column):
            continue
        rows = np.flatnonzero(values.places == place)
        if (own := values.records[rows] != EDITED).any():
            texts, masks = categories(pl.Series(taken(values.texts, rows).view(pa.large_string())))
            allows = np.array([[name in read_mask(text) for name in values.properties] for text in texts])
            yield _covered(batch, column, allows[masks], rows, own)


def _covered(batch: Batch, column: str, allows: Mask, rows: Integers, own: Mask) -> Covered:
    """By property, what each of the column's rows `allows`. Each is a record's `own`, or an entity's."""
    values, count = batch.values, len(batch.values.properties)
    mixed = np.zeros(batch.entities.height, bool)
    mixed[values.owners[rows[own]]] = True
    entity, record = np.zeros((len(mixed), count), bool), np.zeros((batch.records.height, count), bool)
    entity[values.owners[rows[~own]]], record[values.records[rows[own]]] = allows[~own], allows[own]
    shared = np.ones_like(entity)
    if (edited := (values.records == EDITED) & mixed[values.owners]).any():
        restricted = batch.records["source"].is_in(sorted(batch.restricted)).to_numpy()
        counts = own & ~restricted[values.records[rows]]
        np.logical_and.at(shared, values.owners[rows[counts]], allows[counts])
    cells = values.owners, values.places
    asserted = np.where(edited, shared[cells], record[values.records, values.places])
    return Covered(column, mixed, mixed[values.owners] & entity[cells] & asserted)
