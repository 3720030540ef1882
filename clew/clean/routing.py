"""Spends work only on the values that need it. Every function here keeps its input's order and length."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import polars as pl

Aligned = TypeVar("Aligned", pl.Series, pl.DataFrame)


def routed(
    text: pl.Series,
    condition: pl.Series,
    then: Callable[[pl.Series], Aligned],
    otherwise: Callable[[pl.Series], Aligned],
) -> Aligned:
    """Like `pl.when`, except that each branch sees its own values alone, and does not run without any."""
    condition = condition.fill_null(False)
    if condition.all():
        return then(text)
    if not condition.any():
        return otherwise(text)
    first, second = then(text.filter(condition)), otherwise(text.filter(~condition))
    positions = condition.cum_sum().zip_with(condition, (~condition).cum_sum() + len(first)) - 1
    if isinstance(first, pl.Series):
        return pl.concat([first, second]).gather(positions)
    return pl.concat([first, second], how="diagonal")[positions]


def amended(text: pl.Series, condition: pl.Series, change: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """`text`, changed where the condition holds."""
    return routed(text, ~condition, lambda same: same, change)


def per_distinct(text: pl.Series, compute: Callable[[pl.Series], pl.DataFrame]) -> pl.DataFrame:
    """`compute(text)`, for the price of the distinct values."""
    distinct = text.drop_nulls().unique()
    if len(distinct) == len(text):
        return compute(text)
    return compute(distinct)[text.cast(pl.Enum(distinct)).to_physical()]


def in_python(
    text: pl.Series, columns: Sequence[str], compute: Callable[[str], Sequence[str | None]]
) -> pl.DataFrame:
    """Calls `compute` once for each distinct value, and gives its results as text columns."""
    schema = dict.fromkeys(columns, pl.String)
    return per_distinct(text, lambda distinct: pl.DataFrame(map(compute, distinct), schema, orient="row"))
