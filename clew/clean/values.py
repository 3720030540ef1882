"""Cleans a column of raw text as one value type."""

from datetime import date

import polars as pl

from clew.clean import dates, internet, labels, names, numbers, organizations, phones, places, timestamps
from clew.clean.blanks import is_blank
from clew.clean.readings import Cleaner, Conventions
from clew.clean.routing import per_distinct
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
    return clean_cells(cells, value_type, Conventions(today, region, order, decimal))


def filled(cells: pl.DataFrame, value_type: ValueType) -> pl.DataFrame:
    """The cells that are not blank, with their `text` tidied."""
    line_break = ", " if value_type in (ValueType.ADDRESS, ValueType.STREET) else " "
    tidied = cells.with_columns(text=tidy(cells["text"], line_break))
    return tidied.filter(~is_blank(pl.col("text"), value_type))


def clean_cells(cells: pl.DataFrame, value_type: ValueType, conventions: Conventions) -> pl.DataFrame:
    """Turns a frame of `record` and raw `text` into one in the `VALUES` schema, in the same order."""
    return clean_filled(filled(cells, value_type), value_type, conventions)


def clean_filled(cells: pl.DataFrame, value_type: ValueType, conventions: Conventions) -> pl.DataFrame:
    """`clean_cells`, for cells that have been through `filled`."""
    if cells.is_empty():
        return VALUES.to_frame()

    def read(text: pl.Series) -> pl.DataFrame:
        value, key, alternative = pl.col("value"), pl.col("key"), pl.col("alternative")
        return _CLEANERS[value_type](text, conventions).select(
            value=value.fill_null(pl.lit(text)),
            key=pl.when(key != "").then(key),
            status=pl.when(value.is_null())
            .then(_status("invalid"))
            .when(alternative.is_null())
            .then(_status("valid"))
            .otherwise(_status("ambiguous")),
            alternative=alternative,
        )

    found = read(cells["text"]) if value_type in _MOSTLY_DISTINCT else per_distinct(cells["text"], read)
    values = found.with_columns(record=cells["record"])
    if values["alternative"].null_count() == len(values):
        return values.select(VALUES.names())
    values = values.with_row_index("cell")
    alternatives = values.filter(pl.col("status") == "ambiguous").with_columns(
        value="alternative", key=pl.col("alternative").str.strip_suffix("Z"), status=_status("alternative")
    )
    return pl.concat([values, alternatives]).sort("cell", maintain_order=True).select(VALUES.names())


def _status(name: str) -> pl.Expr:
    return pl.lit(name, STATUS)
