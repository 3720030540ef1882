"""The relational store on SQLite: pages of versions, which only ever grow, and two indexes into them."""

from collections.abc import Collection, Iterable, Iterator
from datetime import datetime

import apsw
import numpy as np

from clew.stores import blocks, index
from clew.stores.batch import Batch
from clew.stores.frames import Integers, integers
from clew.stores.index import Index, Term
from clew.stores.relational import RelationalReader, pages
from clew.stores.relational.pages import PAGE_ENTITIES, Page
from clew.stores.relational.reader import IDS, ORIGINS, PagedReader, heading, origin_keys, written
from clew.stores.runs import Pairs
from clew.stores.sqlite import END_OF_TIME, SqliteStore, microseconds, select

SCHEMA = """
    CREATE TABLE batches (
        first_page INTEGER PRIMARY KEY, recorded_at INTEGER, properties TEXT, restricted TEXT
    );
    CREATE INDEX batches_by_time ON batches (recorded_at);
    CREATE TABLE pages (page INTEGER PRIMARY KEY, block BLOB);
"""
PAGE = """
    SELECT block, recorded_at, properties, restricted FROM pages, batches
    WHERE page = ?1 AND first_page = (SELECT max(first_page) FROM batches WHERE first_page <= ?1)
"""
FIRST_PAGE_AFTER = "SELECT first_page FROM batches WHERE recorded_at > ? ORDER BY recorded_at, 1 LIMIT 1"


class EmbeddedRelational(SqliteStore[RelationalReader]):
    name = "relational"
    schema = SCHEMA + index.SCHEMA
    contents = ("SELECT * FROM batches ORDER BY first_page",)

    def _write(self, connection: apsw.Connection, batch: Batch) -> None:
        entities, records = batch.entities, batch.records
        if entities.is_empty():
            return
        contents = pages.encode(batch)
        first_page = connection.execute("SELECT coalesce(max(page) + 1, 0) FROM pages").get
        connection.execute("INSERT INTO batches VALUES (?, ?, ?, ?)", (first_page, *heading(batch)))
        stored = blocks.keep(connection, contents)
        connection.executemany("INSERT INTO pages VALUES (?, ?)", enumerate(stored, first_page))

        numbers = first_page * PAGE_ENTITIES + np.arange(entities.height)
        Index(connection, IDS).add(Pairs.of(batch.ids, numbers))
        Index(connection, ORIGINS).add(Pairs.of(origin_keys(batch), numbers[integers(records["entity"])]))

    def _reader(self, connection: apsw.Connection) -> RelationalReader:
        return _Reader(connection)

    def _rows(self, connection: apsw.Connection) -> Iterator[object]:
        yield from super()._rows(connection)
        yield from index.contents(connection)
        for (block,) in connection.execute("SELECT block FROM pages ORDER BY page"):
            yield blocks.content(connection, block)


class _Reader(PagedReader):
    def __init__(self, connection: apsw.Connection) -> None:
        self._connection = connection

    def _latest(self, name: str, keys: Collection[str], as_of: datetime | None) -> dict[str, int]:
        later = select(self._connection, FIRST_PAGE_AFTER, microseconds(as_of)) if as_of else None
        return Index(self._connection, name).highest(
            keys, later[0][0] * PAGE_ENTITIES if later else END_OF_TIME
        )

    def _latest_of_all(self) -> Integers:
        return Index(self._connection, IDS).highest_of_all()

    def _versions(self, ids: Collection[str]) -> Iterable[int]:
        versions = Index(self._connection, IDS).find({Term(id) for id in ids})
        return (number for numbers in versions.values() for number in numbers.tolist())

    def _pages(self, wanted: list[int]) -> Iterator[Page]:
        for number in wanted:
            [(block, *batch)] = select(self._connection, PAGE, number)
            yield Page(blocks.content(self._connection, block), written(*batch))
