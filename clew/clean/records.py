"""Applies a mapping to a source's rows. A record's values depend on no row but its own."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from datetime import date

import polars as pl

from clew.clean.address_parts import split_address, split_street
from clew.clean.cells import cells_for, cells_of
from clew.clean.computed import check_computed, with_computed
from clew.clean.links import edges_of, identifiers_of
from clew.clean.mixed import row_types
from clew.clean.name_parts import split_family_name, split_given_name, split_person_name
from clew.clean.organizations import split_organization_name
from clew.clean.phones import check_region
from clew.clean.readings import Conventions, Splitter
from clew.clean.timestamps import to_time
from clew.clean.values import clean_cells, split_and_clean
from clew.model.cleaned import TIME, Cleaned
from clew.model.mapping import Mapping, Target
from clew.model.threads import each
from clew.model.vocabulary import ValueType, Vocabulary

# By property and value type. Where two find the same part, the earlier one's counts.
_SPLITTERS: dict[tuple[str, ValueType], Splitter] = {
    ("givenName", ValueType.GIVEN_NAME): split_given_name,
    ("familyName", ValueType.FAMILY_NAME): split_family_name,
    ("name", ValueType.PERSON_NAME): split_person_name,
    ("name", ValueType.ORGANIZATION_NAME): split_organization_name,
    ("street", ValueType.STREET): split_street,
    ("address", ValueType.ADDRESS): split_address,
}
_STARTS_RECORD = pl.col("record").ne_missing(pl.col("record").shift())


def check_mapping(mapping: Mapping, columns: Collection[str]) -> None:
    """Raises InputError unless the mapping's region exists, and its SQL is sound and names known columns."""
    check_region(mapping.region)
    check_computed(mapping.computed, columns)


def clean_records(rows: pl.DataFrame, mapping: Mapping, vocabulary: Vocabulary, today: date) -> Cleaned:
    """Cleans one source's raw text columns. A column that the mapping names and `rows` lacks is blank."""
    rows = with_computed(rows, mapping.computed)
    conventions = Conventions(today, mapping.region and mapping.region.upper())
    types = row_types(rows, mapping, vocabulary)
    values = {}
    for type_name in mapping.types:
        records = (types == type_name).arg_true()
        own_rows = rows if len(records) == len(rows) else rows[records]
        for name, found in _values(own_rows, type_name, mapping, vocabulary, conventions).items():
            values[type_name, name] = found.with_columns(record=records.gather(found["record"]))
    return Cleaned(
        records=pl.DataFrame({"type": types, "updated": _updated(rows, mapping, conventions)}),
        values=values,
        identifiers=identifiers_of(rows, mapping),
        edges=edges_of(rows, mapping, conventions),
    )


def _values(
    rows: pl.DataFrame, type_name: str, mapping: Mapping, vocabulary: Vocabulary, conventions: Conventions
) -> dict[str, pl.DataFrame]:
    """The values of rows of one type, for each property that has any."""
    properties = vocabulary.entity_type(type_name).properties
    stated: dict[str, list[pl.DataFrame]] = defaultdict(list)
    parts: dict[tuple[str, ValueType], list[pl.DataFrame]] = {splitter: [] for splitter in _SPLITTERS}

    def read(use: tuple[str, Target]) -> tuple[str, pl.DataFrame, pl.DataFrame]:
        column, target = use
        name, value_type = target.property, properties[target.property].type
        own_conventions = replace(conventions, order=target.order, decimal=target.decimal)
        split = _SPLITTERS.get((name, value_type))
        return name, *split_and_clean(cells_for(rows, column, target), value_type, own_conventions, split)

    for name, own, found in each(read, mapping.targets(type_name, vocabulary), len(rows)):
        stated[name].append(own)
        if found.width > 1:
            parts[name, properties[name].type].append(found)

    values = {name: _merged(frames) for name, frames in stated.items()}
    for found in (_first_split(frames) for frames in parts.values() if frames):
        for name in (name for name in found.columns if name in properties and name != "record"):
            cells = found.select("record", text=name).drop_nulls()
            if name in values:
                cells = cells.join(values[name], on="record", how="anti", maintain_order="left")
            derived = clean_cells(cells, properties[name].type, conventions)
            values[name] = _merged([values[name], derived]) if name in values else derived
    return {name: found for name, found in values.items() if len(found)}


def _first_split(frames: list[pl.DataFrame]) -> pl.DataFrame:
    """The parts of each record's first text that has any, so that two addresses never make a third."""
    parts = pl.concat(frames, how="diagonal")
    parts = parts.filter(pl.any_horizontal(pl.exclude("record").is_not_null()))
    parts = parts.sort("record", maintain_order=True)
    return parts.filter(_STARTS_RECORD).select(part.name for part in parts if part.null_count() < len(parts))


def _merged(frames: list[pl.DataFrame]) -> pl.DataFrame:
    """One property's values by record, in the frames' order, and each only once: at its surest."""
    values = pl.concat(frames).sort("record", maintain_order=True) if len(frames) > 1 else frames[0]
    if values.select(_STARTS_RECORD.all()).item():
        return values
    doubt = pl.col("status").to_physical()
    surest = values.filter(doubt == doubt.min().over("record", "value"))
    return surest.unique(["record", "value"], keep="first", maintain_order=True)


def _updated(rows: pl.DataFrame, mapping: Mapping, conventions: Conventions) -> pl.Series:
    never = pl.Series(dtype=TIME).clear(len(rows))
    if mapping.updated is None:
        return never
    order = next((target.order for target in mapping.columns.get(mapping.updated, ()) if target.order), None)
    moments = clean_cells(
        cells_of(rows, mapping.updated), ValueType.TIMESTAMP, replace(conventions, order=order)
    )
    latest = (
        moments.filter(pl.col("status").is_in(["valid", "ambiguous"]))
        .select("record", moment=to_time(pl.col("value")))
        .group_by("record")
        .max()
    )
    return never.scatter(latest["record"], latest["moment"])
