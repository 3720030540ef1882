"""Compares two groupings of records: the hub's against a truth, or against what retraining would make."""

from dataclasses import dataclass

import polars as pl

from clew.ingest.arrivals import Arrival, column_named
from clew.model.clues import Origin, raw_rows
from clew.model.errors import InputError


@dataclass(frozen=True)
class Score:
    """Pairwise, over the records that both the hub and the truth have."""

    precision: float
    recall: float
    f1: float
    records: int
    false_pairs: int
    """Pairs of records that the hub has joined, and the truth has not."""
    missed_pairs: int
    unlabelled: int
    """Records that only the hub has."""
    unknown: int
    """Records that only the truth has."""


@dataclass(frozen=True)
class Preview:
    """Each frame has a row per event, with the `entities` that it involves and their `names`."""

    merges: pl.DataFrame
    splits: pl.DataFrame
    """These also have `parts`: for each part, its records as SOURCE:ID."""


def score(links: pl.DataFrame, labelled: Arrival) -> Score:
    truth = _truth(labelled)
    both = links.join(truth, on=["source", "id"])
    if both.is_empty():
        raise InputError(f"{labelled.label} names none of the hub's records. Check its sources and ids.")

    def pairs(*labels: str) -> int:
        sizes = both.group_by(labels).len()["len"].cast(pl.Int64)
        return int((sizes * (sizes - 1) // 2).sum())

    right, joined, true = pairs("entity", "cluster"), pairs("entity"), pairs("cluster")
    return Score(
        precision=right / joined if joined else 1.0,
        recall=right / true if true else 1.0,
        f1=2 * right / (joined + true) if joined + true else 1.0,
        records=both.height,
        false_pairs=joined - right,
        missed_pairs=true - right,
        unlabelled=links.height - both.height,
        unknown=truth.height - both.height,
    )


def preview(links: pl.DataFrame, names: pl.DataFrame, grouped: pl.DataFrame) -> Preview:
    """`grouped` has each record's source, id and new group, and `names` each entity's id and name."""
    moved = links.join(grouped, on=["source", "id"]).join(names.rename({"id": "entity"}), on="entity")
    cells = moved.filter(
        (pl.col("entity").n_unique().over("group") > 1) | (pl.col("group").n_unique().over("entity") > 1)
    )
    cells = (
        cells.group_by("entity", "group")
        .agg(pl.col("name").first(), records=pl.concat_str("source", "id", separator=":").sort())
        .sort("entity", pl.col("records").list.first())
    )
    merges = cells.group_by("group", maintain_order=True).agg(entities="entity", names="name")
    splits = cells.group_by("entity", maintain_order=True).agg(
        entities=pl.col("entity").head(1), names=pl.col("name").head(1), parts="records"
    )
    return Preview(
        merges.filter(pl.col("entities").list.len() > 1).drop("group"),
        splits.filter(pl.col("parts").list.len() > 1).drop("entity"),
    )


def _truth(labelled: Arrival) -> pl.DataFrame:
    rows = raw_rows(labelled.rows)
    label = column_named("cluster", rows.columns) or "entity"
    columns = [column_named(name, rows.columns) for name in ("source", "id", label)]
    if None in columns:
        raise InputError(f"{labelled.label} needs the columns source, id and cluster (or entity).")
    if not labelled.rejects.is_empty():
        line, reason = labelled.rejects.select("line", "reason").row(0)
        raise InputError(f"{labelled.label}, line {line}, cannot be read: {reason}")
    named = zip(("source", "id", "cluster"), filter(None, columns), strict=True)
    truth = pl.DataFrame({name: rows[column].str.strip_chars() for name, column in named})
    truth = truth.filter(pl.col("cluster") != "").unique()
    if (twice := truth.filter(pl.struct("source", "id").is_duplicated())).height:
        raise InputError(f"{labelled.label} puts {Origin(*twice.row(0)[:2])} in two clusters.")
    return truth
