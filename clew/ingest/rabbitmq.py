"""Connects to RabbitMQ, and publishes with pipelined confirms."""

import logging
import ssl
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias
from urllib.parse import parse_qsl, urlencode, urlsplit

import pika
from pika import exceptions
from pika.adapters import thread_safe_connection
from pika.adapters.utils.connection_workflow import AMQPConnectorException

from clew.model.engines import shown
from clew.model.errors import InputError, StorageError

Channel: TypeAlias = thread_safe_connection.Channel

CONNECT_SECONDS = 5
CONFIRM_SECONDS = 60
"""For how long a broker may confirm nothing, as one does that is short of memory, disk or a quorum."""
MOST_UNCONFIRMED = 4_000
# Unless the URL says otherwise.
_DEFAULTS = {
    "heartbeat": 15,
    "blocked_connection_timeout": CONFIRM_SECONDS,
    "socket_timeout": CONNECT_SECONDS,
    "stack_timeout": CONNECT_SECONDS,
    # A larger message ends the connection, and would then come again, for ever.
    "max_inbound_message_body_size": pika.URLParameters.MAX_INBOUND_MESSAGE_BODY_SIZE_LIMIT,
}
_POLL_SECONDS = 0.1

# Its failures reach callers as errors, and its own lines name the user.
logging.getLogger("pika").setLevel(logging.CRITICAL)


class RefusedError(StorageError):
    """The broker did not take a message, as it does not when a queue is full."""


@contextmanager
def connected(url: str) -> Iterator[pika.Connection]:
    """A connection that threads may share. Any failure of it, also within the block, is a StorageError."""
    parameters = _parameters(url)
    try:
        # Unbounded, since prefetch and unconfirmed messages are what limits the callbacks that wait.
        connection = pika.Connection(parameters, work_queue_maxsize=0)
    except (exceptions.AMQPError, AMQPConnectorException, OSError) as error:
        raise StorageError(f"Cannot use {shown(url)}: {_reason(error)}.") from None
    try:
        yield connection
    except (exceptions.AMQPError, TimeoutError) as error:
        raise StorageError(f"Cannot use {shown(url)}: {_reason(error)}.") from None
    finally:
        connection.abort(CONNECT_SECONDS)


class Publisher:
    """Publishes on a channel of its own, for one thread. A message is safe only once `confirm` has returned.

    After an error an unconfirmed message may or may not have been taken. Go on with a new publisher.
    """

    def __init__(self, connection: pika.Connection) -> None:
        self.channel: Channel = connection.channel()
        self._unconfirmed: set[int] = set()
        self._sent = self._swept = 0
        self._refusal: str | None = None
        self._news = threading.Condition()
        self.channel.add_on_return_callback(self._returned)
        self.channel.confirm_delivery(self._answered)

    def publish(
        self,
        exchange: str,
        routing_key: str,
        body: bytes,
        properties: pika.BasicProperties,
        *,
        mandatory: bool = True,
    ) -> None:
        """Waits only while many are unconfirmed. `mandatory`: a message that reaches no queue is refused."""
        if len(self._unconfirmed) >= MOST_UNCONFIRMED:
            self._wait(MOST_UNCONFIRMED // 2)
        self._sent += 1
        self._unconfirmed.add(self._sent)
        self.channel.basic_publish(exchange, routing_key, body, properties, mandatory)

    def confirm(self) -> None:
        """Returns once the broker has taken everything published. Raises RefusedError if it refused any."""
        self._wait(0)

    def _wait(self, leaving: int) -> None:
        with self._news:
            heard = time.monotonic()
            while len(self._unconfirmed) > leaving:
                if self._news.wait(_POLL_SECONDS):
                    heard = time.monotonic()
                elif self.channel.is_closed:
                    raise closing_error(self.channel)
                elif time.monotonic() - heard > CONFIRM_SECONDS:
                    raise TimeoutError
            if self._refusal:
                raise RefusedError(f"RabbitMQ refused a message: {self._refusal}.")

    def _answered(self, frame: Any) -> None:
        answer = frame.method
        with self._news:
            if isinstance(answer, pika.spec.Basic.Nack):
                self._refusal = self._refusal or "its queue is full, or cannot store it now"
            if answer.multiple:
                self._unconfirmed.difference_update(range(self._swept, answer.delivery_tag))
                self._swept = answer.delivery_tag
            self._unconfirmed.discard(answer.delivery_tag)
            self._news.notify()

    def _returned(self, *_: object) -> None:
        self._refusal = "no queue is there to take it"  # its confirm follows


def consume(connection: pika.Connection, channel: Channel, queue: str, receive: Callable[..., None]) -> None:
    """Calls `receive` on the connection's own thread, so it must not wait. A refusal closes the channel.

    Handing each message to another thread, as pika's own call does, costs a third more.
    """

    def start() -> None:
        if channel._channel.is_open:
            channel._channel.basic_consume(queue, receive)

    connection.add_callback_threadsafe(start)


def closing_error(channel: Channel) -> Exception:
    """Why a channel is closed, to be raised within `connected`. pika tells only a call that was under way."""
    reason = getattr(channel._channel, "_closing_reason", None)
    return reason if isinstance(reason, exceptions.AMQPError) else exceptions.ChannelWrongStateError()


def _parameters(url: str) -> pika.URLParameters:
    parts = urlsplit(url)
    options: dict[str, Any] = _DEFAULTS | dict(parse_qsl(parts.query))
    ca_file = options.pop("ca_file", None)
    try:
        parameters = pika.URLParameters(parts._replace(query=urlencode(options)).geturl())
    except (ValueError, TypeError, SyntaxError, AttributeError, OSError):  # whose message can quote a secret
        raise InputError(
            f"The URL of {shown(url)} has a wrong port, or an unknown or wrong option."
        ) from None
    if ca_file and parts.scheme != "amqps":
        raise InputError(f"{shown(url)} has a `ca_file`, so it must start with amqps://")
    if ca_file:
        try:
            if "ssl_options" in options and parameters.ssl_options:
                parameters.ssl_options.context.load_verify_locations(ca_file)
            else:
                parameters.ssl_options = pika.SSLOptions(ssl.create_default_context(cafile=ca_file))
        except OSError:
            raise InputError(f"The `ca_file` of {shown(url)} is no readable file of certificates.") from None
    parameters.client_properties = {"connection_name": "clew"} | (parameters.client_properties or {})
    return parameters


def _reason(error: BaseException) -> str:
    """In our own words where the broker's would name the user."""
    if isinstance(error, exceptions.ProbableAuthenticationError | exceptions.AuthenticationError):
        return "it refused the user or the password"
    if isinstance(error, exceptions.ProbableAccessDeniedError):
        return "that virtual host does not exist, or the user may not use it"
    if isinstance(error, exceptions.ChannelClosedByBroker | exceptions.ConnectionClosedByBroker):
        return f"it said {str(error.reply_text).partition(' for user ')[0].rstrip('.')}"
    if isinstance(error, exceptions.ConnectionBlockedTimeout):
        return "it takes no messages, for lack of memory or disk"
    if isinstance(error, TimeoutError | exceptions.AMQPHeartbeatTimeout):
        return "it did not answer in time"
    if "CERTIFICATE_VERIFY_FAILED" in repr(error):
        return "its certificate is not for that host, or not trusted. Name its authority with ?ca_file="
    return "it is out of reach, or the connection was lost"
