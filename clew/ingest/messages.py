"""Cuts clues into the queue's messages, and gathers many messages into one batch."""

import re
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from clew.ingest.batches import Batch, lines_of, read_lines
from clew.model.errors import InputError

MESSAGE_CLUES, MESSAGE_BYTES = 500, 2**18
MOST_CLUE_BYTES = 15 * 2**20  # RabbitMQ takes 16 MiB, unless it is set otherwise
_SHOWN_FAULTS = 3
# What can part two clues, or shows UTF-16. Most messages have none of it, and are a line as they stand.
_NOT_ONE_LINE = re.compile(r"[\r\n\0]|\}[\s,]*\{")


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
        texts: list[str] = []
        owners: list[int] = []
        numbers: list[int] = []
        unread = {}
        for index, message in enumerate(messages):
            try:
                own, found = _lines(message.body)
            except InputError as error:
                unread[message] = str(error).removesuffix(".")
            else:
                texts += found
                numbers += own
                owners += [index] * len(own)
        schema = pl.Schema({"text": pl.String(), "message": pl.UInt32(), "own": pl.UInt32()})
        lines = pl.DataFrame({"text": texts, "message": owners, "own": numbers}, schema)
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


def cut(texts: pl.Series) -> Iterator[Message]:
    """The clues as messages of JSON Lines, in order, each with a later time than the last."""
    lengths = texts.str.len_bytes()
    if (lengths > MOST_CLUE_BYTES).any():
        raise InputError(f"a queued clue has at most {MOST_CLUE_BYTES // 2**20} MiB.")
    # An indented clue is made one line. A line break within a text is no JSON, and so is one only by mistake.
    lines = texts.str.strip_chars_end("\r\n").str.replace_all(r"[\r\n]", " ").alias("text").to_frame()
    pieces = lines.group_by(
        size=(lengths.cast(pl.Int64).cum_sum() - lengths) // MESSAGE_BYTES,
        count=pl.int_range(pl.len()) // MESSAGE_CLUES,
        maintain_order=True,
    ).agg(pl.col("text").str.join("\n"))
    for moment, body in enumerate(pieces["text"].cast(pl.Binary), now()):
        yield Message(body, moment)


def now() -> int:
    return time.time_ns() // 1000


def _lines(body: bytes) -> tuple[Sequence[int], Sequence[str]]:
    text = body.rstrip().decode(errors="replace")
    if text.startswith("{") and "\ufffd" not in text and not _NOT_ONE_LINE.search(text):
        return (1,), (text,)
    lines = lines_of(body)
    return lines["line"].to_list(), lines["text"].to_list()


def _summary(reasons: list[str]) -> str:
    more = len(reasons) - _SHOWN_FAULTS
    return "; ".join(reasons[:_SHOWN_FAULTS]) + (f"; and {more:,} more" if more > 0 else "")
