"""Splits people's names: common shapes by pattern, and the rest with nameparser."""

import re
from functools import cache
from typing import TYPE_CHECKING

import polars as pl

from clew.clean.kernels import (
    TEXT,
    evaluate,
    frame,
    groups,
    matches,
    only_if,
)
from clew.clean.names import (
    AFFIXED,
    LEADING_TITLES,
    LONE_TITLE,
    TRAILING_SUFFIXES,
    is_name,
    shorten_generation,
    with_short_generation,
)
from clew.clean.readings import REST
from clew.clean.routing import in_python, routed
from clew.clean.text import proper_case, title_case

if TYPE_CHECKING:
    from nameparser import Parser

_PARTS = ("honorific", "givenName", "middleName", "familyName", "nameSuffix")

_WORD = r"[A-Za-zÀ-ž][A-Za-zÀ-ž'’-]*"
_IS_PLAIN = TEXT.str.contains(f"^{_WORD}(?: {_WORD})?$") & ~TEXT.str.contains(AFFIXED)
_TITLED = title_case({})
_INITIAL_OR_WORD = rf"(?:[A-Za-z]\.|{_WORD})"
_PARTICLES = r"(?:(?i:van|von|de|der|den|del|di|da|du|dos|la) )*"
_SPOKEN = (
    rf"^(?<givenName>{_INITIAL_OR_WORD})(?: (?<middleName>{_INITIAL_OR_WORD}))??"
    rf" (?<familyName>{_PARTICLES}{_WORD})$"
)
_LISTED = rf"^({_PARTICLES}{_WORD}), ?({_INITIAL_OR_WORD}(?: {_INITIAL_OR_WORD})?)$"
# No name is longer, and the parser's time grows faster than the text.
_LONGEST_NAME = 200
_RANK = "(?:baron|baronet|baroness|earl|duke|duchess|count|countess|viscount|marquess)"
# A peerage after a name, which the parser would take for a surname or, after a comma, for a given name.
_PEERAGE = re.compile(rf"(?i)(?:,? \d+(?:st|nd|rd|th) \w|, {_RANK} |, baronet| {_RANK} of ).*")
_HAN, _KANA = "\u3005\u3400-\u9fff\uf900-\ufaff", "\u3041-\u30fa\u30fc"
# Where the surname ends in a name of ideographs or kana. Without one of these signs, it has one character.
_SURNAME_ENDS = (
    f"[{_HAN}{_KANA}]+ ",
    f"[{_HAN}][々ヶノ][{_HAN}]",
    f"[{_HAN}]{{1,3}}(?=[{_KANA}]+$)",
    # Japanese names, and Chinese ones with a double surname, mostly have two characters of each part.
    f"[{_HAN}]{{2}}(?=..)",
    f"[{_HAN}][田藤村崎島橋野井]",
)
_SURNAME_FIRST = f"(?P<family>{'|'.join(_SURNAME_ENDS)})(?P<given>[{_HAN}{_KANA}]+)"


def split_person_name(name: pl.Series) -> pl.DataFrame:
    def two_words(plain: pl.Series) -> pl.DataFrame:
        given, family = plain.str.splitn(" ", 2).struct.unnest()
        return frame(givenName=given, familyName=family)

    return _with_cased_title(routed(name, evaluate(name, _IS_PLAIN), two_words, _by_pattern))


def split_given_name(name: pl.Series) -> pl.DataFrame:
    """Takes out a title or a suffix that was typed along with the name, or a title typed in its place."""
    return split_family_name(name.str.replace(LONE_TITLE, "$1 "))


def split_family_name(name: pl.Series) -> pl.DataFrame:
    """Takes out a title or a suffix that was typed along with the name."""
    plain = ~matches(name, AFFIXED)

    def affixed(part: pl.Series) -> pl.DataFrame:
        return _without_affixes(shorten_generation(part))

    return _with_cased_title(routed(name, plain, lambda bare: bare.to_frame(REST), affixed))


def _with_cased_title(parts: pl.DataFrame) -> pl.DataFrame:
    """An honorific is a category, and the cleaner for those leaves letter case alone."""
    if "honorific" not in parts.columns:
        return parts
    return parts.with_columns(honorific=proper_case(parts["honorific"], _TITLED).str.strip_chars_end("."))


def _without_affixes(name: pl.Series) -> pl.DataFrame:
    untitled = name.str.replace(LEADING_TITLES, "")
    return pl.DataFrame(
        {
            REST: untitled.str.replace(TRAILING_SUFFIXES, ""),
            "honorific": name.str.extract(LEADING_TITLES, 0).str.strip_chars(),
            "nameSuffix": untitled.str.extract(TRAILING_SUFFIXES, 0).str.strip_chars(", "),
        }
    )


def _by_pattern(name: pl.Series) -> pl.DataFrame:
    name = with_short_generation(name)
    affixes = _without_affixes(name)
    words = groups(affixes[REST].str.replace(_LISTED, "$2 $1"), _SPOKEN)
    # One word after a title, as in "Dr Smith", is a surname.
    surname = only_if(affixes[REST].str.extract(f"^{_WORD}$", 0), affixes["honorific"].is_not_null())
    parts = words.hstack(affixes).with_columns(pl.col("familyName").fill_null(surname)).select(_PARTS)
    sure = parts["familyName"].is_not_null()
    if (has_middle := parts["middleName"].is_not_null()).any():
        sure &= ~(has_middle & parts.select(_holds_special_word()).to_series())
    return routed(name, sure, lambda _: parts.filter(sure), _by_parser)


def _holds_special_word() -> pl.Expr:
    """Whether a word that the pattern took for a name can also be a title, a suffix or a particle."""
    given, middle, family = (pl.col(part).str.to_lowercase() for part in _PARTS[1:4])
    special = _lexicon_words("title", "suffix", "particle", "conjunction", "bound_given", "birth_marker")
    return given.is_in(special) | middle.is_in(special) | family.is_in(_lexicon_words("suffix"))


@cache
def _lexicon_words(*kinds: str) -> list[str]:
    from nameparser import Lexicon

    return [word for kind in kinds for word in Lexicon.default().words(kind=kind) if len(word) > 1]


def _by_parser(name: pl.Series) -> pl.DataFrame:
    return in_python(only_if(name, is_name(name) & (name.str.len_chars() <= _LONGEST_NAME)), _PARTS, _parsed)


def _parsed(name: str) -> list[str | None]:
    if name >= "\u3005" and (eastern := re.fullmatch(_SURNAME_FIRST, name)):
        return [None, eastern["given"], None, eastern["family"].rstrip(), None]
    parts = _parser(cyrillic=bool(re.search("[\u0400-\u04ff]", name))).parse(_PEERAGE.sub("", name))
    return [part or None for part in (parts.title, parts.given, parts.middle, parts.family, parts.suffix)]


@cache
def _parser(*, cyrillic: bool) -> "Parser":
    from nameparser import locales, parser_for

    # The Russian pack reorders a name around its patronymic, which would misread Latin-script surnames.
    return parser_for(locales.RU if cyrillic else locales.ZH)
