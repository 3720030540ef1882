"""Spacing, letter case and folding: the steps that values of every type share."""

import html
import re
from collections.abc import Mapping
from string import ascii_lowercase, digits
from typing import overload

import polars as pl
from anyascii import anyascii

from clew.clean.kernels import TEXT, evaluate, is_ascii, lower, matches, upper
from clew.clean.routing import amended, in_python

_ENTITY = r"&(?:[A-Za-z]{2,8}|#[0-9]{1,7}|#[xX][0-9A-Fa-f]{1,6});"
# Exports write ="0033" to stop a spreadsheet from dropping the zeros.
_SPREADSHEET_TEXT = r'^="([^"]*)"$'
_TERMINAL_CODE = r"\x1b\[[0-9;]*[A-Za-z]"
_TAG = r"</?[A-Za-z][A-Za-z0-9]*(?: [^<>]*=[^<>]*)? ?/?>"
# The joiner goes only with an emoji, since Persian and Indic names are spelt with it.
_EMOJI = "[\u2600-\u27bf\u2b50\U0001f000-\U0001faff][\u200d\ufe0f\U000e0020-\U000e007f]*"
# Accented Latin, Cyrillic and Han letters are as tidy as ASCII, once no combining mark follows them.
MAY_BE_UNTIDY = "[^ -~À-ſЀ-џ一-鿿]|  |^[ =]| $|&[#A-Za-z]"
"""Matches each text that `tidy` would change."""

ASCII_FOLDED = (
    TEXT.str.to_lowercase().str.replace_all("['`]", "").str.replace_all("[^a-z0-9]+", " ").str.strip_chars()
)

# What `str.to_titlecase` gets wrong inside a word. Its capitals mark where each of these starts.
_RECASED = (
    {f"Mc{letter}": f"Mc{letter.upper()}" for letter in ascii_lowercase}
    | {
        f"{digit}{ending}": f"{digit}{ending.lower()}"
        for digit in digits
        for ending in ("St", "Nd", "Rd", "Th")
    }
    | {"'S ": "'s ", "’S ": "’s "}
)


def tidy(raw: pl.Series, line_break: str = " ") -> pl.Series:
    """Unescaped, trimmed and composed (NFC), with single spaces and nothing invisible."""
    raw = amended(raw, matches(raw, f"{_ENTITY}|{_SPREADSHEET_TEXT}"), _unescaped)

    def tidied(text: pl.Series) -> pl.Series:
        visible = text.str.normalize("NFC").str.replace_all(
            f"{_TERMINAL_CODE}|[\u00ad\u200b\u200e\u200f\u202a-\u202e\ufeff]", ""
        )
        one_line = visible.str.strip_chars().str.replace_all(
            rf"(?:{line_break.strip()})?\s*[\r\n]\s*", line_break
        )
        return one_line.str.replace_all(r"[\s\p{Cc}]+", " ").str.strip_chars()

    return amended(raw, matches(raw, MAY_BE_UNTIDY), tidied)


def undecorated(name: pl.Series) -> pl.Series:
    """Without HTML tags and emoji, which may be meant in other text but are no part of a name."""
    return name.str.replace_all(f"(?i:<br ?/?>)|{_EMOJI}", " ").str.replace_all(_TAG, "")


def _unescaped(text: pl.Series) -> pl.Series:
    def without_entities(value: str) -> list[str]:
        # Given the whole text, `unescape` would also take the "&copy" of an address's "&copy=1".
        return [re.sub(_ENTITY, lambda entity: html.unescape(entity[0]), value)]

    return in_python(text.str.replace(_SPREADSHEET_TEXT, "$1"), [text.name], without_entities).to_series()


def to_ascii(text: pl.Series) -> pl.Series:
    """Without accents, and with other scripts spelt in Latin letters."""
    return amended(
        text,
        ~is_ascii(text),
        lambda foreign: in_python(foreign, [text.name], lambda value: [anyascii(value)]).to_series(),
    )


@overload
def fold(text: pl.Series) -> pl.Series: ...
@overload
def fold(text: pl.Expr) -> pl.Expr: ...
def fold(text: pl.Series | pl.Expr) -> pl.Series | pl.Expr:
    """Lower-case ASCII words between single spaces: blind to accents, letter case and punctuation."""
    if isinstance(text, pl.Expr):
        return text.map_batches(fold, pl.String, is_elementwise=True)

    small = lower(text.cast(pl.String))
    marked = ~matches(small, "^[a-z0-9]+(?: [a-z0-9]+)*$")
    return amended(small, marked, lambda words: evaluate(to_ascii(words), ASCII_FOLDED))


def squeeze(text: pl.Series) -> pl.Series:
    """Folded, without even the spaces."""
    return fold(text).str.replace_all(" ", "", literal=True)


def spellings(table: Mapping[str, str]) -> dict[str, str]:
    """Turns `{standard: "variant variant"}` into `{variant: standard}`."""
    return {variant: standard for standard, variants in table.items() for variant in variants.split()}


def in_one_case(text: pl.Series) -> pl.Series:
    return (text == upper(text)) | (text == lower(text))


def title_case(exceptions: Mapping[str, str]) -> pl.Expr:
    """A capital for each word. `exceptions` replaces pieces of the result, which ends in a space for them."""
    titled = TEXT.str.to_titlecase() + " "
    return titled.str.replace_many(_RECASED | dict(exceptions), leftmost=True).str.strip_chars_end(" ")


def proper_case(text: pl.Series, titled: pl.Expr) -> pl.Series:
    """Recases, by a `title_case`, text that is all capitals or all small letters. Mixed case is meant."""
    return amended(text, in_one_case(text), lambda uncased: evaluate(uncased, titled))


def cased_as(words: str, before: str = " ") -> dict[str, str]:
    """Exceptions for `title_case` that spell these words as given. In them, `_` joins a phrase."""
    phrases = sorted((word.replace("_", " ") for word in words.split()), key=len, reverse=True)
    return {f"{before}{phrase.title()} ": f"{before}{phrase} " for phrase in phrases}
