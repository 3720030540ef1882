"""Clues are cut into messages, and messages gathered into a batch, without a change of meaning."""

import json

import pytest

from clew.ingest.batches import read_batch
from clew.ingest.messages import MESSAGE_BYTES, Gathered, Message, cut
from tests.clues import body, clue

ONE, TWO = clue("1", position=1), clue("2", position=2)


def clues_of(message):
    return [json.loads(line) for line in message.body.splitlines()]


@pytest.mark.parametrize(
    "sent",
    [
        body(ONE, TWO),
        json.dumps([ONE, TWO], indent=2).encode(),
        (json.dumps(ONE) + json.dumps(TWO)).encode(),
        body(ONE, TWO).decode().encode("utf-16"),
        b"\xef\xbb\xbf" + body(ONE, TWO).replace(b"\n", b"\r\n"),
    ],
)
def test_a_message_is_laid_out_as_any_batch_may_be(sent):
    indented = json.dumps(clue("3", homes=[{"city": "Leeds"}, {"city": "York"}]), indent=2).encode()
    messages = [Message(body(clue("0")), 10**15), Message(sent, None), Message(indented, 10**15)]
    rows = Gathered.of(messages).batch().sources["crm"].arrival.rows
    assert rows["id"].to_list() == ["0", "1", "2", "3"]
    assert [clues_of(message) for message in cut(read_batch(sent))] == [[ONE, TWO]]


def test_a_records_changes_share_a_message_however_far_apart_they_are():
    first, last = (clue("x", position=1, city=city) for city in ("Leeds", "York"))
    messages = list(cut(read_batch(body(first, *(clue(str(n)) for n in range(1500)), last))))
    assert clues_of(messages[0])[:2] == [first, last]
    assert [len(clues_of(message)) for message in messages] == [500, 500, 500, 2]


def test_more_changes_than_fit_go_in_order_with_rising_times():
    changes = [clue(note=f"{n} " + "x" * 1000) for n in range(2000)]
    messages = list(cut(read_batch(body(*changes))))
    assert [change for message in messages for change in clues_of(message)] == changes
    assert max(len(message.body) for message in messages) < 3 * MESSAGE_BYTES
    assert [message.time for message in messages] == sorted({message.time for message in messages})
