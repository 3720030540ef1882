"""Segments: frames of entities, kept as encrypted Parquet and never changed.

A segment has `id`, `type`, `name`, `LIVE` and a column for each property: of texts, or of lists of texts if
one of its entities has several values. A later segment's row for an id replaces any earlier one.
"""

import hashlib
import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
import pyarrow as pa

from clew.stores.batch import Batch, Values
from clew.stores.frames import TEXT, Integers, equal, integers, taken

LIVE = "_live"  # no property can have this name
AUDIENCE = "_audience"
"""Null, unless all the entity's records are of restricted sources. Then it lists those."""
FIXED = ("id", "type", "name")
TEXTS = pl.List(pl.String)
DIGEST_ROWS = 50_000


@dataclass(frozen=True)
class Segment:
    name: str
    """Random, so that no cache takes it for a segment of a store that has been cleared."""
    written_at: int
    """The offset of the last batch in it."""
    rows: int


def to_parquet(table: pa.Table) -> bytes:
    """Arrow's writer has half the fixed cost of Polars'."""
    from pyarrow.parquet import write_table

    parquet = io.BytesIO()
    write_table(
        table, parquet, compression="lz4", use_dictionary=False, write_statistics=False, store_schema=False
    )
    return parquet.getvalue()


def from_batch(batch: Batch) -> pa.Table:
    entities, values = batch.entities, batch.values
    count, chosen = entities.height, np.flatnonzero(values.chosen)
    places = values.places[chosen]
    # One column after another, so that a single gather fills them all.
    cells = places * count + values.owners[chosen]
    row_of_cell = _spread(chosen, cells, len(values.properties) * count)
    filled = _or_null(values.texts.view(pa.large_string()), row_of_cell)
    others = np.flatnonzero(row_of_cell[cells] != chosen)
    agrees = equal(taken(values.texts, chosen[others]), taken(filled.view(TEXT), cells[others]))
    listed = set(places[others[~agrees]].tolist())
    columns = {name: entities[name].to_arrow() for name in FIXED} | {LIVE: entities["live"].to_arrow()}
    for place in np.flatnonzero(np.bincount(places)).tolist():
        if (name := values.properties[place]) in FIXED:  # `name` gives way to the name that is displayed
            continue
        if place in listed:
            columns[name] = _lists(values, chosen[places == place], count)
        else:
            columns[name] = filled.slice(place * count, count)
    if (audiences := batch.audiences).of_entities.any():
        distinct = pa.array([None, *audiences.distinct[1:]], pa.large_list(pa.large_string()))
        columns[AUDIENCE] = taken(distinct, audiences.of_entities)
    return pa.Table.from_arrays(list(columns.values()), list(columns))


def stacked(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """One frame after another. A column that holds lists in any of them does so in all."""
    listed = {name for frame in frames for name, dtype in frame.schema.items() if dtype == pl.List}
    return pl.concat([with_lists(frame, listed) for frame in frames], how="diagonal")


def latest(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """The last row for each id, be it live or not."""
    return stacked(frames).filter(pl.col("id").is_last_distinct())


def with_lists(frame: pl.DataFrame, names: set[str]) -> pl.DataFrame:
    """Makes each text in the named columns a list of one."""
    texts = [name for name, dtype in frame.schema.items() if name in names and dtype != pl.List]
    listed = [pl.when(pl.col(name).is_not_null()).then(pl.concat_list(name)).alias(name) for name in texts]
    return frame.with_columns(listed) if listed else frame


def tidied(frame: pl.DataFrame) -> pl.DataFrame:
    """Which columns there are, and which hold lists, depends on other rows, and must not show."""
    filled = [column for column in frame if column.name in FIXED or column.count()]
    return pl.DataFrame(
        [c.list.first() if c.dtype == TEXTS and (c.list.len() <= 1).all() else c for c in filled]
    )


def digested(ids: int, parquets: Sequence[bytes]) -> Iterator[bytes]:
    """What a store's digest covers. It does not depend on how the rows are cut into segments."""
    yield f" {ids} ".encode()
    if parquets:
        live = tidied(latest([pl.read_parquet(parquet) for parquet in parquets]).filter(LIVE))
        for part in live[sorted(live.columns)].sort("id").iter_slices(DIGEST_ROWS):
            yield hashlib.sha256(part.write_ndjson().encode()).digest()


def _lists(values: Values, rows: Integers, count: int) -> pa.Array:
    """Each entity's distinct values of one property, from a row for each record that states one."""
    stated = {"entity": values.owners[rows], "value": taken(values.texts, rows).view(pa.large_string())}
    lists = pl.DataFrame(stated).group_by("entity").agg(pl.col("value").unique(maintain_order=True))
    return _or_null(
        lists["value"].to_arrow(), _spread(np.arange(lists.height), integers(lists["entity"]), count)
    )


def _spread(rows: Integers, cells: Integers, count: int) -> Integers:
    """Puts each row in its cell, among `count` cells that otherwise hold -1."""
    row_of_cell = np.full(count, -1)
    row_of_cell[cells] = rows
    return row_of_cell


def _or_null(items: pa.Array, rows: Integers) -> pa.Array:
    """The item in each row, and null for -1."""
    return taken(pa.concat_arrays([pa.nulls(1, items.type), items]), rows + 1)
