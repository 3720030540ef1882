"""How two values of one type are given a level of its scale.

A grader is asked only about values that differ. It returns a level for each, as `scales` numbers them.
"""

from collections.abc import Callable
from functools import cache

import numpy as np
import polars as pl
from rapidfuzz import fuzz
from rapidfuzz.distance import JaroWinkler

from clew.hub.matching.arrays import Flags, Floats, Ints
from clew.hub.matching.encoding import LOCAL_DIGITS
from clew.hub.matching.spelling import edits, either_begins, lengths, measure, renumbered, slip_apart

Grader = Callable[[pl.Series, pl.Series], Ints]

EARTH_RADIUS_METRES = 6_371_000
ALIKE = 0.84  # Jaro-Winkler: Mohamed and Muhammed are alike, Mark and Mike are not.
SAME_ROAD = 82  # On rapidfuzz's scale of 100.


def given_name(left: pl.Series, right: pl.Series) -> Ints:
    shorter, longer = lengths(left, right)
    begins = either_begins(left, right)
    likeness = measure(left, right, JaroWinkler.similarity)
    slip = _where(likeness > 0.6, slip_apart, left, right) & (longer > 2)
    nickname = pl.Series(left.hash().to_numpy() ^ right.hash().to_numpy()).is_in(_nicknames()).to_numpy()
    initial = begins & (shorter <= 2)
    level = _first(nickname | begins & ~initial & ~slip, slip, initial, likeness >= ALIKE)
    return np.where(_numbered(left, right), 5, level)


def family_name(left: pl.Series, right: pl.Series) -> Ints:
    likeness = measure(left, right, JaroWinkler.similarity)
    slip = _where(likeness > 0.6, slip_apart, left, right) & (lengths(left, right)[1] > 2)
    spaced = (left.str.contains(" ", literal=True) | right.str.contains(" ", literal=True)).to_numpy()
    part = _where(spaced, _share_a_word, left, right) | either_begins(left, right)
    return np.where(_numbered(left, right), 4, _first(slip, part, likeness >= ALIKE))


def exact(left: pl.Series, right: pl.Series) -> Ints:
    return np.ones(len(left), np.int8)


def label(left: pl.Series, right: pl.Series) -> Ints:
    """Categories and place names: a slip in a word is forgiven, but not one in a number or a short code."""
    wordy = (lengths(left, right)[0] > 3) & ~left.str.contains(r"\d").to_numpy()
    return _first(_where(wordy, slip_apart, left, right))


def code(left: pl.Series, right: pl.Series) -> Ints:
    """Codes that differ only at the end were most likely issued one after the other."""
    in_sequence = (left.str.head(-1) == right.str.head(-1)).to_numpy()
    return _first((edits(left, right) <= 1) & (lengths(left, right)[0] > 4) & ~in_sequence)


def postcode(left: pl.Series, right: pl.Series) -> Ints:
    extended = either_begins(left, right) & (lengths(left, right)[0] >= 5)
    return np.where(extended, 0, np.where(edits(left, right) <= 1, 1, 3))


def email(left: pl.Series, right: pl.Series) -> Ints:
    slip = edits(left, right, most=2) <= 1 + (lengths(left, right)[0] > 20)
    return _first(slip & ~_where(slip, renumbered, left, right), _one_mailbox(left, right))


def phone(left: pl.Series, right: pl.Series) -> Ints:
    """Numbers are compared from their ends, as far as the shorter goes after any trunk prefix."""
    left, right = left.str.strip_chars_start("0"), right.str.strip_chars_start("0")
    shorter = lengths(left, right)[0]
    digits = pl.Series(np.maximum(shorter, LOCAL_DIGITS - 1))
    slips = edits(left.str.tail(digits), right.str.tail(digits))
    return np.where((slips == 0) & (shorter > LOCAL_DIGITS + 1), 0, _first(slips == 0, slips == 1))


def date(left: pl.Series, right: pl.Series) -> Ints:
    (year, month, day), (other_year, other_month, other_day) = _date_parts(left), _date_parts(right)
    whole = (day > 0) & (other_day > 0)
    years = np.abs(year - other_year)
    swapped = (years == 0) & (month == other_day) & (day == other_month)
    one_part = (years > 0).astype(int) + (month != other_month) + (day != other_day) == 1
    slip = whole & (swapped | one_part & ((years <= 1) | _where(one_part, _one_edit, left, right)))
    return _first(either_begins(left, right), slip, years <= 1)


