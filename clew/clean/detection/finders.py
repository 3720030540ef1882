"""What every detector has: a reading of a column's name, a quick test of its cells, and an exact one."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum

import polars as pl

from clew.model.vocabulary import ValueType

Span = tuple[int, int]
SPACES = " \u00a0\u2009\u202f"
_CUE_REACH = 40  # characters


class Hint(IntEnum):
    """What a column's name and type say of it. A higher one never finds less."""

    OTHER = 0
    """It holds another kind of number or code."""
    NONE = 1
    PROSE = 2
    NAMED = 3
    """It holds just what the detector looks for."""


@dataclass(frozen=True)
class Finder:
    hint: Callable[[Sequence[str], Collection[ValueType]], Hint]
    sieve: Callable[[Hint], str]
    """A pattern for Polars that every text with a span matches, also inside a JSON list."""
    spans: Callable[[str, Hint, str | None], Iterator[Span]]
    narrow: Callable[[pl.Series, Hint], pl.Series] | None = None
    """Which of the texts that passed the sieve may still have one."""


def words_of(name: str) -> str:
    """A column's name as lower-case words, so that `CardNo2` reads as `card no`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", name)
    return " ".join(re.findall(r"[^\W\d_]+", spaced.lower()))


def any_word(alternatives: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![^\W\d_])(?:{alternatives})(?![^\W\d_])", re.IGNORECASE)


def last_before(words: re.Pattern[str], text: str, start: int) -> int:
    """Where the last of these words ends, of those shortly before `start`, or else -1."""
    return max((found.end() for found in words.finditer(text, max(start - _CUE_REACH, 0), start)), default=-1)


def whole(text: str) -> Span:
    return len(text) - len(text.lstrip()), len(text.rstrip())
