"""How alike two free texts are: the share of their words that they have in common, rare words counting most."""

from collections.abc import Callable

import numpy as np
import polars as pl
from rapidfuzz import process
from rapidfuzz.distance import OSA

from clew.hub.matching.arrays import Flags, Floats, Hashes, Ints, Pairs, Spans, places

MOST_WORDS = 40
# A word of this many letters may be misspelt or abbreviated and still be recognised.
SHORTEST_RECOGNISED = 4
FAR_CREDIT = 0.6
NEAR_CREDIT = 0.85


class Words:
    """The distinct words of each text in a column, a row each."""

    def __init__(self, texts: pl.Series, bands: Callable[[Hashes], Ints]) -> None:
        words = (
            pl.DataFrame({"word": texts.str.split(" ").list.head(MOST_WORDS)})
            .with_row_index("text")
            .explode("word")
            .drop_nulls()
            .with_columns(code=pl.col("word").hash())
            .unique(["text", "code"])
            .sort("text", "code")
        )
        self.text: Ints = words["text"].to_numpy().astype(np.int32)
        self.word = words["word"]
        self.code: Hashes = words["code"].to_numpy()
        self.band = bands(self.code)
        self.spans = Spans.of(self.text, len(texts))
        self.length: Ints = self.word.str.len_bytes().to_numpy().astype(np.int16)
        self.numeric: Flags = self.word.str.contains(r"\d").to_numpy()
        self.squashed = texts.str.replace_all(" ", "", literal=True)
        self._letters = _letter_sets(self.word)
        self._initial = self.word.str.head(1).hash().to_numpy().astype(np.uint16)
        # Rising, because rows are sorted by text and code: a search finds a word within one text.
        self._index = self.text.astype(np.uint64) << np.uint64(36) | self.code >> np.uint64(28)

    def rarest(self, most: int, highest_band: int) -> Ints:
        """The rows of each text's rarest words, of those that another text has too, sorted by text."""
        rows = np.flatnonzero((self.band > 0) & (self.band <= highest_band))
        rows = rows[np.lexsort((self.band[rows], self.text[rows]))]
        return rows[places(self.text[rows]) < most]

    def overlap(self, texts: Pairs, holders: int, *, forgiving: bool) -> Floats:
        """The cosine of two texts' weighted words. If forgiving, a word may be misspelt or cut short."""
        weight = (
            np.maximum(np.log2(holders + SMOOTHING) - np.log2(2.0 ** np.arange(32) + FLOOR), LEAST) ** POWER
        )
        sides = [self._found(texts.left, texts.right), self._found(texts.right, texts.left)]
        bands = [self.band[row] for _, row, _ in sides]
        if forgiving:
            self._forgive(texts, sides, bands)
        shares = [
            np.bincount(pair, weight[band] * credit, len(texts)) / np.bincount(pair, weight[band], len(texts))
            for (pair, _, credit), band in zip(sides, bands, strict=True)
        ]
        return np.maximum(*shares) ** LEAN * np.minimum(*shares) ** (1 - LEAN)

    def numbers(self, texts: Pairs) -> tuple[Ints, Ints]:
        """Of the words with digits: how many of the two texts have one of their own, and the longest shared."""
        own, longest = np.zeros(len(texts), np.int8), np.zeros(len(texts), np.int16)
        for mine, theirs in ((texts.left, texts.right), (texts.right, texts.left)):
            pair, row = self.spans[mine].rows()
            pair, row = pair[self.numeric[row]], row[self.numeric[row]]
            found = self._has(theirs[pair], row) | self._within(theirs[pair], row)
            own[pair[~found]] += 1
            np.maximum.at(longest, pair[found], self.length[row[found]])
        return own, longest

    def _found(self, mine: Ints, theirs: Ints) -> tuple[Ints, Ints, Floats]:
        """Each of my words, as (pair, row, credit), with full credit if their text has it."""
        pair, row = self.spans[mine].rows()
        return pair, row, self._has(theirs[pair], row).astype(np.float64)

    def _has(self, texts: Ints, rows: Ints) -> Flags:
        sought = texts.astype(np.uint64) << np.uint64(36) | self.code[rows] >> np.uint64(28)
        found: Flags = self._index.take(np.searchsorted(self._index, sought), mode="clip") == sought
        return found

    def _within(self, texts: Ints, rows: Ints) -> Flags:
        """Whether each word is in a text whose spaces fall elsewhere, as `x200b` is in `x 200 b`."""
        within = self.squashed[texts].str.contains(self.word[rows], literal=True).to_numpy()
        found: Flags = within & (self.length[rows] + self.numeric[rows] >= SHORTEST_RECOGNISED)
        return found

    def _forgive(self, texts: Pairs, sides: list[tuple[Ints, Ints, Floats]], bands: list[Ints]) -> None:
        """Gives credit to words that differ by a slip or a space, and weighs a slip as the word it is for."""
        missed = [np.flatnonzero(credit == 0) for _, _, credit in sides]
        spans = [Spans.of(pair[lost], len(texts)) for (pair, _, _), lost in zip(sides, missed, strict=True)]
        _, left, right = spans[0].cross(spans[1])
        left, right = missed[0][left], missed[1][right]
        near, earned = self._near(Pairs(sides[0][1][left], sides[1][1][right]))
        commoner = np.maximum(bands[0][left[near]], bands[1][right[near]])
        for (pair, row, credit), band, lost, slips, theirs in zip(
            sides, bands, missed, (left[near], right[near]), (texts.right, texts.left), strict=True
        ):
            lost = lost[self.length[row[lost]] >= SHORTEST_RECOGNISED - 1]
            credit[lost[self._within(theirs[pair[lost]], row[lost])]] = NEAR_CREDIT
            np.maximum.at(credit, slips, earned)
            np.maximum.at(band, slips, commoner)

    def _near(self, rows: Pairs) -> tuple[Ints, Floats]:
        """Which pairs of words are a slip apart, or a word and its beginning."""
        mine, theirs = self._letters[rows.left], self._letters[rows.right]
        only_mine, only_theirs = np.bitwise_count(mine & ~theirs), np.bitwise_count(theirs & ~mine)
        hopeful = np.flatnonzero(
            (np.maximum(only_mine, only_theirs) <= 2)
            | (np.minimum(only_mine, only_theirs) == 0)
            & (self._initial[rows.left] == self._initial[rows.right])
        )
        rows = rows[hopeful]
        left, right = self.word[rows.left], self.word[rows.right]
        longer = np.maximum(self.length[rows.left], self.length[rows.right])
        shorter = np.minimum(self.length[rows.left], self.length[rows.right])
        slips = process.cpdist(left.to_list(), right.to_list(), scorer=OSA.distance)
        lettered = ~(self.numeric[rows.left] | self.numeric[rows.right])
        cut_short = (left.str.starts_with(right) | right.str.starts_with(left)).to_numpy() & (shorter >= 3)
        credit = np.select(
            [longer < SHORTEST_RECOGNISED, cut_short | lettered & (slips == 1), (slips <= 2) & (longer >= 7)],
            [0, NEAR_CREDIT, FAR_CREDIT],
        )
        return hopeful[credit > 0], credit[credit > 0]


def _letter_sets(words: pl.Series) -> Ints:
    """A bit for each letter that a word has, which rules out most pairs of words at no cost."""
    letters = np.frombuffer(words.str.join("").item().encode(), np.uint8)
    lengths = words.str.len_bytes().to_numpy().astype(np.int64)
    bits = np.append(np.uint32(1) << (letters & 31), np.uint32(0))
    sets: Ints = np.bitwise_or.reduceat(bits, np.cumsum(lengths) - lengths)
    return sets


SMOOTHING = 100
POWER = 2
LEAST = 3.5
FLOOR = 0
LEAN = 0.75
