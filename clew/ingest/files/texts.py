"""Writes typed values as text, the same way whichever format they came from."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime, time, timedelta

import polars as pl


def as_text(values: pl.Series) -> pl.Series:
    """Takes a column of scalars. Dates, times and durations become ISO 8601."""
    dtype = values.dtype
    if dtype.is_float():
        return _floats(values)
    if isinstance(dtype, pl.Datetime):
        if dtype.time_zone is not None:
            return values.dt.to_string("%Y-%m-%dT%H:%M:%S%.f%:z")
        # Spreadsheets and pandas hold a date as its midnight.
        return values.dt.to_string("%Y-%m-%dT%H:%M:%S%.f").str.strip_suffix("T00:00:00")
    if dtype == pl.Time:
        return values.dt.to_string("%H:%M:%S%.f")
    if dtype == pl.Duration:
        return values.dt.to_string("iso")
    if dtype == pl.Binary:
        with suppress(pl.exceptions.ComputeError):
            return values.cast(pl.String)
        return values.bin.encode("hex")
    return values.cast(pl.String)


def objects_as_text(values: Sequence[object]) -> pl.Series:
    """Takes Python scalars of any mix of types, and converts each type as a column."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds <= {str}:
        return pl.Series(values, dtype=pl.String)
    texts = pl.repeat(None, len(values), dtype=pl.String, eager=True)
    for kind in kinds:
        alike = [value if type(value) is kind else None for value in values]
        if issubclass(kind, datetime) and any(getattr(value, "tzinfo", None) for value in alike):
            # A column has one time zone, and these may have several.
            converted = pl.Series(
                [value.isoformat() if isinstance(value, datetime) else None for value in alike]
            )
        elif issubclass(kind, str | float | bool | bytes | date | time | timedelta):
            converted = as_text(pl.Series(alike))
        else:
            converted = pl.Series([None if value is None else str(value) for value in alike], dtype=pl.String)
        texts = texts.zip_with(converted.is_null(), converted)
    return texts


def _floats(values: pl.Series) -> pl.Series:
    """Whole numbers, which are mostly ids and phone numbers, get neither a point nor an exponent."""
    value = pl.first()
    is_whole = (value == value.floor()) & (value.abs() < 1e21)
    whole = value.cast(pl.Int128, strict=False).cast(pl.String)
    text = pl.when(is_whole).then(whole).otherwise(value.fill_nan(None).cast(pl.String))
    return values.to_frame("value").select(text).to_series()
