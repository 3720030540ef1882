"""Gives columns of cleaned text the types of their properties, wherever the same text comes back."""

import polars as pl

from clew.model.vocabulary import ValueType, Vocabulary

_DATES = (pl.Date(),)
# The types to try for each kind of property, narrowest first.
_CANDIDATES: dict[ValueType, tuple[pl.DataType, ...]] = {
    ValueType.NUMBER: (pl.Int64(), pl.Float64()),
    ValueType.DATE: _DATES,
    ValueType.BIRTH_DATE: _DATES,
    ValueType.TIMESTAMP: (*_DATES, pl.Datetime("us"), pl.Datetime("us", "UTC")),
}
_MOMENT = "%Y-%m-%dT%H:%M:%S%.f"
# Spreadsheets, and most readers of JSON, keep no more than 15 digits.
_TOO_MANY_DIGITS = r"[1-9](?:\.?[0-9]){15}"


def typed(entities: pl.DataFrame, vocabulary: Vocabulary) -> pl.DataFrame:
    """A column stays text if any of its values would change, as a date with no day would."""
    declared = [vocabulary.types[name].properties for name in entities["type"].unique()]

    def converted(column: pl.Series) -> pl.Series:
        kinds = {_CANDIDATES.get(each[column.name].type, ()) for each in declared if column.name in each}
        for dtype in kinds.pop() if len(kinds) == 1 and column.dtype == pl.String else ():
            values = _parsed(column, dtype)
            if as_written(values).equals(column):
                return values
        return column

    return pl.DataFrame([converted(column) for column in entities])


def as_written(column: pl.Series) -> pl.Series:
    """Numbers and dates as the text that cleaning gives them. Other columns are left as they are."""
    if isinstance(column.dtype, pl.Datetime):
        if column.dtype.time_zone:
            return column.dt.convert_time_zone("UTC").dt.to_string(f"{_MOMENT}Z")
        return column.dt.to_string(_MOMENT)
    if column.dtype.is_numeric() or column.dtype == pl.Date:
        return column.cast(pl.String).str.strip_suffix(".0")
    return column


def _parsed(text: pl.Series, dtype: pl.DataType) -> pl.Series:
    """Null for each value that the type cannot hold."""
    if isinstance(dtype, pl.Datetime):
        moments = text.str.strip_suffix("Z").str.to_datetime(_MOMENT, time_unit="us", strict=False)
        return moments.dt.replace_time_zone(dtype.time_zone)
    if dtype == pl.Date:
        return text.str.to_date("%Y-%m-%d", strict=False)
    return text.set(text.str.contains(_TOO_MANY_DIGITS).fill_null(False), None).cast(dtype, strict=False)
