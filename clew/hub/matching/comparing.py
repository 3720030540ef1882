"""Step 3: each pair's level in each comparison. Codes are compared first, and text only where they differ."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from clew.hub.matching import scales
from clew.hub.matching.arrays import Flags, Floats, Ints, Pairs
from clew.hub.matching.comparisons import (
    ADDRESS_PARTS,
    NAME_PARTS,
    VALUE_TYPES,
    VARIANTS,
    WORDS_IN_NAME,
    plan,
)
from clew.hub.matching.curves import OVERLAPS
from clew.hub.matching.encoding import Column, Encoded, is_person
from clew.hub.matching.scales import Scale
from clew.hub.matching.spelling import Texts, within
from clew.hub.matching.twins import two_names
from clew.hub.matching.words import SHORTEST_CODE, Likeness
from clew.hub.rows import run_starts
from clew.model.vocabulary import ValueType

BLANK = -1
# Comparing words takes far more memory for each pair than comparing values.
TEXT_BATCH = 10_000


@dataclass(frozen=True)
class Grades:
    """One comparison of some pairs."""

    level: Ints
    """A place in the comparison's scale, or `BLANK` where it has nothing to say."""
    band: Ints
    """The band of the commoner of the two values."""

    @classmethod
    def blank(cls, pairs: int) -> Self:
        return cls(np.full(pairs, BLANK, np.int8), np.zeros(pairs, np.uint8))

    def __getitem__(self, chosen: Ints | Flags) -> Self:
        return type(self)(self.level[chosen], self.band[chosen])

    def __setitem__(self, chosen: Ints | Flags, grades: "Grades") -> None:
        self.level[chosen], self.band[chosen] = grades.level, grades.band

    def spread(self, shares: Floats, prior: Floats, strength: float) -> Floats:
        """How a class is spread over the levels, given each pair's share in it and a prior worth so many."""
        seen: Floats = np.bincount(self.level - BLANK, shares, len(prior) + 1)[1:] + strength * prior
        return seen / float(seen.sum())

    def reach(self, scale: Scale, level: str) -> Flags:
        """Whether each pair agrees at least as closely as the named level."""
        reached: Flags = (self.level != BLANK) & (self.level <= scale.level(level))
        return reached


