"""The shapes that values can have, each a test of one trimmed text."""

from collections.abc import Callable

import polars as pl

from clew.clean import fold, looks_like_organization
from clew.ingest.inference.words import common_values

_VALUE = pl.col("value")
_DAY = r"(?:0?[1-9]|[12][0-9]|3[01])"
_MONTH = r"(?:0?[1-9]|1[0-2])"
_YEAR = r"[12][0-9]{3}"
_TIME = r"[ T][0-9]{1,2}:[0-9]{2}"
STREET_WORDS = (
    "st|street|rd|road|ave|av|avenue|blvd|boulevard|dr|drive|ln|lane|way|ct|court|pl|place|close|crescent|"
    "terrace|circle|circuit|square|sq|hwy|highway|pkwy|parkway|trail|rue|chemin|allee|impasse|calle|avenida|"
    "paseo|plaza|rua|via|viale|corso|piazza|ul|ulitsa|ulica|aleja|plac"
)
STREET_ENDINGS = (
    "str|strasse|weg|platz|allee|gasse|ring|damm|straat|laan|gracht|plein|gade|vej|gatan|vagen|veien"
)

# Postcodes whose shape alone tells the country.
POSTCODES = {
    "GB": r"[A-Z]{1,2}[0-9][A-Z0-9]? [0-9][A-Z]{2}",
    "CA": r"[A-Z][0-9][A-Z] [0-9][A-Z][0-9]",
    "NL": r"[1-9][0-9]{3} [A-Z]{2}",
    "US": r"[0-9]{5}-[0-9]{4}",
    "PL": r"[0-9]{2}-[0-9]{3}",
    "PT": r"[0-9]{4}-[0-9]{3}",
    "BR": r"[0-9]{5}-[0-9]{3}",
}


def whole(pattern: str) -> pl.Expr:
    """Whether the whole value fits the pattern, in either letter case."""
    return _VALUE.str.contains(rf"(?i)^(?:{pattern})$")


def _listed(kind: str) -> pl.Expr:
    return fold(_VALUE).is_in(common_values()[kind])


def _word_count() -> pl.Expr:
    return _VALUE.str.count_matches(r"[^ \n]+")


def _has_digit() -> pl.Expr:
    return _VALUE.str.contains("[0-9]")


def _words() -> pl.Expr:
    return ~_VALUE.str.contains("[0-9@/]") & _VALUE.str.contains(r"\p{L}")


def _date() -> pl.Expr:
    spelt = r"[^0-9]{3,16}"
    forms = (
        rf"{_YEAR}[-/.年]{_MONTH}[-/.月]{_DAY}日?",
        rf"{_DAY}[-/. ]{_DAY}[-/. ](?:{_YEAR}|[0-9]{{2}})",
        rf"{_DAY}{spelt}{_YEAR}",
        rf"{_DAY}-[a-z]{{3}}-[0-9]{{2}}",
        rf"[a-z.]{{3,10}} {_DAY}(?:st|nd|rd|th)?,? {_YEAR}",
        r"(?:1[89]|20)[0-9]{2}(?:0[1-9]|1[0-2])(?:0[1-9]|[12][0-9]|3[01])",
    )
    return whole(rf"(?:{'|'.join(forms)})(?:{_TIME}.*)?") & ~_street()


def _dialable() -> pl.Expr:
    digits = _VALUE.str.count_matches("[0-9]")
    return (digits >= 6) & _VALUE.str.contains(r"^[^0-9@]{0,8}[0-9][0-9 \n()./-]{4,}") & ~_date()


def _phone() -> pl.Expr:
    forms = (
        r"\+[1-9][0-9 ()./-]{7,20}",
        r"(?:1 ?)?\([0-9]{2,5}\)[ \n]?[0-9][0-9 .-]{5,11}",
        r"(?:1[-. ])?[2-9][0-9]{2}[-. ][0-9]{3}[-. ][0-9]{4}",
        r"0[1-9][0-9]{0,3}[ /-][0-9][0-9 -]{5,11}",
        r"0[1-9](?:\.[0-9]{2}){4}",
    )
    return whole(rf"(?:{'|'.join(forms)})(?: ?(?:x|ext\.?) ?[0-9]+)?") & ~_date()


