"""The reshaping of a batch's columns that several stores need.

It is numpy and Arrow: a Polars expression has a fixed cost, and a few dozen dominate a batch of one. The two
share buffers here, because Arrow's own conversions import pandas, which takes 0.4 s.
"""

import struct
from functools import cache
from itertools import accumulate, pairwise
from typing import Any, TypeAlias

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
    held = column.to_numpy() if isinstance(column, pl.Series) else np.from_dlpack(column)
    return held.astype(np.int64, copy=False)


def arrow(numbers: Integers) -> pa.Array:
    return pa.Array.from_buffers(pa.int64(), len(numbers), [None, pa.py_buffer(numbers)])


def texts(column: pl.Series) -> pa.Array:
    """Numbers and the like are spelt out."""
    held = column.to_arrow()
    return (held if held.type == pa.large_string() else held.cast(pa.large_string())).view(TEXT)


def taken(items: pa.Array, rows: Integers) -> pa.Array:
    return items.take(arrow(rows))


def equal(left: pa.Array, right: pa.Array) -> Mask:
    import pyarrow.compute as pc

    return np.from_dlpack(pc.equal(left, right).cast(pa.uint8())).view(np.bool_)


def pieces(items: NDArray[Any], cuts: Integers) -> pa.Array:
    """The bytes from each cut to the next, as one text each. Nothing is copied."""
    bounds = pa.py_buffer(cuts * items.itemsize)
    return pa.Array.from_buffers(TEXT, len(cuts) - 1, [None, bounds, pa.py_buffer(items)])


def listed(items: list[bytes]) -> pa.Array:
    return pieces(np.frombuffer(b"".join(items), np.uint8), np.cumsum([0, *map(len, items)]))


def categories(column: pl.Series) -> tuple[list[str], Integers]:
    """The names in a column, sorted, and the place of each row's name among them."""
    encoded = column.to_arrow().dictionary_encode()
    codes, names = integers(encoded.indices), encoded.dictionary.to_pylist()
    used = sorted(np.flatnonzero(np.bincount(codes)), key=names.__getitem__)
    places = np.zeros(len(names), np.int64)
    places[used] = np.arange(len(used))
    return [names[code] for code in used], places[codes]


def starts(groups: NDArray[np.signedinteger[Any]], count: int) -> Integers:
    """Where the rows of each of `count` groups start once they are sorted, and where the last one's end."""
    return np.concatenate([[0], np.bincount(groups, minlength=count).cumsum()])


def joined(items: pa.Array, cuts: Integers, separator: bytes) -> pa.Array:
    """One text for the items from each cut to the next."""
    import pyarrow.compute as pc

    return pc.binary_join(pa.LargeListArray.from_arrays(arrow(cuts), items), _scalar(separator))


def side_by_side(columns: list[pa.Array], separator: bytes) -> pa.Array:
    """One text for each row, in which a null is empty."""
    import pyarrow.compute as pc

    return pc.binary_join_element_wise(*columns, _scalar(separator), null_handling="replace")


def packed(columns: list[pa.Array]) -> list[bytes]:
    """One text for each row, of parts that can hold any byte: their lengths come first."""
    import pyarrow.compute as pc

    lengths = np.stack([integers(pc.binary_length(column)) for column in columns], axis=1).astype("<u4")
    header = pieces(lengths, np.arange(len(lengths) + 1) * len(columns))
    return list(side_by_side([header, *columns], b"").to_pylist())


def unpacked(content: bytes, count: int) -> list[bytes]:
    """The parts of one text that `packed` made."""
    bounds = accumulate(struct.unpack_from(f"<{count}I", content), initial=4 * count)
    return [content[start:end] for start, end in pairwise(bounds)]


def narrowed(numbers: Integers) -> NDArray[Any]:
    """Natural numbers in as few bytes each as the largest needs."""
    return numbers.astype(np.min_scalar_type(numbers.max(initial=0)).newbyteorder("<"))


def stored_numbers(content: bytes, count: int) -> NDArray[Any]:
    """So many numbers that `narrowed` made, from their bytes."""
    return np.frombuffer(content, f"<u{len(content) // count if count else 1}")


def stable_order(groups: Integers) -> Integers:
    """As a stable argsort of numbers that fit 31 bits, and several times as fast."""
    order = groups << _ROW_BITS
    order |= np.arange(len(groups))
    order.sort()
    order &= (1 << _ROW_BITS) - 1
    return order


def dense_ranks(items: pa.Array) -> Integers:
    """The place of each text among the distinct ones, from 1."""
    import pyarrow.compute as pc

    # Arrow ranks texts three times as fast when they are nearly in order, and numbers sort faster still.
    heads = pc.ascii_rpad(pc.binary_slice(items, 0, 8).view(pa.large_string()), 8, "\0")
    order = np.frombuffer(heads.buffers()[2], ">u8", len(items)).argsort()
    ranks = np.empty_like(order)
    ranks[order] = integers(pc.rank(taken(items, order), tiebreaker="dense"))
    return ranks


@cache
def _scalar(text: bytes) -> pa.Scalar:
    return listed([text])[0]