class Comparer:
    """Compares pairs of one population's records."""

    def __init__(self, encoded: Encoded, holders: Callable[[str], int]) -> None:
        """`holders` says how many records of the whole population have a property."""
        self.comparisons = plan(encoded)
        self._holders = holders
        self._people = is_person(encoded.properties)

    def compare(self, pairs: Pairs) -> dict[str, Grades]:
        grades = self._address(pairs) | (self._names(pairs) if self._people else {})
        if WORDS_IN_NAME in self.comparisons:
            grades["name"], grades[WORDS_IN_NAME] = self._texts("name", pairs)
        grades = {name: grades.get(name) or self._alone(name, pairs) for name in self.comparisons}
        variants = [
            grades[n] for n in VARIANTS if n in grades and self.comparisons[n].scale is scales.VARIANT
        ]
        if variants:
            _leave_telling_variant(variants, grades.get("name") or Grades.blank(len(pairs)))
        if self._people and "email" in grades and self.comparisons["email"].scale is scales.EMAIL:
            self._discount_mailboxes(grades, pairs)
        if self._people:
            self._tell_twins_apart(grades, pairs)
        return grades

    def prevalence(self, records: Ints) -> Ints:
        """The band of each record's name, where that is a text."""
        bands = np.zeros(len(records), np.int8)
        if WORDS_IN_NAME in self.comparisons:
            column = self.comparisons["name"].column
            spans = column.spans[records]
            bands[spans.size > 0] = column.band[spans.first[spans.size > 0]]
        return bands

    def respelt(self, pairs: Pairs) -> Flags:
        """Whether each pair has names that differ in spelling alone, where those are texts."""
        found = np.zeros(len(pairs), bool)
        if WORDS_IN_NAME in self.comparisons:
            column = self.comparisons["name"].column
            pair, rows, _ = _rows(column, column, pairs)
            for batch, likeness in self._likenesses("name", rows, np.arange(len(rows))):
                found[pair[batch[likeness.respelt]]] = True
        return found

    def _alone(self, name: str, pairs: Pairs) -> Grades:
        column = self.comparisons[name].column
        if self.comparisons[name].scale is scales.NUMBERS_IN_NAME:
            return _numbers(column, pairs)
        if column.type in VALUE_TYPES:
            return _values(column, column, pairs)
        return self._texts(name, pairs)[0]

    def _texts(self, name: str, pairs: Pairs) -> tuple[Grades, Grades]:
        """How alike each pair's closest texts are, and whether one is a variant of the other."""
        column = self.comparisons[name].column
        pair, rows, grades = _rows(column, column, pairs)
        titles = column.type is ValueType.TITLE
        unswapped = (scales.WORDS_IN_TITLE if titles else scales.WORDS_IN_NAME).level("none swapped")
        variants = Grades(np.full_like(grades.level, unswapped), grades.band)
        for batch, likeness in self._likenesses(name, rows, np.flatnonzero(grades.level)):
            grades.level[batch] = ~likeness.misspelt * (1 + np.searchsorted(-OVERLAPS, -likeness.overlap))
            variants.level[batch] = _title_words(likeness) if titles else likeness.variant
        return _best(pairs, pair, grades), _best(pairs, pair, variants, by=grades)

    def _likenesses(self, name: str, rows: Pairs, chosen: Ints) -> Iterator[tuple[Ints, Likeness]]:
        column = self.comparisons[name].column
        for start in range(0, len(chosen), TEXT_BATCH):
            texts = rows[batch := chosen[start : start + TEXT_BATCH]]
            bands, titles = texts.through(column.band), column.type is ValueType.TITLE
            yield batch, column.words.compare(texts, bands, self._holders(name), titles)

    def _names(self, pairs: Pairs) -> dict[str, Grades]:
        """Given and family names, read crosswise where that fits and the plain reading does not."""
        given, family = self.comparisons["givenName"].column, self.comparisons["familyName"].column
        first, last = _values(given, given, pairs), _values(family, family, pairs)
        alike = first.reach(scales.GIVEN_NAME, "a slip apart") | last.reach(
            scales.FAMILY_NAME, "a slip apart"
        )
        unlike = np.flatnonzero(~alike)
        crossed = [
            _equal(one, other, pairs[unlike]).level == 0 for one, other in ((family, given), (given, family))
        ]
        unlike = unlike[crossed[0] | crossed[1]]
        # Either record may be the one that is the wrong way round.
        for turned in (pairs, Pairs(pairs.right, pairs.left)):
            crossed_last = _values(family, given, turned[unlike])
            fits = crossed_last.reach(scales.FAMILY_NAME, "a slip apart")
            last[unlike[fits]] = crossed_last[fits]
            first[unlike[fits]] = _values(given, family, turned[unlike[fits]])
            unlike = unlike[~fits]
        return {"givenName": first, "familyName": last}

    def _discount_mailboxes(self, grades: dict[str, Grades], pairs: Pairs) -> None:
        """Mailboxes are made of names, so they may say nothing that the names did not."""
        level, emails = grades["email"].level, self.comparisons["email"].column
        namesakes = grades["familyName"].reach(scales.FAMILY_NAME, "alike")
        level[namesakes & (level == scales.EMAIL.level("the same before the @"))] = BLANK
        slipped = level == scales.EMAIL.level("a slip apart")
        for part in NAME_PARTS:
            if len(both := np.flatnonzero(slipped & (grades[part].level > 0))):
                # Where each email spells out its own record's name, neither is mistyped.
                names = self.comparisons[part].column
                records = np.append(pairs.left[both], pairs.right[both])
                meant = _spelt_out(names, emails, records).reshape(2, -1).all(axis=0)
                grades[part].level[both[meant]] = self.comparisons[part].scale.level("different")
                level[both[meant]] = scales.EMAIL.level("different")

    def _tell_twins_apart(self, grades: dict[str, Grades], pairs: Pairs) -> None:
        """Twins share a home and a birthday, but no email, and often have names a letter apart."""
        level, given = grades["givenName"].level, self.comparisons["givenName"].column
        slipped = np.flatnonzero(level == scales.GIVEN_NAME.level("a slip apart"))
        if "email" in grades:
            slipped = slipped[grades["email"].level[slipped] != 0]
        if not len(slipped):
            return
        pair, rows, _ = _rows(given, given, pairs[slipped])
        genders = (grades.get("gender") or Grades.blank(len(pairs))).level[slipped[pair]]
        two = two_names(given, rows, genders > 0)
        level[slipped[np.setdiff1d(pair[two], pair[~two])]] = scales.GIVEN_NAME.level("different")

    def _address(self, pairs: Pairs) -> dict[str, Grades]:
        """An address counts once, under the finest part that both records have."""
        parts = [part for part in ADDRESS_PARTS if part in self.comparisons]
        grades = {part: Grades.blank(len(pairs)) for part in parts}
        unsettled = np.arange(len(pairs))
        for part, graded in grades.items():
            graded[unsettled] = self._alone(part, pairs[unsettled])
            unsettled = unsettled[graded.level[unsettled] == BLANK]
            # Where that part differs, the pair may still be in one area.
            scale = self.comparisons[part].scale
            for coarser in (area for area in parts if f"the same {area}" in scale.names):
                different = np.flatnonzero(graded.level == scale.level("different"))
                column = self.comparisons[coarser].column
                area = _equal(column, column, pairs[different])
                graded.level[different[area.level == 0]] = scale.level(f"the same {coarser}")
                graded.band[different] = area.band
        if "street" in grades and "city" in grades and not self._people:
            self._tell_towns_apart(grades["street"], pairs)
        return grades

    def _tell_towns_apart(self, streets: Grades, pairs: Pairs) -> None:
        """Every town has its High Street, and a chain has a branch in many of them."""
        alike = np.flatnonzero(streets.reach(scales.STREET, "the same road"))
        elsewhere = self._alone("city", pairs[alike]).level == scales.AREA.level("different")
        if "postcode" in self.comparisons:
            elsewhere &= ~self._alone("postcode", pairs[alike]).reach(scales.POSTCODE, "a slip apart")
        streets.level[alike[elsewhere]] = scales.STREET.level("different")


