"""What cleaners and splitters are given, and what they give back."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date

import polars as pl

from clew.clean.kernels import frame, repeated
from clew.model.mapping import DateOrder


@dataclass(frozen=True)
class Conventions:
    """All that a cleaner may know besides the text."""

    today: date
    region: str | None = None
    order: DateOrder | None = None
    decimal: str | None = None


Cleaner = Callable[[pl.Series, Conventions], pl.DataFrame]
"""Takes tidy texts, none of them blank, and gives their `readings`."""

Splitter = Callable[[pl.Series], pl.DataFrame]
"""Takes the same, and gives a column of raw text for each other property that it finds in them.
If it takes those parts out, the column `REST` holds what is left."""
REST = "_rest"


def readings(value: pl.Series, key: pl.Series, alternative: pl.Series | None = None) -> pl.DataFrame:
    """A row for each text. A null value makes it invalid, and an alternative makes it ambiguous."""
    if alternative is None:
        alternative = repeated(None, len(value))
    return frame(value=value, key=key, alternative=alternative)
