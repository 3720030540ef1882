"""The columnar store's answers from entities that are at hand, for when its files cannot be read."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

import polars as pl

from clew.stores.columnar import ColumnarReader, queries
from clew.stores.columnar.segments import FIXED, LIVE, TEXTS, stacked, tidied
from clew.stores.relational import Entity


@dataclass(frozen=True)
class _Frame:
    frame: pl.DataFrame

    def names(self) -> list[str]:
        return self.frame.columns

    def columns(self, names: Collection[str]) -> pl.DataFrame:
        missing = {name: pl.lit(None, pl.String) for name in names if name not in self.frame}
        return self.frame.with_columns(**missing, **{LIVE: pl.lit(True)})


def reader_of(batches: Iterable[list[Entity]]) -> ColumnarReader:
    """Takes live entities, as the gate has left them."""
    table = _Frame(stacked([_frame([]), *map(_frame, batches)]))
    return queries.DuckDbReader(lambda: table, queries.connect().cursor)


def _frame(entities: list[Entity]) -> pl.DataFrame:
    fixed = [pl.Series(name, [getattr(entity, name) for entity in entities], pl.String) for name in FIXED]
    names = {name for entity in entities for name in entity.values}.difference(FIXED)
    chosen = [pl.Series(name, [entity.chosen(name) or None for entity in entities], TEXTS) for name in names]
    return tidied(pl.DataFrame(fixed + chosen))
