"""Rows that could not be read, gathered into the frame that goes to the quarantine."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from clew.model.tables import REJECTS

_NONE = REJECTS.to_frame()


class Reject(NamedTuple):
    line: int
    reason: str
    text: str
    cells: list[str]


def rejects_frame(rejects: Sequence[Reject]) -> pl.DataFrame:
    return pl.DataFrame(rejects, schema=REJECTS, orient="row") if rejects else _NONE.clone()
