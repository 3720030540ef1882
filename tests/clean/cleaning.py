"""Short ways to clean a value or a few rows."""

from datetime import date

import polars as pl

from clew.clean import clean_column, clean_records
from clew.model.mapping import Mapping, with_kept_properties
from clew.model.vocabulary import ValueType, Vocabulary

TODAY = date(2025, 6, 15)
CORE = Vocabulary.core()


def read(value_type, text, **conventions):
    """The (value, key, status) rows of one text."""
    column = clean_column(
        pl.Series([text], dtype=pl.String), ValueType(value_type), today=TODAY, **conventions
    )
    return column.drop("record").rows()


def clean(rows, **mapping):
    mapping = Mapping.model_validate({"type": "Person"} | mapping)
    frame = rows if isinstance(rows, pl.DataFrame) else pl.DataFrame(rows)
    return clean_records(frame, mapping, with_kept_properties(CORE, [mapping]), TODAY)


def values_of(cleaned, record=0):
    """A record's values by property: the value, or a list if there are several."""
    found = {
        name: frame.filter(record=record)["value"].to_list()
        for (_, name), frame in cleaned.values.items()
        if record in frame["record"]
    }
    return {name: values[0] if len(values) == 1 else values for name, values in found.items()}
