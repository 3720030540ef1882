"""Tells news from redelivery among clues that have times or positions, or come several to a record."""

import polars as pl

from clew.ingest.periods import WITHDRAWS, not_withdrawn
from clew.model.clues import raw_columns

_STATED = ("sequence", "observed", "since", "until")
_PLACED = pl.col("sequence").is_not_null() | pl.col("observed").is_not_null()
_PLACE = ("id", "sequence", "observed")
_FROM_END = pl.int_range(pl.len(), 0, -1)


def without_echoes(rows: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The rows, and apart from them those that only say again what the one before them said.

    Rows that have the same place in their source are changes in turn, so A, B, A holds no echo.
    """
    if rows["id"].n_unique() == rows.height:
        return rows, rows.clear()
    said = pl.lit(_signatures(rows, raw_columns(rows)))
    before = pl.col("said").shift()
    echo = pl.col("said").eq_missing(pl.when(_PLACED).then(before.over(_PLACE)).otherwise(before.over("id")))
    echoes = rows.with_columns(said=said).select(echo).to_series()
    return rows.filter(~echoes), rows.filter(echoes)


def repeated(rows: pl.DataFrame, standing: pl.DataFrame, current: pl.Series) -> pl.Series:
    """For each row, the clue that it repeats, or null. `current` has that of an equal current record.

    A row with a position or a time of observation has its place whenever it comes, but must follow a new row
    that comes before it in that place. Any other would go after what the journal has, so a record's rows
    change nothing only if the journal ends in those very rows.
    """
    columns = sorted({*raw_columns(rows), *raw_columns(standing)})
    back, copy = _FROM_END.over("id"), _FROM_END.over("said")
    standing = standing.with_columns(said=_signatures(standing, columns))
    theirs = not_withdrawn(standing).select("clue", "id", "said", back=back)
    plain = pl.all_horizontal(pl.col(_STATED).is_null()) & ~pl.col("deleted") & pl.col("id").is_unique()
    ours = rows.select(
        *_PLACE, said=_signatures(rows, columns), placed=_PLACED, back=back, plain=plain, current=current
    ).with_columns(copy=copy)
    anywhere = standing.select("said", anywhere="clue", copy=copy)
    no_news_yet = pl.col("anywhere").is_null().cum_sum().over(_PLACE) == 0
    return (
        ours.lazy()
        .join(anywhere.lazy(), on=["said", "copy"], how="left", maintain_order="left")
        .join(theirs.lazy(), on=["id", "said", "back"], how="left", maintain_order="left")
        .select(
            pl.when("placed")
            .then(pl.when(no_news_yet).then("anywhere"))
            .when("plain")
            .then("current")
            .when(pl.col("clue").is_not_null().all().over("id"))
            .then("clue")
            .alias("clue")
        )
        .collect()
        .to_series()
    )


def all_further(rows: pl.DataFrame, standing: pl.DataFrame) -> bool:
    """Whether every row is further on in its source than any clue, as in a feed that runs in order."""
    for name in ("sequence", "observed"):
        if not rows[name].has_nulls() and rows.height:
            furthest = standing[name].max() if name in standing else None
            if furthest is None or (rows[name] > furthest).all():
                return True
    return False


def table_rows(clues: pl.DataFrame, standing: pl.DataFrame) -> pl.Series:
    """Each new clue's `row`.

    A table of periods knows a row by its id and its start. So a row that comes again, as when it is given an
    end, replaces what it said before, also in the same batch or before the mapping read its times.
    """
    if standing.is_empty() or not clues["row"].count():
        return _one_row_per_period(clues, pl.col("clue"))
    columns = sorted({*raw_columns(clues), *raw_columns(standing)})
    ours, theirs = (
        frame.select("id", "since", "until", "row", "clue", "deleted", values=_signatures(frame, columns, ()))
        for frame in (clues, _with_times(standing))
    )
    undated = pl.col("since").is_null() & pl.col("until").is_null()
    started = theirs.filter(pl.col("row").is_not_null(), ~WITHDRAWS).select("id", "since", started="row")
    unread = theirs.filter(undated).select("values", unread="clue").unique("values", keep="last")
    found = ours.join(
        started.unique(["id", "since"], keep="last"),
        on=["id", "since"],
        how="left",
        nulls_equal=True,
        maintain_order="left",
    ).join(unread, on="values", how="left", maintain_order="left")
    return _one_row_per_period(found, pl.coalesce("started", "unread", "clue"))


def _one_row_per_period(clues: pl.DataFrame, row: pl.Expr) -> pl.Series:
    tabled = pl.col("row").is_not_null()
    return clues.select(row=pl.when(tabled).then(row.first().over("id", "since", tabled))).to_series()


def _with_times(clues: pl.DataFrame) -> pl.DataFrame:
    return clues.with_columns(pl.lit(None, pl.Int64).alias(n) for n in (*_STATED, "row") if n not in clues)


def _signatures(clues: pl.DataFrame, columns: list[str], times: tuple[str, ...] = _STATED) -> pl.Series:
    """Equal for clues that say the same. An empty cell equals an absent one."""
    texts = ((pl.col(name).fill_null("") if name in clues else pl.lit("")).alias(name) for name in columns)
    stated = (pl.col(name) if name in clues else pl.lit(None, pl.Int64).alias(name) for name in times)
    return clues.select_seq("id", "deleted", *stated, *texts).hash_rows()
