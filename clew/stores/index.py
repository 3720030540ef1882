"""An index from texts to numbers, in SQLite but not as a row for each.

A batch's keys fall all over their order, so as rows each batch of a load would rewrite the whole table.
Here each batch adds a sorted run, a look-up reads a page of every run, and merging keeps the runs few.
"""

import secrets
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from itertools import repeat
from typing import NamedTuple

import apsw
import numpy as np
import pyarrow as pa

from clew.hub.rows import among
from clew.stores import blocks, runs
from clew.stores.cache import DECODED
from clew.stores.frames import Integers, Mask, dense_ranks, integers, listed, taken
from clew.stores.runs import Page, Pairs
from clew.stores.sqlite import select

# A run never changes, and its random `mark` names it in the cache, whatever is rolled back or built again.
SCHEMA = """
    CREATE TABLE runs (run INTEGER PRIMARY KEY, name TEXT, pairs INTEGER, last TEXT, mark INTEGER);
    CREATE TABLE run_pages (page INTEGER PRIMARY KEY, run INTEGER, first TEXT, block BLOB);
    CREATE INDEX run_pages_by_key ON run_pages (run, first);
"""
# A new run absorbs those up to this many times its size,
ABSORBED_RATIO = 4
# until it has this many pairs, so that a bulk load writes each pair once,
FULL_PAIRS = 50_000
# or, once there are this many runs, until it has as many as memory can well hold.
CROWDED_RUNS, MOST_PAIRS = 24, 8_000_000
# Decoding a whole page takes as long as looking this many keys up in it.
KEYS_WORTH_A_PAGE = 16
# And getting ready to, as this many.
KEYS_WORTH_A_RUN = 50
ABSENT = -1
_PAST_ANY_TEXT = b"\xff"
_LISTED_PAGE_BYTES = 100


class Term(NamedTuple):
    """A key, or every key that starts with a text, which cannot be empty."""

    text: str
    prefix: bool = False


class _Run(NamedTuple):
    mark: int
    last: bytes
    firsts: list[bytes]
    """The first key of each page."""
    pages: list[int]


