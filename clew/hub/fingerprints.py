"""Tells whether two versions of an entity say the same, and picks entities out of a batch."""

import polars as pl

from clew.model.changes import Changes
from clew.model.vocabulary import Property


def fingerprints(
    batch: Changes, properties: dict[str, dict[str, Property]], restricted: frozenset[str]
) -> pl.DataFrame:
    """A hash of all that each entity says. It holds within one process, and is never stored."""
    shapes = pl.DataFrame(
        [
            (type_name, name, f"{declared.type} {declared.many} {declared.personal}")
            for type_name, named in properties.items()
            for name, declared in named.items()
        ],
        {"type": pl.String, "property": pl.String, "shape": pl.String},
        orient="row",
    )
    values = batch.values.with_columns(
        pl.col("property").cast(pl.String), type=batch.entities["type"].gather(batch.values["entity"])
    ).join(shapes, on=["type", "property"], how="left")
    # Record numbers differ from batch to batch, and clue ids do not.
    stated = [
        frame.with_columns(record=batch.records["clue"].gather(frame["record"]))
        for frame in (values, batch.identifiers, batch.edges)
    ]
    named = batch.entities.select("type", "name").with_row_index("entity")
    barred = batch.records.filter(pl.col("source").is_in(sorted(restricted)))[["entity", "clue"]]
    hashes = pl.concat(
        frame.select("entity", fingerprint=frame.drop("entity").hash_rows())
        for frame in (named, barred, *stated)
    )
    sums = hashes.group_by("entity").agg(pl.col("fingerprint").sum())
    return sums.select(batch.entities["id"].gather(sums["entity"]), "fingerprint")


def only(batch: Changes, ids: pl.Series) -> Changes:
    kept = batch.entities["id"].is_in(ids.implode())
    entity_places = kept.cum_sum() - kept
    kept_records = kept.gather(batch.records["entity"])
    record_places = kept_records.cum_sum() - kept_records

    def rest(frame: pl.DataFrame) -> pl.DataFrame:
        frame = frame.filter(kept.gather(frame["entity"]))
        if "record" in frame.columns:
            frame = frame.with_columns(record=record_places.gather(frame["record"]))
        return frame.with_columns(entity=entity_places.gather(frame["entity"]))

    frames = (batch.records, batch.values, batch.identifiers, batch.edges)
    return Changes(batch.entities.filter(kept), *map(rest, frames))
