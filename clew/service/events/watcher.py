"""Watches a hub for all its subscribers, and reads each change once for all those who see it alike.

Nothing is queued for a subscriber. It has a position, and gets the next stretch of the log when it asks.
"""

import asyncio
import threading
import time
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from clew.hub.catalogue import Catalogue
from clew.model.errors import AccessChangedError, RedactedError
from clew.service.events.changes import ChangeReader, Stretch
from clew.service.events.positions import Position
from clew.service.events.sight import Sight
from clew.service.opening import OpenHub
from clew.service.planning import Planner
from clew.service.storage import Storage
from clew.stores import MovedError

TICK_SECONDS = 0.01
# A resolver that dies commits nothing, so what it left is only found by reading again.
RECHECK_SECONDS = 0.5
STRETCH_CHANGES = 200
KEPT_STRETCHES = 16
ACCESS_CHANGED = "What this token may see has changed. Drop any copy, list again, and subscribe from there."

Shared = dict[Hashable, Any]
"""What listeners have worked out from one stretch under one role and view, for each other to use."""


@dataclass(eq=False, kw_only=True)
class Listener(ABC):
    hub: OpenHub
    """As the caller may use it."""
    position: Position
    light: bool
    """Its work for a change is too little to keep the others waiting."""
    behind: bool
    sight: Sight
    by_edges: bool

    @abstractmethod
    def take(self, planner: Planner, stretch: Stretch, shared: Shared) -> tuple[Sequence[Any], Position]:
        """What to hand over, and how far that goes. It runs in the watcher's thread, and may run twice."""


@dataclass(frozen=True)
class _Taken:
    items: Sequence[Any]
    position: Position
    behind: bool


_Outcomes = Mapping[Listener, _Taken | Exception]


class Watcher:
    """Those who are catching up, or ask for much, have a thread apart from those who wait at the head."""

    def __init__(self, storage: Storage) -> None:
        self._quick, self._slow = _Lane(storage.catalogue), _Lane(storage.catalogue)

    async def next(self, listener: Listener) -> Sequence[Any]:
        """Waits until the log goes on past the listener, and moves it along. There may be nothing for it."""
        lane = self._quick if listener.light and not listener.behind else self._slow
        try:
            taken = await lane.join(listener)
        finally:
            lane.leave(listener)
        listener.position, listener.behind = taken.position, taken.behind
        return taken.items


class _Lane:
    """Its thread lives for as long as anyone waits."""

    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self._turn = threading.Condition()
        self._waiting: dict[Listener, asyncio.Future[_Taken]] = {}
        self._new: set[Listener] = set()
        self._running = False
        self._offset, self._reader = 0, ChangeReader()
        self._stretches: dict[Hashable, tuple[Stretch, Shared]] = {}

    def join(self, listener: Listener) -> asyncio.Future[_Taken]:
        with self._turn:
            future = self._waiting[listener] = asyncio.get_running_loop().create_future()
            self._new.add(listener)
            if not self._running:
                threading.Thread(target=self._watch, name="clew-watcher", daemon=True).start()
                self._running = True
            elif listener.behind:
                self._turn.notify()
        return future

    def leave(self, listener: Listener) -> None:
        with self._turn:
            self._waiting.pop(listener, None)
            self._new.discard(listener)

    def _watch(self) -> None:
        seen, recheck_at = None, 0.0
        while True:
            with self._turn:
                if not self._new:
                    self._turn.wait(TICK_SECONDS)
                if not self._waiting:
                    self._running, self._stretches = False, {}
                    return
                due, self._new = self._new, set()
                try:
                    edition = self._catalogue.edition()
                except Exception as error:  # as when the hub has been closed
                    self._release(dict.fromkeys(self._waiting, error))
                    continue
                if edition != seen or time.monotonic() > recheck_at:
                    due, seen, recheck_at = set(self._waiting), edition, time.monotonic() + RECHECK_SECONDS
            groups = defaultdict(list)
            for listener in due:
                caller = listener.hub.principal
                groups[caller.role, caller.purpose, listener.position].append(listener)
            for group in groups.values():
                try:
                    self._release(group[0].hub.read(partial(self._serve, group)))
                except Exception as error:
                    self._release(dict.fromkeys(group, error))

    def _serve(self, group: list[Listener], planner: Planner) -> _Outcomes:
        position, head = group[0].position, Position(planner.reading.offset)
        sight = Sight.of(planner.reading)
        outcomes: dict[Listener, _Taken | Exception] = {}
        for listener in group:
            if listener.sight != sight and listener.sight.contradicts(sight, by_edges=listener.by_edges):
                outcomes[listener] = AccessChangedError(ACCESS_CHANGED)
            else:
                listener.sight = sight
        group = [listener for listener in group if listener not in outcomes]
        if position >= head or not group:
            return outcomes | {listener: _Taken((), position, False) for listener in group if listener.behind}
        stretch, shared = self._stretch(planner, group[0].hub.principal.role, position, head)
        for listener in group:
            try:
                items, reached = listener.take(planner, stretch, shared)
                outcomes[listener] = _Taken(items, reached, reached < head)
            except (MovedError, RedactedError):
                raise
            except Exception as error:  # which ends no subscription but its own
                outcomes[listener] = error
        return outcomes

    def _stretch(
        self, planner: Planner, role: str, after: Position, head: Position
    ) -> tuple[Stretch, Shared]:
        if self._offset != head.offset:
            self._offset, self._reader, self._stretches = head.offset, ChangeReader(), {}
        if (key := (role, planner.reading.view, after)) not in self._stretches:
            if len(self._stretches) == KEPT_STRETCHES:
                del self._stretches[next(iter(self._stretches))]
            self._stretches[key] = self._reader.stretch(planner, after, head, STRETCH_CHANGES), {}
        return self._stretches[key]

    def _release(self, outcomes: _Outcomes) -> None:
        """Wakes each event loop once, however many of its listeners there are."""
        by_loop = defaultdict(list)
        with self._turn:
            for listener, outcome in outcomes.items():
                if future := self._waiting.pop(listener, None):
                    by_loop[future.get_loop()].append((future, outcome))
        for loop, settled in by_loop.items():
            with suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(_settle, settled)


def _settle(settled: list[tuple[asyncio.Future[_Taken], _Taken | Exception]]) -> None:
    for future, outcome in settled:
        if future.cancelled():
            continue
        if isinstance(outcome, Exception):
            future.set_exception(outcome)
        else:
            future.set_result(outcome)
