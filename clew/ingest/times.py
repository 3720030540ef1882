"""Reads when rows were observed and when they hold, and refuses those whose times cannot be trusted."""

from dataclasses import replace
from datetime import UTC, datetime

import polars as pl

from clew.clean import clean_column, with_computed
from clew.clean.timestamps import to_time
from clew.hub.rows import where
from clew.hub.timeline import is_timed
from clew.ingest.arrivals import Arrival, refusals
from clew.ingest.likeness import cells
from clew.model.clues import RAW, TIMED, raw_rows
from clew.model.mapping import DateOrder, Mapping
from clew.model.vocabulary import ValueType

_UNSTATED = pl.DataFrame([{"timed": True}], TIMED).get_columns()
_VALUE = pl.col("value")
# Databases and workbooks write a day as its midnight.
_DAY = _VALUE.str.replace(r"T00:00:00Z?$", "")
# By the length of its text, how long a year, a month and a day last.
_SPAN = _DAY.str.len_bytes().replace_strict({4: "1y", 7: "1mo", 10: "1d"}, default="0d")


def moments(
    texts: pl.Series, order: DateOrder | None = None, *, inclusive: bool = False
) -> tuple[pl.Series, pl.Series]:
    """Each text in microseconds, or null, and whether it is unreadable rather than blank."""
    read = clean_column(texts, ValueType.TIMESTAMP, today=datetime.now(UTC).date(), order=order)
    moment = to_time(_VALUE).dt.offset_by(_SPAN) if inclusive else to_time(_VALUE)
    read = read.select("record", at=pl.when(pl.col("status") == "valid").then(moment).to_physical())
    found = pl.Series(dtype=pl.Int64).clear(len(texts)).scatter(read["record"], read["at"])
    return found, pl.repeat(False, len(texts), eager=True).scatter(read["record"], read["at"].is_null())


def timed(rows: pl.DataFrame) -> pl.DataFrame:
    """With every column of `TIMED`."""
    return rows.hstack(
        [column.new_from_index(0, rows.height) for column in _UNSTATED if column.name not in rows]
    )


def dated(arrival: Arrival, mapping: Mapping | None) -> Arrival:
    """With the times that the mapping takes from columns, where a row states none of its own."""
    rows, valid = arrival.rows, mapping.valid if mapping else None
    if rows.is_empty() or not (valid or (is_timed(rows) and rows["until"].count())):
        return arrival
    rows, faults = timed(rows), []
    if mapping and valid:
        own = rows["since"].is_not_null() | rows["until"].is_not_null()
        computed = with_computed(raw_rows(rows), mapping.computed)
        for name, column in (("since", valid.since), ("until", valid.until or valid.through)):
            if column is not None:
                texts = computed[column] if column in mapping.computed else cells(rows, RAW + column)
                found, bad = moments(texts, valid.order, inclusive=name == "until" and bool(valid.through))
                rows = rows.with_columns(rows[name].zip_with(own, found).alias(name))
                reason = f"{column} is no time, or reads two ways: see `order` under `valid` in the mapping"
                faults.append(pl.when(pl.lit(bad & ~own)).then(pl.lit(reason)))
        # Admission settles which row of the source's table each of these is.
        stated = ~own & (rows["since"].is_not_null() | rows["until"].is_not_null())
        rows = rows.with_columns(row=pl.when(pl.lit(stated)).then(pl.lit(0, pl.Int64)))
    faults.append(
        pl.when(pl.col("until") <= pl.col("since")).then(pl.lit("it ends before it begins to hold"))
    )
    reasons = rows.select(reason=pl.coalesce(faults)).to_series()
    if reasons.count():
        refused = refusals(rows.filter(reasons.is_not_null()), reasons.drop_nulls())
        arrival = replace(arrival, rejects=arrival.rejects.vstack(refused))
    return replace(arrival, rows=where(rows, reasons.is_null()))
