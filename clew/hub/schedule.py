"""The times, still to come when they were loaded, at which a clue begins or ceases to hold."""

import threading
from collections.abc import Callable, Iterator, Sequence

import polars as pl

from clew.hub.entries import Part
from clew.hub.log import Logged, Segments
from clew.hub.rows import GrowingFrame
from clew.hub.timeline import is_timed

_DUE = pl.Schema({"id": pl.String(), "at": pl.Int64()})
_NONE = _DUE.to_frame()
_NEVER = 221_845_392_000_000_000  # the year 9000: databases write 9999-12-31 for "no end"


def due_after(clues: pl.DataFrame, now: int) -> pl.DataFrame:
    """The `id` and `at` of each such time."""
    if not is_timed(clues) or not (clues["since"].count() or clues["until"].count()):
        return _NONE
    times = pl.concat(clues.select("id", at=column) for column in ("since", "until"))
    return times.filter(pl.col("at").is_between(now, _NEVER, "none"))


class Schedule:
    def __init__(self, frames: Callable[[Segments], Iterator[pl.DataFrame]]) -> None:
        self._frames = frames
        self._parts = 0
        self._times = GrowingFrame(pl.Schema({**_DUE, "source": pl.String()}).to_frame())
        self._turn = threading.Lock()

    def after(self, parts: Sequence[Logged[Part]], moment: int) -> pl.DataFrame:
        """`source`, `id` and `at`, for at least these parts, which are the first that have such times."""
        with self._turn:
            for part in parts[self._parts :]:
                for frame in self._frames(part.entry.due):
                    self._times.add(frame.with_columns(source=pl.lit(part.entry.source)))
                self._parts += 1
            return self._times.whole.filter(pl.col("at") > moment)
