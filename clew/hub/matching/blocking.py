"""Step 2: the pairs worth comparing, which are those that share a key.

A key has one or more parts. A part is a property, or something cut from it: `familyName`, `familyName:start`.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from clew.clean.kernels import TEXT, evaluate
from clew.hub.matching import grading
from clew.hub.matching.arrays import Hashes, Ints, Pairs, Spans, runs
from clew.hub.matching.encoding import BANDS, Column, Encoded
from clew.hub.matching.words import SHORTEST_MISSPELT, SHORTEST_SURE_OF_TWO_SLIPS
from clew.hub.postings import ROW_BITS, packed, rows_of
from clew.hub.rows import distinct, run_starts
from clew.model.threads import each
from clew.model.vocabulary import ValueType

Key = tuple[str, ...]

BLOCK_CAP = 64
"""A larger block is not compared in full: each of its records meets only its neighbours in rank."""
NEIGHBOURS = 4
# A longer one has its first or its last letters intact after a slip.
LONGEST_SHORT_TEXT = 13
LONGEST_LONG_TEXT = 32
MIDDLE_LETTERS = 5
RARE_BAND = 3
MIXER = np.uint64(0x9E3779B97F4A7C15)
EITHER_NAME = "givenName:or familyName"


@dataclass(frozen=True)
class Part:
    """Each record's hashes for one part of a key."""

    spans: Spans
    hashes: Hashes

    def of(self, records: Ints) -> "Part":
        return Part(self.spans[records], self.hashes)


def _cut(cut: pl.Expr) -> Callable[[Column], Part]:
    code = cut.hash()
    return lambda column: Part(column.spans, evaluate(column.text, code).to_numpy())


def _per_record(column: Column, texts: Ints, hashes: Hashes) -> Part:
    """Gathers hashes, sorted by the text that they came from, under the record that has the text."""
    return Part(Spans.of(column.owners()[texts], len(column.spans.size)), hashes)


def _words(most: int, highest_band: int) -> Callable[[Column], Part]:
    def part(column: Column) -> Part:
        rows = column.words.rarest(most, highest_band)
        return _per_record(column, column.words.text[rows], column.words.code[rows])

    return part


def _word_pairs(most: int) -> Callable[[Column], Part]:
    def part(column: Column) -> Part:
        words = column.words
        rows = words.rarest(most, BANDS)
        spans = Spans.of(words.text[rows], len(column.text))
        text, one, other = spans.cross(spans)
        once = one < other
        return _per_record(column, text[once], words.code[rows[one[once]]] + words.code[rows[other[once]]])

    return part


def _squashed(column: Column) -> tuple[pl.Series, Ints]:
    """The texts without their spaces, and how many letters that leaves."""
    squashed = column.text.str.replace_all(" ", "", literal=True)
    return squashed, squashed.str.len_chars().to_numpy().astype(np.int32)


def _letter_out(shortest: int, longest: int) -> Callable[[Column], Part]:
    """A text, whole and less each letter in turn. Two that are a slip apart have one in common."""

    def part(column: Column) -> Part:
        squashed, letters = _squashed(column)
        fitting = (letters >= shortest) & (letters <= longest)
        text, at = Spans(np.zeros_like(letters), np.where(fitting, letters + 1, 0)).rows()
        whole, place = squashed[text], pl.Series(at, dtype=pl.Int64)
        shortened = whole.str.head(place) + whole.str.slice(place + 1)
        return _per_record(column, text, shortened.hash().to_numpy())

    return part


