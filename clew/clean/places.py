"""Cleaners for addresses and their parts."""

import polars as pl

from clew.clean.kernels import TEXT, Table, first_of, lower, matches, only_if, upper
from clew.clean.locales import country_codes, state_codes
from clew.clean.readings import Conventions, readings
from clew.clean.routing import amended, per_distinct, routed
from clew.clean.shapes import ALPHANUMERIC, KEY, LETTER, WORDS, Shape, cased, replaced, unmarked
from clew.clean.text import cased_as, fold, in_one_case, proper_case, spellings, squeeze, title_case

STREET_KINDS = {
    "st": "street str strasse straat saint",
    "ave": "avenue av avenida avda",
    "rd": "road",
    "dr": "drive drv",
    "ln": "lane",
    "ct": "court crt",
    "blvd": "boulevard bd boul bvd bulevar",
    "pl": "place platz plaza plz piazza praca",
    "sq": "square",
    "ter": "terrace tce terr",
    "cir": "circle",
    "cct": "circuit",
    "cres": "crescent",
    "cl": "close",
    "pkwy": "parkway pky",
    "hwy": "highway",
    "expy": "expressway",
    "trl": "trail",
    "gdns": "gardens",
    "pde": "parade",
    "way": "wy",
}
UNITS = {"apt": "apartment appt appartement apto flat unit suite ste room rm wohnung", "fl": "floor flr"}
_ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth")
_STREET_SPELLINGS = spellings(
    STREET_KINDS
    | UNITS
    | {str(number): word for number, word in enumerate(_ORDINALS, 1)}
    | {"n": "north", "s": "south", "e": "east", "w": "west"}
    | {"ne": "northeast", "nw": "northwest", "se": "southeast", "sw": "southwest"}
    | {"bldg": "building bld", "mt": "mount", "ft": "fort", "rte": "route", "ch": "chemin", "imp": "impasse"}
    | {"c": "calle", "r": "rue rua", "v": "via", "vle": "viale", "cso": "corso", "ul": "ulica ulitsa"}
)
_STREET_WORDS = Table(_STREET_SPELLINGS)
# Spellings that take more than a word for a word, in folded text.
_STREET_PATTERNS = {
    r"([0-9])(?:st|nd|rd|th)\b": "$1",
    r"([a-z]{3})(?:strasse|straat|str)\b": "$1 st",
    r"\b(?:p o|post office) box\b|\bpob\b": "po box",
    r"\b(?:apartment|apt|unit|suite|ste) apt\b": "apt",
}
_CITY_SPELLINGS = spellings({"st": "saint sankt", "ste": "sainte", "mt": "mount", "ft": "fort"})
_CITY_WORDS = Table(_CITY_SPELLINGS)
_SMALL_WORDS = cased_as("of upon on de del de_la da do du des di am an_der im")
_STREET_EXCEPTIONS = _SMALL_WORDS | cased_as("NE NW SE SW")
_STREET_CASES = title_case(_STREET_EXCEPTIONS | {"Po Box ": "PO Box "})
_CITY_CASES = title_case(
    _SMALL_WORDS | {f"-{word.title()}-": f"-{word}-" for word in ("on", "upon", "sur", "en", "le")}
)
_WORD_AFTER_DIGIT = rf"[0-9](?:{'|'.join(_STREET_SPELLINGS)})\b"
# After its number, a street's name starts with a capital whatever the word.
_EXCEPTION_AFTER_NUMBER = f"^[0-9]+(?:{'|'.join(words.rstrip() for words in _STREET_EXCEPTIONS)})(?: |$)"

BRITISH_POSTCODE = "([A-Z]{1,2}[0-9][A-Z0-9]?) ?([0-9][A-Z]{2})"
CANADIAN_POSTCODE = "([A-Z][0-9][A-Z]) ?([0-9][A-Z][0-9])"


def usual_street(_: Conventions) -> Shape:
    """With no comma, and no last word that could be a postcode: so it is no whole address."""
    alone = rf"^(?:{ALPHANUMERIC}+(?:[-']|\.? ))*(?:{LETTER}+|[0-9]{{1,3}}[A-Za-z]?)\.?$"
    return Shape(value=cased(_STREET_CASES), **with_street_key(TEXT.str.contains(alone)))


def with_street_key(fits: pl.Expr) -> dict[str, pl.Expr]:
    """The steps of a `Shape` for those streets or addresses that fit, and need only a word for a word."""
    words = pl.col("words")
    special = "|".join([*_STREET_PATTERNS, _WORD_AFTER_DIGIT, _EXCEPTION_AFTER_NUMBER])
    return {
        "words": unmarked(TEXT),
        "fits": fits & ~words.str.contains(f"(?i){special}"),
        "key": replaced(words, _STREET_SPELLINGS),
    }


