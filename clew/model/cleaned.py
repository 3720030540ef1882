"""Records after mapping and cleaning: what matching and the choice of values work on."""

from dataclasses import dataclass

import polars as pl

STATUS = pl.Enum(
    [
        "valid",
        "invalid",  # kept and shown as it was typed, but never chosen
        "ambiguous",  # the likelier of two readings; chosen only where no value is plainly valid
        "alternative",  # the other reading: evidence for matching, and nothing else
    ]
)
TIME = pl.Datetime("us", "UTC")

# In each frame below, `record` is a row number of `Cleaned.records`.
RECORDS = pl.Schema({"type": pl.String(), "updated": TIME})
VALUES = pl.Schema(
    {
        "record": pl.UInt32(),
        "value": pl.String(),  # the standard form, for people to read
        "key": pl.String(),  # the folded form, equal for spellings of one value; null if it is no evidence
        "status": STATUS,
    }
)
IDENTIFIERS = pl.Schema({"record": pl.UInt32(), "identifier": pl.String(), "value": pl.String()})
EDGES = pl.Schema(
    {
        "record": pl.UInt32(),
        "type": pl.String(),
        "identifier": pl.String(),  # an identifier's name, or a source's
        "value": pl.String(),
        "properties": pl.String(),  # a JSON object of texts, or null
        "since": pl.String(),  # ISO 8601, or null
        "until": pl.String(),
    }
)


@dataclass(frozen=True)
class Cleaned:
    records: pl.DataFrame
    values: dict[tuple[str, str], pl.DataFrame]
    """By type and property, sorted by record. A record has no row for a blank, and may have several
    values, its main one first."""
    identifiers: pl.DataFrame
    edges: pl.DataFrame
