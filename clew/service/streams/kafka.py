"""A Kafka topic: makes it, reads it through, and writes to it with an idempotent producer."""

import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic

from clew.model.engines import shown
from clew.model.errors import InputError, StorageError
from clew.service.streams.allowed import broker_url
from clew.service.streams.copying import Message
from clew.service.streams.saved import TopicTarget

CONNECT_SECONDS, SILENT_SECONDS = 5, 15
MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")
_TLS_FILES = {
    "ca_file": "ssl.ca.location",
    "cert_file": "ssl.certificate.location",
    "key_file": "ssl.key.location",
}
_PRODUCING = {
    "enable.idempotence": True,
    "message.timeout.ms": SILENT_SECONDS * 1000,
    "partitioner": "murmur2_random",  # as Java's clients, so that their topics can be joined with this one
    "compression.type": "lz4",
}
# A group must be named, but none is joined.
_READING = {
    "group.id": "clew",
    "enable.auto.commit": False,
    "enable.partition.eof": True,
    "auto.offset.reset": "earliest",
    "fetch.wait.max.ms": 50,
}
_POLL_SECONDS, _MOST_POLLED = 0.05, 10_000
_AT_THE_DOOR = {
    KafkaError._AUTHENTICATION: "it refused the user, the password or the mechanism",
    KafkaError._SSL: "TLS failed. If its certificate is not trusted, name its authority with ?ca_file=",
}
_REASONS = _AT_THE_DOOR | {
    KafkaError._TRANSPORT: "it is out of reach, or wants TLS or a password",
    KafkaError._INVALID_ARG: "a certificate or key that its URL names cannot be read",
    KafkaError._MSG_TIMED_OUT: "it did not answer in time",
    KafkaError._TIMED_OUT: "it did not answer in time",
}


class KafkaTopic:
    """The library's logs and messages can name the user, so only its codes are shown."""

    def __init__(self, target: TopicTarget) -> None:
        self._target, self._name, self._url = target, target.topic, ""
        self._producer: Producer | None = None
        self._refusal: KafkaError | None = None
        """Why the broker would not let us in. A call reports only that it has timed out."""

    def prepare(self) -> None:
        """For a new stream."""
        with closing(self):
            if not self.made() and any(True for _ in self.messages()):
                raise InputError(f"The topic {self._name} holds messages. Name another, or delete it.")

    def made(self) -> bool:
        if self._producer is not None and broker_url(self._target) == self._url:
            return False
        with self._producing() as producer:
            if self._partitions(producer):
                return False
            admin = AdminClient(self._settings())
            wanted = NewTopic(self._name, -1, -1, config={"cleanup.policy": "compact"})
            admin.create_topics([wanted], request_timeout=SILENT_SECONDS)[self._name].result()
            deadline = time.monotonic() + SILENT_SECONDS
            while not self._partitions(producer) and time.monotonic() < deadline:
                time.sleep(_POLL_SECONDS)
            return True

    def messages(self) -> Iterator[Message]:
        with self._producing() as producer, closing(Consumer(self._settings() | _READING)) as consumer:
            if not (left := self._partitions(producer)):
                raise KafkaException(KafkaError(KafkaError.UNKNOWN_TOPIC_OR_PART))
            consumer.assign([TopicPartition(self._name, number, OFFSET_BEGINNING) for number in left])
            heard = time.monotonic()
            while left:
                for found in consumer.consume(_MOST_POLLED, _POLL_SECONDS):
                    if (error := found.error()) is None:
                        heard = time.monotonic()
                        headers = {name: _text(value) for name, value in dict(found.headers() or ()).items()}
                        yield Message(_text(found.key()), found.value(), headers)
                    elif error.code() == KafkaError._PARTITION_EOF:
                        left -= {found.partition()}
                    elif error.code() != KafkaError.GROUP_AUTHORIZATION_FAILED:
                        raise KafkaException(error)
                if time.monotonic() - heard > SILENT_SECONDS:
                    raise KafkaException(KafkaError(KafkaError._TIMED_OUT))

    def write(self, messages: Sequence[Message]) -> None:
        outcomes: list[KafkaError | None] = []
        with self._producing() as producer:
            for key, value, headers, _ in messages:
                producer.produce(
                    self._name,
                    value,
                    key.encode(),
                    headers=list(headers.items()),
                    on_delivery=lambda error, _: outcomes.append(error),
                )
            if producer.flush(SILENT_SECONDS + 1):
                raise KafkaException(KafkaError(KafkaError._MSG_TIMED_OUT))
            for error in outcomes:
                if error is not None:
                    raise KafkaException(error)

    def close(self) -> None:
        producer, self._producer, self._refusal = self._producer, None, None
        if producer is not None:
            producer.purge()  # so that nothing old is sent after what a later producer sends
            producer.close()

    @contextmanager
    def _producing(self) -> Iterator[Producer]:
        if (url := broker_url(self._target)) != self._url:
            self.close()
            self._url = url
        try:
            if self._producer is None:
                self._producer = Producer(self._settings() | _PRODUCING)
            yield self._producer
            self._refusal = None
        except KafkaException as failure:
            if self._producer is not None:
                self._producer.poll(0)
            error = self._refusal or failure.args[0]
            self.close()
            reason = _REASONS.get(error.code(), f"it failed with {error.name().lstrip('_')}")
            raise StorageError(f"Cannot use the topic {self._name} at {shown(url)}: {reason}.") from None

    def _partitions(self, producer: Producer) -> set[int]:
        """Empty if there is no such topic."""
        topic = producer.list_topics(self._name, CONNECT_SECONDS).topics[self._name]
        if topic.error is not None and topic.error.code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
            raise KafkaException(topic.error)
        return set(topic.partitions)

    def _settings(self) -> dict[str, Any]:
        return _access(self._url) | {
            "client.id": "clew",
            "allow.auto.create.topics": False,
            "log_level": 0,
            "error_cb": self._heard,
        }

    def _heard(self, error: KafkaError) -> None:
        if error.code() in _AT_THE_DOOR:
            self._refusal = error


def _access(url: str) -> dict[str, Any]:
    parts = urlsplit(url)
    options, tls = dict(parse_qsl(parts.query, keep_blank_values=True)), parts.scheme == "kafkas"
    mechanism = options.pop("mechanism", "PLAIN").upper()
    if (
        parts.path.strip("/")
        or mechanism not in MECHANISMS
        or options.keys() - (_TLS_FILES if tls else ())
        or bool(parts.username) != bool(parts.password)
    ):
        raise InputError(
            "Kafka's URL is as in kafkas://user:password@host:9093,other:9093, with no path. It takes a "
            f"mechanism ({', '.join(MECHANISMS)}) and, if it starts with kafkas, {', '.join(_TLS_FILES)}."
        )
    settings = {_TLS_FILES[name]: path for name, path in options.items()} | {
        "bootstrap.servers": parts.netloc.rpartition("@")[2],
        "security.protocol": "SASL_" * bool(parts.username) + ("SSL" if tls else "PLAINTEXT"),
    }
    if parts.username and parts.password:
        settings["sasl.mechanism"] = mechanism
        settings["sasl.username"], settings["sasl.password"] = (
            unquote(parts.username),
            unquote(parts.password),
        )
    return settings


def _text(value: str | bytes | None) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else value or ""
