"""Pushes a stream's events as messages, in order and at least once, with retries and dead letters."""

import secrets
from datetime import UTC, datetime
from typing import Any, Literal, Protocol

from clew.service import events
from clew.service.events.changes import ChangeReader
from clew.service.events.sight import Sight
from clew.service.lineage.recording import in_data
from clew.service.opening import OpenHub
from clew.service.planning import Planner
from clew.service.planning.reading import MOST_IN_PAGE
from clew.service.streams.delivering import DeliveryError, failed
from clew.service.streams.provenance import delivering
from clew.service.streams.saved import RECOVERED, Letter, Shelf, Stream

MOST_WAIT_SECONDS = 3600
MOST_DEAD_LETTERS = 1000

Events = list[events.Event[dict[str, Any]]]


class Sender(Protocol):
    """All that a target of messages has to do."""

    def send(self, stream: Stream, letter: Letter, found: Events) -> None:
        """Returns once the target has it. A DeliveryError counts as an attempt, and any other does not."""

    def close(self) -> None: ...


class Pusher:
    def __init__(self, hub: OpenHub, sender: Sender, *, batch: int, attempts: int) -> None:
        """The hub acts as the stream."""
        self._hub, self._shelf, self._sender = hub, hub.part(Shelf), sender
        self._batch, self._attempts, self._reader = batch, attempts, ChangeReader()

    def step(self, stream: Stream) -> float | None:
        if stream.wanted:
            self._redeliver(stream, stream.wanted[0])
        elif stream.pending:
            self._deliver(stream, stream.pending, self._events(stream, stream.pending))
        elif not self._advance(stream):
            return None
        return 0

    def close(self) -> None:
        self._sender.close()

    def _advance(self, stream: Stream) -> bool:
        def read(planner: Planner) -> tuple[events.Page[dict[str, Any]], Sight]:
            page = events.poll(
                planner, stream.type, stream.where, stream.cursor, self._batch, reader=self._reader
            )
            return page, Sight.of(planner.reading)

        page, sight = self._hub.read(read)
        if stream.sight and stream.sight.contradicts(sight, by_edges=stream.by_edges):
            self._shelf.note(stream, sight=sight, pending=_letter("access.changed", stream, stream.cursor, 0))
        elif page.events:
            letter = _letter("entities.changed", stream, page.cursor, len(page.events))
            if self._shelf.note(stream, sight=sight, pending=letter):
                self._deliver(stream.model_copy(update={"pending": letter}), letter, page.events)
        elif (page.cursor, sight) != (stream.cursor, stream.sight) or stream.failures:
            self._shelf.note(stream, cursor=page.cursor, sight=sight, **RECOVERED)
        else:
            return False
        return True

    def _deliver(self, stream: Stream, letter: Letter, found: Events) -> None:
        passed = {"cursor": letter.until, "pending": None}
        try:
            self._send(stream, letter, found)
        except DeliveryError as error:
            letter, dead = _tried(letter, error), self._shelf.dead_letters(stream)
            changes = failed(stream, str(error), MOST_WAIT_SECONDS, error.wait) | {"pending": letter}
            if error.gone:
                changes["paused"] = True
            elif letter.attempts >= self._attempts and len(dead.all()) < MOST_DEAD_LETTERS:
                dead.change(letter.id, lambda _: letter)
                changes = failed(
                    stream.model_copy(update=RECOVERED), str(error), MOST_WAIT_SECONDS, error.wait
                )
                changes |= passed
            self._shelf.note(stream, **changes)
        else:
            self._shelf.note(stream, delivered_at=datetime.now(UTC), **passed, **RECOVERED)

    def _redeliver(self, stream: Stream, letter_id: str) -> None:
        """It gets one attempt, so that it cannot hold up what is new."""
        dead = self._shelf.dead_letters(stream)
        if letter := dead.get(letter_id):
            try:
                self._send(stream, letter, self._events(stream, letter))
                left = None
            except DeliveryError as error:
                left = _tried(letter, error)
            dead.change(letter_id, lambda held: held and left)
        self._shelf.note(stream, letter_id)

    def _events(self, stream: Stream, letter: Letter) -> Events:
        def read(planner: Planner) -> Events:
            page: events.Page[dict[str, Any]] = events.Page([], letter.after, True)
            found = []
            while page.has_more:
                page = events.poll(
                    planner, stream.type, stream.where, page.cursor, MOST_IN_PAGE, letter.until
                )
                found += page.events
            return found

        return self._hub.read(read)

    def _send(self, stream: Stream, letter: Letter, found: Events) -> None:
        if found or not letter.events:  # otherwise they have been hidden since
            with delivering(self._hub, stream, in_data((event.id, event.entity) for event in found)):
                self._sender.send(stream, letter, found)


def _letter(
    kind: Literal["entities.changed", "access.changed"], stream: Stream, until: str, count: int
) -> Letter:
    key = f"msg_{secrets.token_hex(12)}"
    return Letter(
        id=key, type=kind, after=stream.cursor, until=until, events=count, created_at=datetime.now(UTC)
    )


def _tried(letter: Letter, error: DeliveryError) -> Letter:
    return letter.model_copy(update={"attempts": letter.attempts + 1, "error": str(error)})


def event_id(stream: Stream, event: events.Event[Any]) -> str:
    """The same each time that it is sent, until a replay."""
    return f"{stream.id}.{stream.generation}.{event.cursor}"


def as_json(event: events.Event[dict[str, Any]]) -> dict[str, object]:
    """With the names that GraphQL has."""
    return {
        "kind": event.kind.name,
        "id": event.id,
        "type": event.type,
        "mergedInto": event.merged_into,
        "recordedAt": event.recorded_at,
        "cursor": event.cursor,
        "entity": event.entity,
    }