def _middle_letters(column: Column) -> Part:
    """What a slip at each end leaves of a text with no common word, cut thrice as slips move the middle."""
    squashed, letters = _squashed(column)
    fitting = letters >= SHORTEST_SURE_OF_TWO_SLIPS
    fitting[column.words.text[column.words.band > RARE_BAND]] = False
    text, at = Spans((letters - MIDDLE_LETTERS) // 2 - 1, np.where(fitting, 3, 0)).rows()
    middles = squashed[text].str.slice(pl.Series(at, dtype=pl.Int64), MIDDLE_LETTERS)
    return _per_record(column, text, middles.hash().to_numpy())


def _numbers(column: Column) -> Part:
    """A text's numbers in any order, which single out a thing that is otherwise named in stock words."""
    numbers = column.text.str.extract_all(r"\d+")
    text = np.flatnonzero(numbers.list.len().to_numpy())
    return _per_record(column, text, numbers[text].list.sort().list.join(" ").hash().to_numpy())


def _grid(step: float) -> Callable[[Column], Part]:
    """Three staggered grids, so that two points near a border still share a cell in one of them."""

    def part(column: Column) -> Part:
        north, east = np.nan_to_num(grading.degrees(column.text)) / step
        shift = np.arange(3) / 3
        cells = np.floor(north[:, None] + shift) * 1e7 + np.floor(east[:, None] + shift) + shift
        return _per_record(
            column, np.repeat(np.arange(len(north)), 3), pl.Series(cells.ravel()).hash().to_numpy()
        )

    return part


CUTS: dict[str, Callable[[Column], Part]] = {
    "": lambda column: Part(column.spans, column.code),
    "initial": _cut(TEXT.str.head(1)),
    "start": _cut(TEXT.str.head(4)),
    "end": _cut(TEXT.str.tail(4)),
    "first letters": _cut(TEXT.str.replace_all(" ", "", literal=True).str.head(7)),
    "last letters": _cut(TEXT.str.replace_all(" ", "", literal=True).str.tail(7)),
    "letter out": _letter_out(SHORTEST_MISSPELT - 1, LONGEST_SHORT_TEXT),
    "letter out of long": _letter_out(LONGEST_SHORT_TEXT, LONGEST_LONG_TEXT),
    "middle letters": _middle_letters,
    "numbers": _numbers,
    "local number": lambda column: Part(column.spans, column.counted),
    "rare words": _words(6, highest_band=RARE_BAND),
    "words": _words(6, highest_band=6),
    "rarest pair": _word_pairs(2),
    "word pairs": _word_pairs(4),
    "100 m": _grid(0.001),
    "1 km": _grid(0.01),
}
WORDY = (
    "",
    "rare words",
    "words",
    "rarest pair",
    "word pairs",
    "first letters",
    "last letters",
    "letter out",
)
CUTS_BY_TYPE: dict[ValueType, tuple[str, ...]] = {
    ValueType.GIVEN_NAME: ("", "initial"),
    ValueType.FAMILY_NAME: ("", "start"),
    ValueType.BIRTH_DATE: ("", "start"),
    ValueType.EMAIL: ("", "first letters"),
    ValueType.PHONE: ("local number",),
    ValueType.STREET: ("", "first letters"),
    ValueType.ADDRESS: ("", "first letters"),
    ValueType.COORDINATES: ("100 m", "1 km"),
    ValueType.TITLE: (*WORDY, "numbers"),
    ValueType.ORGANIZATION_NAME: WORDY,
    ValueType.TEXT: ("", "rare words"),
    ValueType.GENDER: (),
    ValueType.NAME_SUFFIX: (),
    ValueType.PERSON_NAME: (),
}
# These make many entries for each record, so they are tried only on entities' own names, if those are few.
LAVISH_CUTS = ("middle letters", "letter out of long")
MOST_LAVISH_RECORDS = 20_000


class Parts:
    """A population's key parts, each made when it is first needed."""

    def __init__(self, encoded: Encoded) -> None:
        self._columns = encoded.columns
        self.records = encoded.size
        self._made: dict[str, Part] = {}

    def possible(self) -> Iterator[str]:
        for name, column in self._columns.items():
            if column.holders > 1:
                cuts = CUTS_BY_TYPE.get(column.type, ("",))
                if name == "name" and "letter out" in cuts and column.holders <= MOST_LAVISH_RECORDS:
                    cuts += LAVISH_CUTS
                yield from (f"{name}:{cut}" if cut else name for cut in cuts)
        if self.has((EITHER_NAME,)):
            yield EITHER_NAME

    def has(self, key: Key) -> bool:
        names = {part.partition(":")[0] for part in key} | ({"familyName"} if EITHER_NAME in key else set())
        return all(name in self._columns and self._columns[name].holders for name in names)

    def __getitem__(self, part: str) -> Part:
        if part not in self._made:
            name, _, cut = part.partition(":")
            self._made[part] = self._both_names() if part == EITHER_NAME else CUTS[cut](self._columns[name])
        return self._made[part]

    def _both_names(self) -> Part:
        """The same whichever way round the two names are."""
        given, family = self._columns["givenName"], self._columns["familyName"]
        record, one, other = given.spans.cross(family.spans)
        return Part(Spans.of(record, len(given.spans.size)), given.code[one] + family.code[other])


def entries(parts: Iterable[Part]) -> Hashes:
    """A key's index: sorted numbers that hold a hash in their high bits and a record in their low ones."""
    first, *others = parts
    record, row = first.spans.rows()
    hashes = first.hashes[row]
    for part in others:
        again, row = part.spans[record].rows()
        record, hashes = record[again], hashes[again] * MIXER + part.hashes[row]
    index = np.sort(packed(hashes, record))
    return index[run_starts(index)]


def blocks(index: Hashes) -> Spans:
    """The runs of an index that hold several records."""
    spans = runs(index >> ROW_BITS)
    return spans[np.flatnonzero(spans.size > 1)]


def pairs_in(index: Hashes, spans: Spans) -> Ints:
    """The packed pairs of some blocks of an index."""
    block, entry = spans.rows()
    earlier = entry - spans.first[block]
    earlier = np.where(spans.size[block] > BLOCK_CAP, np.minimum(earlier, NEIGHBOURS), earlier)
    later, partner = Spans(entry - earlier, earlier).rows()
    records = rows_of(index).astype(np.int64)
    return records[partner] << 32 | records[entry[later]]


def candidates(parts: Parts, keys: Iterable[Key]) -> Pairs:
    """Each pair that shares a key, once, in order."""

    def pairs_of(key: list[Part]) -> Ints:
        index = entries(key)
        return pairs_in(index, blocks(index))

    found = each(pairs_of, [[parts[part] for part in key] for key in keys if parts.has(key)], parts.records)
    return Pairs.unpacked(distinct(np.concatenate([np.empty(0, np.int64), *found])))
