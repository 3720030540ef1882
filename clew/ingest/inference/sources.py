"""What inference is given about a source."""

from dataclasses import dataclass

import polars as pl

from clew.model.mapping import Mapping


@dataclass(frozen=True)
class Source:
    name: str
    rows: pl.DataFrame
    """All its rows, as raw text."""
    mapping: Mapping | None = None
    """What the hub already holds for it."""
    type: str | None = None
    """The type that the user gave."""
    id: str | None = None
    """The id column that the user gave."""
    ids: pl.Series | None = None
    """Each row's id, where the rows came with theirs. Then only a column that repeats them is the id."""
