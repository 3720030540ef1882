"""Takes back the rows of a table of periods that a snapshot of it no longer has."""

import polars as pl

from clew.hub.timeline import is_timed
from clew.ingest.times import timed

WITHDRAWS = pl.col("deleted") & pl.col("row").is_not_null()
"""Such a clue replaces its row, as any later version would, and itself holds at no time."""

_BEFORE_ALL_TIME = -(2**62)
_ROW = pl.coalesce("row", "clue")
_UNDATED = pl.col("since").is_null() & pl.col("until").is_null()


def has_periods(clues: pl.DataFrame) -> bool:
    return is_timed(clues) and clues["row"].count() > 0


def lacking(standing: pl.DataFrame, rows: pl.DataFrame, new: pl.DataFrame, now: int) -> pl.DataFrame:
    """The last clue of each row that the snapshot lacks, be it a withdrawal.

    Each of the snapshot's `rows` names the `clue` that it repeats, or else is among the `new` clues.
    """
    repeated = standing.filter(pl.col("clue").is_in(rows["clue"].drop_nulls().implode()))
    kept = pl.concat(clues.select(_ROW) for clues in (repeated, new)).to_series()
    listed = pl.col("id").is_in(rows["id"].implode())
    # A record that has gone keeps its past, and one that still has a row without times keeps their history.
    tabled = pl.col("row").is_not_null() & (listed | WITHDRAWS | (pl.col("since") > now))
    now_dated = listed & ~pl.col("id").is_in(rows.filter(_UNDATED)["id"].implode())
    outdated = _UNDATED & ~pl.col("deleted") & now_dated
    return standing.filter(_ROW.is_last_distinct(), ~_ROW.is_in(kept.implode()), tabled | outdated)


def withdrawals(clues: pl.DataFrame) -> pl.DataFrame:
    named = clues.select("id", "life", row=_ROW)
    return timed(named.with_columns(deleted=True, until=pl.lit(_BEFORE_ALL_TIME, pl.Int64)))


def not_withdrawn(standing: pl.DataFrame) -> pl.DataFrame:
    """Without the withdrawals, and the rows that they took back."""
    if not has_periods(standing) or not standing.select(WITHDRAWS.any()).item():
        return standing
    return standing.filter(~WITHDRAWS.last().over(_ROW), ~WITHDRAWS)
