"""The grants and withdrawals that bear on some records: those that were entered, and those in clues."""

from collections.abc import Iterator, Sequence

import polars as pl

from clew.clean import with_computed
from clew.clean.consent import read_consent
from clew.hub.entries import Consent
from clew.hub.log import Logged
from clew.hub.state import JournalState
from clew.hub.timeline import microseconds
from clew.model.clues import ORIGIN, Origin, origin_frame, origins_in, raw_rows
from clew.model.consent import Mask

UNDATED = -(2**62)
"""The time of a grant that gives none. It is before every withdrawal."""
STATEMENTS = pl.Schema(
    {
        "record": pl.UInt32(),  # for a grant, the one that it came through
        "granted": pl.Boolean(),
        "purpose": pl.String(),
        "mask": pl.String(),
        "at": pl.Int64(),
        "expires": pl.Int64(),
    }
)
ENTERED = pl.Schema({**STATEMENTS, "offset": pl.Int64(), "whole": pl.Boolean(), "first": pl.Boolean()})
MAPPED = pl.Schema(
    {
        **STATEMENTS,
        "column": pl.String(),
        "doubtful": pl.Boolean(),
        "clue": pl.Int64(),
        "run": pl.UInt32(),
        "load": pl.Int64(),  # the offset at which its run began
    }
)
# Looking up more ids than this is slower than reading the whole source.
_MOST_LOOKED_UP = 20_000


def naming(state: JournalState, origins: pl.DataFrame) -> Sequence[Logged[Consent]]:
    """The entries that name these records, and perhaps others."""
    consents = state.outline.consents
    return consents if origins.height > len(consents) else state.consents_of(origins_in(origins))


def entered(state: JournalState, origins: pl.DataFrame) -> pl.DataFrame:
    """A row for each entry and each of these records that it names, be that its `first` or not (ENTERED)."""
    rows, named = [], list[Origin]()
    for logged in naming(state, origins):
        said = logged.entry
        at = microseconds(said.given_at or logged.recorded_at)
        expires = said.expires_at and microseconds(said.expires_at)
        stated = said.granted, said.purpose, str(said.mask), at, expires, logged.offset, said.whole
        rows += [(None, *stated, place == 0) for place in range(len(said.records))]
        named += said.records
    found = pl.DataFrame(rows, ENTERED, orient="row")
    if not rows:
        return found
    return (
        found.drop("record")
        .hstack(origin_frame(named))
        .join(_numbered(origins), ORIGIN.names())[ENTERED.names()]
    )


def mapped(state: JournalState, origins: pl.DataFrame) -> pl.DataFrame:
    """A row for each standing clue of these records, and each column in which it says something (MAPPED).

    `origins` has the `clue` that holds for each, if any does. A `run` is a record's clues in a row that say
    the same. They are one statement, of the first one's time.
    """
    found, runs = [MAPPED.to_frame()], 0
    for said in _said(state, origins):
        told = pl.col("record", "granted", "at", "doubtful")
        opens = pl.any_horizontal(told.ne_missing(told.shift()))
        came, at = pl.when(opens).then("position").forward_fill(), pl.col("at")
        # No time counts that was still to come when the clue came, or it would outrank what has come since.
        time = pl.when("granted").then(pl.when(at <= came).then(at).otherwise(UNDATED))
        timed = said.with_columns(
            at=time.otherwise(pl.min_horizontal(at, came)),
            run=opens.cum_sum() + runs,
            load=pl.when(opens).then("load").forward_fill(),
        )
        found.append(timed.drop_nulls("granted")[MAPPED.names()].cast(MAPPED))
        runs += said.height
    return pl.concat(found)


def clues_of(state: JournalState, source: str, origins: pl.DataFrame) -> pl.DataFrame:
    """Every clue of those of the records that are of this source, oldest first, with its `record`."""
    own = _numbered(origins).filter(source=source).drop("source")
    clues = state.clues(source, own["id"].unique() if own.height <= _MOST_LOOKED_UP else None)
    return clues.join(own, on=["id", "life"], maintain_order="left")


def _said(state: JournalState, origins: pl.DataFrame) -> Iterator[pl.DataFrame]:
    for source, columns in state.consent_columns.items():
        if not (origins["source"] == source).any():
            continue
        clues = clues_of(state, source, origins).filter("stands").sort("record", maintain_order=True)
        if clues.is_empty():
            continue
        today = state.sources[source][-1].recorded_at.date()
        holds = clues["clue"].is_in(origins["clue"].implode()) if "clue" in origins else False
        for own, computed, current in columns:
            said = read_consent(with_computed(raw_rows(clues), computed), own, today)
            masks = (str(Mask.stated(own.properties, granted=granted)) for granted in (True, False))
            # Doubt lasts only as long as its clue holds.
            counts = (~pl.col("doubtful") | holds) & (~pl.col("granted") | current)
            yield said.hstack(clues[["record", "clue", "position", "load"]]).with_columns(
                granted=pl.when(counts).then("granted"),
                purpose=pl.lit(own.purpose),
                column=pl.lit(own.column),
                mask=pl.when("granted").then(pl.lit(next(masks))).otherwise(pl.lit(next(masks))),
            )


def _numbered(origins: pl.DataFrame) -> pl.DataFrame:
    return origins[ORIGIN.names()].with_row_index("record")
