"""Asks the search and columnar stores, through the gate. The relational one stands in for either."""

from collections.abc import Callable
from functools import cached_property

from clew.model.errors import ClewError, DamageError, StorageError
from clew.service.planning import consenting
from clew.service.planning.entities import Entities
from clew.service.planning.reading import Answer, Reading
from clew.stores.columnar import ColumnarReader
from clew.stores.columnar.scanning import reader_of
from clew.stores.search import Hits
from clew.stores.search.ranking import parts_of
from clew.stores.search.scanning import Scanned


class Finding:
    def __init__(self, reading: Reading, entities: Entities) -> None:
        self._reading, self._entities = reading, entities
        self._hits: dict[tuple[str, str | None, bool], Hits] = {}
        self._failure: ClewError | None = None

    def table(self, question: Callable[[ColumnarReader], Answer], path: str) -> Answer:
        """One step. The table that stands in is built once, and serves the rest of the request."""
        reading = self._reading

        def usual() -> Answer:
            if self._failure:
                raise self._failure
            try:
                with reading.step(path, "columnar"):
                    return question(reading.stores.columnar.under(reading.view))
            except (DamageError, StorageError) as failure:
                self._failure = failure
                raise

        def other() -> Answer:
            with reading.step(path, "relational", "columnar"):
                return question(self._scanned)

        return reading.either(usual, other)

    def hits(self, text: str, type_name: str | None, path: str, *, or_words: bool = False) -> Hits:
        reading = self._reading

        def usual() -> Hits:
            with reading.step(path, "search"):
                if consent := reading.view.consent:
                    return consenting.search(reading, consent, text, type_name, or_words=or_words)
                return reading.stores.search.search(text, type_name, reading.view, or_words=or_words)

        def other() -> Hits:
            strict, loose = [], []
            for entities in self._entities.scan(type_name, path=path, instead_of="search"):
                scanned = Scanned(entities, reading.vocabulary)
                strict.append(scanned.search(text))
                if or_words and any(is_email for is_email, _ in parts_of(text)):
                    loose.append(scanned.search(text, or_words=True))
            return Hits.joined(strict if any(map(len, strict)) else loose)

        if (key := (text, type_name, or_words)) not in self._hits:
            self._hits[key] = reading.either(usual, other)
        return self._hits[key]

    @cached_property
    def _scanned(self) -> ColumnarReader:
        steps = len(self._reading.steps)
        reader = reader_of(self._entities.scan(None))
        del self._reading.steps[steps:]  # the scan is a part of the step that asks for it
        return reader
