"""Which documents match a user's text, and how closely. A match has a cost, and the cheapest comes first."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from clew.model.errors import InputError
from clew.stores.frames import Integers
from clew.stores.index import Term
from clew.stores.search.matches import Matches, best, every
from clew.stores.search.terms import (
    CODE_MARK,
    EMAIL_MARK,
    NAME_MARK,
    PHONE_MARK,
    URL_START,
    WORD_MARK,
    folded,
)

Found = TypeVar("Found")

MOST_CHARACTERS = 1000
MOST_WORDS = 50
# A document is an entity's number times this, plus the length of its name. That tells with no look-up which
# of two equally close names has fewer other words.
LENGTHS = 8

# What a word costs. Found exactly outside the name, it still beats a misspelling of the name.
OUTSIDE_NAME = 8
EDIT = 10
UNLIKENESS = 10  # times the Jaro-Winkler distance, by which "jon" is nearer to "john" than to "don"
PREFIX = 13
LETTERS_FOR_ONE_EDIT, LETTERS_FOR_TWO_EDITS = 3, 6
SHORTEST_PREFIX = 3  # in a name, an initial is enough
PHONE_DIGITS, MOST_PHONE_DIGITS = 6, 15

# An email address, or a run of digits with the punctuation of a phone number, or anything between spaces.
PART = re.compile(r"\S+@\S*|[+(]*\d[\d\s()./-]*\d(?!\S)|\S+")
WORD = re.compile("[a-z0-9]+")


def length_classes(words: Integers) -> Integers:
    """No name counts as a long one."""
    return np.where(words, words.clip(max=LENGTHS), LENGTHS) - 1


def parts_of(text: str) -> list[tuple[bool, list[str]]]:
    """The words of each part of a text, with whether it is an email address."""
    if len(text) > MOST_CHARACTERS:
        raise InputError(f"A search text can have at most {MOST_CHARACTERS} characters.")
    typed = PART.findall(re.sub(URL_START, "", text).replace("(0)", ""))
    parts = [("@" in part[1:], words) for part in typed if (words := WORD.findall(folded(part)))]
    if sum(len(words) for _, words in parts) > MOST_WORDS:
        raise InputError(f"A search text can have at most {MOST_WORDS} words.")
    return parts


@dataclass(frozen=True)
class Costing(ABC, Generic[Found]):
    """The ways to read a text, and what each costs. An engine says how it finds and combines documents."""

    near: Callable[[str, int], list[tuple[str, int]]]
    """The terms within so many edits of a word."""
    or_words: bool
    """Whether an address that no document has stands for its words. All else goes by each document alone."""

    @abstractmethod
    def _any(self, costs: dict[Term, int]) -> Found:
        """The documents that have any of the terms, each at the lowest of their costs."""

    @abstractmethod
    def _best(self, readings: Iterable[Found]) -> Found:
        """Those that match in any of these ways, each at its lowest cost."""

    @abstractmethod
    def _every(self, requirements: Iterable[Found]) -> Found:
        """Those that match in all of these ways, each at the sum of its costs."""

    @abstractmethod
    def _is_empty(self, found: Found) -> bool: ...

    def _matches(self, parts: list[tuple[bool, list[str]]]) -> Found:
        every_word = [word for _, words in parts for word in words]
        if not parts:
            return self._any({})
        found = self._every(
            self._email(words) if is_email else self._part(words) for is_email, words in parts
        )
        return self._best([found, self._joined(every_word)]) if len(parts) > 1 else found

    def _email(self, words: list[str]) -> Found:
        """A whole address means that address."""
        address = EMAIL_MARK + "".join(words)
        found = self._costed([(Term(address), 0), (Term(address, prefix=True), PREFIX)])
        return self._part(words) if self.or_words and self._is_empty(found) else found

    def _part(self, words: list[str]) -> Found:
        readings = [self._every(map(self._word, words))]
        if len(words) > 1:
            readings.append(self._joined(words))
        digits = "".join(words).lstrip("0")  # a trunk or international prefix is no part of the number
        if digits.isdigit() and len(digits) >= PHONE_DIGITS:
            readings.append(self._phone(digits))
        return self._best(readings)

    def _phone(self, digits: str) -> Found:
        """Numbers that end in these digits, or that these end in: either side may lack its area code."""
        backwards = digits[::-1]
        shorter = [backwards[:length] for length in range(PHONE_DIGITS, min(len(digits), MOST_PHONE_DIGITS))]
        return self._costed(
            [
                (Term(PHONE_MARK + backwards, prefix=True), OUTSIDE_NAME),
                *((Term(PHONE_MARK + local), OUTSIDE_NAME + PREFIX) for local in shorter),
            ]
        )

    def _joined(self, words: list[str]) -> Found:
        """The words as one, as a code, a date or a name such as DeLuca is indexed."""
        joined = "".join(words)
        elsewhere = [(Term(mark + joined), OUTSIDE_NAME * len(words)) for mark in (WORD_MARK, CODE_MARK)]
        return self._costed([(Term(NAME_MARK + joined), 0), *elsewhere])

    def _word(self, word: str) -> Found:
        terms = [(Term(NAME_MARK + word), 0), (Term(NAME_MARK + word, prefix=True), PREFIX)]
        terms += [(Term(mark + word), OUTSIDE_NAME) for mark in (WORD_MARK, CODE_MARK)]
        if len(word) >= SHORTEST_PREFIX:
            marks = (WORD_MARK, CODE_MARK, EMAIL_MARK)
            terms += [(Term(mark + word, prefix=True), PREFIX + OUTSIDE_NAME) for mark in marks]
        return self._costed(terms + self._misspellings(word))

    def _misspellings(self, word: str) -> list[tuple[Term, int]]:
        from rapidfuzz.distance import JaroWinkler

        if len(word) < LETTERS_FOR_ONE_EDIT or not word.isalpha():
            return []
        terms = []
        for term, edits in self.near(word, 2 if len(word) >= LETTERS_FOR_TWO_EDITS else 1):
            cost = EDIT * edits + round(UNLIKENESS * JaroWinkler.distance(word, term[1:]))
            terms.append((Term(term), cost if term[0] == NAME_MARK else cost + OUTSIDE_NAME))
        return terms

    def _costed(self, terms: list[tuple[Term, int]]) -> Found:
        return self._any(dict(terms))


@dataclass(frozen=True)
class Ranking(Costing[Matches]):
    """Combines postings in this process."""

    documents: Callable[[dict[Term, int]], Matches]
    """Those that have any of the terms, each at the lowest of their costs. They may be of past versions."""
    current: Callable[[Matches], Matches]
    """Leaves past versions out, which is cheapest once all words have had their say."""

    def ranked(self, text: str) -> tuple[Integers, Integers]:
        """The rank of each entity that matches, and its number."""
        found = self.current(self._matches(parts_of(text)))
        numbers, lengths = np.divmod(found.documents, LENGTHS)
        return found.costs * LENGTHS + lengths, numbers

    def _any(self, costs: dict[Term, int]) -> Matches:
        return self.documents(costs)

    def _best(self, readings: Iterable[Matches]) -> Matches:
        return best(readings)

    def _every(self, requirements: Iterable[Matches]) -> Matches:
        return every(requirements)

    def _is_empty(self, found: Matches) -> bool:
        return not self.current(found).documents.size
