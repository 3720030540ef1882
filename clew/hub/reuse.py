"""An id that its source has given to someone else no longer says who is meant, wherever it is written."""

import polars as pl

from clew.hub.rows import taken, where


def reused(identifiers: pl.DataFrame, origins: pl.DataFrame) -> pl.Series:
    """Whether each identifier is its own record's id, and the source has had that id for another before."""
    if identifiers.is_empty() or not origins["life"].max():
        return pl.Series([False]).new_from_index(0, identifiers.height)
    own = taken(origins[["id", "life"]], identifiers["record"].to_numpy())
    return (own["life"] > 0) & (own["id"] == identifiers["value"])


def void_identifiers(identifiers: pl.DataFrame, origins: pl.DataFrame) -> pl.DataFrame:
    """The `identifier` and `value` of each of those."""
    return where(identifiers, reused(identifiers, origins))[["identifier", "value"]]
