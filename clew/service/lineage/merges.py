"""Finds the last versions of a few ids among all versions, without working out those of every id."""

import polars as pl


def last_versions(known: pl.DataFrame, ids: pl.Series) -> pl.DataFrame:
    return known.filter(pl.col("id").is_in(ids.implode())).filter(pl.col("id").is_last_distinct())


def merges(known: pl.DataFrame) -> pl.DataFrame:
    """Each `id` that is `merged_into` another now. A split may have revived one that once was."""
    ties = known[["id", "merged_into"]]
    return last_versions(ties, ties.drop_nulls()["id"]).drop_nulls()
