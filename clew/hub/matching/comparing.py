"""Step 3: the comparisons that a type's properties call for, and each pair's level in them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from clew.hub.matching import grading, scales
from clew.hub.matching.arrays import Flags, Ints, Pairs, run_starts
from clew.hub.matching.copies import WORTH
from clew.hub.matching.encoding import Column, Encoded, is_person
from clew.hub.matching.grading import Grader
from clew.hub.matching.scales import Scale
from clew.model.vocabulary import ValueType

BLANK = -1
SHORTEST_CODE = 4

VALUE_TYPES: dict[ValueType, tuple[Scale, Grader]] = {
    ValueType.GIVEN_NAME: (scales.GIVEN_NAME, grading.given_name),
    ValueType.FAMILY_NAME: (scales.FAMILY_NAME, grading.family_name),
    ValueType.NAME_SUFFIX: (scales.NAME_SUFFIX, grading.exact),
    ValueType.GENDER: (scales.GENDER, grading.exact),
    ValueType.BIRTH_DATE: (scales.BIRTH_DATE, grading.date),
    ValueType.DATE: (scales.DATE, grading.date),
    ValueType.TIMESTAMP: (scales.CATEGORY, grading.label),
    ValueType.EMAIL: (scales.EMAIL, grading.email),
    ValueType.PHONE: (scales.PHONE, grading.phone),
    ValueType.CODE: (scales.CODE, grading.code),
    ValueType.URL: (scales.CODE.sharing(0.5), grading.code),
    ValueType.CATEGORY: (scales.CATEGORY, grading.label),
    ValueType.NUMBER: (scales.NUMBER, grading.number),
    ValueType.COORDINATES: (scales.COORDINATES, grading.coordinates),
    ValueType.STREET: (scales.STREET, grading.street),
    ValueType.ADDRESS: (scales.STREET, grading.street),
    ValueType.POSTCODE: (scales.POSTCODE, grading.postcode),
    ValueType.CITY: (scales.AREA, grading.label),
    ValueType.REGION: (scales.AREA, grading.label),
    ValueType.COUNTRY: (scales.AREA, grading.label),
}
"""Values of any other type are compared by their words."""

ADDRESS_PARTS = ("street", "address", "postcode", "city", "region", "country")
"""From the finest to the coarsest."""


@dataclass(frozen=True)
class Grades:
    """One comparison of some pairs."""

    level: Ints
    band: Ints
    """The band of the commoner of the two values."""

    @classmethod
    def blank(cls, pairs: int) -> Self:
        return cls(np.full(pairs, BLANK, np.int8), np.zeros(pairs, np.uint8))

    def __getitem__(self, chosen: Ints | Flags) -> Self:
        return type(self)(self.level[chosen], self.band[chosen])

    def __setitem__(self, chosen: Ints | Flags, grades: "Grades") -> None:
        self.level[chosen], self.band[chosen] = grades.level, grades.band


@dataclass(frozen=True)
class Comparison:
    name: str
    scale: Scale
    column: Column
    kept: bool = False


class Comparer:
    """Compares pairs of one population's records."""

    def __init__(self, encoded: Encoded, holders: Callable[[Column], int]) -> None:
        """`holders` says how many records of the whole population have a value in a column."""
        self._columns = {name: column for name, column in encoded.columns.items() if column.holders}
        self._holders = holders
        self._all = encoded.columns
        self.comparisons = {comparison.name: comparison for comparison in _comparisons(encoded)}

    def compare(self, pairs: Pairs) -> dict[str, Grades]:
        grades = self._names(pairs) | self._address(pairs)
        for name, comparison in self.comparisons.items():
            if name not in grades:
                grades[name] = self._compare(comparison, pairs)
        if {"email", "familyName"} <= grades.keys() and self._all["email"].type is ValueType.EMAIL:
            # Namesakes choose the same mailbox, so that says nothing that their names did not.
            mailbox = grades["email"].level == scales.EMAIL.level("the same before the @")
            grades["email"].level[mailbox & _at_least(grades["familyName"], 3)] = BLANK
        return {name: grades[name] for name in self.comparisons}

    def _compare(self, comparison: Comparison, pairs: Pairs) -> Grades:
        column = comparison.column
        if comparison.scale is scales.NUMBERS_IN_NAME:
            return _numbers(column, pairs)
        if column.type in VALUE_TYPES:
            return _values(column, column, pairs)
        return _texts(column, pairs, self._holders(column))

    def _names(self, pairs: Pairs) -> dict[str, Grades]:
        """Given and family names, read crosswise where that fits and the plain reading does not."""
        if not {"givenName", "familyName"} <= self.comparisons.keys():
            return {}
        given, family = self._all["givenName"], self._all["familyName"]
        if (given.type, family.type) != (ValueType.GIVEN_NAME, ValueType.FAMILY_NAME):
            return {}
        first, last = _values(given, given, pairs), _values(family, family, pairs)
        unlike = np.flatnonzero(~_at_least(first, 2) & ~_at_least(last, 1))
        swapped = _values(family, given, pairs[unlike], False).level == 0
        unlike = unlike[swapped | (_values(given, family, pairs[unlike], False).level == 0)]
        # Either record may be the one that is the wrong way round.
        for turned in (pairs, Pairs(pairs.right, pairs.left)):
            crossed_last = _values(family, given, turned[unlike])
            fits = _at_least(crossed_last, 1)
            last[unlike[fits]] = crossed_last[fits]
            first[unlike[fits]] = _values(given, family, turned[unlike[fits]])
            unlike = unlike[~fits]
        return {"givenName": first, "familyName": last}

    def _address(self, pairs: Pairs) -> dict[str, Grades]:
        """An address counts once, under the finest part that both records have."""
        grades = {}
        unsettled = np.arange(len(pairs))
        for part in (part for part in ADDRESS_PARTS if part in self.comparisons):
            graded = grades[part] = Grades.blank(len(pairs))
            graded[unsettled] = self._compare(self.comparisons[part], pairs[unsettled])
            unsettled = unsettled[graded.level[unsettled] == BLANK]
            levels = [level.name for level in self.comparisons[part].scale.levels]
            for coarser in ("postcode", "city"):
                if f"the same {coarser}" in levels and coarser in self._columns:
                    different = np.flatnonzero(graded.level == len(levels) - 1)
                    area = _values(self._columns[coarser], self._columns[coarser], pairs[different], False)
                    shared = area.level == 0
                    graded.level[different[shared]] = levels.index(f"the same {coarser}")
                    graded.band[different[shared]] = area.band[shared]
        return grades


