"""Which given names, though a slip apart, are two names: Julio and Julia, Mark and Mary."""

from string import ascii_lowercase

import numpy as np

from clew.clean.kernels import TEXT
from clew.hub.matching.arrays import Flags, Pairs
from clew.hub.matching.encoding import Column
from clew.hub.matching.spelling import Texts, common_start, hashed_both, lengths, slip_apart
from clew.hub.matching.words import SLIP_BANDS

# A name in this band has more holders than one person is likely to have records.
ESTABLISHED_BAND = 4
# Sara and Sarah, Philip and Phillip, Martin and Martyn are each one name.
_SOUND = (
    TEXT.str.replace_many({"y": "i", "h": ""})
    .str.replace_many({letter * 2: letter for letter in ascii_lowercase})
    .hash()
)


def two_names(given: Column, names: Pairs, genders_differ: Flags) -> Flags:
    """Whether both rows' spellings are meant. One that is far rarer than the other is taken for a slip."""
    bands = names.through(given.band)
    peers = np.abs(bands.left.astype(np.int8) - bands.right.astype(np.int8)) < SLIP_BANDS
    established = np.minimum(bands.left, bands.right) >= ESTABLISHED_BAND
    two: Flags = peers | established
    if len(rows := np.flatnonzero(two)):
        left, right = Texts.at(given.text, names.left[rows]), Texts.at(given.text, names.right[rows])
        two[rows] = _unlike(left, right, (peers & (established | genders_differ))[rows])
    return two


def _unlike(left: Texts, right: Texts, both_meant: Flags) -> Flags:
    two: Flags = both_meant | _his_and_hers(left, right)
    if len(rows := np.flatnonzero(two)):
        mine, theirs = hashed_both(left[rows], right[rows], _SOUND)
        two[rows] = slip_apart(left[rows], right[rows]) & (mine != theirs)
    return two


def _his_and_hers(left: Texts, right: Texts) -> Flags:
    """Whether one has a final `a` in place of the other's `o`, or added to it."""
    shorter, longer = lengths(left, right)
    hers = sum((side.length == longer) * side.each(str.endswith, "a") for side in (left, right)) > 0
    his = (shorter < longer) | (left.each(str.endswith, "o") | right.each(str.endswith, "o") > 0)
    paired: Flags = hers & his & (common_start(left, right) == longer - 1) & (shorter > 2)
    return paired
