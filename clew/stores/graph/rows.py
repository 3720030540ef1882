"""What a batch states, as the rows that a graph store keeps on any engine."""

from collections.abc import Sequence

import polars as pl

from clew.hub.reuse import reused
from clew.hub.rows import where
from clew.stores.batch import Batch
from clew.stores.graph import Holding, KeyKind, Link


def links(batch: Batch) -> pl.DataFrame:
    return _stated(batch, batch.edges, Link._fields)


def identifiers(batch: Batch) -> pl.DataFrame:
    kept = where(batch.identifiers, ~reused(batch.identifiers, batch.records))
    return _stated(batch, kept, Holding._fields)


def record_keys(batch: Batch) -> pl.DataFrame:
    """As holdings, the records that are the first to have their ids."""
    keys = batch.records.with_row_index("record").filter(life=0)
    return _stated(batch, keys.with_columns(identifier="source", value="id"), Holding._fields)


def key_kinds(batch: Batch, held: pl.DataFrame) -> list[KeyKind]:
    """`held` has the batch's identifiers."""
    types = batch.entities["type"].gather(batch.records["entity"])
    sources = pl.DataFrame([types, batch.records["source"]]).unique().iter_rows()
    kinds = [KeyKind(type_name, source, source, of_records=True) for type_name, source in sources]
    if not held.is_empty():
        kinds += [KeyKind._make((*kind, False)) for kind in held.select(KeyKind._fields[:-1]).unique().rows()]
    return kinds


def _stated(batch: Batch, stated: pl.DataFrame, columns: Sequence[str]) -> pl.DataFrame:
    """Distinct, and in order."""
    if stated.is_empty():
        return pl.DataFrame(schema=dict.fromkeys(columns, pl.String))
    return (
        stated.with_columns(
            entity=batch.entities["id"].gather(stated["entity"]),
            entity_type=batch.entities["type"].gather(stated["entity"]),
            source=batch.records["source"].gather(stated["record"]),
        )
        .select(columns)
        .unique()
        .sort(columns)
    )
