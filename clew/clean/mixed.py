"""Decides the type of each row in a source."""

import polars as pl

from clew.clean.blanks import is_blank
from clew.clean.cells import cells_of, column_of
from clew.clean.kernels import repeated
from clew.clean.organizations import looks_like_organization
from clew.model.mapping import Mapping
from clew.model.vocabulary import ValueType, Vocabulary


def row_types(rows: pl.DataFrame, mapping: Mapping, vocabulary: Vocabulary) -> pl.Series:
    if mapping.mixed is None:
        return repeated(mapping.type, len(rows))
    if mapping.mixed.column is None:
        return _person_or_organization(rows, mapping, vocabulary)
    types = {stated.strip().lower(): name for stated, name in mapping.mixed.values.items()}
    stated = column_of(rows, mapping.mixed.column).str.strip_chars().str.to_lowercase()
    return stated.replace_strict(types, default=mapping.type, return_dtype=pl.String)


def _person_or_organization(rows: pl.DataFrame, mapping: Mapping, vocabulary: Vocabulary) -> pl.Series:
    """Names decide before other columns, and a person's before a company's, which may be an employer."""
    person, organization = (
        {column for column, _ in mapping.targets(name, vocabulary)} for name in ("Person", "Organization")
    )
    person_names, organization_names = (
        {
            column
            for column, target in mapping.targets(name, vocabulary)
            if target.property in ("name", "givenName", "familyName")
        }
        for name in ("Person", "Organization")
    )
    text, records = pl.col("text"), pl.int_range(len(rows), dtype=pl.UInt32, eager=True)

    def any_cell(columns: set[str], condition: pl.Expr) -> pl.Expr:
        found = [cells_of(rows, column).filter(condition)["record"] for column in columns]
        return pl.lit(records.is_in(pl.concat([records.clear(), *found]).implode()))

    is_filled = ~is_blank(text, ValueType.FAMILY_NAME)
    signs = (
        (any_cell(person_names & organization_names, looks_like_organization(text)), "Organization"),
        (any_cell(person_names - organization_names, is_filled), "Person"),
        (any_cell(organization_names - person_names, is_filled), "Organization"),
        (any_cell(person - organization, is_filled), "Person"),
        (any_cell(organization - person, is_filled), "Organization"),
        (any_cell(person_names, is_filled), "Person"),
    )
    verdicts = [pl.when(sign).then(pl.lit(name)) for sign, name in signs]
    return pl.select(pl.coalesce(*verdicts, pl.lit(mapping.type))).to_series()
