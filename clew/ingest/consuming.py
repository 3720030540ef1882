"""Takes many messages at a time, and acknowledges them once they are journalled or set aside."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import pika
from pika.exceptions import ChannelClosedByBroker, ConsumerCancelled

from clew.ingest.messages import Message, now
from clew.ingest.queues import REASON, RECEIVED, TIME, Queues, depth, moment, put_sealed
from clew.ingest.rabbitmq import Publisher, closing_error, consume
from clew.model.errors import DamageError

Journalling = Callable[[Sequence[Message]], dict[Message, str]]
"""Journals all that is sound in the messages, and says what is wrong with the others."""

FIRST_PREFETCH, MOST_PREFETCH = 64, 16_000
COMMIT_BYTES = 16 * 2**20
HELD_BYTES = 8 * COMMIT_BYTES
_LINGER_SECONDS, _LULL_SECONDS, _IDLE_SECONDS = 0.5, 0.02, 0.1
# Every commit costs each store a batch, so a trickle must not make them faster than a store can follow.
_SPACING_SECONDS = 0.5
_LARGE_BYTES = 2**20


class _Delivery(NamedTuple):
    tag: int
    properties: pika.BasicProperties
    body: bytes
    received: int


class Consumer:
    """Lasts as long as its connection. What it has not acknowledged by then goes back to the queue.

    RabbitMQ bounds a consumer by messages and not by bytes. So one whose `prefetch` does not suit the size of
    the messages ends, for another to follow it.
    """

    def __init__(self, queues: Queues, connection: pika.Connection, prefetch: int) -> None:
        self._queues, self._connection, self.prefetch = queues, connection, prefetch
        self._inbox: deque[_Delivery] = deque()
        self._bytes_in = self._bytes_out = 0  # each is written by one thread
        self._overflowed = self._cancelled = False
        self._arrived, self._due = threading.Event(), 0.0
        self._channel = connection.channel()
        self._channel.add_on_cancel_callback(self._cancel)
        self._channel.basic_qos(prefetch_count=prefetch)
        consume(connection, self._channel, queues.clues, self._receive)

    def commits(self, journal: Journalling, stop: threading.Event, *, once: bool) -> Iterator[None]:
        """Yields after each commit. Ends on `stop`, on a new `prefetch`, or `once` the queue is empty."""
        found_empty = 0
        # A message can be on its way here when the queue first says that it has none.
        while not stop.is_set() and not (once and found_empty > 1):
            if deliveries := self._gathered():
                self._settle(deliveries, journal)
                yield
                found_empty = 0
                if self._resized(deliveries):
                    return
            elif self._channel.is_closed:
                raise closing_error(self._channel)
            elif self._cancelled:
                raise ConsumerCancelled
            elif once:
                waiting = depth(self._connection, self._queues.clues)
                found_empty = 0 if waiting and waiting.messages else found_empty + 1
        last = self._inbox[-1].tag if self._inbox else 0
        while self._inbox and self._inbox[0].tag <= last:
            self._settle(self._taken(), journal)

    def _receive(self, _: object, method: Any, properties: pika.BasicProperties, body: bytes) -> None:
        # Nothing is kept after a message that was not, or its acknowledgement would cover that one too.
        if self._overflowed or self._bytes_in - self._bytes_out > HELD_BYTES:
            self._overflowed = True
            return
        self._bytes_in += len(body)
        self._inbox.append(_Delivery(method.delivery_tag, properties, body, now()))
        if not self._arrived.is_set():
            self._arrived.set()

    def _cancel(self, _: object) -> None:
        self._cancelled = True

    def _gathered(self) -> list[_Delivery]:
        """Waits while more keep coming, since a commit costs much the same for one message as for many."""
        self._arrived.clear()
        if not self._inbox and not self._arrived.wait(_IDLE_SECONDS):
            return []
        seen, deadline = 0, time.monotonic() + _LINGER_SECONDS
        while seen < (seen := len(self._inbox)) < self.prefetch // 2 and time.monotonic() < deadline:
            time.sleep(_LULL_SECONDS)
        while time.monotonic() < self._due and len(self._inbox) < self.prefetch // 2:
            time.sleep(_LULL_SECONDS)
        self._due = time.monotonic() + _SPACING_SECONDS
        return self._taken()

    def _taken(self) -> list[_Delivery]:
        deliveries, most = [], self._bytes_out + COMMIT_BYTES
        while self._inbox and self._bytes_out < most:
            deliveries.append(delivery := self._inbox.popleft())
            self._bytes_out += len(delivery.body)
        return deliveries

    def _resized(self, deliveries: list[_Delivery]) -> bool:
        size = sum(len(delivery.body) for delivery in deliveries) // len(deliveries) + 1
        suitable = min(max(2 * COMMIT_BYTES // size, 2), MOST_PREFETCH)
        if self._overflowed and not self._inbox:
            self.prefetch = max(min(suitable, self.prefetch // 2), 1)
            return True
        if suitable >= 4 * self.prefetch and len(deliveries) >= self.prefetch // 2:
            self.prefetch = suitable
            return True
        return False

    def _settle(self, deliveries: list[_Delivery], journal: Journalling) -> None:
        messages: dict[Message, _Delivery] = {}  # copies count once
        dead: list[tuple[_Delivery, Message | None, str]] = []
        for delivery in deliveries:
            try:
                messages.setdefault(self._queues.opened(delivery.properties, delivery.body), delivery)
            except DamageError:
                dead.append((delivery, None, "it is damaged, or was encrypted by another hub"))
        dead += [(messages[message], message, why) for message, why in journal(list(messages)).items()]
        rejected = self._set_aside(sorted(dead, key=lambda letter: letter[0].tag)) if dead else set()
        if tag := max((d.tag for d in deliveries if d.tag not in rejected), default=0):
            self._channel.basic_ack(tag, multiple=True)

    def _set_aside(self, dead: list[tuple[_Delivery, Message | None, str]]) -> set[int]:
        """Returns the tags of those that the broker had to move as they are, being too large to encrypt."""
        publisher, rejected = Publisher(self._connection), set()
        for delivery, message, reason in dead:
            headers = {REASON: reason, RECEIVED: moment(delivery.properties, RECEIVED) or delivery.received}
            if large := len(delivery.body) > _LARGE_BYTES:
                publisher.confirm()
            if message:
                self._queues.put(publisher, self._queues.dead, message, headers)
            else:
                sent = moment(delivery.properties, TIME)
                put_sealed(publisher, self._queues.dead, delivery.body, sent, headers)
            try:
                if large:
                    publisher.confirm()
            except ChannelClosedByBroker as error:
                if error.reply_code != pika.spec.PRECONDITION_FAILED:
                    raise
                self._channel.basic_reject(delivery.tag, requeue=False)
                rejected.add(delivery.tag)
                publisher = Publisher(self._connection)
        publisher.confirm()
        publisher.channel.close()
        return rejected
