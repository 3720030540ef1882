"""Checks that a file's columns of consent will lose no withdrawal, and says what they hold."""

from collections.abc import Collection, Iterator, Sequence
from datetime import UTC, datetime

import polars as pl

from clew.clean import with_computed
from clew.clean.consent import read_consent
from clew.ingest.arrivals import Arrival
from clew.model.clues import raw_rows
from clew.model.errors import InputError
from clew.model.mapping import Mapping


def check_columns(arrival: Arrival, mapping: Mapping, known: Collection[str]) -> None:
    """A file may leave out a column. If it brings a new one as well, that may be the same, renamed."""
    new = [name for name in arrival.columns if name not in known]
    for own in mapping.consent if known else ():
        if new and own.column not in (*arrival.columns, *mapping.computed):
            raise InputError(
                f"{arrival.label} lacks the column of consent {own.column!r}, and has the new column "
                f"{new[0]!r}. If the column was renamed, change it under `consent` in the mapping. "
                "If not, add it to the file, even if empty."
            )


def checked_answers(
    arrivals: Sequence[Arrival], rows: pl.DataFrame, mapping: Mapping
) -> Iterator[tuple[int, str]]:
    """Takes what `identified` gave. Yields notes, each with the number of its arrival."""
    if not mapping.consent or rows.is_empty():
        return
    computed, today = with_computed(raw_rows(rows), mapping.computed), datetime.now(UTC).date()
    for own in mapping.consent:
        said = read_consent(computed, own, today).hstack(rows[["id", "arrival", "line"]])
        withdraws = pl.col("granted").eq_missing(False) & ~pl.col("doubtful")
        last = pl.col("id").is_last_distinct()
        repeated = said.filter(pl.col("id").is_duplicated(), pl.col("id").is_not_null())
        lost = repeated.filter(withdraws, ~(withdraws & last).any().over("id"))
        if lost.height and not mapping.valid:
            raise InputError(
                f"Line {lost['line'][0]} of {arrivals[lost['arrival'][0]].label} withdraws consent, and "
                "would give way to a later line with the same id. Keep one row for each id, or load a log of "
                "answers with an id for each row."
            )
        counts = said.group_by("arrival").agg(
            pl.col("granted").sum(), withdraws.sum().alias("no"), pl.col("doubtful").sum()
        )
        for number, granted, withdrawn, doubtful in counts.iter_rows():
            rest = f", and {doubtful:,} not understood, which hide values too"
            told = f"{granted:,} granted, {withdrawn:,} withdrawn{rest if doubtful else ''}"
            yield number, f"{own.column} for {own.purpose}: {told}"
