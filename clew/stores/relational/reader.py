"""The reads of a relational store, on any engine that keeps pages of versions and two indexes into them.

A version's number is its page's, times PAGE_ENTITIES, plus its row there. Later ones have higher numbers.
"""

import json
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from datetime import datetime
from functools import lru_cache

import pyarrow as pa

from clew.stores.batch import Batch
from clew.stores.frames import Integers, side_by_side, texts
from clew.stores.graph import Holding, Key
from clew.stores.relational import Entity, Origin, Version
from clew.stores.relational.pages import PAGE_ENTITIES, Page, Written
from clew.stores.sqlite import microseconds, moment

# The indexes: from an id to its versions, and from a source and an id to the versions that hold that record.
IDS, ORIGINS = "ids", "origins"
BETWEEN = "\0"  # unlike a colon, no part of a source's name
SCANNED_TOGETHER = 4096


def origin_keys(batch: Batch) -> pa.Array:
    return side_by_side([texts(batch.records["source"]), texts(batch.records["id"])], BETWEEN.encode())


def heading(batch: Batch) -> tuple[int, str, str]:
    """What is stored once for all the batch's pages, and `written` reads."""
    properties, restricted = " ".join(batch.values.properties), json.dumps(sorted(batch.restricted))
    return microseconds(batch.recorded_at), properties, restricted


@lru_cache(1024)
def written(recorded_at: int, properties: str, restricted: str) -> Written:
    return Written.of(moment(recorded_at), properties.split(), frozenset(json.loads(restricted)))


class PagedReader(ABC):
    @abstractmethod
    def _latest(self, name: str, keys: Collection[str], as_of: datetime | None) -> dict[str, int]:
        """The number of the latest version at the time that an index has for each key."""

    @abstractmethod
    def _latest_of_all(self) -> Integers:
        """The number of each id's latest version, in order."""

    @abstractmethod
    def _versions(self, ids: Collection[str]) -> Iterable[int]:
        """The numbers of all their versions."""

    @abstractmethod
    def _pages(self, wanted: list[int]) -> Iterator[Page]:
        """One for each of these numbers, which are in order."""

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
        found = defaultdict(list)
        for page, row in self._rows(self._versions(ids)):
            entity = page.entity(row)
            found[entity.id].append((page.version(row), entity))
        return dict(found)

    def scan(self, type_name: str | None) -> Iterator[list[Entity]]:
        numbers = self._latest_of_all()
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

    def _rows(self, numbers: Iterable[int]) -> Iterator[tuple[Page, int]]:
        """In order, so that each page is read once."""
        rows = defaultdict(list)
        for number in sorted(numbers):
            rows[number // PAGE_ENTITIES].append(number % PAGE_ENTITIES)
        for page, own in zip(self._pages(list(rows)), rows.values(), strict=True):
            for row in own:
                yield page, row
