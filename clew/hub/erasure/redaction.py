"""Takes erased clues out of versions of entities."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from clew.model.changes import CHANGE, Changes
from clew.model.clues import FOUNDER, ORIGIN
from clew.model.consent import is_consent


@dataclass(frozen=True)
class Erased:
    clues: pl.Series
    unedited: pl.Series
    """A version that holds one of these clues loses its edits."""
    founders: pl.DataFrame
    """The records that go wholly, under the names of `FOUNDER`."""


def redacted(batch: Changes, erased: Erased, cut: pl.Series) -> Changes:
    """`cut` flags the edges that go. Every version stays, so that none changes its number."""
    gone = batch.records["clue"].is_in(erased.clues.implode())
    records, places = batch.records.filter(~gone), (~gone).cum_sum() - ~gone
    rows = pl.int_range(batch.entities.height, dtype=pl.UInt32, eager=True)
    emptied = batch.entities["live"] & ~rows.is_in(records["entity"].implode())
    unedited = emptied | rows.is_in(
        batch.records.filter(pl.col("clue").is_in(erased.unedited.implode()))["entity"].implode()
    )

    def going(frame: pl.DataFrame) -> pl.Series:
        unasserted = unedited.gather(frame["entity"])
        if "property" in frame and (masks := list(filter(is_consent, frame["property"].unique()))):
            unasserted &= emptied.gather(frame["entity"]) | ~frame["property"].is_in(masks)
        return gone.gather(frame["record"]).fill_null(unasserted)

    def rest(frame: pl.DataFrame) -> pl.DataFrame:
        frame = frame.filter(~going(frame))
        return frame.with_columns(record=places.gather(frame["record"]))

    values = rest(batch.values)
    same = ["entity", "property", "value"]
    lost = batch.values.filter(going(batch.values), "chosen").join(values, on=same, how="anti")
    named = pl.lit(batch.entities["name"]).gather("entity").str.contains(pl.col("value"), literal=True)
    nameless = emptied | rows.is_in(lost.filter(named)["entity"].implode())
    entities = _retied(batch.entities, records, erased.founders).with_columns(
        name=pl.when(~nameless).then("name"),
        live=pl.col("live") & ~emptied,
        change=pl.when(emptied).then(pl.lit("erased", CHANGE)).otherwise("change"),
    )
    return Changes(entities, records, values, rest(batch.identifiers), rest(batch.edges.filter(~cut)))


def gathered(batches: Sequence[Changes]) -> Changes:
    """As one batch. No id is in two of them."""
    shifted, entities, records = [], 0, 0
    for batch in batches:
        shifts = {"entity": entities, "record": records}
        frames = batch.records, batch.values, batch.identifiers, batch.edges
        shifted.append([f.with_columns(pl.col(c) + n for c, n in shifts.items() if c in f) for f in frames])
        entities, records = entities + batch.entities.height, records + batch.records.height
    held, *stated = map(pl.concat, zip(*shifted, strict=True))
    versions = pl.concat(batch.entities for batch in batches)
    entity_places = versions["id"].arg_sort().arg_sort()
    held = held.with_columns(entity=entity_places.gather(held["entity"]))
    record_places = held["entity"].rank("ordinal") - 1
    values, identifiers, edges = (
        frame.with_columns(
            entity=entity_places.gather(frame["entity"]), record=record_places.gather(frame["record"])
        ).sort("entity", maintain_order=True)
        for frame in stated
    )
    values = values.sort("property", maintain_order=True)
    return Changes(versions.sort("id"), held.sort("entity", maintain_order=True), values, identifiers, edges)


def _retied(entities: pl.DataFrame, records: pl.DataFrame, founders: pl.DataFrame) -> pl.DataFrame:
    """An id whose founder is erased is tied to the first record that it has left, or else to none."""
    heirs = records.filter(pl.col("entity").is_first_distinct()).select(
        "entity", *(pl.col(name).alias(f"heir_{name}") for name in ORIGIN)
    )
    orphaned, blanks = pl.col("orphaned").is_not_null(), ("", "", 0)
    return (
        entities.with_row_index("entity")
        .join(founders.with_columns(orphaned=True), on=FOUNDER, how="left", maintain_order="left")
        .join(heirs, on="entity", how="left", maintain_order="left")
        .with_columns(
            *(
                pl.when(orphaned).then(pl.col(f"heir_{name}").fill_null(blank)).otherwise(tied).alias(tied)
                for name, tied, blank in zip(ORIGIN, FOUNDER, blanks, strict=True)
            ),
            name=pl.when(~orphaned | (pl.col("name") != pl.col("founder_id"))).then("name"),
        )
        .select(entities.columns)
    )
