"""The spellable terms of the index, held in memory so that a misspelt word can find those near it."""

import threading
from collections import defaultdict
from collections.abc import Iterable
from itertools import groupby

import apsw
import numpy as np
from numpy.typing import NDArray

from clew.stores.sqlite import select

# The index's own keys take a scan of every run to read, and are mostly emails and numbers.
SCHEMA = "CREATE TABLE lexicon (number INTEGER PRIMARY KEY, terms TEXT);"


class _Spellings:
    """Terms of one length, each of them a mark and then letters."""

    def __init__(self) -> None:
        self.terms: list[str] = []
        self._letters = np.empty(0, np.uint32)

    def near(self, word: str, most_edits: int) -> list[tuple[str, int]]:
        """The terms of other words, each with the number of letters to add, drop, change or swap."""
        from rapidfuzz import distance, process

        if new := self.terms[len(self._letters) :]:
            self._letters = np.concatenate([self._letters, _letters(new)])
        # An edit brings at most one letter and takes at most one away, which rules out nearly all.
        [own] = _letters([f" {word}"])
        close = np.bitwise_count(self._letters & ~own) <= most_edits
        close &= np.bitwise_count(own & ~self._letters) <= most_edits
        terms = [self.terms[place] for place in np.flatnonzero(close).tolist()]
        words = [term[1:] for term in terms]
        found = process.extract(
            word, words, scorer=distance.OSA.distance, score_cutoff=most_edits, limit=None
        )
        return [(terms[place], int(edits)) for _, edits, place in found if edits]


class Speller:
    def __init__(self) -> None:
        self._by_length: dict[int, _Spellings] = defaultdict(_Spellings)

    def add(self, terms: Iterable[str]) -> None:
        """Quickest if they come by length."""
        for length, alike in groupby(terms, len):
            self._by_length[length - 1].terms += alike

    def near(self, word: str, most_edits: int) -> list[tuple[str, int]]:
        lengths = self._by_length.keys() & range(len(word) - most_edits, len(word) + most_edits + 1)
        return [term for length in lengths for term in self._by_length[length].near(word, most_edits)]


class Lexicon:
    """Follows a table that only grows. A term that no entity has any more simply finds nothing."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._file: str | None = None
        self._rows_read = 0
        self._terms: set[str] = set()
        self._speller = Speller()

    def add(self, connection: apsw.Connection, terms: Iterable[str]) -> None:
        """Stores the new terms. Memory learns of them later, from the table, in case the commit fails."""
        with self._lock:
            self._catch_up(connection)
            new = sorted(sorted(set(terms) - self._terms), key=len)
        if new:
            connection.execute("INSERT INTO lexicon (terms) VALUES (?)", (" ".join(new),))

    def near(self, connection: apsw.Connection, word: str, most_edits: int) -> list[tuple[str, int]]:
        with self._lock:
            self._catch_up(connection)
            return self._speller.near(word, most_edits)

    def _catch_up(self, connection: apsw.Connection) -> None:
        if connection.filename != self._file:  # the store has been cleared
            self._file, self._rows_read, self._terms, self._speller = connection.filename, 0, set(), Speller()
        for number, text in select(connection, "SELECT * FROM lexicon WHERE number > ?", self._rows_read):
            terms = text.split()
            self._terms.update(terms)
            self._speller.add(terms)
            self._rows_read = number


def _letters(terms: list[str]) -> NDArray[np.uint32]:
    """For terms of one length, a bit for each letter that each has."""
    codes = np.frombuffer("".join(terms).encode(), np.uint8).reshape(len(terms), -1)[:, 1:]
    return np.asarray(np.bitwise_or.reduce(np.uint32(1) << (codes - ord("a")), axis=1))
