"""The words that have been indexed, held in memory so that a misspelt one can find those near it."""

import threading
from collections import defaultdict
from collections.abc import Iterable
from itertools import groupby

import apsw

from clew.stores.sqlite import select

# The index's own keys take a scan of every run to read, and are mostly emails and numbers.
SCHEMA = "CREATE TABLE lexicon (number INTEGER PRIMARY KEY, words TEXT);"


class Lexicon:
    """Follows a table that only grows. A word that no entity has any more simply finds nothing."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._file: str | None = None
        self._rows_read = 0
        self._words: set[str] = set()
        self._by_length: dict[int, list[str]] = defaultdict(list)

    def add(self, connection: apsw.Connection, words: Iterable[str]) -> None:
        """Stores the new words. Memory learns of them later, from the table, in case the commit fails."""
        with self._lock:
            self._catch_up(connection)
            new = sorted(sorted(set(words) - self._words), key=len)
        if new:
            connection.execute("INSERT INTO lexicon (words) VALUES (?)", (" ".join(new),))

    def near(self, connection: apsw.Connection, word: str, most_edits: int) -> list[tuple[str, int]]:
        with self._lock:
            self._catch_up(connection)
            lengths = range(len(word) - most_edits, len(word) + most_edits + 1)
            return [other for length in lengths for other in near(self._by_length[length], word, most_edits)]

    def _catch_up(self, connection: apsw.Connection) -> None:
        if connection.filename != self._file:  # the store has been cleared
            self._file, self._rows_read = connection.filename, 0
            self._words.clear()
            self._by_length.clear()
        for number, text in select(connection, "SELECT * FROM lexicon WHERE number > ?", self._rows_read):
            words = text.split()
            self._words.update(words)
            for length, alike in groupby(words, len):
                self._by_length[length] += alike
            self._rows_read = number


def near(words: list[str], word: str, most_edits: int) -> list[tuple[str, int]]:
    """Other words, each with the number of letters to add, drop, change or swap to reach it."""
    from rapidfuzz import distance, process

    found = process.extract(word, words, scorer=distance.OSA.distance, score_cutoff=most_edits, limit=None)
    return [(other, int(edits)) for other, edits, _ in found if edits]
