"""The columnar store's answers from entities that are at hand, for when its files cannot be read."""

from collections.abc import Iterable

import polars as pl

from clew.stores.columnar import ColumnarReader
from clew.stores.columnar.queries import TableReader
from clew.stores.columnar.segments import FIXED, LIVE, TEXTS, Segment, tidied, to_parquet
from clew.stores.columnar.table import Table
from clew.stores.relational import Entity


def reader_of(batches: Iterable[list[Entity]]) -> ColumnarReader:
    """Takes live entities, as the gate has left them."""
    held = {Segment(str(n), 0, len(entities)): _parquet(entities) for n, entities in enumerate(batches)}
    table = Table().moved_to(list(held), held.__getitem__)
    return TableReader(lambda: table)


def _parquet(entities: list[Entity]) -> bytes:
    fixed = [pl.Series(name, [getattr(entity, name) for entity in entities], pl.String) for name in FIXED]
    names = {name for entity in entities for name in entity.values}.difference(FIXED)
    chosen = [pl.Series(name, [entity.chosen(name) or None for entity in entities], TEXTS) for name in names]
    return to_parquet(tidied(pl.DataFrame(fixed + chosen)).with_columns(**{LIVE: True}).to_arrow())
