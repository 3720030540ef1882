"""Clues reach the journal through a real RabbitMQ once each, in their order, whatever else is sent."""

import json
import threading
import time
from contextlib import contextmanager

import pika
import pytest

from clew import Hub
from clew.ingest import queues
from clew.ingest.messages import now
from clew.ingest.rabbitmq import Publisher, connected
from clew.service.queue import (
    dead_letters,
    discard,
    publish_clues,
    queue_status,
    redeliver,
    run_journal_writer,
)
from tests.clues import ANN, body, clue, delete


@pytest.fixture
def hub(tmp_path, rabbitmq, monkeypatch):
    monkeypatch.setenv("CLEW_QUEUE_URL", rabbitmq.url)
    monkeypatch.setattr(queues, "SAVING_SECONDS", 0)
    with Hub(tmp_path / "hub") as opened:
        drain(opened)
        yield opened


def drain(hub):
    run_journal_writer(hub, threading.Event(), once=True)


@contextmanager
def writing(hub):
    writer = threading.Thread(target=run_journal_writer, args=(hub, stop := threading.Event()))
    writer.start()
    try:
        yield
    finally:
        stop.set()
        writer.join()


def put(hub, *messages, headers=None, **properties):
    """As a program in another language would."""
    with connected(hub.storage.engines.queue) as connection:
        publisher = Publisher(connection)
        for message in messages:
            sent = message if isinstance(message, bytes) else json.dumps(message).encode()
            publisher.publish("", "clew.clues", sent, pika.BasicProperties(headers=headers, **properties))
        publisher.confirm()


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def journalled(hub, source="crm"):
    return sorted(hub.storage.journal.state().clues(source)["id"])


def cities(hub):
    from clew.model.clues import RAW

    return dict(hub.storage.journal.state().records("crm")[["id", RAW + "city"]].rows())


def test_published_clues_are_encrypted_on_the_queue_and_journalled(hub):
    assert publish_clues(hub, body(*(clue(f"{n:04}") for n in range(1200)))) == 1200
    with connected(hub.storage.engines.queue) as connection:
        assert ANN["name"].encode() not in connection.channel().basic_get("clew.clues")[2]
    until(lambda: queue_status(hub.storage).depth == 3)
    drain(hub)
    assert journalled(hub) == [f"{n:04}" for n in range(1200)]
    status = queue_status(hub.storage)
    assert (status.depth, status.dead_letters) == (0, 0)


def test_many_messages_share_a_commit_and_copies_count_once(hub):
    messages = [clue(f"{n:04}", position=n) for n in range(2000)]
    put(hub, *messages, *messages[::3])
    drain(hub)
    put(hub, *messages[::7])
    drain(hub)
    assert journalled(hub) == [message["id"] for message in messages]
    assert len(hub.storage.journal.entries()) < 20


def test_a_late_copy_never_wins(hub):
    first = now()
    for city, sent in [("Leeds", first), ("York", first + 1), ("Leeds", first), ("Hull", first - 1)]:
        put(hub, clue(city=city), headers={"clew-time": sent})
        drain(hub)
    assert (cities(hub), len(journalled(hub))) == ({"17": "York"}, 3)
    put(hub, delete(), headers={"clew-time": str(first + 2)})
    put(hub, clue(city="York"), headers={"clew-time": first + 1})
    drain(hub)
    assert cities(hub) == {}


def test_a_poison_message_costs_no_other_and_says_why(hub):
    deep = b'{"source":"crm","id":"9","position":1,"values":' + b'{"a":' * 5000 + b"1" + b"}" * 5001
    poison = [b"Okonkwo", b"\xff\xfe\xfd", b"", deep, clue("8"), clue("", position=1)]
    put(hub, clue("1", position=1), *poison, body(clue("2", position=1), "[1"), clue("3", position=1))
    put(hub, b"x" * 40, content_type=queues.SEALED)
    drain(hub)
    assert journalled(hub) == ["1", "2", "3"]
    letters = dead_letters(hub)
    reasons = [letter.reason for letter in letters]
    expected = [
        "not valid JSON",
        "not UTF-8",
        "empty",
        "levels",
        "clew-time",
        "id is blank",
        "line 2",
        "damaged",
    ]
    assert len(reasons) == len(expected)
    assert all(part in reason for part, reason in zip(expected, reasons, strict=True)), reasons
    assert "Okonkwo" not in "".join(reasons)
    assert letters[0].body == b"Okonkwo"

    assert redeliver(hub, [letters[4].id], as_received=True) == 1
    assert discard(hub, [letters[0].id]) == 1
    drain(hub)
    assert journalled(hub) == ["1", "2", "3", "8"]
    assert redeliver(hub) == 6
    drain(hub)
    assert journalled(hub) == ["1", "2", "3", "8"]
    assert {letter.id for letter in dead_letters(hub)} == {letters[n].id for n in (1, 2, 3, 5, 6, 7)}
