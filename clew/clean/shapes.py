"""Cleans the spellings that most values have in one query, so that they skip the cleaners' many steps.

A thread keeps only the 32 patterns that Polars last compiled, and an ordinary row takes about 20. So shapes
share patterns where they can.
"""

from collections.abc import Callable, Mapping

import polars as pl
from anyascii import anyascii

from clew.clean.blanks import MAY_BE_BLANK
from clew.clean.kernels import TEXT
from clew.clean.readings import Conventions
from clew.model.cleaned import STATUS

VALUE, KEY = pl.col("value"), pl.col("key")

_CAPITALS, _SMALL = "A-ZÀ-ÖØ-Þ", "a-zß-öø-ÿ"
LETTER = f"[{_CAPITALS}{_SMALL}]"
"""One of Latin-1, which spells the languages of western Europe."""
ALPHANUMERIC = f"[0-9{LETTER}]"
WORDS = rf"{LETTER}+(?:(?:[-']|\.? ){LETTER}+)*"
MIXED_CASE = TEXT.str.contains(f"[{_SMALL}].*[{_CAPITALS}]|[{_CAPITALS}].*[{_SMALL}]")

_MARKS = {"-": " ", "'": "", ".": "", ",": ""}
_ACCENTED = {letter: anyascii(letter) for letter in map(chr, range(ord("À"), ord("ÿ") + 1))}
_VALID = pl.lit("valid", STATUS)
_AS_WRITTEN = pl.QueryOptFlags.none()


class Shape:
    """Expressions of `TEXT` for `fits`, `value`, `key` and any steps to them. Each can use those before it.

    A text that fits must be valid, with the value and key that the long way gives: tidying, its splitter and
    its cleaner. `parts` are what the splitter would find.
    """

    def __init__(self, parts: Mapping[str, pl.Expr] | None = None, /, **steps: pl.Expr) -> None:
        self._parts = dict(parts or {})
        used = {name for step in (*steps.values(), *self._parts.values()) for name in step.meta.root_names()}
        # Each stage of a query has its price, so only a step that others use gets one of its own.
        self._stages = [step.alias(name) for name, step in steps.items() if name in used]
        fits, value, key = (
            pl.col(name) if name in used else steps[name] for name in ("fits", "value", "key")
        )
        self._reading = {
            "fits": fits & ~TEXT.str.contains(MAY_BE_BLANK),
            "value": value,
            "key": key,
            "status": _VALID,
        }

    def read(self, raw: pl.Series, *, split: bool) -> tuple[pl.Series, pl.DataFrame]:
        """Which texts fit, and a reading of each that is right for those."""
        query = raw.to_frame("text").lazy()
        for stage in self._stages:
            query = query.with_columns_seq(stage)
        query = query.select_seq(**self._reading, **(self._parts if split else {}))
        found = query.collect(engine="in-memory", optimizations=_AS_WRITTEN)
        return found.drop_in_place("fits"), found


Shaper = Callable[[Conventions], Shape]


def cased(titled: pl.Expr) -> pl.Expr:
    """As `proper_case`, for text whose letters are each a `LETTER`."""
    return pl.when(MIXED_CASE).then(TEXT).otherwise(titled)


def unmarked(words: pl.Expr) -> pl.Expr:
    """As `fold` but for letter case, where each letter is a `LETTER` and each mark is one of `-'.,`."""
    is_ascii = words.str.len_bytes() == words.str.len_chars()
    return (
        pl.when(is_ascii)
        .then(words.str.replace_many(_MARKS))
        .otherwise(words.str.replace_many(_MARKS | _ACCENTED))
    )


def replaced(words: pl.Expr, replacements: Mapping[str, str]) -> pl.Expr:
    """Replaces words, and gives small letters. It also takes letters that follow a digit for a word."""
    pieces = {f"{word.title()} ": f"{standard} " for word, standard in replacements.items()}
    return (words.str.to_titlecase() + " ").str.replace_many(pieces).str.head(-1).str.to_lowercase()
