"""Takes a source's columns out of its rows, with one cell for each item of a list."""

import polars as pl

from clew.clean.kernels import matches, repeated
from clew.clean.routing import routed
from clew.model.mapping import Target
from clew.model.tables import LIST_MARK

_ITEM = r'\s*(?:null|"(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*")\s*'
_JSON_ARRAY = rf"^\[(?:{_ITEM}(?:,{_ITEM})*|\s*)\]$"


def column_of(rows: pl.DataFrame, column: str) -> pl.Series:
    """The column, or nulls if it is absent. Unlike `pl.col`, this never reads a name as a pattern."""
    if column not in rows.columns:
        return repeated(None, len(rows)).rename("text")
    return rows.get_column(column).cast(pl.String).rename("text")


def cells_of(rows: pl.DataFrame, column: str) -> pl.DataFrame:
    """A column's `text` by `record`. A list gives a cell for each item."""
    text = column_of(rows, column)
    if LIST_MARK not in column:
        return text.to_frame().with_row_index("record")
    # A web form's export can have such a header over plain text.
    items = routed(
        text,
        matches(text, _JSON_ARRAY),
        lambda arrays: arrays.str.json_decode(pl.List(pl.String)),
        lambda plain: plain.to_frame().select(pl.concat_list("text")).to_series(),
    )
    listed = items.to_frame("text").with_row_index("record")
    return listed.explode("text", empty_as_null=False, keep_nulls=False)


def cells_for(rows: pl.DataFrame, column: str, target: Target) -> pl.DataFrame:
    """A column's `text` by `record`, split and decoded as the target says."""
    cells, text = cells_of(rows, column), pl.col("text")
    if target.separator:
        cells = cells.with_columns(text.str.split(target.separator)).explode("text")
    if target.codes:
        cells = cells.with_columns(text.str.strip_chars().replace(target.codes))
    return cells