def number(left: pl.Series, right: pl.Series) -> Ints:
    mine, theirs = (side.cast(pl.Float64, strict=False).to_numpy() for side in (left, right))
    with np.errstate(all="ignore"):
        gap = np.abs(mine - theirs) / np.maximum(np.abs(mine), np.abs(theirs))
    return _first(gap <= 0.05, gap <= 0.3)


def coordinates(left: pl.Series, right: pl.Series) -> Ints:
    (north, east), (other_north, other_east) = np.radians(degrees(left)), np.radians(degrees(right))
    across = ((east - other_east + np.pi) % (2 * np.pi) - np.pi) * np.cos((north + other_north) / 2)
    metres = EARTH_RADIUS_METRES * np.hypot(north - other_north, across)
    return _first(metres <= 30, metres <= 150, metres <= 1_000, metres <= 10_000) - 1


def street(left: pl.Series, right: pl.Series) -> Ints:
    """The house number must agree, and the rest may be misspelt or have words left out."""
    house, other_house = house_number(left), house_number(right)
    one_house = (house == other_house).fill_null(False).to_numpy()
    unnumbered = (house.is_null() | other_house.is_null()).to_numpy()
    spelt_alike = measure(left, right, fuzz.ratio) >= SAME_ROAD
    alike = spelt_alike | _where((one_house | unnumbered) & ~spelt_alike, _one_road, left, right)
    return np.where(alike, np.where(one_house | unnumbered & spelt_alike, 1, 2), 5)


def house_number(streets: pl.Series) -> pl.Series:
    return streets.str.extract(r"\b\d+\b", 0)


def degrees(keys: pl.Series) -> Floats:
    """Latitudes, then longitudes. Not a number where a key is not a coordinate."""
    parts = keys.str.split_exact(",", 1).struct.unnest()
    numbers = parts.cast(pl.Float64, strict=False).to_numpy().T
    return np.where(np.abs(numbers) <= 360, numbers, np.nan)


def _first(*conditions: Flags) -> Ints:
    """The level, from 1, of the first condition that holds, or the one after them all."""
    return np.select(conditions, range(1, len(conditions) + 1), len(conditions) + 1)


def _where(
    hopeful: Flags, test: Callable[[pl.Series, pl.Series], Flags], left: pl.Series, right: pl.Series
) -> Flags:
    """Runs a costly test on the hopeful pairs alone."""
    passed = np.zeros(len(left), bool)
    if len(rows := np.flatnonzero(hopeful)):
        passed[rows] = test(left[rows], right[rows])
    return passed


def _numbered(left: pl.Series, right: pl.Series) -> Flags:
    """Whether both end in a number, as `Guest 1` and `Guest 2` do."""
    return (left.str.contains(r"\d$") & right.str.contains(r"\d$")).to_numpy()


def _one_edit(left: pl.Series, right: pl.Series) -> Flags:
    return edits(left, right) <= 1


def _share_a_word(left: pl.Series, right: pl.Series) -> Flags:
    mine, theirs = (side.str.extract_all(r"\w{4,}") for side in (left, right))
    return (mine.list.set_intersection(theirs).list.len() > 0).to_numpy()


def _one_mailbox(left: pl.Series, right: pl.Series) -> Flags:
    through_at = left.str.find("@", literal=True).fill_null(left.str.len_chars()) + 1
    return (left.str.head(through_at) == right.str.head(through_at)).to_numpy()


def _one_road(left: pl.Series, right: pl.Series) -> Flags:
    return measure(left, right, fuzz.token_set_ratio) >= SAME_ROAD


def _date_parts(keys: pl.Series) -> list[Ints]:
    """Year, month and day, with 0 for a part that is not given."""
    parts = (keys.str.slice(start, length) for start, length in ((0, 4), (5, 2), (8, 2)))
    return [part.cast(pl.Int16, strict=False).fill_null(0).to_numpy() for part in parts]


@cache
def _nicknames() -> pl.Series:
    """A hash of each name with each of its nicknames, which is the same either way round."""
    from nicknames import NickNamer

    known = [(name, short) for name, shorts in NickNamer().nickname_lookup.items() for short in shorts]
    names, shorts = (pl.Series(side).hash().to_numpy() for side in zip(*known, strict=True))
    return pl.Series(names ^ shorts).implode()
