"""How two values of one type are given a level of its scale.

A grader is asked only about values that differ. It returns a level for each, as `scales` numbers them.
"""

from collections.abc import Callable
from functools import cache

import numpy as np
import polars as pl
from rapidfuzz import fuzz
from rapidfuzz.distance import JaroWinkler

from clew.clean.kernels import TEXT
from clew.hub.matching.arrays import Flags, Floats, Ints
from clew.hub.matching.encoding import LOCAL_DIGITS
from clew.hub.matching.spelling import (
    Texts,
    common_start,
    edits,
    either_begins,
    hashed_both,
    lengths,
    measure,
    renumbered,
    slip_apart,
)
from clew.hub.rows import among

Grader = Callable[[Texts, Texts], Ints]

EARTH_RADIUS_METRES = 6_371_000
ALIKE = 0.84  # Jaro-Winkler: Mohamed and Muhammed are alike, Mark and Mike are not.
SAME_ROAD = 82  # On rapidfuzz's scale of 100.
_HOUSE_NUMBER = TEXT.str.extract(r"(?-u)\b\d+\b", 0).hash()
_DIGITS = tuple("0123456789")
_NO_NUMBER = np.uint64(pl.Series([None], dtype=pl.String).hash().item())
_DATE_PLACES = np.array([[1000, 100, 10, 1, 0, 0, 0, 0, 0, 0], [0] * 5 + [10, 1, 0, 0, 0], [0] * 8 + [10, 1]])


def given_name(left: Texts, right: Texts) -> Ints:
    shorter, longer = lengths(left, right)
    begins = common_start(left, right) == shorter
    likeness = measure(left, right, JaroWinkler.similarity)
    slip = _where(likeness > 0.6, slip_apart, left, right) & (longer > 2)
    nickname = among(left.each(hash) ^ right.each(hash), _nicknames())
    initial = begins & (shorter <= 2)
    level = _first(nickname | begins & ~initial & ~slip, slip, initial, likeness >= ALIKE)
    return np.where(_where(level < 5, _numbered, left, right), 5, level)


def family_name(left: Texts, right: Texts) -> Ints:
    likeness = measure(left, right, JaroWinkler.similarity)
    slip = _where(likeness > 0.6, slip_apart, left, right) & (lengths(left, right)[1] > 2)
    spaced = (left.each(str.find, " ") >= 0) | (right.each(str.find, " ") >= 0)
    part = _where(spaced, _share_a_word, left, right) | either_begins(left, right)
    level = _first(slip, part, likeness >= ALIKE)
    return np.where(_where(level < 4, _numbered, left, right), 4, level)


def exact(left: Texts, right: Texts) -> Ints:
    return np.ones(len(left), np.int8)


def label(left: Texts, right: Texts) -> Ints:
    """Categories and place names: a slip in a word is forgiven, but not one in a number or a short code."""
    slip = _where(lengths(left, right)[0] > 3, slip_apart, left, right)
    return _first(slip & ~_where(slip, _with_digits, left, right))


def code(left: Texts, right: Texts) -> Ints:
    """Codes that differ only at the end were most likely issued one after the other."""
    shorter, longer = lengths(left, right)
    in_sequence = (shorter == longer) & (common_start(left, right) == longer - 1)
    return _first((edits(left, right) <= 1) & (shorter > 4) & ~in_sequence)


def postcode(left: Texts, right: Texts) -> Ints:
    extended = either_begins(left, right) & (lengths(left, right)[0] >= 5)
    return np.where(extended, 0, np.where(edits(left, right) <= 1, 1, 3))


def email(left: Texts, right: Texts) -> Ints:
    slip = edits(left, right, most=2) <= 1 + (lengths(left, right)[0] > 20)
    return _first(slip & ~_where(slip, renumbered, left, right), _one_mailbox(left, right))


def phone(left: Texts, right: Texts) -> Ints:
    """Numbers are compared from their ends, as far as the shorter goes after any trunk prefix."""
    mine, theirs = (np.strings.lstrip(np.array(side.strings), "0") for side in (left, right))
    shorter = np.minimum(np.strings.str_len(mine), np.strings.str_len(theirs))
    start = -np.maximum(shorter, LOCAL_DIGITS - 1)
    tail, other_tail = (Texts.of(np.strings.slice(side, start, None).tolist()) for side in (mine, theirs))
    slips = edits(tail, other_tail)
    return np.where((slips == 0) & (shorter > LOCAL_DIGITS + 1), 0, _first(slips == 0, slips == 1))


