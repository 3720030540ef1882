"""Cleans a column of raw text as one value type."""

from datetime import date
from functools import lru_cache

import polars as pl

from clew.clean import (
    address_parts,
    dates,
    internet,
    labels,
    names,
    numbers,
    organizations,
    phones,
    places,
    timestamps,
)
from clew.clean.blanks import MAY_BE_BLANK, is_blank
from clew.clean.kernels import TEXT, evaluate, first_of, frame, matches, only_if, present, repeated
from clew.clean.readings import REST, Cleaner, Conventions, Splitter, readings
from clew.clean.routing import amended, patched, per_distinct, routed
from clew.clean.shapes import Shape, Shaper
from clew.clean.text import MAY_BE_UNTIDY, tidy, undecorated
from clew.model.cleaned import STATUS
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
_SHAPERS: dict[ValueType, Shaper] = {
    ValueType.TEXT: labels.usual_text,
    ValueType.CATEGORY: labels.usual_text,
    ValueType.TITLE: labels.usual_text,
    ValueType.CODE: labels.usual_code,
    ValueType.GENDER: labels.usual_gender,
    ValueType.NUMBER: numbers.usual_number,
    ValueType.DATE: dates.usual_date,
    ValueType.BIRTH_DATE: dates.usual_birth_date,
    ValueType.TIMESTAMP: timestamps.usual_timestamp,
    ValueType.PERSON_NAME: names.usual_person_name,
    ValueType.GIVEN_NAME: names.usual_name_part,
    ValueType.FAMILY_NAME: names.usual_name_part,
    ValueType.EMAIL: internet.usual_email,
    ValueType.PHONE: phones.usual_phone,
    ValueType.ADDRESS: address_parts.usual_address,
    ValueType.STREET: places.usual_street,
    ValueType.CITY: places.usual_city,
    ValueType.POSTCODE: places.usual_postcode,
}
# Values of these types seldom repeat, so that finding the distinct ones would cost more than it saves.
_MOSTLY_DISTINCT = {
    ValueType.EMAIL,
    ValueType.PHONE,
    ValueType.STREET,
    ValueType.PERSON_NAME,
    ValueType.CODE,
    ValueType.POSTCODE,
}
# So it would among fewer values than this.
_FEW = 100
# One test for every type, which most texts pass, in place of one for blanks and several for tidiness.
_IRREGULAR = f"{MAY_BE_UNTIDY}|{MAY_BE_BLANK}|<"
_NAMES = {ValueType.PERSON_NAME, ValueType.GIVEN_NAME, ValueType.FAMILY_NAME, ValueType.ORGANIZATION_NAME}
_READING = ("value", "key", "alternative", "status")
_STATUSES = [pl.Series([name], dtype=STATUS) for name in ("valid", "invalid", "ambiguous")]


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

    def long_way(raw: pl.Series) -> pl.DataFrame:
        return _the_long_way(raw, value_type, conventions, split)

    def read(raw: pl.Series) -> pl.DataFrame:
        if value_type not in _SHAPERS:
            return long_way(raw)
        fits, found = _shape(value_type, conventions).read(raw, split=split is not None)
        return found if fits.all() else patched(found, ~fits, per_distinct(raw.filter(~fits), long_way))

    filled = cells["text"] != ""
    records, raw = cells["record"].filter(filled), cells["text"].filter(filled)
    if raw.is_empty():
        found = _nothing(raw)
    elif value_type in _MOSTLY_DISTINCT or len(raw) < _FEW:
        found = read(raw)
    else:
        found = per_distinct(raw, read)
    parts = {name: found[name] for name in found.columns if name not in _READING}
    return _value_rows(records, found), frame(record=records, **parts)


@lru_cache(maxsize=256)
def _shape(value_type: ValueType, conventions: Conventions) -> Shape:
    return _SHAPERS[value_type](conventions)


def _the_long_way(
    raw: pl.Series, value_type: ValueType, conventions: Conventions, split: Splitter | None
) -> pl.DataFrame:
    """Right for any text, where a `Shape` is right only for those that fit it."""

    def read(text: pl.Series) -> pl.DataFrame:
        parts = split(text) if split else text.to_frame(REST)
        rest = parts.get_column(REST, default=text)
        found = routed(rest, rest != "", cleaned, _nothing)
        return found.hstack([part for part in parts if part.name != REST])

    def cleaned(text: pl.Series) -> pl.DataFrame:
        return _judged(text, _CLEANERS[value_type](text, conventions))

    text = _regular(raw, value_type)
    return routed(text, present(text), read, _nothing)


def _regular(raw: pl.Series, value_type: ValueType) -> pl.Series:
    """Tidy, and null for a blank."""

    def regular(odd: pl.Series) -> pl.Series:
        if value_type in _NAMES:
            odd = undecorated(odd)
        filled = only_if(odd, ~evaluate(odd, is_blank(TEXT, value_type)))
        return tidy(filled, ", " if value_type in (ValueType.ADDRESS, ValueType.STREET) else " ")

    return amended(raw, matches(raw, _IRREGULAR), regular)


def _judged(text: pl.Series, found: pl.DataFrame) -> pl.DataFrame:
    """`readings` with a status, with an invalid value as it was typed, and without an empty `alternative`."""
    value, key, alternative = found
    valid, invalid, ambiguous = (status.new_from_index(0, len(text)) for status in _STATUSES)
    status = ambiguous.zip_with(present(alternative), valid).zip_with(present(value), invalid)
    judged = frame(value=first_of(value, text), key=only_if(key, key != ""), status=status)
    return judged.hstack([alternative]) if alternative.null_count() < len(text) else judged


def _nothing(text: pl.Series) -> pl.DataFrame:
    null = repeated(None, len(text))
    return _judged(null, readings(null, null))


def _value_rows(records: pl.Series, found: pl.DataFrame) -> pl.DataFrame:
    """No row for a blank, and for an ambiguous value a second one that holds its alternative."""
    values = frame(record=records, value=found["value"], key=found["key"], status=found["status"])
    if "alternative" in found.columns:
        values = values.with_row_index("cell")
        alternatives = values.with_columns(
            value=found["alternative"],
            key=found["alternative"].str.strip_suffix("Z"),
            status=pl.lit("alternative", STATUS),
        ).filter(found["status"] == "ambiguous")
        values = pl.concat([values, alternatives]).sort("cell", maintain_order=True).drop("cell")
    return values.drop_nulls("value") if values["value"].has_nulls() else values
