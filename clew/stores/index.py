"""An index from texts to numbers, in SQLite but not as a row for each.

A batch's keys fall all over their order, so as rows each batch of a load would rewrite the whole table.
Here each batch adds a sorted run, a look-up reads a page of every run, and merging keeps the runs few.
"""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import repeat
from typing import NamedTuple

import apsw
import numpy as np

from clew.hub.rows import among
from clew.stores import blocks, runs
from clew.stores.frames import Integers
from clew.stores.runs import Page, Pairs
from clew.stores.sqlite import select

SCHEMA = """
    CREATE TABLE runs (run INTEGER PRIMARY KEY, name TEXT, pairs INTEGER, last TEXT);
    CREATE TABLE run_pages (page INTEGER PRIMARY KEY, run INTEGER, first TEXT, block BLOB);
    CREATE INDEX run_pages_by_key ON run_pages (run, first);
"""
# Each page that can hold a wanted key, once, with the places of those keys in the list.
PAGES = """
    WITH wanted AS MATERIALIZED (
        SELECT key AS place, value ->> 0 AS low, value ->> 1 AS high FROM json_each(?1)
    )
    SELECT places, block FROM (
        SELECT page, json_group_array(place) AS places
        FROM runs
        CROSS JOIN wanted ON low <= last
        CROSS JOIN run_pages AS p ON p.run = runs.run AND first <= high AND first >= coalesce(
            (SELECT max(first) FROM run_pages WHERE run = runs.run AND first <= low), ''
        )
        WHERE name = ?2 GROUP BY page
    ) CROSS JOIN run_pages USING (page)
"""
# A new run absorbs those up to this many times its size,
ABSORBED_RATIO = 4
# until it has this many pairs, so that a bulk load writes each pair once,
FULL_PAIRS = 50_000
# or, once there are this many runs, until it has as many as memory can well hold.
CROWDED_RUNS, MOST_PAIRS = 24, 8_000_000
_LAST_CHARACTER = "\U0010ffff"


class Term(NamedTuple):
    """A key, or every key that starts with a text, which cannot be empty."""

    text: str
    prefix: bool = False


@dataclass(frozen=True)
class Index:
    connection: apsw.Connection
    name: str
    """Tells the indexes in one file apart."""

    def add(self, pairs: Pairs) -> None:
        if not (size := len(pairs)):
            return
        listed, absorbed = self._runs(), []
        most = FULL_PAIRS if len(listed) < CROWDED_RUNS else MOST_PAIRS
        for run, held in listed:
            if held > size * ABSORBED_RATIO or size + held > most:
                break
            absorbed += self._take(run)
            size += held
        self._write(Pairs.concatenated([*absorbed, pairs]) if absorbed else pairs)

    def remove(self, ordered: Integers) -> None:
        """Rewrites every run without these sorted numbers, and without the keys that had no others."""
        for run, _ in self._runs():
            pairs = Pairs.concatenated(self._take(run))
            if kept := pairs.where(~among(pairs.numbers, ordered)):
                self._write(kept)

    def find(self, terms: Collection[Term]) -> dict[Term, Integers]:
        """The numbers of each term that has any, in no order and perhaps repeated."""
        wanted = list(terms)
        spans = [(text, text + _LAST_CHARACTER * prefix) for text, prefix in wanted]
        sought = [(text.encode(), prefix) for text, prefix in wanted]
        found = defaultdict(list)
        for places, block in select(self.connection, PAGES, json.dumps(spans), self.name):
            page = Page(blocks.content(self.connection, block))
            for place in json.loads(places):
                if (numbers := page.numbers(*sought[place])) is not None:
                    found[wanted[place]].append(numbers)
        return {term: np.concatenate(parts) for term, parts in found.items()}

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
            "INSERT INTO runs VALUES (NULL, ?, ?, ?) RETURNING run", (self.name, len(pairs), last)
        ).get
        self.connection.executemany(
            "INSERT INTO run_pages VALUES (NULL, ?, ?, ?)",
            zip(repeat(run), firsts, blocks.keep(self.connection, pages)),
        )


def contents(connection: apsw.Connection) -> Iterator[object]:
    """All that the file's indexes hold."""
    yield from connection.execute("SELECT * FROM runs ORDER BY run")
    for *place, block in connection.execute("SELECT * FROM run_pages ORDER BY page"):
        yield place
        yield blocks.content(connection, block)
