"""Which of a record's clues holds at a time, where some say when they were observed or when they hold."""

from datetime import UTC, datetime, timedelta

import polars as pl

from clew.hub.rows import where

_EPOCH = datetime.fromtimestamp(0, UTC)
_SINCE, _UNTIL, _SEQUENCE = pl.col("since"), pl.col("until"), pl.col("sequence")
_OPEN = _UNTIL.is_null()


def microseconds(moment: datetime) -> int:
    return (moment - _EPOCH) // timedelta(microseconds=1)


def is_timed(clues: pl.DataFrame) -> bool:
    return "timed" in clues.columns


def latest(clues: pl.DataFrame, now: int) -> pl.DataFrame:
    """Of what `JournalState.clues` gave, the clue that holds for each id, be it a delete.

    `now` is no earlier than any of the clues came.
    """
    standing = where(clues, clues["stands"])
    if not is_timed(standing):
        return _last(standing)
    timed = standing["id"].is_in(standing["id"].filter(standing["timed"]).implode())
    return _last(where(standing, ~timed)).vstack(holding(where(standing, timed), now))


def holding(clues: pl.DataFrame, at: int) -> pl.DataFrame:
    """The same for any time. An id of which nothing is said for that time is left out."""
    standing = where(clues, clues["stands"])
    if not is_timed(standing):
        return _last(where(standing, standing["position"] <= at))
    # A sender's clock that runs ahead must not put its clue beyond the reach of later ones.
    seen = pl.min_horizontal("observed", "position")
    heard = pl.coalesce("repeated", "position") if "repeated" in clues.columns else pl.col("position")
    # A clue with no place in its source, as a file's row is, follows all that came before it.
    place = pl.coalesce(_SEQUENCE, _SEQUENCE.fill_null(-1).cum_max().over("id"))
    start = pl.coalesce(_SINCE, pl.when(_OPEN).then(seen))
    # So a history that gives only the day of each change reads the same in any order.
    superseded = _OPEN & ~pl.col("deleted") & (start < _SINCE.filter(_OPEN & (at >= _SINCE)).max().over("id"))
    return (
        standing.lazy()
        .sort(place, pl.min_horizontal("observed", heard), maintain_order=True)
        .filter(pl.coalesce("row", "clue").is_last_distinct())
        .filter((start <= at).fill_null(True), (at < _UNTIL).fill_null(True), ~superseded.fill_null(False))
        .filter(pl.col("id").is_last_distinct())
        .collect()
    )


def upserts(clues: pl.DataFrame) -> pl.DataFrame:
    return where(clues, ~clues["deleted"])


def _last(clues: pl.DataFrame) -> pl.DataFrame:
    if clues["position"].n_unique() <= 1:  # a load that is not timed holds each id once
        return clues
    return clues.filter(pl.col("id").is_last_distinct())
