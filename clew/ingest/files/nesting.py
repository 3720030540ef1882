"""Spreads nested values over flat columns: `address.city` for an object, `phones[].number` for a list."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

import polars as pl

from clew.ingest.files import limits
from clew.ingest.files.names import ColumnNames, Route
from clew.ingest.files.texts import as_text, objects_as_text

# A column of texts, or of lists of texts if its route leads through a list.
Leaf = tuple[Route, pl.Series]


def flat_rows(leaves: Iterable[Leaf], names: ColumnNames) -> pl.DataFrame:
    return pl.DataFrame({names.of_route(route): _as_cells(leaf) for route, leaf in leaves})


def column_leaves(column: pl.Series, route: Route, names: ColumnNames) -> Iterator[Leaf]:
    """Takes a typed column, as Parquet and data frames have."""
    limits.check_depth(len(route))
    column = column.alias("value")  # Polars would take some names for patterns.
    if isinstance(column.dtype, pl.BaseExtension):
        yield from column_leaves(column.ext.storage(), route, names)
    elif column.dtype == pl.Object:
        yield from object_leaves(column.to_list(), route, names)
    elif column.dtype == pl.Struct:
        fields = column.struct.fields
        if names.fields_of([fields], route) != fields:
            objects = (each or {} for each in column.to_list())
            filled = [{key: value for key, value in each.items() if value is not None} for each in objects]
            yield from object_leaves(filled, route, names)
            return
        for field in column.struct.unnest().get_columns():
            yield from column_leaves(field, (*route, field.name), names)
    elif column.dtype == pl.Array:
        yield from column_leaves(column.arr.to_list(), route, names)
    elif column.dtype == pl.Map:
        yield from column_leaves(column.map.entries(), route, names)
    elif column.dtype == pl.List:
        items = column.explode(empty_as_null=False, keep_nulls=False)
        yield from _regrouped(column_leaves(items, (*route, None), names), column.list.len().fill_null(0))
    else:
        yield route, as_text(column)


def object_leaves(values: Sequence[Any], route: Route, names: ColumnNames) -> Iterator[Leaf]:
    """Takes one Python value for each row. Scalars, objects and lists each get columns of their own.

    Members whose keys are data, such as email addresses, become a list of `key` and `value`.
    """
    limits.check_depth(len(route))
    kinds = set(map(type, values))
    if not kinds & {dict, list}:
        yield route, objects_as_text(values)
        return
    if kinds - {dict, list, type(None)}:
        yield route, objects_as_text([None if type(value) in {dict, list} else value for value in values])
    lists = [value if type(value) is list else [] for value in values]
    if dict in kinds:
        objects = [value if type(value) is dict else {} for value in values]
        keys = set(chain.from_iterable(objects))
        if set(map(type, keys)) - {str}:
            objects = [{str(key): each[key] for key in each} for each in objects]
        fields = dict.fromkeys(names.fields_of(list(filter(None, objects)), route))
        for key in fields:
            yield from object_leaves([each.get(key) for each in objects], (*route, key), names)
        for row, each in enumerate(objects) if len(fields) < len(keys) else ():
            lists[row] = lists[row] or [{"key": key, "value": each[key]} for key in each if key not in fields]
    if items := list(chain.from_iterable(lists)):
        yield from _regrouped(object_leaves(items, (*route, None), names), pl.Series(map(len, lists)))


def _regrouped(leaves: Iterable[Leaf], lengths: pl.Series) -> Iterator[Leaf]:
    """Gathers the leaves of list items back into one list for each row, or null if it has no value.

    An item that lacks a key keeps its place as a null, so that `phones[].kind` lines up with
    `phones[].number`. Lists within lists run together.
    """
    rows = pl.DataFrame({"length": lengths}).with_row_index("row")
    owners = rows.select(pl.col("row").repeat_by("length").explode(empty_as_null=False))
    for route, leaf in leaves:
        items = owners.with_columns(item=leaf)
        if leaf.dtype == pl.List:
            items = items.explode("item")
        groups = items.set_sorted("row").group_by("row").agg("item", values=pl.col("item").count())
        lists = groups.filter(pl.col("values") > 0)
        places = pl.repeat(None, rows.height, dtype=pl.UInt32, eager=True)
        yield (
            route,
            lists["item"].gather(places.scatter(lists["row"], pl.int_range(lists.height, eager=True))),
        )


def _as_cells(leaf: pl.Series) -> pl.Series:
    if leaf.dtype != pl.List:
        return leaf
    # Polars writes JSON only for structs, so the list is wrapped in one and then unwrapped.
    encoded = pl.struct("v").struct.json_encode().str.strip_prefix('{"v":').str.strip_suffix("}")
    return leaf.to_frame("v").select(pl.when(pl.col("v").is_not_null()).then(encoded)).to_series()
