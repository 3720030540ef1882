"""Splits headers into words, and holds the lists of words that inference knows."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

import yaml
from anyascii import anyascii

# Kana, ideographs and Hangul are written without gaps, so each is a word, and none is transliterated: too
# many share a sound.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7a3"
# Hebrew, Arabic and Devanagari lose their vowels in ASCII, and what is left could be any abbreviation.
_OWN_LETTERS = "\u0591-\u05f4\u0621-\u065f\u0670-\u06d3\u0900-\u0963"
_WORD = re.compile(rf"([{_UNSPACED}])|([{_OWN_LETTERS}]+)|(\d+|[^\W\d_{_UNSPACED}{_OWN_LETTERS}]+)")
# The Arabic article, and marks that writers put in or leave out as they please.
_OPTIONAL = re.compile("^ال(?=..)|[\u0591-\u05c7\u05f3\u05f4\u0640\u064b-\u065f\u093c]")
_VARIANTS = str.maketrans("أإآةىیک", "اااهييك")
_NUMBER_SIGN = re.compile(r"\b[Nn]\.? ?[°º]|№")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_SPELT_OUT = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "ø": "oe", "å": "aa"})
_MOST_WORDS = 24  # A longer header is a sentence, and its start says enough.


@dataclass(frozen=True)
class Lexicon:
    meanings: dict[str, tuple[str, str]]
    """A phrase without its gaps, to its section and key in headers.yaml."""
    alone: dict[str, str]
    numbered: frozenset[str]
    date_parts: dict[str, frozenset[str]]


def split_words(text: str) -> list[str]:
    """The lower-case words of a header in any case style, in ASCII where that keeps them apart."""
    words: list[str] = []
    for character, own, run in _WORD.findall(_NUMBER_SIGN.sub(" no ", text)):
        if character:
            words.append(character)
        elif own:
            words += _OPTIONAL.sub("", unicodedata.normalize("NFC", own)).translate(_VARIANTS).split()
        else:
            plain = re.sub("[^A-Za-z0-9]", "", anyascii(run.lower() if run.isupper() else run))
            words += _HUMP.sub(" ", plain).lower().split()
    return words[:_MOST_WORDS]


def singular(word: str) -> str:
    """An English plural's singular. It need only be the same for both forms of a word."""
    return re.sub(r"(?<=..)ies$", "y", word) if word.endswith("ies") else re.sub(r"(?<=..[^s])s$", "", word)


def squashed(text: str) -> str:
    """What is left to compare of a name, without its case style and plural."""
    return singular("".join(split_words(text)))


def camel_case(text: str) -> str:
    """A valid property or identifier name for any text."""
    words = [word for part in split_words(text) for word in split_words(anyascii(part))]
    if not words or words[0][0].isdigit():
        words.insert(0, "column")
    return words[0] + "".join(word.capitalize() for word in words[1:])


@cache
def lexicon() -> Lexicon:
    written = _read("headers.yaml")
    return Lexicon(
        meanings={
            phrase: (section, key)
            for section in ("qualifiers", "subjects", "concepts")
            for key, listed in written[section].items()
            for phrase in _phrases(listed)
        },
        alone={phrase: key for key, listed in written["alone"].items() for phrase in _phrases(listed)},
        numbered=frozenset(_phrases(written["numbered"])),
        date_parts={part: frozenset(_phrases(listed)) for part, listed in written["date_parts"].items()},
    )


@cache
def common_values() -> dict[str, list[str]]:
    """The lists of values.yaml, in folded form."""
    from nicknames import NickNamer

    lists: dict[str, list[str]] = {key: listed.split(", ") for key, listed in _read("values.yaml").items()}
    english = NickNamer.default_lookup()
    lists["given"] = sorted({*lists["given"], *english} - {*lists["family"], *lists["city"]})
    return lists


@cache
def common_value_sets() -> dict[str, frozenset[str]]:
    return {kind: frozenset(values) for kind, values in common_values().items()}


def _read(name: str) -> Any:
    loader = yaml.CBaseLoader if yaml.__with_libyaml__ else yaml.BaseLoader
    return yaml.load(files(__package__).joinpath(name).read_bytes(), loader)


def _phrases(listed: str) -> Iterator[str]:
    for phrase in listed.split(", "):
        if phrase.isascii():
            yield phrase.replace(" ", "")
        else:
            yield from ("".join(split_words(spelt)) for spelt in {phrase, phrase.translate(_SPELT_OUT)})