def _comparisons(encoded: Encoded) -> Iterator[Comparison]:
    people = is_person(encoded.properties)
    # Where the vocabulary knows nothing that could identify a record, kept columns have to.
    named_by_vocabulary = any(
        column.holders and column.type in WORTH and not encoded.properties[name].kept
        for name, column in encoded.columns.items()
    )
    for name, column in encoded.columns.items():
        kept = encoded.properties[name].kept and named_by_vocabulary
        named = name == "name" and column.type not in VALUE_TYPES
        # One part of a name is needed even if no record has it, since another may hold it by mistake.
        if not (column.holders or (people and name in ("givenName", "familyName"))):
            continue
        if named:
            yield Comparison(name, scales.NAME, column)
            yield Comparison("numbers in name", scales.NUMBERS_IN_NAME, column)
            continue
        scale = VALUE_TYPES[column.type][0] if column.type in VALUE_TYPES else scales.TEXT
        if name in ADDRESS_PARTS or column.type is ValueType.COORDINATES:
            # Relatives mostly live together, while branches and namesakes are mostly elsewhere.
            scale = (
                scale.sharing(0.85)
                if people
                else replace(
                    scale.sharing(0.1, 0.2),
                    most_different=0.15 if "legalForm" in encoded.properties else 0.03,
                )
            )
        yield Comparison(name, scale, column, kept)


def _at_least(grades: Grades, level: int) -> Flags:
    return (grades.level != BLANK) & (grades.level <= level)


def _best(size: int, pair: Ints, grades: Grades) -> Grades:
    """Each pair's closest agreement, where its records have several values."""
    if len(run_starts(pair)) < len(pair):
        order = np.lexsort((grades.band, grades.level, pair))
        closest = order[run_starts(pair)]
        pair, grades = pair[closest], grades[closest]
    best = Grades.blank(size)
    best[pair] = grades
    return best


def _values(mine: Column, theirs: Column, pairs: Pairs, fuzzy: bool = True) -> Grades:
    pair, left, right = mine.spans[pairs.left].cross(theirs.spans[pairs.right])
    level = (mine.code[left] != theirs.code[right]).astype(np.int8)
    if fuzzy and len(differ := np.flatnonzero(level)):
        level[differ] = VALUE_TYPES[mine.type][1](mine.text[left[differ]], theirs.text[right[differ]])
    return _best(len(pairs), pair, Grades(level, np.maximum(mine.band[left], theirs.band[right])))


def _texts(column: Column, pairs: Pairs, holders: int) -> Grades:
    pair, left, right = column.spans[pairs.left].cross(column.spans[pairs.right])
    level = np.zeros(len(pair), np.int8)
    if len(differ := np.flatnonzero(column.code[left] != column.code[right])):
        texts = Pairs(left[differ], right[differ])
        overlap = column.words.overlap(texts, holders, forgiving=column.type is not ValueType.TEXT)
        level[differ] = 1 + np.searchsorted(-scales.OVERLAPS, -overlap)
    return _best(len(pairs), pair, Grades(level, column.band[left]))


def _numbers(column: Column, pairs: Pairs) -> Grades:
    """Model numbers, editions and the like tell apart names that are otherwise the same."""
    pair, left, right = column.spans[pairs.left].cross(column.spans[pairs.right])
    own, longest = column.words.numbers(Pairs(left, right))
    level = np.where(longest >= SHORTEST_CODE, own, np.where(own == 2, 4, 3)).astype(np.int8)
    told = (own == 2) | (longest > 0)
    return _best(len(pairs), pair[told], Grades(level, column.band[left])[told])
