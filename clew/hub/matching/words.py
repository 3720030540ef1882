"""How alike two free texts are: the share of their words in common, with rare words counting most."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from clew.hub.matching.arrays import Flags, Floats, Hashes, Ints, Pairs, Spans, places
from clew.hub.matching.spelling import (
    Texts,
    edits,
    either_abridges,
    either_begins,
    letter_sets,
    renumbered,
    within,
)

# These bound the work on one pair. Texts with more unmatched words than this are not searched for slips.
MOST_WORDS = 40
MOST_WORD_PAIRS = 144
# Nor are texts with no word in common, unless they are short.
FEW_WORD_PAIRS = 12

# A word weighs the square of its bits of rarity. Some weight is left to a word that is everywhere, or
# a file about one company would judge names by their slips alone.
RARITY_POWER = 2
LEAST_BITS = 3.0
IMAGINED_TEXTS = 100
# A short name is often written out at length, so the text that is better covered by the other counts most.
LEAN = 0.75

SHORTEST_PART = 3
SHORTEST_MISSPELT = 4
SHORTEST_TWICE_MISSPELT = 7
SHORTEST_SURE_OF_TWO_SLIPS = 10
NEAR_CREDIT = 0.85
FAR_CREDIT = 0.6
TWO_SLIPS_CREDIT = 0.75

# A spelling this many bands rarer than one much like it is a slip for it, and no word in its own right.
SLIP_BANDS = 3
# A spelling in a higher band than this is in too many records to be a slip that was copied.
REPEATED_BAND = 2
# A word in a higher band than this is a trade or the like, and does not single out a name.
UNCOMMON_BAND = 4
# A variant has other words in up to this many places, such as a colour and a size.
MOST_SWAPPED = 2

# A word that is at most this many bands commoner than its text belongs to it and a few others.
TELLING_BANDS = 2
# Titles that have less in common than this are no variants of each other.
LEAST_QUALIFIED = 0.5
# A word with digits that is this long is taken for a model number or the like, and not for a quantity.
SHORTEST_CODE = 4

TEXT_SHIFT = np.uint64(36)


@dataclass(frozen=True)
class Likeness:
    """How the two texts of each pair compare."""

    overlap: Floats
    """From 0 to 1. A word may be misspelt or cut short."""
    variant: Flags
    """They are the same but for a word or two in place of others: `upper` for `lower`, `red` for `blue`."""
    qualified: Flags
    """They differ in stock words, such as `pro` or `space grey`. Only titles are tested for this."""
    respelt: Flags
    """They differ only in spelling."""
    misspelt: Flags
    """One is a rare spelling of the other, which is common."""


@dataclass(frozen=True)
class _Side:
    """The words of one text of each pair, a row each, and how far the other text has them."""

    pair: Ints
    row: Ints
    other: Ints
    band: Ints
    credit: Floats


class Words:
    """The distinct words of each text in a column, a row each."""

    def __init__(self, texts: pl.Series, bands: Callable[[Hashes], Ints]) -> None:
        words = (
            pl.DataFrame({"word": texts.str.split(" ").list.head(MOST_WORDS)})
            .with_row_index("text")
            .explode("word")
        )
        codes = words["word"].hash().to_numpy()
        # Rows are sorted by text and code, so that one search finds a word within a text.
        self._index, rows = np.unique(_indexed(words["text"].to_numpy(), codes), return_index=True)
        self.text: Ints = (self._index >> TEXT_SHIFT).astype(np.int32)
        self.code: Hashes = codes[rows]
        self.band = bands(self.code)
        self._word = words["word"][rows]
        self._spans = Spans.of(self.text, len(texts))
        self._length: Ints = self._word.str.len_bytes().to_numpy().astype(np.int16)
        self._numeric: Flags = self._word.str.contains(r"\d").to_numpy()
        self._letters = letter_sets(self._word)
        self._initial = self._word.str.head(1).hash().to_numpy().astype(np.uint16)
        self._squashed = texts.str.replace_all(" ", "", literal=True)
        # A short number is sought in brackets, so that 100 is not found within 1000.
        self._sought = self._word.str.replace(r"^\d{1,4}$", "<$0>")
        self._searched = self._squashed + texts.str.replace_all(r"\D*(\d+)\D*|\D+", "<$1>")
        self._letter_counts: Ints = self._squashed.str.len_bytes().to_numpy().astype(np.int16)

    def rarest(self, most: int, highest_band: int) -> Ints:
        """The rows of each text's rarest words, of those that another text has too, sorted by text."""
        rows = np.flatnonzero((self.band > 0) & (self.band <= highest_band))
        rows = rows[np.lexsort((self.band[rows], self.text[rows]))]
        return rows[places(self.text[rows]) < most]

    def compare(self, texts: Pairs, bands: Pairs, holders: int, titles: bool) -> Likeness:
        """Given the bands of the whole texts, and how many texts there are in all."""
        sides = self._side(texts.left, texts.right), self._side(texts.right, texts.left)
        self._forgive(sides, bands)
        shares = []
        for side in sides:
            bits = np.maximum(np.log2(holders + IMAGINED_TEXTS) - side.band, LEAST_BITS)
            weight = bits**RARITY_POWER
            shares.append(np.bincount(side.pair, weight * side.credit) / np.bincount(side.pair, weight))
        by_words = np.maximum(*shares) ** LEAN * np.minimum(*shares) ** (1 - LEAN)
        slips = self._slips(texts)
        letters = np.maximum(self._letter_counts[texts.left], self._letter_counts[texts.right])
        long = letters >= SHORTEST_TWICE_MISSPELT
        by_letters = np.select(
            [(slips <= 1) & long, (slips <= 2) & (letters >= SHORTEST_SURE_OF_TWO_SLIPS)],
            [NEAR_CREDIT, TWO_SLIPS_CREDIT],
        )
        variant = self._swapped(sides, slips)
        lacked = sum(np.bincount(side.pair, side.credit == 0) for side in sides)
        overlap = np.maximum(by_words, by_letters)
        return Likeness(
            overlap=overlap,
            variant=variant,
            qualified=self._qualified(sides, bands, overlap > LEAST_QUALIFIED) if titles else variant,
            respelt=~variant & ((lacked == 0) | (slips <= 2)),
            misspelt=~variant & _one_is_rare(bands) & (letters >= SHORTEST_MISSPELT) & (slips <= 1 + long),
        )

    def numbers(self, texts: Pairs) -> tuple[Ints, Ints]:
        """Of words with digits: how many of the two texts have one of their own, and the longest shared."""
        with_own, longest = np.zeros(len(texts), np.int8), np.zeros(len(texts), np.int16)
        for mine, theirs in ((texts.left, texts.right), (texts.right, texts.left)):
            pair, row = self._spans[mine].rows()
            pair, row = pair[self._numeric[row]], row[self._numeric[row]]
            found = self._has(theirs[pair], row) | self._has_respaced(theirs[pair], row)
            with_own[pair[~found]] += 1
            np.maximum.at(longest, pair[found], self._length[row[found]])
        return with_own, longest

    def _slips(self, texts: Pairs) -> Ints:
        """In how many letters two texts differ, wherever their spaces are. Counting stops at 3."""
        sizes = texts.through(self._letter_counts)
        close = np.flatnonzero(np.abs(sizes.left - sizes.right) <= 2)
        left, right = (Texts.at(self._squashed, side[close]) for side in (texts.left, texts.right))
        slips = np.full(len(texts), 3)
        slips[close] = edits(left, right, most=2)
        alike = np.flatnonzero((slips[close] > 0) & (slips[close] < 3))
        slips[close[alike[renumbered(left[alike], right[alike])]]] = 3
        return slips

    def _swapped(self, sides: tuple[_Side, _Side], slips: Ints) -> Flags:
        """Whether each text has a word or two that the other lacks, and that no slip explains."""
        own, numbered, meant, bands = [], [], [], []
        for side in sides:
            lacked = side.credit == 0
            own.append(np.bincount(side.pair, lacked))
            numbered.append(np.bincount(side.pair, lacked & self._numeric[side.row]))
            # Other texts have the word too, or it is a label such as the size M.
            known = (side.band > 0) | (self._length[side.row] < SHORTEST_PART)
            meant.append(np.bincount(side.pair, lacked & known))
            bands.append(np.bincount(side.pair, lacked * side.band).astype(np.int32))
        few = (own[0] == own[1]) & (own[0] > 0) & (own[0] <= MOST_SWAPPED)
        rest = np.bincount(sides[0].pair, sides[0].credit)
        # Two slips make Palmer into Parker, so they need a far rarer spelling or more to go by.
        telling = np.bincount(sides[0].pair, sides[0].credit * (sides[0].band <= UNCOMMON_BAND)) > 0
        rare = _one_is_rare(Pairs(*bands))
        forgiven = np.where(rare | telling | (rest > 1), 2, 1)
        slipped = (slips <= forgiven) & (rare | (np.minimum(*meant) == 0))
        # Numbers that differ are weighed on their own.
        swapped: Flags = few & (rest > 0) & (np.maximum(*numbered) == 0) & ~slipped
        return swapped

    def _qualified(self, sides: tuple[_Side, _Side], bands: Pairs, alike: Flags) -> Flags:
        """Whether two texts differ only in words that others have too, and no shared word outweighs those.

        A rare model number outweighs any, and another rare word outweighs a whole rewording.
        """
        if not alike.any():
            return alike
        own, settled, rare = [], ~alike, np.zeros(len(alike), bool)
        for side, band in zip(sides, (bands.left, bands.right), strict=True):
            words = np.flatnonzero(alike[side.pair])
            pair, row, lacked = side.pair[words], side.row[words], side.credit[words] == 0
            commoner, length = side.band[words].astype(np.int8) - band[pair], self._length[row]
            telling = ~lacked & (commoner <= TELLING_BANDS)
            code = telling & self._numeric[row] & (length >= SHORTEST_CODE)
            settled[pair[code | lacked & (commoner <= 0) & (length >= SHORTEST_PART)]] = True
            rare[pair[telling]] = True
            own.append(np.bincount(pair, lacked, len(alike)))
        most = np.maximum(*own)
        shared = np.bincount(sides[0].pair, sides[0].credit) > 0
        qualified: Flags = (most > 0) & shared & ~settled & ((most <= MOST_SWAPPED) | ~rare)
        return qualified

    def _side(self, mine: Ints, theirs: Ints) -> _Side:
        pair, row = self._spans[mine].rows()
        return _Side(pair, row, theirs[pair], self.band[row], self._has(theirs[pair], row).astype(float))

    def _has(self, texts: Ints, rows: Ints) -> Flags:
        sought = _indexed(texts, self.code[rows])
        found: Flags = self._index.take(np.searchsorted(self._index, sought), mode="clip") == sought
        return found

    def _has_respaced(self, texts: Ints, rows: Ints) -> Flags:
        """Whether each word is in a text whose spaces fall elsewhere, as `x200b` is in `x 200 b`."""
        found: Flags = self._length[rows] + self._numeric[rows] > SHORTEST_PART
        found[found] = within(self._sought[rows[found]], self._searched[texts[found]])
        return found

    def _forgive(self, sides: tuple[_Side, _Side], bands: Pairs) -> None:
        """Credits words that differ by a slip or a space. A slip weighs as the word that was meant."""
        pairs = len(bands)
        sizes = [np.bincount(side.pair) for side in sides]
        hopeful = (np.bincount(sides[0].pair, sides[0].credit) > 0) | (sizes[0] * sizes[1] <= FEW_WORD_PAIRS)
        missed = [np.flatnonzero((side.credit == 0) & hopeful[side.pair]) for side in sides]
        mine, theirs = (Spans.of(side.pair[lost], pairs) for side, lost in zip(sides, missed, strict=True))
        short = np.flatnonzero(mine.size.astype(np.int32) * theirs.size <= MOST_WORD_PAIRS)
        _, left, right = mine[short].cross(theirs[short])
        left, right = missed[0][left], missed[1][right]
        rows = Pairs(sides[0].row[left], sides[1].row[right])
        near, credit = self._near(rows, bands[sides[0].pair[left]])
        commoner = np.maximum(sides[0].band[left[near]], sides[1].band[right[near]])
        for side, lost in zip(sides, missed, strict=True):
            side.credit[lost] = NEAR_CREDIT * self._has_respaced(side.other[lost], side.row[lost])
        pieces = (
            left[self._pieces(rows.left, rows.right, sides[1].credit[right])],
            right[self._pieces(rows.right, rows.left, sides[0].credit[left])],
        )
        for side, piece, slips in zip(sides, pieces, (left[near], right[near]), strict=True):
            side.credit[piece] = NEAR_CREDIT
            np.maximum.at(side.credit, slips, credit)
            np.maximum.at(side.band, slips, commoner)

    def _pieces(self, rows: Ints, wholes: Ints, credit: Floats) -> Ints:
        """The words that are too short to seek, but could be cut from a credited one: `mm` from `16mm`."""
        if not len(found := np.flatnonzero(credit)):
            return found
        rows, wholes = rows[found], wholes[found]
        short = (self._length[rows] == SHORTEST_PART - 1) | (self._length[rows] == 1) & self._numeric[rows]
        pieces: Ints = found[short & (self._letters[rows] & ~self._letters[wholes] == 0)]
        return pieces

    def _near(self, rows: Pairs, texts: Pairs) -> tuple[Ints, Floats]:
        """The pairs of words that are misspelt or abridged, with their credit, given their texts' bands."""
        letters, initials = rows.through(self._letters), rows.through(self._initial)
        own = np.bitwise_count(letters.left & ~letters.right), np.bitwise_count(letters.right & ~letters.left)
        hopeful: Ints = np.flatnonzero(
            (np.maximum(*own) <= 2) | (np.minimum(*own) == 0) & (initials.left == initials.right)
        )
        lengths = rows[hopeful].through(self._length)
        shorter, longer = np.minimum(lengths.left, lengths.right), np.maximum(lengths.left, lengths.right)
        long_enough = (shorter >= SHORTEST_PART) & (longer >= SHORTEST_MISSPELT)
        hopeful, longer = hopeful[long_enough], longer[long_enough]
        rows = rows[hopeful]
        left, right = Texts.at(self._word, rows.left), Texts.at(self._word, rows.right)
        slips = edits(left, right, most=2)
        wordy = ~(self._numeric[rows.left] | self._numeric[rows.right])
        initials, bands, texts = rows.through(self._initial), rows.through(self.band), texts[hopeful]
        abridged = (initials.left == initials.right) & wordy & either_abridges(left, right)
        # A short name on its own has so few possible slips that each of them recurs.
        longer_text = self._spans.size[self.text[rows.left]] + self._spans.size[self.text[rows.right]] > 2
        repeated = longer_text & (np.minimum(bands.left, bands.right) > REPEATED_BAND)
        established = (bands.left > texts.left) & (bands.right > texts.right) | repeated
        credit = np.select(
            [
                either_begins(Texts.at(self._sought, rows.left), Texts.at(self._sought, rows.right)),
                # Both stand in other texts or in many copies, and about as often, as Hill and Hall do.
                established & ~_one_is_rare(bands),
                (slips == 1) & wordy,
                abridged | (slips <= 2) & (longer >= SHORTEST_TWICE_MISSPELT),
            ],
            [NEAR_CREDIT, 0, NEAR_CREDIT, FAR_CREDIT],
        )
        return hopeful[credit > 0], credit[credit > 0]


def _one_is_rare(bands: Pairs) -> Flags:
    apart: Flags = np.abs(bands.left.astype(np.int8) - bands.right.astype(np.int8)) >= SLIP_BANDS
    return apart


def _indexed(texts: Ints, codes: Hashes) -> Hashes:
    return texts.astype(np.uint64) << TEXT_SHIFT | codes >> (np.uint64(64) - TEXT_SHIFT)
