"""Keeps a copy of a filtered list current. It goes from one whole state to the next, in frames."""

import hmac
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple, Protocol

import polars as pl

from clew.model.errors import InputError
from clew.model.filters import Filter, read_filter
from clew.model.vocabulary import ValueType
from clew.service.events import Position, Selection
from clew.service.events.ripples import within_reach
from clew.service.events.sight import Sight
from clew.service.lineage.recording import in_rows
from clew.service.opening import OpenHub
from clew.service.planning import Planner
from clew.service.planning.reading import NOW, Reading, When
from clew.service.streams.provenance import delivering
from clew.service.streams.saved import RECOVERED, Shelf, Stream

# Past this many changed entities, and this share of the hub, it is quicker to write the mirror anew.
FEW_CHANGES = 10_000
MOST_SHARE = 0.3
# How often an idle mirror is looked at, in case someone has dropped it.
CHECK_SECONDS = 30
MOST_REST_SECONDS = 10
TEXTS = pl.List(pl.String)


class Mark(NamedTuple):
    """What a mirror holds. It is committed together with the rows."""

    stream: str
    cursor: str
    shape: str
    """Differs whenever rows could read differently without a change to their entities."""


class Mirror(Protocol):
    """All that a copy has to do. Each write is seen whole or not at all, and fails with a ClewError."""

    def held(self) -> Mark | None:
        """None if there is no copy yet. It is an error if something else is in its place."""

    def replace(self, rows: pl.DataFrame, mark: Mark) -> None: ...

    def patch(self, ids: Sequence[str], rows: pl.DataFrame, old: Mark, new: Mark) -> None:
        """Puts the rows in place of those that have these ids."""

    def close(self) -> None: ...


@dataclass(frozen=True)
class _Update:
    mark: Mark
    sight: Sight
    rows: pl.DataFrame | None = None
    ids: Sequence[str] | None = None
    """None for all."""


class Mirrorer:
    def __init__(self, hub: OpenHub, mirror: Mirror) -> None:
        """The hub acts as the stream."""
        self._hub, self._mirror = hub, mirror
        self._held: Mark | None = None
        self._check_at = 0.0

    def step(self, stream: Stream) -> float | None:
        start = time.monotonic()
        wanted = self._hub.read(lambda planner: _mark(stream, planner.reading))
        if wanted == self._held and start < self._check_at and not stream.failures:
            return None
        held = self._mirror.held()
        update = self._hub.read(lambda planner: self._update(stream, held, planner))
        changes: dict[str, object] = {"cursor": update.mark.cursor, "sight": update.sight, **RECOVERED}
        if update.rows is not None:
            with delivering(self._hub, stream, in_rows(update.rows)):
                if held and update.ids is not None:
                    self._mirror.patch(update.ids, update.rows, held, update.mark)
                else:
                    self._mirror.replace(update.rows, update.mark)
            changes["delivered_at"] = datetime.now(UTC)
        if stream.model_copy(update=changes) == stream or self._hub.part(Shelf).note(stream, **changes):
            self._held, self._check_at = update.mark, time.monotonic() + CHECK_SECONDS
        # Resting for as long as it worked gathers a burst of changes into one write.
        return min(time.monotonic() - start, MOST_REST_SECONDS)

    def close(self) -> None:
        self._mirror.close()

    def _update(self, stream: Stream, held: Mark | None, planner: Planner) -> _Update:
        reading, ids = planner.reading, None
        mark, sight = _mark(stream, reading), Sight.of(reading)
        if held == mark:
            return _Update(mark, sight)
        selection = Selection.of(
            planner, stream.type, None if stream.where is None else read_filter(stream.where)
        )
        if held and held.shape == mark.shape:
            with suppress(InputError):  # a cursor from before a restore
                ids = self._changed(planner, selection.where, Position.of(held.cursor, reading))
        texts = planner.lists.frame(stream.type, where=selection.where, ids=ids)
        columns = [_column(texts, name, dtype) for name, dtype in _columns(stream, reading).items()]
        return _Update(mark, sight, pl.DataFrame(columns), ids)

    def _changed(self, planner: Planner, where: Filter | None, since: Position) -> list[str] | None:
        reading = planner.reading
        most = max(FEW_CHANGES, MOST_SHARE * sum(self._hub.storage.changes.totals().entities.values()))
        ids: set[str] = set()
        for offset in range(since.offset + 1, reading.offset + 1):
            ids.update(reading.changes.changed_ids(offset))
            if len(ids) > most:
                return None
        if where and since.offset:
            ids = within_reach(planner, where, ids, (When(reading.changes.recorded_at(since.offset)), NOW))
        return sorted(ids) if len(ids) <= most else None


def _mark(stream: Stream, reading: Reading) -> Mark:
    return Mark(stream.id, Position(reading.offset).cursor(reading), shape_of(stream, reading))


def shape_of(stream: Stream, reading: Reading) -> str:
    view = reading.view
    shown = None if view.properties is None else (sorted(view.properties), sorted(view.edges or ()))
    shape = (
        stream.generation,
        sorted(view.hidden_sources),
        sorted(view.veiled_sources),
        shown,
        _columns(stream, reading),
        reading.erased if stream.by_edges else 0,
        *([view.consent.column] if view.consent else ()),
    )
    keyed = hmac.digest(
        stream.secret.encode(), repr(shape).encode(), "sha256"
    )  # so that it confirms no guess
    return keyed[:16].hex()


def _columns(stream: Stream, reading: Reading) -> dict[str, pl.DataType]:
    """They go by the vocabulary, and so do not change with the data. Where types disagree, texts win."""
    found: dict[str, set[pl.DataType]] = {name: {pl.String()} for name in ("id", "type", "name")}
    for type_name in [stream.type] if stream.type else reading.vocabulary.types:
        for name, declared in reading.vocabulary.entity_type(type_name).properties.items():
            if name != "name" and reading.view.widest.shows(type_name, name):
                single = pl.Float64() if declared.type is ValueType.NUMBER else pl.String()
                found.setdefault(name, set()).add(TEXTS if declared.many else single)
    return {
        name: own.pop() if len(own) == 1 else TEXTS if TEXTS in own else pl.String()
        for name, own in found.items()
    }


def _column(texts: pl.DataFrame, name: str, dtype: pl.DataType) -> pl.Series:
    if name not in texts:
        return pl.Series(name, dtype=dtype).clear(texts.height)
    column = texts[name]
    if column.dtype == TEXTS and dtype != TEXTS:
        column = column.list.first()
    elif column.dtype != TEXTS and dtype == TEXTS:
        return (
            texts.select(pl.when(pl.col(name).is_not_null()).then(pl.concat_list(name)))
            .to_series()
            .cast(dtype)
        )
    return column.cast(dtype, strict=False)
