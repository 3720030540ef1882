"""Tests and measures of spelling, on two columns of texts taken row by row."""

from collections.abc import Callable

import numpy as np
import polars as pl
from rapidfuzz import process
from rapidfuzz.distance import OSA, LCSseq

from clew.hub.matching.arrays import Flags, Floats, Ints

SHORTEST_WITH_TWO_SLIPS = 8


def measure(
    left: pl.Series, right: pl.Series, scorer: Callable[..., float], score_cutoff: float | None = None
) -> Floats:
    measured: Floats = process.cpdist(
        left.to_list(), right.to_list(), scorer=scorer, score_cutoff=score_cutoff
    )
    return measured


def edits(left: pl.Series, right: pl.Series, most: int = 1) -> Floats:
    """Letters changed, added, dropped or swapped with a neighbour. Counting stops at one more than `most`."""
    return measure(left, right, OSA.distance, most)


def slip_apart(left: pl.Series, right: pl.Series) -> Flags:
    return edits(left, right, most=2) <= 1 + (lengths(left, right)[0] >= SHORTEST_WITH_TWO_SLIPS)


def lengths(left: pl.Series, right: pl.Series) -> tuple[Ints, Ints]:
    """The shorter and the longer."""
    mine, theirs = left.str.len_bytes().to_numpy(), right.str.len_bytes().to_numpy()
    return np.minimum(mine, theirs), np.maximum(mine, theirs)


def either_begins(left: pl.Series, right: pl.Series) -> Flags:
    """Whether one is the beginning of the other."""
    mine, theirs = pl.lit(left), pl.lit(right)
    return pl.select(mine.str.starts_with(theirs) | theirs.str.starts_with(mine)).to_series().to_numpy()


def either_abridges(left: pl.Series, right: pl.Series) -> Flags:
    """Whether one is the other with letters left out, as `mfg` is of `manufacturing`."""
    abridged: Flags = measure(left, right, LCSseq.similarity) == lengths(left, right)[0]
    return abridged


def renumbered(left: pl.Series, right: pl.Series) -> Flags:
    """Whether they differ in their digits alone. That is no slip: it is how namesakes are told apart."""
    return (left.str.replace_all(r"\d+", "") == right.str.replace_all(r"\d+", "")).to_numpy()


def within(parts: pl.Series, wholes: pl.Series) -> Flags:
    return pl.select(pl.lit(wholes).str.contains(pl.lit(parts), literal=True)).to_series().to_numpy()


def letter_sets(words: pl.Series) -> Ints:
    """A bit for each letter that a word has, which rules out most pairs of words at almost no cost."""
    letters = np.frombuffer(words.str.join("").item().encode(), np.uint8)
    sizes = words.str.len_bytes().to_numpy().astype(np.int64)
    bits = np.append(np.uint32(1) << (letters & 31), np.uint32(0))
    sets: Ints = np.bitwise_or.reduceat(bits, np.cumsum(sizes) - sizes)
    return sets
