"""The relational store on SQLite: pages of versions, which only ever grow, and two indexes into them.

A version's number is its page's, times PAGE_ENTITIES, plus its row there. So later ones have higher numbers.
"""

from collections.abc import Collection, Iterator
from datetime import datetime
from functools import lru_cache, partial

import apsw
import numpy as np

from clew.stores import blocks, index
from clew.stores.batch import Batch
from clew.stores.frames import integers, side_by_side, texts
from clew.stores.index import Index, Term
from clew.stores.relational import Entity, Origin, RelationalReader, Version, pages
from clew.stores.relational.pages import PAGE_ENTITIES, Page
from clew.stores.runs import Pairs
from clew.stores.sqlite import SqliteStore, microseconds, moment, select

SCHEMA = """
    CREATE TABLE batches (first_page INTEGER PRIMARY KEY, recorded_at INTEGER, properties TEXT);
    CREATE TABLE pages (page INTEGER PRIMARY KEY, block BLOB);
"""
BATCH_OF_PAGE = (
    "SELECT recorded_at, properties FROM batches WHERE first_page <= ? ORDER BY first_page DESC LIMIT 1"
)
# The indexes: from an id to its versions, and from a source and an id to the versions that hold that record.
IDS, ORIGINS = "ids", "origins"
BETWEEN = "\0"  # unlike a colon, no part of a source's name
CACHED_PAGES = 256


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
        connection.execute(
            "INSERT INTO batches VALUES (?, ?, ?)",
            (first_page, microseconds(batch.recorded_at), " ".join(batch.values.properties)),
        )
        stored = blocks.keep(connection, contents)
        connection.executemany("INSERT INTO pages VALUES (?, ?)", enumerate(stored, first_page))

        numbers = first_page * PAGE_ENTITIES + np.arange(entities.height)
        origins = side_by_side([texts(records["source"]), texts(records["id"])], BETWEEN.encode())
        Index(connection, IDS).add(Pairs.of(batch.ids, numbers))
        Index(connection, ORIGINS).add(Pairs.of(origins, numbers[integers(records["entity"])]))

    def _reader(self, connection: apsw.Connection) -> RelationalReader:
        return _Reader(connection)

    def _rows(self, connection: apsw.Connection) -> Iterator[object]:
        yield from super()._rows(connection)
        yield from index.contents(connection)
        for (block,) in connection.execute("SELECT block FROM pages ORDER BY page"):
            yield blocks.content(connection, block)


class _Reader:
    def __init__(self, connection: apsw.Connection) -> None:
        self._connection = connection
        self._page = lru_cache(CACHED_PAGES)(partial(_page, connection))

    def entities(self, ids: Collection[str], as_of: datetime | None) -> dict[str, Entity]:
        found = (self._page(page).entity(row) for page, row in self._latest(IDS, ids, as_of))
        return {entity.id: entity for entity in found}

    def holders(self, origins: Collection[Origin], as_of: datetime | None) -> dict[Origin, Entity]:
        # Only the entity that last listed a record can hold it, and that one may have let it go since.
        listed = self._latest(ORIGINS, {BETWEEN.join(origin) for origin in origins}, as_of)
        candidates, wanted = {self._page(page).id(row) for page, row in listed}, set(origins)
        return {
            origin: entity
            for entity in self.entities(candidates, as_of).values()
            for origin in wanted.intersection(entity.records)
        }

    def history(self, ids: Collection[str]) -> dict[str, list[Version]]:
        return {
            entity: [self._page(page).version(row) for page, row in reversed(versions)]
            for entity, versions in sorted(self._versions(IDS, ids).items())
        }

    def _latest(self, name: str, keys: Collection[str], as_of: datetime | None) -> list[tuple[int, int]]:
        """The page and row of each key's latest version at the time, in the order of the file."""
        latest = set()
        for versions in self._versions(name, keys).values():
            for page, row in versions:
                if as_of is None or select(self._connection, BATCH_OF_PAGE, page)[0][0] <= microseconds(
                    as_of
                ):
                    latest.add((page, row))
                    break
        return sorted(latest)

    def _versions(self, name: str, keys: Collection[str]) -> dict[str, list[tuple[int, int]]]:
        """The page and row of every version that an index has for each key, latest first."""
        found = Index(self._connection, name).find([Term(key) for key in keys])
        return {
            term.text: [divmod(number, PAGE_ENTITIES) for number in sorted(numbers.tolist(), reverse=True)]
            for term, numbers in found.items()
        }


def _page(connection: apsw.Connection, number: int) -> Page:
    [(recorded_at, properties)] = select(connection, BATCH_OF_PAGE, number)
    [(block,)] = select(connection, "SELECT block FROM pages WHERE page = ?", number)
    return Page(blocks.content(connection, block), properties.split(), moment(recorded_at))
