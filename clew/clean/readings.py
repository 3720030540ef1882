"""What a cleaner is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date

import polars as pl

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


def readings(value: pl.Series, key: pl.Series, alternative: pl.Series | None = None) -> pl.DataFrame:
    """A row for each text. A null value makes it invalid, and an alternative makes it ambiguous."""
    columns = pl.DataFrame({"value": value, "key": key})
    return columns.with_columns(alternative=pl.lit(None, pl.String) if alternative is None else alternative)


def only_if(text: pl.Series, condition: pl.Series) -> pl.Series:
    """`text` where the condition holds, and null elsewhere."""
    return text.zip_with(condition, text.clear(len(text)))
