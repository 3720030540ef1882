"""Column operations with a low price per call, which is nearly all that a batch of one pays.

Most methods of a Polars Series build and plan a query, for 50 to 200 µs. Operators, `filter`, `zip_with`
and indexing do not, and neither do Arrow's kernels: those take 1 to 15 µs.
"""

from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

TEXT = pl.col("text")
"""Stands for the column in an expression that is built once and run often."""

# Arrow's own pool would keep tens of megabytes that nothing else in a load can use.
_POOL = pa.system_memory_pool()


def evaluate(text: pl.Series, expression: pl.Expr) -> pl.Series:
    return text.to_frame("text").select_seq(expression).to_series().alias(text.name)


def matches(text: pl.Series, pattern: str) -> pl.Series:
    return evaluate(text, _contains(pattern))


@lru_cache(maxsize=256)
def _contains(pattern: str) -> pl.Expr:
    return TEXT.str.contains(pattern)


def groups(text: pl.Series, pattern: str) -> pl.DataFrame:
    """A column for each of the pattern's groups."""
    return text.str.extract_groups(pattern).struct.unnest()


def frame(**columns: pl.Series) -> pl.DataFrame:
    first, *others = (column.alias(name) for name, column in columns.items())
    return first.to_frame().hstack(others)


def repeated(value: str | None, times: int) -> pl.Series:
    return pl.Series([value], dtype=pl.String).new_from_index(0, times)


def holds(condition: pl.Series) -> pl.Series:
    """False in place of null."""
    return condition & present(condition) if condition.has_nulls() else condition


def present(text: pl.Series) -> pl.Series:
    return _by_arrow(pc.is_valid, text)


def only_if(text: pl.Series, condition: pl.Series) -> pl.Series:
    """`text` where the condition holds, and null elsewhere."""
    if condition.all(ignore_nulls=False):
        return text
    return text.zip_with(condition, repeated(None, len(text)))


def first_of(*texts: pl.Series) -> pl.Series:
    """In each row, the first that is not null."""
    first, *others = texts
    for other in others:
        if first.has_nulls():
            first = first.zip_with(present(first), other)
    return first


def distinct(text: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The different texts, and each row's position among them, which is null for a null."""
    encoded = pc.dictionary_encode(text.to_arrow(), memory_pool=_POOL)
    return pl.Series(text.name, encoded.dictionary), pl.Series(encoded.indices).cast(pl.UInt32)


def length(text: pl.Series) -> pl.Series:
    """In bytes."""
    return _by_arrow(pc.binary_length, text)


def starts_with(text: pl.Series, prefix: str) -> pl.Series:
    return _by_arrow(pc.starts_with, text, prefix)


def padded(digits: pl.Series, width: int) -> pl.Series:
    return _by_arrow(pc.ascii_lpad, digits, width, "0")


def is_ascii(text: pl.Series) -> pl.Series:
    return _by_arrow(pc.string_is_ascii, text)


# Beyond ASCII, Arrow changes case letter by letter, and so gets ß and a final sigma wrong.
def lower(text: pl.Series) -> pl.Series:
    return _by_arrow(pc.ascii_lower, text) if is_ascii(text).all() else text.str.to_lowercase()


def upper(text: pl.Series) -> pl.Series:
    return _by_arrow(pc.ascii_upper, text) if is_ascii(text).all() else text.str.to_uppercase()


class Table:
    """Texts with what each stands for, ready to be looked up."""

    def __init__(self, entries: Mapping[str, str]) -> None:
        self._keys = _array(entries.keys())
        self._values = _array(entries.values())

    def get(self, text: pl.Series) -> pl.Series:
        """Null for a text that is not listed."""
        return pl.Series(text.name, self._get(text.to_arrow()))

    def replace_words(self, text: pl.Series) -> pl.Series:
        """Replaces each word that is listed."""
        split = pc.split_pattern(text.to_arrow(), " ")
        words = pc.coalesce(self._get(split.values), split.values)
        replaced = pa.LargeListArray.from_arrays(split.offsets, words, mask=split.is_null())
        return pl.Series(text.name, pc.binary_join(replaced, _array([" "])[0]))

    def _get(self, texts: pa.Array) -> pa.Array:
        return self._values.take(pc.index_in(texts, self._keys))


def _by_arrow(kernel: Callable[..., pa.Array], text: pl.Series, *options: object) -> pl.Series:
    return pl.Series(text.name, kernel(text.to_arrow(), *options, memory_pool=_POOL))


def _array(texts: Iterable[str]) -> pa.Array:
    # By way of Polars, because `pa.array` imports pandas wherever that is installed.
    return pl.Series(list(texts), dtype=pl.String).to_arrow()
