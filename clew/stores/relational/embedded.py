"""The relational store on SQLite: pages of versions, which only ever grow, and two indexes into them.

A version's number is its page's, times PAGE_ENTITIES, plus its row there. So later ones have higher numbers.
"""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from datetime import datetime
from functools import lru_cache

import apsw
import numpy as np

from clew.stores import blocks, index
from clew.stores.batch import Batch
from clew.stores.frames import integers, side_by_side, texts
from clew.stores.graph import Holding, Key
from clew.stores.index import Index, Term
from clew.stores.relational import Entity, Origin, RelationalReader, Version, pages
from clew.stores.relational.pages import PAGE_ENTITIES, Page, Written
from clew.stores.runs import Pairs
from clew.stores.sqlite import END_OF_TIME, SqliteStore, microseconds, moment, select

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
# The indexes: from an id to its versions, and from a source and an id to the versions that hold that record.
IDS, ORIGINS = "ids", "origins"
BETWEEN = "\0"  # unlike a colon, no part of a source's name
SCANNED_TOGETHER = 4096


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
            "INSERT INTO batches VALUES (?, ?, ?, ?)",
            (
                first_page,
                microseconds(batch.recorded_at),
                " ".join(batch.values.properties),
                json.dumps(sorted(batch.restricted)),
            ),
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

    def entities(self, ids: Collection[str], as_of: datetime | None) -> dict[str, Entity]:
        found = [page.entity(row) for page, row in self._rows(self._latest(IDS, ids, as_of).values())]
        return {entity.id: entity for entity in found}

    def holders(self, origins: Collection[Origin], as_of: datetime | None) -> dict[Origin, Entity]:
        numbers, entities = self._last_holding(origins, as_of)
        latest = self._latest(IDS, {entity.id for entity in entities.values()}, as_of)
        return {origin: entities[n] for origin, n in numbers.items() if latest[entities[n].id] == n}

    def last_holders(self, origins: Collection[Origin], as_of: datetime | None) -> dict[Origin, Entity]:
        numbers, entities = self._last_holding(origins, as_of)
        return {origin: entities[number] for origin, number in numbers.items()}

    def history(self, ids: Collection[str]) -> dict[str, list[tuple[Version, Entity]]]:
        versions = Index(self._connection, IDS).find({Term(id) for id in ids})
        found = defaultdict(list)
        for page, row in self._rows(number for numbers in versions.values() for number in numbers.tolist()):
            entity = page.entity(row)
            found[entity.id].append((page.version(row), entity))
        return dict(found)

    def scan(self, type_name: str | None) -> Iterator[list[Entity]]:
        numbers = Index(self._connection, IDS).highest_of_all()
        for start in range(0, len(numbers), SCANNED_TOGETHER):
            read = (
                page.entity(row)
                for page, row in self._rows(numbers[start : start + SCANNED_TOGETHER].tolist())
            )
            if found := [entity for entity in read if entity.live and type_name in (None, entity.type)]:
                yield found

    def keys_of(self, ids: Collection[str], as_of: datetime | None) -> list[Holding]:
        numbers = self._latest(IDS, ids, as_of).values()
        return [held for page, row in self._rows(numbers) for held in page.keys(row)]

    def answering(self, keys: Collection[Key], as_of: datetime | None) -> list[Holding]:
        listed, wanted = self._listing(keys, as_of), set(keys)
        found = [
            (number, held)
            for number, (page, row) in zip(listed, self._rows(listed), strict=True)
            for held in page.keys(row)
            if (held.identifier, held.value) in wanted
        ]
        latest = self._latest(IDS, {held.entity for _, held in found}, as_of)
        return [held for number, held in found if latest[held.entity] == number]

    def _last_holding(
        self, origins: Collection[Origin], as_of: datetime | None
    ) -> tuple[dict[Origin, int], dict[int, Entity]]:
        listed, wanted = self._listing(origins, as_of), set(origins)
        entities = {n: page.entity(row) for n, (page, row) in zip(listed, self._rows(listed), strict=True)}
        return {o: n for n, entity in entities.items() for o in wanted.intersection(entity.records)}, entities

    def _listing(self, origins: Iterable[tuple[str, str]], as_of: datetime | None) -> list[int]:
        """The versions that last listed these records, in order. Each has them still if it is the latest."""
        return sorted(
            set(self._latest(ORIGINS, {BETWEEN.join(origin) for origin in origins}, as_of).values())
        )

    def _latest(self, name: str, keys: Collection[str], as_of: datetime | None) -> dict[str, int]:
        """The number of the latest version at the time that an index has for each key."""
        later = select(self._connection, FIRST_PAGE_AFTER, microseconds(as_of)) if as_of else None
        return Index(self._connection, name).highest(
            keys, later[0][0] * PAGE_ENTITIES if later else END_OF_TIME
        )

    def _rows(self, numbers: Iterable[int]) -> Iterator[tuple[Page, int]]:
        """In the order of the file, so that each page is read once."""
        held = None
        for number in sorted(numbers):
            wanted, row = divmod(number, PAGE_ENTITIES)
            if wanted != held:
                [(block, *batch)] = select(self._connection, PAGE, wanted)
                held, page = wanted, Page(blocks.content(self._connection, block), _written(*batch))
            yield page, row


@lru_cache(1024)
def _written(recorded_at: int, properties: str, restricted: str) -> Written:
    return Written(moment(recorded_at), properties.split(), frozenset(json.loads(restricted)))