def usual_city(_: Conventions) -> Shape:
    return Shape(
        fits=TEXT.str.contains(f"^{WORDS}$"),
        value=cased(_CITY_CASES),
        key=replaced(unmarked(TEXT), _CITY_SPELLINGS),
    )


def usual_postcode(_: Conventions) -> Shape:
    numeric = pl.col("numeric")
    lettered = TEXT.str.contains(f"(?i-u)^(?:{BRITISH_POSTCODE}|{CANADIAN_POSTCODE})$")
    joined = TEXT.str.replace(" ", "", literal=True).str.to_lowercase()
    spaced = (KEY.str.head(-3) + " " + KEY.str.tail(3)).str.to_uppercase()
    return Shape(
        numeric=TEXT.str.contains("^(?:[0-9]{2,8}|[0-9]{5}-[0-9]{4})$"),
        fits=numeric | lettered,
        key=pl.when(numeric).then(TEXT.str.splitn("-", 2).struct[0]).otherwise(joined),
        value=pl.when(numeric).then(TEXT).otherwise(spaced),
    )


def clean_street(text: pl.Series, _: Conventions) -> pl.DataFrame:
    def unnumbered(street: pl.Series) -> pl.DataFrame:
        street = street.str.strip_chars(", ")
        return readings(proper_case(street, _STREET_CASES), _street_key(street))

    def numbered(street: pl.Series) -> pl.DataFrame:
        # Without its house number a street repeats often, and is cleaned once.
        number, name = street.str.splitn(" ", 2).struct.unnest()
        found = per_distinct(name, unnumbered)
        return readings(number + " " + found["value"], number + " " + found["key"])

    return routed(text, matches(text, "^[0-9]+ [A-Za-z0-9]"), numbered, unnumbered)


def clean_address(text: pl.Series, _: Conventions) -> pl.DataFrame:
    def recased(address: pl.Series) -> pl.Series:
        # From a state's code or a postcode with letters to the end, capitals are right.
        codes = rf"(?i)[ ,](?:[a-z]{{2,3}},? [0-9]{{4,5}}|{BRITISH_POSTCODE}|{CANADIAN_POSTCODE})\b[-0-9]*"
        tail = address.str.extract(f"{codes}(?:,? (?:us|usa|uk))?$|, [a-z]{{2}}$", 0).fill_null("")
        return proper_case(address.str.strip_suffix(tail), _STREET_CASES) + tail.str.to_uppercase()

    text = text.str.strip_chars(", ")
    return readings(amended(text, in_one_case(text), recased), _street_key(text))


def _street_key(text: pl.Series) -> pl.Series:
    def rewritten(words: pl.Series) -> pl.Series:
        for pattern, replacement in _STREET_PATTERNS.items():
            words = words.str.replace_all(pattern, replacement)
        return words

    numbered = amended(
        text, text.str.contains("#", literal=True), lambda unit: unit.str.replace("(.)#", "$1 apt ")
    )
    words = fold(numbered)
    return _STREET_WORDS.replace_words(amended(words, matches(words, "|".join(_STREET_PATTERNS)), rewritten))


def clean_city(text: pl.Series, _: Conventions) -> pl.DataFrame:
    key = _CITY_WORDS.replace_words(fold(text))
    named = matches(key, "[a-z]")
    return readings(only_if(proper_case(text.str.strip_chars(", "), _CITY_CASES), named), only_if(key, named))


def clean_region(text: pl.Series, _: Conventions) -> pl.DataFrame:
    is_code = matches(text, r"^(?:[A-Za-z]\.?){2}$|^[a-z]{3}$|^[A-Z]{3}$")
    code = upper(text.str.replace_all(".", "", literal=True))
    value = code.zip_with(is_code, proper_case(text, _CITY_CASES))
    return readings(value, amended(fold(value), ~is_code, lambda name: name.replace(state_codes())))


def clean_postcode(text: pl.Series, _: Conventions) -> pl.DataFrame:
    def spaced(code: pl.Series) -> pl.Series:
        for pattern in (BRITISH_POSTCODE, CANADIAN_POSTCODE, "([0-9]{4}) ?([A-Z]{2})"):
            code = code.str.replace(f"^{pattern}$", "$1 $2")
        return code.str.replace(r"^([0-9]+)\.0$", "$1").str.replace("^([0-9]{5}) ?([0-9]{4})$", "$1-$2")

    value = amended(text, ~matches(text, "^[0-9]{1,8}$"), lambda code: spaced(code.str.to_uppercase()))
    # Few sources hold the four digits that extend a ZIP code, so they would only hide agreement.
    key = squeeze(value.str.replace("^([0-9]{5})-[0-9]{4}$", "$1"))
    valid = matches(key, "^[a-z0-9]{2,10}$") & matches(key, "[0-9]")
    return readings(only_if(value, valid), only_if(key, valid))


def clean_country(text: pl.Series, _: Conventions) -> pl.DataFrame:
    code = country_codes().get(squeeze(text))
    return readings(code, first_of(lower(code), fold(text)))
