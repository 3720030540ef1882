"""Cleaners for people's names and their parts."""

import polars as pl

from clew.clean.kernels import TEXT, evaluate, matches, only_if
from clew.clean.readings import Conventions, readings
from clew.clean.routing import amended
from clew.clean.shapes import LETTER, WORDS, Shape, cased, unmarked
from clew.clean.text import cased_as, fold, proper_case, spellings, title_case

# Only words that are a title or a suffix wherever they stand. The parser knows hundreds that need context.
_TITLES = (
    "(?i:mr|mrs|ms|miss|mx|dr|doctor|prof|professor|sir|dame|rev|revd|reverend|father|rabbi|capt|captain"
    "|lt|sgt|herr|frau|mme|mlle|madame|monsieur|sr|sra|srta|señor|señora|dott|dhr|mevr)"
)
_SUFFIXES = r"(?i:jr|jnr|sr|snr|ii|iii|iv|ph\.?d|m\.d|esq)"
LEADING_TITLES = rf"^(?:{_TITLES}(?:\. ?| )|(?i:hon|sig|ing|col|gen|fr)\. ?)+"
TRAILING_SUFFIXES = rf"(?:,? {_SUFFIXES}\.?)+$"
SPELT_GENERATION = r"(?i: (?:(s)en|(j)un)ior(,|$))"
AFFIXED = f"{LEADING_TITLES}|{TRAILING_SUFFIXES}|{SPELT_GENERATION}"
LONE_TITLE = r"(?i:^(mrs?|dr|sir|prof)\.?$)"
_SURNAME_FIRST = "^([^,]+), ?([^,]+)$"
_WORD = f"{LETTER}+(?:[-']{LETTER}+)*"

_PARTICLES = "van von de der den del da di du dos of y van_der van_den van_de von_der de_la de_los"
_WHOLE_NAME = title_case(cased_as(_PARTICLES) | cased_as("II III IV PhD MD"))
_SUFFIX = title_case(cased_as("II III IV VI VII VIII PhD MD DDS CPA MBA RN JD OBE MBE", before=""))
_GENERATIONS = spellings(
    {"jr": "jr jnr junior", "sr": "sr snr senior", "ii": "ii 2 2nd", "iii": "iii 3 3rd", "iv": "iv 4 4th"}
) | {numeral: numeral for numeral in ("i", "v", "vi", "vii", "viii")}
_IS_NAME = TEXT.str.contains(r"[A-Za-z[^\x00-\x7f]]") & ~TEXT.str.contains(r"[^ ]@[^ ]+\.")


def usual_person_name(_: Conventions) -> Shape:
    """`Ann Lee`, `Lee, Ann` or `Ann`."""
    spoken, listed = pl.col("spoken"), TEXT.str.contains(",", literal=True)
    words = spoken.str.splitn(" ", 2).struct
    return Shape(
        {"givenName": words[0], "familyName": words[1]},
        spoken=pl.when(listed).then(TEXT.str.replace(_SURNAME_FIRST, "$2 $1")).otherwise(TEXT),
        fits=TEXT.str.contains(f"^{_WORD}(?:,? {_WORD})?$")
        & _is_bare(spoken)
        & ~TEXT.str.contains(TRAILING_SUFFIXES),
        value=cased(_WHOLE_NAME),
        key=unmarked(spoken).str.to_lowercase(),
    )


def usual_name_part(_: Conventions) -> Shape:
    return Shape(
        fits=TEXT.str.contains(f"^{WORDS}$") & _is_bare(TEXT),
        value=cased(_WHOLE_NAME),
        key=unmarked(TEXT).str.to_lowercase(),
    )


def _is_bare(name: pl.Expr) -> pl.Expr:
    return ~name.str.contains(f"{AFFIXED}|{LONE_TITLE}")


def clean_person_name(text: pl.Series, _: Conventions) -> pl.DataFrame:
    def spoken(name: pl.Series) -> pl.Series:
        bare = with_short_generation(name).str.replace(TRAILING_SUFFIXES, "").str.replace(LEADING_TITLES, "")
        return bare.str.replace(_SURNAME_FIRST, "$2 $1").str.replace(LEADING_TITLES, "")

    marked = matches(text, f",|{AFFIXED}")
    return _name(text, proper_case(text, _WHOLE_NAME), fold(amended(text, marked, spoken)))


def shorten_generation(surname: pl.Series) -> pl.Series:
    """`Lee Sr` for `Lee Senior`."""
    return surname.str.replace(SPELT_GENERATION, " ${1}${2}r${3}")


def with_short_generation(name: pl.Series) -> pl.Series:
    """The same for a whole name, unless that would leave it no surname: Senior is one too."""

    def shortened(spelt: pl.Series) -> pl.Series:
        long_enough = matches(spelt.str.replace(LEADING_TITLES, ""), "^[^ ]+ [^ ]+ ")
        return amended(spelt, long_enough, shorten_generation)

    return amended(name, matches(name, SPELT_GENERATION), shortened)


def clean_name_part(text: pl.Series, _: Conventions) -> pl.DataFrame:
    return _name(text, proper_case(text, _WHOLE_NAME), fold(text))


def clean_name_suffix(text: pl.Series, _: Conventions) -> pl.DataFrame:
    """Only a generation is evidence: one person is `PhD` in one source and `MD` in another."""
    generation = fold(text).str.extract(rf"\b({'|'.join(_GENERATIONS)})\b").replace(_GENERATIONS)
    return readings(proper_case(text.str.replace(r"^([A-Za-z]+)\.$", "$1"), _SUFFIX), generation)


def is_name(text: pl.Series) -> pl.Series:
    """Rules out what was typed into the wrong field: a number, or an email address."""
    return evaluate(text, _IS_NAME)


def _name(text: pl.Series, value: pl.Series, key: pl.Series) -> pl.DataFrame:
    valid = is_name(text)
    return readings(only_if(value, valid), only_if(key, valid))