def _rows(mine: Column, theirs: Column, pairs: Pairs) -> tuple[Ints, Pairs, Grades]:
    """Each value of a pair's left record with each of its right one's, at level 0 if equal and 1 if not."""
    pair, left, right = mine.spans[pairs.left].cross(theirs.spans[pairs.right])
    level = (mine.code[left] != theirs.code[right]).astype(np.int8)
    return pair, Pairs(left, right), Grades(level, np.maximum(mine.band[left], theirs.band[right]))


def _best(pairs: Pairs, pair: Ints, grades: Grades, by: Grades | None = None) -> Grades:
    """Each pair's grades where it agrees most closely, by those or others, if it has several values."""
    by = by or grades
    if len(starts := run_starts(pair)) < len(pair):
        closest = np.lexsort((grades.level, by.band, by.level, pair))[starts]
        pair, grades = pair[closest], grades[closest]
    best = Grades.blank(len(pairs))
    best[pair] = grades
    return best


def _equal(mine: Column, theirs: Column, pairs: Pairs) -> Grades:
    if not len(pairs):
        return Grades.blank(0)
    pair, _, grades = _rows(mine, theirs, pairs)
    return _best(pairs, pair, grades)


def _values(mine: Column, theirs: Column, pairs: Pairs) -> Grades:
    if not len(pairs):
        return Grades.blank(0)
    pair, rows, grades = _rows(mine, theirs, pairs)
    if len(differ := np.flatnonzero(grades.level)):
        grader = VALUE_TYPES[mine.type][1]
        grades.level[differ] = grader(
            Texts.at(mine.text, rows.left[differ]), Texts.at(theirs.text, rows.right[differ])
        )
    return _best(pairs, pair, grades)


def _spelt_out(names: Column, emails: Column, records: Ints) -> Flags:
    """Whether each record has its name as a whole word of its email."""
    record, name, email = names.spans[records].cross(emails.spans[records])
    words = emails.text[email].str.replace_all(r"^|[^a-z]+", " ")
    found = np.zeros(len(records), bool)
    found[record[within(" " + names.text[name] + " ", words)]] = True
    return found


def _title_words(likeness: Likeness) -> Ints:
    """Levels of `WORDS_IN_TITLE`."""
    return np.where(likeness.variant, 3, np.where(likeness.qualified, 2, ~likeness.respelt))


def _leave_telling_variant(variants: list[Grades], name: Grades) -> None:
    """Variants of one name share a colour or a size but never both, so the one that agrees least counts.

    Between things of different names, agreeing on them says nothing.
    """
    levels = np.array([variant.level for variant in variants])
    telling = (name.level == 0) | (levels.max(axis=0) == scales.VARIANT.level("different"))
    for place, variant in enumerate(variants):
        variant.level[~telling | (levels.argmax(axis=0) != place)] = BLANK


def _numbers(column: Column, pairs: Pairs) -> Grades:
    """Model numbers, sizes and editions tell apart names that are otherwise the same."""
    pair, rows, grades = _rows(column, column, pairs)
    with_own, longest_shared = column.words.numbers(rows)
    clash = with_own == 2
    grades.level[:] = np.where(longest_shared >= SHORTEST_CODE, with_own, 3 + clash)
    told = clash | (longest_shared > 0)
    return _best(pairs, pair[told], grades[told])
