"""Reads a source's column of consent. Whatever is in doubt counts against a grant."""

from datetime import date

import polars as pl

from clew.clean.blanks import is_blank
from clew.clean.cells import column_of
from clew.clean.routing import per_distinct
from clew.clean.timestamps import to_time
from clew.clean.values import clean_column
from clew.model.mapping import ConsentColumn, answer_key
from clew.model.vocabulary import ValueType

_DAY = 86_400_000_000
_DATE_LENGTH = len("2020-01-31")


def read_consent(rows: pl.DataFrame, mapped: ConsentColumn, today: date) -> pl.DataFrame:
    """For each row: `granted`, which is null if it says nothing, and its `at` and `expires`, or null.

    A time that can be read in several ways is the earliest of them, but a withdrawal's is the latest.
    A value that may be an unknown word for no withdraws, and is `doubtful`.
    """
    verdicts = mapped.verdicts()

    def verdict(text: pl.Series) -> pl.DataFrame:
        said = pl.Series([verdicts.get(answer_key(own or "")) for own in text], dtype=pl.Boolean)
        doubtful = ~is_blank(pl.lit(text)) & said.is_null() & (mapped.withdrawn is None)
        return pl.select(granted=pl.when(doubtful).then(False).otherwise(said), doubtful=doubtful)

    granted, doubtful = per_distinct(column_of(rows, mapped.column), verdict)
    at, ends = (_span(rows, column, mapped, today) for column in (mapped.at, mapped.expires))
    unreadable = ends["stated"] & ends["first"].is_null()
    return granted.to_frame().select(
        granted=pl.when(~(granted & unreadable)).then(granted),
        at=pl.when(granted).then(at["first"]).otherwise(at["last"]),
        expires=pl.when(granted).then(ends["first"]),
        doubtful=doubtful,
    )


def _span(rows: pl.DataFrame, column: str | None, mapped: ConsentColumn, today: date) -> pl.DataFrame:
    """Whether each cell has `stated` anything, and the `first` and `last` microsecond that it can mean."""

    def read(text: pl.Series) -> pl.DataFrame:
        found = clean_column(text, ValueType.TIMESTAMP, today=today, order=mapped.order)
        start = pl.when(pl.col("status") != "invalid").then(to_time(pl.col("value")).cast(pl.Int64))
        end = start + (pl.col("value").str.len_bytes() == _DATE_LENGTH) * pl.lit(_DAY - 1, pl.Int64)
        spans = found.with_columns(first=start, last=end).group_by("record")
        return (
            text.to_frame()
            .with_row_index("record")
            .join(
                spans.agg(pl.col("first").min(), pl.col("last").max(), stated=pl.lit(True)),
                on="record",
                how="left",
                maintain_order="left",
            )
            .select("first", "last", "stated")
        )

    if column is None:
        never = pl.repeat(None, len(rows), dtype=pl.Int64)
        return pl.select(first=never, last=never, stated=False)
    return per_distinct(column_of(rows, column), read).with_columns(pl.col("stated").fill_null(False))
