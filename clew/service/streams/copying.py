"""Keeps a topic a copy of a filtered list: the last message of each key is that entity, or a tombstone.

Events keep it so. Where they cannot, as at the start or when access changes, the topic is read through and
mended: whatever differs from the list is sent.
"""

import hashlib
import secrets
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, NamedTuple, Protocol

import orjson

from clew.model.filters import read_filter
from clew.service import events
from clew.service.events import Position, Selection
from clew.service.events.changes import PATH, ChangeReader
from clew.service.events.pages import as_data
from clew.service.lineage.recording import in_data
from clew.service.opening import OpenHub
from clew.service.planning import Planner
from clew.service.planning.reading import MOST_IN_PAGE, NOW, Reading, When
from clew.service.streams.mirroring import shape_of
from clew.service.streams.provenance import delivering
from clew.service.streams.pushing import as_json, event_id
from clew.service.streams.saved import RECOVERED, Shelf, Stream


class Message(NamedTuple):
    key: str
    value: bytes | None
    """None is a tombstone."""
    headers: dict[str, str]
    names: tuple[str, ...] = ()
    """The properties in one that is to be sent."""


class Topic(Protocol):
    """Each failure is a ClewError."""

    def made(self) -> bool:
        """Connects, unless it is connected. True if the topic was not there, and has been made."""

    def messages(self) -> Iterator[Message]:
        """All that it holds, with those of one key in order."""

    def write(self, messages: Sequence[Message]) -> None:
        """Returns once the broker has them all."""

    def close(self) -> None: ...


@dataclass(frozen=True)
class _Mending:
    shape: str
    when: When
    cursor: str
    """Where events go on afterwards. Those from before `when` come to the same state again."""
    listed: set[str]
    held: dict[str, bytes]
    """The digest of each entity in the topic."""
    left: list[str]
    """The ids still to compare."""


def topic_shape(stream: Stream, reading: Reading) -> str:
    """The topic needs mending unless this is the stream's `shape`."""
    return f"{shape_of(stream, reading)}.{stream.doubts}"


class Copier:
    def __init__(self, hub: OpenHub, topic: Topic) -> None:
        """The hub acts as the stream."""
        self._hub, self._shelf, self._topic = hub, hub.part(Shelf), topic
        self._reader = ChangeReader()
        self._mending: _Mending | None = None
        self._turn = secrets.token_hex(8)
        """The stream's `shape` while this deliverer mends it, which makes any other's view stale."""

    def step(self, stream: Stream) -> float | None:
        if self._topic.made():
            self._shelf.doubt(stream)
        elif stream.shape == self._turn:
            self._mend(stream)
        elif not self._advance(stream):
            return None
        return 0

    def close(self) -> None:
        self._topic.close()

    def _advance(self, stream: Stream) -> bool:
        def read(planner: Planner) -> events.Page[dict[str, Any]] | None:
            if topic_shape(stream, planner.reading) != stream.shape:
                return None
            return events.poll(
                planner, stream.type, stream.where, stream.cursor, MOST_IN_PAGE, reader=self._reader
            )

        self._mending = None
        if (page := self._hub.read(read)) is None:
            self._shelf.note(stream, shape=self._turn)
        elif page.cursor != stream.cursor or stream.failures:
            self._write(stream, [_of_event(stream, event) for event in page.events], cursor=page.cursor)
        else:
            return False
        return True

    def _mend(self, stream: Stream) -> None:
        """A page at a time, so that it can be paused."""
        mending = self._mending = self._mending or self._planned(stream)
        ids = mending.left[:MOST_IN_PAGE]

        def read(planner: Planner) -> list[Message] | None:
            if topic_shape(stream, planner.reading) != mending.shape:
                return None
            listed = [id for id in ids if id in mending.listed]
            found = planner.entities.load(listed, when=mending.when, path=PATH) if listed else {}
            return [
                _message(stream, id, as_data(found[id], planner.vocabulary), kind="COPIED")
                if id in found
                else _message(stream, id, None, kind=events.Kind.LEFT.name)
                for id in ids
            ]

        if (messages := self._hub.read(read)) is None:
            self._mending = None
            return
        done = {"shape": mending.shape, "cursor": mending.cursor} if ids == mending.left else {}
        self._write(stream, [m for m in messages if _digest(m) != mending.held.get(m.key)], **done)
        del mending.left[:MOST_IN_PAGE]
        if done:
            self._mending = None

    def _planned(self, stream: Stream) -> _Mending:
        held = {}
        for message in self._topic.messages():
            if message.headers.get("stream") == stream.id:
                held[message.key] = _digest(message)
        live = {id: digest for id, digest in held.items() if digest}

        def read(planner: Planner) -> _Mending:
            reading, where = planner.reading, None if stream.where is None else read_filter(stream.where)
            rows = planner.lists.frame(stream.type, where=Selection.of(planner, stream.type, where).where)
            listed = set(ids := rows["id"].to_list())
            # From the start, the list as it is now takes the place of its history.
            fresh = Position.of(stream.cursor, reading) == Position(0)
            return _Mending(
                shape=topic_shape(stream, reading),
                when=When(reading.changes.recorded_at(reading.offset)) if reading.offset else NOW,
                cursor=Position(reading.offset).cursor(reading) if fresh else stream.cursor,
                listed=listed,
                held=live,
                left=[*sorted(live.keys() - listed), *ids],
            )

        return self._hub.read(read)

    def _write(self, stream: Stream, messages: Sequence[Message], **progress: object) -> None:
        """A deliverer that has been overtaken may have put old values after new ones, and says so."""
        noted: dict[str, object] = {}
        try:
            if messages:
                with delivering(self._hub, stream, [(message.key, message.names) for message in messages]):
                    self._topic.write(messages)
                progress["delivered_at"] = datetime.now(UTC)
            noted = progress | RECOVERED
        finally:
            if not self._shelf.note(stream, **noted) and messages:
                self._shelf.doubt(stream)


def _of_event(stream: Stream, event: events.Event[dict[str, Any]]) -> Message:
    told = as_json(event) | {"id": event_id(stream, event), "recordedAt": event.recorded_at.isoformat()}
    headers = {name: text for name, text in told.items() if isinstance(text, str)}
    return _message(stream, event.id, event.entity, **headers)


def _message(stream: Stream, id: str, entity: dict[str, Any] | None, /, **headers: str) -> Message:
    value = None if entity is None else orjson.dumps(entity)
    [(_, names)] = in_data([(id, entity)])
    return Message(id, value, {"stream": stream.id, "replay": str(stream.generation), **headers}, names)


def _digest(message: Message) -> bytes:
    """Empty for a tombstone. A replay changes it, so that everything is sent again."""
    if message.value is None:
        return b""
    return hashlib.sha256(message.headers.get("replay", "").encode() + message.value).digest()[:16]
