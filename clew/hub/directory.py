"""Finds some records' clues among all of a source's, at a cost that grows with neither loads nor records."""

import threading
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from clew.hub.entries import Part
from clew.hub.log import Logged, Segments
from clew.hub.postings import Postings, packed, rows_of
from clew.hub.rows import distinct, run_starts, taken, where
from clew.model.threads import ahead

# Small segments are joined up to this many clues, or a record that changes often would cost a read a change.
JOINED_CLUES = 512
# Reading a full segment takes ten times as long as all the rest of a small load.
KEPT_BYTES = 256 * 2**20
# A look-up of more ids is bulk work, which needs the memory and will not come again soon.
FEW_IDS = 2_000


@dataclass(eq=False)
class _Piece:
    """Segments that are read and kept together, each with the offset of its load."""

    segments: list[tuple[int, str]] = field(default_factory=list)


@dataclass
class _Source:
    """The first so many parts of one source. Their clues are numbered through."""

    parts: int = 0
    ids: Postings = field(default_factory=Postings)
    pieces: list[_Piece] = field(default_factory=list)
    bounds: list[int] = field(default_factory=lambda: [0])
    """The number of each piece's first clue, and then how many there are."""


class Directory:
    """Of one of the frames that parts have, by one of its columns."""

    def __init__(
        self,
        frames: Callable[[Segments], Iterator[pl.DataFrame]],
        segments: Callable[[Part], Segments],
        key: str,
    ) -> None:
        self._frames, self._segments, self._key = frames, segments, key
        self._sources: dict[str, _Source] = defaultdict(_Source)
        self._kept: OrderedDict[_Piece, tuple[pl.DataFrame, int]] = OrderedDict()
        self._bytes = 0
        self._turn = threading.Lock()

    def find(self, parts: Sequence[Logged[Part]], ids: pl.Series) -> pl.DataFrame | None:
        """From all the parts of one source up to some offset, oldest first, each row with its `load`."""
        hashes, keep = ids.hash().to_numpy(), len(ids) <= FEW_IDS
        with self._turn:
            source = self._sources[parts[0].entry.source]
            found = list(self._filed(source, distinct(rows_of(source.ids.find(hashes))), keep))
            news = [(p.offset, segment) for p in parts[source.parts :] for segment in self._segments(p.entry)]
            large = len(news) > len(parts) - source.parts  # some part has filled a segment
            try:
                for segment, frame in zip(news, self._read(news, large=large), strict=True):
                    own = frame[self._key].hash().to_numpy()
                    self._file(source, segment, frame, own, keep)
                    if (wanted := np.isin(own, hashes)).any():
                        found.append(where(frame, pl.Series(wanted)))
            except BaseException:
                del self._sources[parts[0].entry.source]  # which is half filed
                raise
            source.parts = max(source.parts, len(parts))
        if not found:
            return None
        rows = pl.concat(found, how="diagonal")
        listed = rows[self._key] == ids[0] if len(ids) == 1 else rows[self._key].is_in(ids.implode())
        return where(rows, listed & (rows["load"] <= parts[-1].offset))

    def holding(self, parts: Sequence[Logged[Part]], ids: pl.Series) -> set[str]:
        """The names of the segments that have these ids, and of a few others."""
        hashes = ids.hash().to_numpy()
        with self._turn:
            source = self._sources[parts[0].entry.source]
            places = np.searchsorted(source.bounds, rows_of(source.ids.find(hashes)), "right") - 1
            filed = {name for place in np.unique(places) for _, name in source.pieces[place].segments}
            return filed.union(*(self._segments(part.entry) for part in parts[source.parts :]))

    def _filed(self, source: _Source, numbers: np.ndarray, keep: bool) -> Iterator[pl.DataFrame]:
        if not len(numbers):
            return
        places = np.searchsorted(source.bounds, numbers, "right") - 1
        starts = run_starts(places)
        for place, own in zip(places[starts].tolist(), np.split(numbers, starts[1:]), strict=True):
            if (piece := source.pieces[place]) in self._kept:
                self._kept.move_to_end(piece)
                frame = self._kept[piece][0]
            else:
                frame = _joined(list(self._read(piece.segments)))
                if keep:
                    self._keep(piece, frame)
            yield taken(frame, own - source.bounds[place])

    def _file(
        self, source: _Source, segment: tuple[int, str], frame: pl.DataFrame, hashes: np.ndarray, keep: bool
    ) -> None:
        first, end = source.bounds[-1], source.bounds[-1] + frame.height
        source.ids.add(packed(hashes, np.arange(first, end)))
        if source.pieces and end - source.bounds[-2] <= JOINED_CLUES:
            source.bounds[-1] = end
            if (piece := source.pieces[-1]) in self._kept:
                self._keep(piece, _joined([self._kept[piece][0], frame]))
        else:
            source.bounds.append(end)
            source.pieces.append(piece := _Piece())
            if keep:
                self._keep(piece, frame)
        piece.segments.append(segment)

    def _keep(self, piece: _Piece, frame: pl.DataFrame) -> None:
        size = int(frame.estimated_size())
        self._bytes += size - self._kept.pop(piece, (frame, 0))[1]
        self._kept[piece] = frame, size
        while self._bytes > KEPT_BYTES:
            self._bytes -= self._kept.popitem(last=False)[1][1]

    def _read(self, segments: list[tuple[int, str]], *, large: bool = False) -> Iterator[pl.DataFrame]:
        def read(segment: tuple[int, str]) -> pl.DataFrame:
            [frame] = self._frames(segment[1:])
            return frame.hstack([pl.Series("load", np.full(frame.height, segment[0]))])

        return ahead(read, segments) if large else map(read, segments)


def _joined(frames: list[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(frames, how="diagonal").rechunk() if len(frames) > 1 else frames[0]
