"""Reads the identifiers that records carry, and the edges from them to other records."""

from dataclasses import replace

import polars as pl

from clew.clean.blanks import is_blank
from clew.clean.cells import cells_of
from clew.clean.readings import Conventions
from clew.clean.values import clean_cells
from clew.model.cleaned import EDGES, IDENTIFIERS
from clew.model.mapping import Edge, Mapping
from clew.model.tables import LIST_MARK
from clew.model.vocabulary import ValueType

_NO_IDENTIFIERS, _NO_EDGES = IDENTIFIERS.to_frame(), EDGES.to_frame()
# What systems write where a record has no such number yet. It would join all those records.
_STANDS_IN = pl.col("text").str.contains(
    r"(?i)^(?:[0 ./-]+|-[0-9]+|9{4,}|pending|new|temp|tmp|test|dummy|default|guest|anonymous|walk[ -]?in|cash"
    r"|deleted|removed|redacted|invalid|error|no|false|other|todo|(?:un|not[ _-]?)(?:assigned|linked|matched)"
    r"|not[ _-]?found|no[ _-]?(?:id|match|account|number))$"
)


def identifiers_of(rows: pl.DataFrame, mapping: Mapping) -> pl.DataFrame:
    found = [
        _exact(rows, column).filter(~_STANDS_IN).select("record", identifier=pl.lit(name), value="text")
        for name, column in mapping.identifiers.items()
    ]
    return _by_record(found) if found else _NO_IDENTIFIERS.clone()


def edges_of(
    raw: pl.DataFrame, rows: pl.DataFrame, mapping: Mapping, conventions: Conventions
) -> pl.DataFrame:
    """Their far ends are from `raw`, and the rest from the same `rows` once masked."""
    found = [_edges(raw, rows, edge, conventions) for edge in mapping.edges]
    return _by_record(found) if found else _NO_EDGES.clone()


def _by_record(frames: list[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(frames).unique(maintain_order=True).sort("record", maintain_order=True)


def _exact(rows: pl.DataFrame, column: str) -> pl.DataFrame:
    """Cells that are trimmed and nothing more, since they must equal another record's id.

    Each has its `position` in its list, or 0.
    """
    text = pl.col("text")
    cells = cells_of(rows, column)
    position = pl.int_range(pl.len()).over("record") if LIST_MARK in column else pl.lit(0, pl.Int64)
    return cells.with_columns(position=position).filter(~is_blank(text)).with_columns(text.str.strip_chars())


def _edges(raw: pl.DataFrame, rows: pl.DataFrame, edge: Edge, conventions: Conventions) -> pl.DataFrame:
    ends = _exact(raw, edge.column)

    def beside(column: str) -> pl.Series:
        """The column's text for each edge: from the same item if they share a list, or else the row's."""
        cells, on = _exact(rows, column), ["record", "position"]
        if _list_of(column) != _list_of(edge.column):
            cells, on = cells.group_by("record").agg(pl.col("text").str.join(", ")), ["record"]
        return ends.select(on).join(cells, on=on, how="left", maintain_order="left")["text"]

    def day(column: str | None) -> pl.Series:
        nothing = ends["text"].clear(len(ends))
        if column is None:
            return nothing
        cells = beside(column).to_frame().with_row_index("record")
        dates = clean_cells(cells, ValueType.DATE, replace(conventions, order=edge.order))
        dates = dates.filter(pl.col("status").is_in(["valid", "ambiguous"]))
        return nothing.scatter(dates["record"], dates["value"])

    return ends.select(
        "record",
        type=pl.lit(edge.type),
        identifier=pl.lit(edge.to),
        value="text",
        properties=_json_objects({name: beside(column) for name, column in edge.properties.items()}),
        since=day(edge.since),
        until=day(edge.until),
    )


def _list_of(column: str) -> str:
    return column.rpartition(LIST_MARK)[0]


def _json_objects(properties: dict[str, pl.Series]) -> pl.Expr:
    """Each row's properties as a JSON object without the blank ones, or null if all are blank."""
    if not properties:
        return pl.lit(None, pl.String)
    members = [
        pl.when(pl.lit(text.is_not_null())).then(
            pl.lit(text.to_frame(name).to_struct().struct.json_encode()).str.slice(1).str.head(-1)
        )
        for name, text in properties.items()
    ]
    joined = pl.concat_str(members, separator=",", ignore_nulls=True)
    return pl.when(joined != "").then("{" + joined + "}")