def _street() -> pl.Expr:
    named = fold(_VALUE).str.contains(rf"(?:^| )(?:{STREET_WORDS})(?: |$)|(?:{STREET_ENDINGS}) [0-9]")
    named |= _VALUE.str.contains(r"^[0-9]+ [NSEW]\.? [A-Z0-9]")
    return named & _VALUE.str.contains(r"^[0-9]+[A-Za-z]?[ ,-]|[ ,][0-9]+(?:[-/][0-9]+| ?[A-Za-z])?(?:,|$)")


def _street_name() -> pl.Expr:
    return _words() & fold(_VALUE).str.contains(rf" (?:{STREET_WORDS})$|(?:{STREET_ENDINGS})$")


def _address() -> pl.Expr:
    postcode = rf"[,\n].*(?:[0-9]{{4,6}}|{POSTCODES['GB']}|{POSTCODES['CA']})"
    return _street() & (_VALUE.str.contains(postcode) | (_VALUE.str.count_matches(",") >= 2))


def _could_be_person() -> pl.Expr:
    return _words() & _word_count().is_between(2, 4) & ~looks_like_organization(_VALUE)


def _person() -> pl.Expr:
    return _could_be_person() & _has_known_name(_VALUE)


def _has_known_name(text: pl.Expr) -> pl.Expr:
    known = [*common_values()["given"], *common_values()["family"]]
    return fold(text).str.split(" ").list.eval(pl.element().is_in(known)).list.any()


# Each is built when first asked for, as most sources need only a few.
SHAPES: dict[str, Callable[[], pl.Expr]] = {
    "email": lambda: _VALUE.str.contains(r"^[^@]{1,80}@[^@ ]+\.[^@ ]{2,}(?:$|[ ,;|])"),
    "url": lambda: whole(r"(?:https?://|www\.)[^ ]+"),
    "domain": lambda: whole(r"[^ @]+\.[a-z]{2,}(?:[/:?][^ ]*)?"),
    "phone": _phone,
    "dialable": _dialable,
    "barePhone": lambda: whole("0[1-9][0-9]{8,9}|1[3-9][0-9]{9}"),
    "phoneDigits": lambda: whole("[0-9]{7,12}") & ~_date(),
    "monthNumber": lambda: whole(rf"{_MONTH}(?:\.0|[月월])?"),
    "dayNumber": lambda: whole(rf"{_DAY}(?:\.0|[日일])?"),
    "date": _date,
    "timestamp": lambda: _VALUE.str.contains(rf"[0-9]{_TIME}"),
    "year": lambda: whole(r"(?:1[0-9]|20)[0-9]{2}(?:\.0|[年년])?"),
    "shortYear": lambda: whole(r"[0-9]{1,2}(?:\.0)?"),
    "digits": lambda: whole("[0-9]+"),
    "hasDigit": _has_digit,
    "code": lambda: _has_digit() & whole("[a-z0-9{][a-z0-9_:./#}-]*"),
    "amount": lambda: whole(r"[^0-9]{0,5}[0-9][0-9 .,'’]*[^0-9]{0,5}"),
    "decimal": lambda: whole(r"[-+]?[0-9]+(?:[.,][0-9]+)?"),
    "degrees": lambda: whole(r"[-+]?1?[0-9]{1,2}[.,][0-9]{3,}"),
    "coordinates": lambda: whole(r"\(?-?[0-9]{1,2}\.[0-9]{3,}[,; ]+-?1?[0-9]{1,2}\.[0-9]{3,}\)?"),
    "postcode": lambda: whole("|".join(POSTCODES.values())),
    "shortCode": lambda: whole("[0-9]{4,6}|[0-9]{3}-[0-9]{4}"),
    "houseNumber": lambda: whole("[0-9]{1,5} ?[a-z]?"),
    "street": _street,
    "streetName": _street_name,
    "address": _address,
    "words": _words,
    "oneWord": lambda: _word_count() == 1,
    "organization": lambda: looks_like_organization(_VALUE),
    "couldBePerson": _could_be_person,
    "person": _person,
    "people": lambda: _words() & _has_known_name(_VALUE),
    "phrase": lambda: _word_count() >= 4,
    "givenName": lambda: _listed("given"),
    "familyName": lambda: _listed("family"),
    "city": lambda: _listed("city"),
    "state": lambda: _listed("state"),
    "honorific": lambda: _listed("honorific"),
    "flag": lambda: _listed("flag"),
    "kind": lambda: _listed("Person") | _listed("Organization"),
}