def date(left: Texts, right: Texts) -> Ints:
    (year, month, day), (other_year, other_month, other_day) = _date_parts(left), _date_parts(right)
    whole = (day > 0) & (other_day > 0)
    years = np.abs(year - other_year)
    swapped = (years == 0) & (month == other_day) & (day == other_month)
    one_part = (years > 0).astype(int) + (month != other_month) + (day != other_day) == 1
    slip = whole & (swapped | one_part & ((years <= 1) | _where(one_part, _one_edit, left, right)))
    return _first(either_begins(left, right), slip, years <= 1)


def number(left: Texts, right: Texts) -> Ints:
    mine, theirs = (side.column().cast(pl.Float64, strict=False).to_numpy() for side in (left, right))
    with np.errstate(all="ignore"):
        gap = np.abs(mine - theirs) / np.maximum(np.abs(mine), np.abs(theirs))
    return _first(gap <= 0.05, gap <= 0.3)


def coordinates(left: Texts, right: Texts) -> Ints:
    (north, east), (other_north, other_east) = (np.radians(degrees(side.column())) for side in (left, right))
    across = ((east - other_east + np.pi) % (2 * np.pi) - np.pi) * np.cos((north + other_north) / 2)
    metres = EARTH_RADIUS_METRES * np.hypot(north - other_north, across)
    return _first(metres <= 30, metres <= 150, metres <= 1_000, metres <= 10_000) - 1


def street(left: Texts, right: Texts) -> Ints:
    """The house number must agree, and the rest may be misspelt or have words left out."""
    house, other_house = hashed_both(left, right, _HOUSE_NUMBER)
    unnumbered = (house == _NO_NUMBER) | (other_house == _NO_NUMBER)
    one_house = (house == other_house) & ~unnumbered
    spelt_alike = measure(left, right, fuzz.ratio) >= SAME_ROAD
    alike = spelt_alike | _where((one_house | unnumbered) & ~spelt_alike, _one_road, left, right)
    return np.where(alike, np.where(one_house | unnumbered & spelt_alike, 1, 2), 5)


def degrees(keys: pl.Series) -> Floats:
    """Latitudes, then longitudes. Not a number where a key is not a coordinate."""
    parts = keys.str.split_exact(",", 1).struct.unnest()
    numbers = parts.cast(pl.Float64, strict=False).to_numpy().T
    return np.where(np.abs(numbers) <= 360, numbers, np.nan)


def _first(*conditions: Flags) -> Ints:
    """The level, from 1, of the first condition that holds, or the one after them all."""
    level = np.full(len(conditions[0]), len(conditions) + 1, np.int8)
    for place in range(len(conditions), 0, -1):
        level[conditions[place - 1]] = place
    return level


def _where(hopeful: Flags, test: Callable[[Texts, Texts], Flags], left: Texts, right: Texts) -> Flags:
    """Runs a costly test on the hopeful pairs alone."""
    passed = np.zeros(len(left), bool)
    if len(rows := hopeful.nonzero()[0]):
        passed[rows] = test(left[rows], right[rows])
    return passed


def _numbered(left: Texts, right: Texts) -> Flags:
    """Whether both end in a number, as `Guest 1` and `Guest 2` do."""
    numbered: Flags = (left.each(str.endswith, _DIGITS) & right.each(str.endswith, _DIGITS)) > 0
    return numbered


def _with_digits(left: Texts, right: Texts) -> Flags:
    return left.column().str.contains(r"\d").to_numpy()


def _one_edit(left: Texts, right: Texts) -> Flags:
    return edits(left, right) <= 1


def _share_a_word(left: Texts, right: Texts) -> Flags:
    mine, theirs = (side.column().str.extract_all(r"\w{4,}") for side in (left, right))
    return (mine.list.set_intersection(theirs).list.len() > 0).to_numpy()


def _one_mailbox(left: Texts, right: Texts) -> Flags:
    at = left.each(str.find, "@")
    alike: Flags = (at >= 0) & (common_start(left, right) > at)
    return alike


def _one_road(left: Texts, right: Texts) -> Flags:
    return measure(left, right, fuzz.token_set_ratio) >= SAME_ROAD


def _date_parts(keys: Texts) -> Ints:
    """Year, month and day, with 0 for a part that is not given."""
    signs = np.array(keys.strings, "U10").view(np.int32).reshape(-1, 10)
    parts: Ints = _DATE_PLACES @ np.maximum(signs - ord("0"), 0).T
    return parts


@cache
def _nicknames() -> Ints:
    """A hash of each name with each of its nicknames, which is the same either way round."""
    from nicknames import NickNamer

    known = [(name, short) for name, shorts in NickNamer().nickname_lookup.items() for short in shorts]
    names, shorts = (Texts.of(list(side)).each(hash) for side in zip(*known, strict=True))
    return np.sort(names ^ shorts)
