"""Splits people's names: common shapes by pattern, and the rest with nameparser."""

import re
from functools import cache
from typing import TYPE_CHECKING

import polars as pl

from clew.clean.names import LEADING_TITLES, TRAILING_SUFFIXES, is_name
from clew.clean.readings import only_if
from clew.clean.routing import in_python, routed

if TYPE_CHECKING:
    from nameparser import Parser

PARTS = ("honorific", "givenName", "middleName", "familyName", "nameSuffix")

_WORD = r"[A-Za-zÀ-ž][A-Za-zÀ-ž'’-]*"
_INITIAL_OR_WORD = rf"(?:[A-Za-z]\.|{_WORD})"
_PARTICLES = r"(?:(?i:van|von|de|der|den|del|di|da|du|dos|la) )*"
_SPOKEN = (
    rf"^(?<givenName>{_INITIAL_OR_WORD})(?: (?<middleName>{_INITIAL_OR_WORD}))??"
    rf" (?<familyName>{_PARTICLES}{_WORD})$"
)
_LISTED = rf"^({_PARTICLES}{_WORD}), ?({_INITIAL_OR_WORD}(?: {_INITIAL_OR_WORD})?)$"
# No name is longer, and the parser's time grows faster than the text.
_LONGEST_NAME = 200
# A peerage after a comma, which the parser would take for the given name of "Family, Given".
_PEERAGE = re.compile(r", (\d+(st|nd|rd|th) \w+|(baron|earl|duke|count|viscount|marquess)\w* ).*", re.I)


def split_person_name(name: pl.Series) -> pl.DataFrame:
    def two_words(plain: pl.Series) -> pl.DataFrame:
        return plain.str.splitn(" ", 2).struct.rename_fields(["givenName", "familyName"]).struct.unnest()

    is_pair = name.str.contains(f"^{_WORD} {_WORD}$")
    parts = routed(name, is_pair, two_words, _by_pattern)
    parts = parts.with_columns(pl.lit(None, pl.String).alias(part) for part in PARTS if part not in parts)
    unsure = parts.select(_needs_parser()).to_series()
    if not unsure.any():
        return parts
    parsed = in_python(only_if(name, unsure & is_name(name)), PARTS, _parsed)
    return pl.DataFrame({part: parsed[part].zip_with(unsure, parts[part]) for part in PARTS})


def split_given_name(name: pl.Series) -> pl.DataFrame:
    """Takes out a title or a suffix that was typed along with the name, or a title typed in its place."""
    name = name.str.replace(r"(?i)^(mrs?|dr|sir|prof)\.?$", "$1 ")
    return _without_affixes(name).rename({"name": "givenName"})


def split_family_name(name: pl.Series) -> pl.DataFrame:
    return _without_affixes(name).rename({"name": "familyName"})


def _without_affixes(name: pl.Series) -> pl.DataFrame:
    def stripped(affixed: pl.Series) -> pl.DataFrame:
        untitled = affixed.str.replace(LEADING_TITLES, "")
        titles = affixed.str.extract(LEADING_TITLES, 0).str.strip_chars()
        return pl.DataFrame(
            {
                "name": untitled.str.replace(TRAILING_SUFFIXES, ""),
                "honorific": titles,
                "nameSuffix": untitled.str.extract(TRAILING_SUFFIXES, 0).str.strip_chars(", "),
            }
        )

    plain = ~name.str.contains(f"{LEADING_TITLES}|{TRAILING_SUFFIXES}")
    return routed(name, plain, lambda bare: bare.to_frame("name"), stripped)


def _by_pattern(name: pl.Series) -> pl.DataFrame:
    affixed = _without_affixes(name)
    parts = affixed["name"].str.replace(_LISTED, "$2 $1").str.extract_groups(_SPOKEN).struct.unnest()
    return parts.hstack(affixed.drop("name").get_columns())


def _needs_parser() -> pl.Expr:
    """Whether no pattern fitted, or one did but took for a name some word that can be something else."""
    titles, suffixes, others = _special_words()
    given, middle, family = (
        pl.col(part).str.to_lowercase() for part in ("givenName", "middleName", "familyName")
    )
    crowded = (middle.str.len_chars() > 1) & middle.is_in(others) | middle.is_not_null() & given.is_in(others)
    return (given.is_null() | given.is_in(titles) | family.is_in(suffixes) | crowded).fill_null(False)


@cache
def _special_words() -> tuple[list[str], list[str], list[str]]:
    """Titles and suffixes that are never names; and every word that can affect a longer name's reading."""
    from nameparser import Lexicon

    def words(*kinds: str) -> set[str]:
        return {word for kind in kinds for word in Lexicon.default().words(kind=kind)}

    names = words("given", "family")
    others = words(
        "title", "suffix", "particle", "conjunction", "bound_given", "birth_marker", "alias_marker"
    )
    others -= {word for word in others if len(word) == 1}
    return sorted(words("title") - names), sorted(words("suffix") - names), sorted(others)


def _parsed(name: str) -> list[str | None]:
    if len(name) > _LONGEST_NAME:
        return [None] * len(PARTS)
    if re.fullmatch("[\u4e00-\u9fff]{4}", name):
        # Japanese names, and Chinese ones with a double surname, mostly have two characters of each part.
        name = f"{name[:2]} {name[2:]}"
    parts = _parser(cyrillic=bool(re.search("[\u0400-\u04ff]", name))).parse(_PEERAGE.sub("", name))
    return [part or None for part in (parts.title, parts.given, parts.middle, parts.family, parts.suffix)]


@cache
def _parser(*, cyrillic: bool) -> "Parser":
    from nameparser import locales, parser_for

    # The Russian pack reorders a name around its patronymic, which would misread Latin-script surnames.
    return parser_for(locales.RU if cyrillic else locales.ZH)
