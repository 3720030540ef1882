"""The reshaping of a batch's columns that several stores need.

It is mostly numpy and Arrow: a Polars expression has a fixed cost, and a few dozen dominate a batch of one.
"""

from typing import TypeAlias

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

Integers: TypeAlias = NDArray[np.int64]
Mask: TypeAlias = NDArray[np.bool_]

TEXT = pa.large_binary()
"""Texts are handled as UTF-8, so that a byte which UTF-8 never has can separate them with no escaping."""
_ROW_BITS = 32


def integers(column: pl.Series | pa.Array) -> Integers:
    return pl.Series(column).to_numpy().astype(np.int64, copy=False)


def arrow(items: Integers | list[bytes]) -> pa.Array:
    """By way of Polars, as `integers` is. Arrow's own conversions import pandas, which takes 0.4 s."""
    return pl.Series(items).to_arrow()


def texts(column: pl.Series) -> pa.Array:
    return column.to_arrow().view(TEXT)


def categories(column: pl.Series) -> tuple[list[str], Integers]:
    """The names in a column, sorted, and the place of each row's name among them."""
    encoded = column.to_arrow().dictionary_encode()
    codes, names = integers(encoded.indices), encoded.dictionary.to_pylist()
    used = sorted(np.flatnonzero(np.bincount(codes)), key=names.__getitem__)
    places = np.zeros(len(names), np.int64)
    places[used] = np.arange(len(used))
    return [names[code] for code in used], places[codes]


def repeats(values: pl.DataFrame) -> Mask:
    """Whether each row of values has the entity and the text of the row before, as records mostly agree."""
    entities, stated = values["entity"].to_numpy(), values["value"]
    same = np.zeros(values.height, np.bool_)
    same[1:] = (entities[1:] == entities[:-1]) & (stated[1:] == stated[:-1]).to_numpy()
    return same


def starts(groups: Integers, count: int) -> Integers:
    """Where the rows of each of `count` groups start once they are sorted, and where the last one's end."""
    return np.bincount(groups + 1, minlength=count + 1).cumsum()


def joined(items: pa.Array, cuts: Integers, separator: bytes) -> pa.Array:
    """One text for the items from each cut to the next."""
    import pyarrow.compute as pc

    return pc.binary_join(pa.LargeListArray.from_arrays(arrow(cuts), items), arrow([separator])[0])


def stable_order(groups: Integers) -> Integers:
    """As a stable argsort of numbers that fit 31 bits, and several times as fast."""
    return np.sort(groups << _ROW_BITS | np.arange(len(groups))) & (1 << _ROW_BITS) - 1


def among(numbers: Integers, ordered: Integers) -> Mask:
    """As `np.isin`, which would sort the second array on every call."""
    if not len(ordered):
        return np.zeros(len(numbers), np.bool_)
    found: Mask = ordered.take(ordered.searchsorted(numbers), mode="clip") == numbers
    return found