@dataclass(frozen=True)
class Index:
    connection: apsw.Connection
    name: str
    """Tells the indexes in one file apart."""

    def add(self, pairs: Pairs) -> None:
        if not (size := len(pairs)):
            return
        sizes, absorbed = self._runs(), []
        most = FULL_PAIRS if len(sizes) < CROWDED_RUNS else MOST_PAIRS
        for run, held in sizes:
            if held > size * ABSORBED_RATIO or size + held > most:
                break
            absorbed += self._take(run)
            size += held
        self._write(Pairs.concatenated([*absorbed, pairs]) if absorbed else pairs)

    def remove(self, dropped: Callable[[Integers], Mask]) -> None:
        """Rewrites every run without some numbers, and without the keys that had no others."""
        for run, _ in self._runs():
            pairs = Pairs.concatenated(self._take(run))
            if kept := pairs.where(~dropped(pairs.numbers)):
                self._write(kept)

    def find(self, terms: Collection[Term]) -> dict[Term, Integers]:
        """The numbers of each term that has any, in no order and perhaps repeated."""
        found = defaultdict(list)
        sought = [(t, t.text.encode(), t.text.encode() + _PAST_ANY_TEXT * t.prefix) for t in terms]
        for run in self._readable():
            for term, low, high in sought:
                if low > run.last:
                    continue
                end = bisect_right(run.firsts, high)
                start = bisect_right(run.firsts, low) if term.prefix else end
                for page in run.pages[start and start - 1 : end]:
                    if (numbers := self._page(run, page).numbers(low, term.prefix)) is not None:
                        found[term].append(numbers)
        return {
            term: np.concatenate(parts, dtype=np.int64, casting="unsafe") for term, parts in found.items()
        }

    def marks(self) -> list[int]:
        """They are the same for as long as the index is."""
        return [
            mark for (mark,) in select(self.connection, "SELECT mark FROM runs WHERE name = ?", self.name)
        ]

    def highest(self, keys: Collection[str], below: int) -> dict[str, int]:
        """The highest number under a bound, of each key that has one."""
        sought = sorted([key.encode() for key in keys])
        found: dict[bytes, int] = {}
        for run in self._readable():
            if within := sought[bisect_left(sought, run.firsts[0]) : bisect_right(sought, run.last)]:
                many = len(within) > KEYS_WORTH_A_PAGE * len(run.pages) + KEYS_WORTH_A_RUN
                for key, number in (self._at_once if many else self._one_by_one)(run, within):
                    if found.get(key, ABSENT) < number < below:
                        found[key] = number
        return {key.decode(): number for key, number in found.items()}

    def highest_of_all(self) -> Integers:
        """The highest number of every key, in order."""
        if not (parts := [self._pairs(run) for run in self._readable()]):
            return np.empty(0, np.int64)
        pairs = Pairs.concatenated(parts)
        highest = np.full(len(pairs.keys) + 1, ABSENT)
        np.maximum.at(highest, dense_ranks(pairs.keys)[pairs.places], pairs.numbers)
        return np.sort(highest[highest != ABSENT])

    def _one_by_one(self, run: _Run, keys: list[bytes]) -> Iterator[tuple[bytes, int]]:
        for key in keys:
            page = self._page(run, run.pages[bisect_right(run.firsts, key) - 1])
            if (numbers := page.numbers(key, False)) is not None:
                yield from zip(repeat(key), numbers.tolist())

    def _at_once(self, run: _Run, keys: list[bytes]) -> Iterator[tuple[bytes, int]]:
        import pyarrow.compute as pc

        pairs = self._pairs(run)
        wanted = integers(pc.indices_nonzero(pc.is_in(pairs.keys, listed(keys))).view(pa.int64()))
        kept = pairs.where(among(pairs.places, wanted))
        return zip(taken(kept.keys, kept.places).to_pylist(), kept.numbers.tolist(), strict=True)

    def _pairs(self, run: _Run) -> Pairs:
        return Pairs.concatenated([self._page(run, page).pairs() for page in run.pages])

    def _readable(self) -> list[_Run]:
        return [DECODED.get(mark) or self._read_run(mark) for mark in self.marks()]

    def _read_run(self, mark: int) -> _Run:
        [(run, last)] = select(self.connection, "SELECT run, last FROM runs WHERE mark = ?", mark)
        pages = select(self.connection, "SELECT first, page FROM run_pages WHERE run = ? ORDER BY 1", run)
        read = _Run(mark, last.encode(), [first.encode() for first, _ in pages], [page for _, page in pages])
        return DECODED.keep(mark, read, sum(map(len, read.firsts)) + _LISTED_PAGE_BYTES * len(pages))

    def _page(self, run: _Run, number: int) -> Page:
        page: Page | None = DECODED.get((run.mark, number))
        if page is None:
            [(block,)] = select(self.connection, "SELECT block FROM run_pages WHERE page = ?", number)
            content = blocks.content(self.connection, block)
            page = DECODED.keep((run.mark, number), Page(content), len(content))
        return page

    def _runs(self) -> list[tuple[int, int]]:
        """Each run with its number of pairs, smallest first."""
        return select(self.connection, "SELECT run, pairs FROM runs WHERE name = ? ORDER BY 2, 1", self.name)

    def _take(self, run: int) -> list[Pairs]:
        query = "SELECT block FROM run_pages WHERE run = ? ORDER BY first"
        stored = [block for (block,) in select(self.connection, query, run)]
        self.connection.execute(
            "DELETE FROM run_pages WHERE run = ?; DELETE FROM runs WHERE run = ?", (run, run)
        )
        blocks.drop(self.connection, stored)
        return [Page(blocks.content(self.connection, block)).pairs() for block in stored]

    def _write(self, pairs: Pairs) -> None:
        firsts, last, pages = runs.pages(pairs)
        run = self.connection.execute(
            "INSERT INTO runs VALUES (NULL, ?, ?, ?, ?) RETURNING run",
            (self.name, len(pairs), last, secrets.randbits(63)),
        ).get
        self.connection.executemany(
            "INSERT INTO run_pages VALUES (NULL, ?, ?, ?)",
            zip(repeat(run), firsts, blocks.keep(self.connection, pages)),
        )


def contents(connection: apsw.Connection) -> Iterator[object]:
    """All that the file's indexes hold."""
    yield from connection.execute("SELECT run, name, pairs, last FROM runs ORDER BY run")
    for *place, block in connection.execute("SELECT * FROM run_pages ORDER BY page"):
        yield place
        yield blocks.content(connection, block)
