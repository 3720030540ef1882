"""Spends work only on the values that need it. Every function here keeps its input's order and length."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np
import polars as pl

from clew.clean.kernels import distinct, frame, holds

Aligned = TypeVar("Aligned", pl.Series, pl.DataFrame)


def routed(
    text: pl.Series,
    condition: pl.Series,
    then: Callable[[pl.Series], Aligned],
    otherwise: Callable[[pl.Series], Aligned],
) -> Aligned:
    """Like `pl.when`, except that each branch sees its own values alone, and does not run without any."""
    condition = holds(condition)
    if condition.all():
        return then(text)
    if not condition.any():
        return otherwise(text)
    first, second = then(text.filter(condition)), otherwise(text.filter(~condition))
    chosen = condition.to_numpy()
    so_far, others_so_far = chosen.cumsum(dtype=np.uint32), (~chosen).cumsum(dtype=np.uint32)
    positions = pl.Series(np.where(chosen, so_far, others_so_far + len(first)) - 1)
    if isinstance(first, pl.Series):
        return pl.concat([first, second])[positions]
    return pl.concat([first, second], how="diagonal")[positions]


def amended(text: pl.Series, condition: pl.Series, change: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """`text`, changed where the condition holds."""
    return routed(text, condition, change, lambda same: same)


def patched(found: pl.DataFrame, rows: pl.Series, patch: pl.DataFrame) -> pl.DataFrame:
    """`found`, with the patch in place of some rows. A column that either lacks is null there."""
    found, patch = (
        pl.concat([own, other.clear()], how="diagonal") for own, other in ((found, patch), (patch, found))
    )
    positions = rows.arg_true()
    return frame(**{column.name: column.scatter(positions, patch[column.name]) for column in found})


def per_distinct(text: pl.Series, compute: Callable[[pl.Series], pl.DataFrame]) -> pl.DataFrame:
    """`compute(text)`, for the price of the distinct values."""
    values, positions = distinct(text)
    return compute(text) if len(values) == len(text) else compute(values)[positions]


def in_python(
    text: pl.Series, columns: Sequence[str], compute: Callable[[str], Sequence[str | None]]
) -> pl.DataFrame:
    """Calls `compute` once for each distinct value, and gives its results as text columns."""

    def computed(values: pl.Series) -> pl.DataFrame:
        rows = [compute(value) for value in values.to_list()]
        return frame(
            **{name: pl.Series([row[i] for row in rows], dtype=pl.String) for i, name in enumerate(columns)}
        )

    return per_distinct(text, computed)
