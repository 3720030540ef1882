"""Cuts clues into the queue's messages, and gathers many messages into one batch."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import polars as pl

from clew.ingest.batches import Batch, lines_of, read_lines
from clew.ingest.envelopes import objects
from clew.model.errors import InputError

MESSAGE_CLUES, MESSAGE_BYTES = 500, 2**18
MOST_CLUE_BYTES = 15 * 2**20  # RabbitMQ takes 16 MiB, unless it is set otherwise
_RECORD_BYTES = 2**19  # of one record in a message, so that the largest clue still fits after them
_SHOWN_FAULTS = 3
# What can part two clues, or shows another encoding. A message that has none of it is a line as it stands.
_NOT_ONE_LINE = r"[\r\n\x00\ufffd]|\}[ \t,]*\{"
_LINES = pl.Schema({"message": pl.UInt32(), "own": pl.UInt32(), "text": pl.String()})


class Message(NamedTuple):
    body: bytes
    time: int | None
    """When it was first published, in microseconds. It orders the clues that state no order."""


@dataclass(frozen=True)
class Gathered:
    """The clues of several messages, numbered through from 1."""

    messages: Sequence[Message]
    lines: pl.DataFrame
    """`line` and `text`, the index of its `message`, and its `own` number there."""
    unread: dict[Message, str]
    """Why each message that gave no lines did not."""

    @classmethod
    def of(cls, messages: Sequence[Message]) -> "Gathered":
        texts = pl.Series([message.body.decode(errors="replace") for message in messages], dtype=pl.String)
        whole = pl.DataFrame({"text": texts.str.strip_chars_end(" \t\r\n")}).with_row_index("message")
        other = ~whole["text"].str.starts_with("{") | whole["text"].str.contains(_NOT_ONE_LINE)
        rows: list[tuple[int, int, str]] = []
        unread = {}
        for index in other.arg_true():
            try:
                rows += ((index, *line) for line in _lines(messages[index].body))
            except InputError as error:
                unread[messages[index]] = str(error).removesuffix(".")
        single = whole.filter(~other).with_columns(own=pl.lit(1, pl.UInt32))[_LINES.names()]
        lines = single.vstack(pl.DataFrame(rows, _LINES, orient="row")).sort("message", maintain_order=True)
        return cls(messages, lines.with_row_index("line", 1), unread)

    def batch(self) -> Batch:
        times = pl.Series([message.time for message in self.messages], dtype=pl.Int64)
        return read_lines(self.lines[["line", "text"]], times.gather(self.lines["message"]))

    def holding(self, lines: pl.Series) -> list[Message]:
        return [self.messages[index] for index in self.lines["message"].gather(lines - 1).unique()]

    def faults(self, quarantine: Iterable[tuple[int, str]]) -> dict[Message, str]:
        """For each message that has any of these bad lines, the first few."""
        found: dict[Message, list[str]] = {}
        owners, numbers = self.lines["message"], self.lines["own"]
        for line, reason in quarantine:
            own = found.setdefault(self.messages[owners[line - 1]], [])
            own.append(f"line {numbers[line - 1]}: {reason}")
        return {message: _summary(reasons) for message, reasons in found.items()}


def cut(batch: Batch) -> Iterator[Message]:
    """The batch as messages of JSON Lines, each of one source and with a later time than the last.

    Bad lines have messages of their own, since one can make a whole message unreadable.
    """
    sources = batch.sources.values()
    sound = [sent.lines[["line", "text"]].with_columns(record=sent.arrival.rows["id"]) for sent in sources]
    bad = pl.concat([batch.strays, *(sent.arrival.rejects for sent in sources)])
    parts = [*sound, bad.select("line", "text", record="line")]
    bodies = (body for lines in parts if lines.height for body in _bodies(lines))
    for moment, body in enumerate(bodies, now()):
        yield Message(body, moment)


def now() -> int:
    return time.time_ns() // 1000


def _lines(body: bytes) -> Sequence[tuple[int, str]]:
    """One clue that is indented, or has an array of objects, is common enough not to cost a frame."""
    with suppress(ValueError):
        if body.startswith(b"{") and len(clues := list(islice(objects(body.decode()), 2))) == 1:
            return [(1, clues[0])]
    return lines_of(body).rows()


def _bodies(lines: pl.DataFrame) -> pl.Series:
    """A record's lines stay together if they fit, since only their order ranks those of one position."""
    size, before = pl.col("text").str.len_bytes().cast(pl.Int64), pl.col("before")
    if lines.select(size.max()).item() > MOST_CLUE_BYTES:
        raise InputError(f"a queued clue has at most {MOST_CLUE_BYTES // 2**20} MiB.")
    # An indented clue is made one line. A line break within a text is no JSON, and so is one only by mistake.
    text = pl.col("text").str.strip_chars_end("\r\n").str.replace_all(r"[\r\n]", " ")
    record_start = before.first().over("record")
    return (
        lines.sort(pl.col("line").first().over("record"), "line")
        .with_columns(text, before=size.cum_sum() - size, number=pl.int_range(pl.len()))
        .with_columns(
            size=record_start // MESSAGE_BYTES,
            count=pl.col("number").first().over("record") // MESSAGE_CLUES,
            rest=pl.when(before - record_start >= _RECORD_BYTES).then(before // MESSAGE_BYTES),
        )
        .group_by("size", "count", "rest", maintain_order=True)
        .agg(pl.col("text").str.join("\n"))["text"]
        .cast(pl.Binary)
    )


def _summary(reasons: list[str]) -> str:
    more = len(reasons) - _SHOWN_FAULTS
    return "; ".join(reasons[:_SHOWN_FAULTS]) + (f"; and {more:,} more" if more > 0 else "")
