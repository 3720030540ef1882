"""Tests and measures of spelling, on two columns of texts taken row by row."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import repeat
from typing import Self

import numpy as np
import polars as pl
from rapidfuzz import process
from rapidfuzz.distance import OSA, LCSseq, Prefix

from clew.clean.kernels import TEXT, evaluate
from clew.hub.matching.arrays import Flags, Floats, Hashes, Ints
from clew.hub.rows import taken

SHORTEST_WITH_TWO_SLIPS = 8
_WITHOUT_DIGITS = TEXT.str.replace_all(r"\d+", "").hash()


@dataclass(frozen=True)
class Texts:
    """Python's own strings, made once. rapidfuzz reads those, and unlike Polars costs little a call."""

    strings: list[str]
    length: Ints

    @classmethod
    def at(cls, column: pl.Series, rows: Ints) -> Self:
        return cls.of(taken(column, rows).to_list())

    @classmethod
    def of(cls, strings: list[str]) -> Self:
        return cls(strings, np.fromiter(map(len, strings), np.int32, len(strings)))

    def __len__(self) -> int:
        return len(self.strings)

    def __getitem__(self, rows: Ints) -> Self:
        return type(self)(list(map(self.strings.__getitem__, rows.tolist())), self.length[rows])

    def column(self) -> pl.Series:
        return pl.Series(self.strings, dtype=pl.String)

    def each(self, measure: Callable[..., int], *arguments: object) -> Ints:
        """Maps one of Python's built-in functions, which runs no Python."""
        return np.fromiter(map(measure, self.strings, *map(repeat, arguments)), np.int64, len(self))


def measure(
    left: Texts, right: Texts, scorer: Callable[..., float], score_cutoff: float | None = None
) -> Floats:
    measured: Floats = process.cpdist(left.strings, right.strings, scorer=scorer, score_cutoff=score_cutoff)
    return measured


def edits(left: Texts, right: Texts, most: int = 1) -> Floats:
    """Letters changed, added, dropped or swapped with a neighbour. Counting stops at one more than `most`."""
    return measure(left, right, OSA.distance, most)


def slip_apart(left: Texts, right: Texts) -> Flags:
    return edits(left, right, most=2) <= 1 + (lengths(left, right)[0] >= SHORTEST_WITH_TWO_SLIPS)


def lengths(left: Texts, right: Texts) -> tuple[Ints, Ints]:
    """The shorter and the longer."""
    return np.minimum(left.length, right.length), np.maximum(left.length, right.length)


def common_start(left: Texts, right: Texts) -> Floats:
    """How many letters two texts begin with alike."""
    return measure(left, right, Prefix.similarity)


def either_begins(left: Texts, right: Texts) -> Flags:
    """Whether one is the beginning of the other."""
    begins: Flags = common_start(left, right) == lengths(left, right)[0]
    return begins


def either_abridges(left: Texts, right: Texts) -> Flags:
    """Whether one is the other with letters left out, as `mfg` is of `manufacturing`."""
    abridged: Flags = measure(left, right, LCSseq.similarity) == lengths(left, right)[0]
    return abridged


def renumbered(left: Texts, right: Texts) -> Flags:
    """Whether they differ in their digits alone. That is no slip: it is how namesakes are told apart."""
    mine, theirs = hashed_both(left, right, _WITHOUT_DIGITS)
    same: Flags = mine == theirs
    return same


def hashed_both(left: Texts, right: Texts, code: pl.Expr) -> Hashes:
    """For each side, a hash of what is cut from `TEXT`, by one call to Polars."""
    return evaluate(pl.Series(left.strings + right.strings, dtype=pl.String), code).to_numpy().reshape(2, -1)


def within(parts: pl.Series, wholes: pl.Series) -> Flags:
    return pl.select(pl.lit(wholes).str.contains(pl.lit(parts), literal=True)).to_series().to_numpy()


def letter_sets(words: pl.Series) -> Ints:
    """A bit for each letter that a word has, which rules out most pairs of words at almost no cost."""
    letters = np.frombuffer(words.str.join("").item().encode(), np.uint8)
    sizes = words.str.len_bytes().to_numpy().astype(np.int64)
    bits = np.append(np.uint32(1) << (letters & 31), np.uint32(0))
    sets: Ints = np.bitwise_or.reduceat(bits, np.cumsum(sizes) - sizes)
    return sets
