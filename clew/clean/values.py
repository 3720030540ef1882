"""Cleans a column of raw text as one value type."""

from datetime import date

import polars as pl

from clew.clean import dates, internet, labels, names, numbers, organizations, phones, places, timestamps
from clew.clean.blanks import is_blank
from clew.clean.readings import REST, Cleaner, Conventions, Splitter
from clew.clean.routing import per_distinct, routed
from clew.clean.text import tidy
from clew.model.cleaned import STATUS, VALUES
from clew.model.mapping import DateOrder
from clew.model.vocabulary import ValueType

_CLEANERS: dict[ValueType, Cleaner] = {
    ValueType.TEXT: labels.clean_text,
    ValueType.CATEGORY: labels.clean_text,
    ValueType.TITLE: labels.clean_text,
    ValueType.CODE: labels.clean_code,
    ValueType.GENDER: labels.clean_gender,
    ValueType.NUMBER: numbers.clean_number,
    ValueType.COORDINATES: numbers.clean_coordinates,
    ValueType.DATE: dates.clean_date,
    ValueType.BIRTH_DATE: dates.clean_birth_date,
    ValueType.TIMESTAMP: timestamps.clean_timestamp,
    ValueType.PERSON_NAME: names.clean_person_name,
    ValueType.GIVEN_NAME: names.clean_name_part,
    ValueType.FAMILY_NAME: names.clean_name_part,
    ValueType.NAME_SUFFIX: names.clean_name_suffix,
    ValueType.ORGANIZATION_NAME: organizations.clean_organization_name,
    ValueType.EMAIL: internet.clean_email,
    ValueType.URL: internet.clean_url,
    ValueType.PHONE: phones.clean_phone,
    ValueType.ADDRESS: places.clean_address,
    ValueType.STREET: places.clean_street,
    ValueType.CITY: places.clean_city,
    ValueType.REGION: places.clean_region,
    ValueType.POSTCODE: places.clean_postcode,
    ValueType.COUNTRY: places.clean_country,
}
# Values of these types seldom repeat, so that finding the distinct ones would cost more than it saves.
_MOSTLY_DISTINCT = {ValueType.EMAIL, ValueType.PHONE, ValueType.STREET, ValueType.PERSON_NAME, ValueType.CODE}

_READING = VALUES.to_frame().drop("record").with_columns(alternative=pl.col("value"))
_KEY = pl.when(pl.col("key") != "").then("key")
_STATUS = (
    pl.when(pl.col("value").is_null())
    .then(pl.lit("invalid", STATUS))
    .when(pl.col("alternative").is_null())
    .then(pl.lit("valid", STATUS))
    .otherwise(pl.lit("ambiguous", STATUS))
)


def clean_column(
    raw: pl.Series,
    value_type: ValueType,
    *,
    today: date,
    region: str | None = None,
    order: DateOrder | None = None,
    decimal: str | None = None,
) -> pl.DataFrame:
    """The values in a column, in the `VALUES` schema, with positions in `raw` for records."""
    cells = raw.cast(pl.String).to_frame("text").with_row_index("record")
    return clean_cells(cells, value_type, Conventions(today, region and region.upper(), order, decimal))


def clean_cells(cells: pl.DataFrame, value_type: ValueType, conventions: Conventions) -> pl.DataFrame:
    """Turns a frame of `record` and raw `text` into one in the `VALUES` schema, in the same order."""
    return split_and_clean(cells, value_type, conventions, None)[0]


def split_and_clean(
    cells: pl.DataFrame, value_type: ValueType, conventions: Conventions, split: Splitter | None
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """`clean_cells`, and beside it the parts that `split` finds in each cell, by `record`."""

    blank = is_blank(pl.col("text"), value_type)

    def read(raw: pl.Series) -> pl.DataFrame:
        return routed(raw, raw.to_frame("text").select(blank).to_series(), _nothing, read_filled)

    def read_filled(raw: pl.Series) -> pl.DataFrame:
        text = tidy(raw, ", " if value_type in (ValueType.ADDRESS, ValueType.STREET) else " ")
        parts = split(text) if split else pl.DataFrame()
        rest = parts.get_column(REST, default=text)
        return routed(rest, rest != "", cleaned, _nothing).with_columns(*parts.drop(REST, strict=False))

    def cleaned(text: pl.Series) -> pl.DataFrame:
        found = _CLEANERS[value_type](text, conventions)
        return found.with_columns(value=found["value"].fill_null(text), key=_KEY, status=_STATUS)

    if value_type in _MOSTLY_DISTINCT:
        cells = cells.filter(~blank)
        found = read_filled(cells["text"]) if len(cells) else _READING
    else:
        cells = cells.filter(cells["text"] != "")
        found = per_distinct(cells["text"], read)
    found = found.with_columns(record=cells["record"])
    return _value_rows(found.select("record", *_READING.columns)), found.drop(_READING.columns)


def _nothing(text: pl.Series) -> pl.DataFrame:
    return _READING.clear(len(text))


def _value_rows(found: pl.DataFrame) -> pl.DataFrame:
    """No row for a blank, and for an ambiguous value a second one that holds its alternative."""
    values = found.drop_nulls("value")
    if values["alternative"].null_count() < len(values):
        values = values.with_row_index("cell")
        alternatives = values.filter(pl.col("status") == "ambiguous").with_columns(
            value="alternative",
            key=pl.col("alternative").str.strip_suffix("Z"),
            status=pl.lit("alternative", STATUS),
        )
        values = pl.concat([values, alternatives]).sort("cell", maintain_order=True)
    return values.select(VALUES.names())
