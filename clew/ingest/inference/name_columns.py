"""Finds people's names that no list knows: by the email addresses beside them, or by how they spread."""

from collections.abc import Sequence

import polars as pl

from clew.clean import fold
from clew.ingest.inference.profiles import Column

_IN_EMAILS = 0.3  # Many addresses hold only an initial, or nothing of the name.
_FEWEST_EMAILS = 3
_MOSTLY = 0.7
_PART = r"^[^ ]+(?: [^ ]+)?$"
_UNSPACED_NAME = r"^[\p{Han}\p{Hangul}]{2}[\p{Han}\p{Hangul}\p{Hiragana}]{0,3}$"


def names_by_email(columns: Sequence[Column], email: Column) -> dict[Column, str]:
    """The columns whose words turn up before the @ of their own row's email address."""
    mailbox = fold(_sampled(email).str.extract("^([^@]+)@")).str.replace_all(" ", "", literal=True)
    if mailbox.count() < _FEWEST_EMAILS:
        return {}
    shares = {column: _share_within(column, mailbox) for column in columns if _could_name(column)}
    named = [column for column, share in shares.items() if share >= _IN_EMAILS]
    if len(named) >= 2 and not _is_whole(named[0]) and not _repeats(*named[:2]):
        first, second = named[:2]
        # It is the given name that gets cut to an initial.
        return _as_parts(first, second, family_first=shares[first] > shares[second] + 0.15)
    return {column: "fullName" for column in named[:1] if _is_whole(column)}


def names_by_spread(opening: Sequence[Column]) -> dict[Column, str]:
    """The names in the first one or two columns of a table that is known to be about people."""
    first, *others = opening
    if not _could_name(first):
        return {}
    if others and _could_name(second := others[0]) and _are_parts(first, second):
        return _as_parts(
            first, second, family_first=first.share("givenName") < second.share("givenName") - 0.05
        )
    return {first: "fullName"} if _is_whole(first) and first.variety >= 0.4 else {}


def _could_name(column: Column) -> bool:
    varied = column.distinct >= min(10, len(column.values) / 2)
    return varied and column.share("words") >= 0.9 and column.share("organization") < 0.1


def _is_whole(column: Column) -> bool:
    if column.share("couldBePerson") >= _MOSTLY:
        return True
    return column.variety >= 0.4 and column.share_of(pl.col("value").str.contains(_UNSPACED_NAME)) >= 0.9


def _are_parts(first: Column, second: Column) -> bool:
    """Given and family names each repeat, but combine freely, as a town and its county do not."""
    short = pl.col("value").str.contains(_PART)
    if (
        _is_whole(first)
        or second.share("city") >= 0.1
        or min(c.share_of(short) for c in (first, second)) < _MOSTLY
    ):
        return False
    pairs = pl.DataFrame({"first": _sampled(first), "second": _sampled(second)})
    return pairs.n_unique() >= min(1.1 * max(first.distinct, second.distinct), _MOSTLY * pairs.height)


def _as_parts(first: Column, second: Column, *, family_first: bool) -> dict[Column, str]:
    # Chinese and Korean surnames have one character, and most given names two.
    one, other = (column.share_of(pl.col("value").str.len_chars() == 1) for column in (first, second))
    if max(one, other) >= 0.9:
        family_first = one > other
    given, family = (second, first) if family_first else (first, second)
    return {given: "givenName", family: "familyName"}


def _repeats(part: Column, whole: Column) -> bool:
    """Whether the second column says the first again, as a whole name does."""
    return _share_within(part, fold(_sampled(whole))) >= _MOSTLY


def _share_within(column: Column, texts: pl.Series) -> float:
    """The share of sampled rows in which a word of the column is part of the text."""
    words = pl.DataFrame({"word": fold(_sampled(column)).str.split(" "), "text": texts}).with_row_index()
    word = pl.col("word")
    found = (
        words.drop_nulls()
        .explode("word")
        .filter(word.str.len_bytes() >= 2)
        .group_by("index")
        .agg(within=pl.col("text").str.contains(word, literal=True).any())
    )
    return int(found["within"].sum()) / max(len(found), 1)


def _sampled(column: Column) -> pl.Series:
    """Unlike `Column.values`, these line up with those of the other columns."""
    return column.raw.gather(column.profile.sample)
