"""Picks rows by number. On a few rows a call to Polars costs far more than its work, and numpy's does not."""

from typing import Any, TypeVar, cast

import numpy as np
import polars as pl
from numpy.typing import NDArray

Numbers = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]
Array = TypeVar("Array", bound=NDArray[Any])
Rows = TypeVar("Rows", pl.DataFrame, pl.Series)

ABSENT = -1
NO_NUMBERS: Numbers = np.empty(0, np.int64)
# A growing frame joins up its last rows until they are this many, since each piece has a fixed cost.
_JOINED_ROWS = 2_000
# A table of flags is quicker than a search for each value, if there are many and it is not too long.
_MANY, _SPARSEST = 5_000, 500


def numbered(name: str, numbers: Numbers) -> pl.Series:
    """Row numbers as a column, in which `ABSENT` is null."""
    column = pl.Series(name, numbers.astype(np.uint32))
    absent = (numbers == ABSENT).nonzero()[0]
    return column.scatter(absent, None) if len(absent) else column


def taken(rows: Rows, numbers: Numbers) -> Rows:
    """Gives nulls for `ABSENT`."""
    return rows[numbered("", numbers)] if len(numbers) else rows.clear()


def where(rows: pl.DataFrame, wanted: pl.Series) -> pl.DataFrame:
    """As `filter`, but free where that keeps all or none."""
    return rows if wanted.all() else rows.filter(wanted) if wanted.any() else rows.clear()


def places(wanted: pl.Series, among: pl.Series) -> Numbers:
    """Where each wanted value is among some distinct ones, or `ABSENT`."""
    if wanted.is_empty() or among.is_empty():
        return np.full(len(wanted), ABSENT)
    return wanted.replace_strict(among, pl.Series(np.arange(len(among))), default=ABSENT).to_numpy()


def through(lookup: Numbers, numbers: Numbers) -> Numbers:
    """`lookup[numbers]`, in which `ABSENT` stays absent."""
    return np.append(lookup, ABSENT)[numbers]


def run_starts(values: NDArray[Any]) -> Numbers:
    """Where each run of equal values begins."""
    begins = np.empty(len(values), bool)
    begins[:1] = True
    np.not_equal(values[1:], values[:-1], out=begins[1:])
    return begins.nonzero()[0]


def distinct(values: Array) -> Array:
    """Sorted, without repeats. Several times faster than `np.unique`, which hashes integers."""
    ordered = np.sort(values)
    return cast(Array, ordered[run_starts(ordered)])


def among(values: NDArray[Any], rising: NDArray[Any]) -> Flags:
    """As `np.isin`, at a fifth of its fixed cost."""
    if not len(rising):
        return np.zeros(len(values), bool)
    if (
        len(values) > _MANY
        and values.dtype.kind == "i"
        and rising[0] >= 0
        and rising[-1] < _SPARSEST * len(values)
    ):
        return np.isin(values, rising, kind="table")
    found: Flags = rising.take(rising.searchsorted(values), mode="clip") == values
    return found


def spanned(first: Numbers, size: Numbers) -> Numbers:
    """All the positions in the runs that start at `first`."""
    positions: Numbers = np.arange(size.sum()) + (first - size.cumsum() + size).repeat(size)
    return positions


class GrowingFrame:
    """Takes rows at its end, at a cost that does not grow with it."""

    def __init__(self, frame: pl.DataFrame) -> None:
        self._settled, self._recent = frame, frame.clear()
        self.whole = frame

    def add(self, rows: pl.DataFrame) -> None:
        if rows.is_empty():
            return
        self._recent = self._recent.vstack(rows).rechunk()
        self.whole = self._settled.vstack(self._recent)
        if self._recent.height >= _JOINED_ROWS:
            self._settled, self._recent = self.whole, rows.clear()
