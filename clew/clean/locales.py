"""Names of months and countries in the languages that Clew reads, from the Unicode CLDR and ISO 3166."""

from collections.abc import Iterable
from functools import cache
from itertools import chain
from typing import TYPE_CHECKING

import polars as pl

from clew.clean.kernels import Table
from clew.clean.text import fold, spellings, squeeze

if TYPE_CHECKING:
    from babel import Locale

# Where two languages give one word different meanings, the earlier language wins.
_LANGUAGES = ("en", "de", "fr", "es", "it", "pt", "nl", "pl", "sv", "da", "tr", "ru")
_LANGUAGES_OF_COUNTRIES = (*_LANGUAGES, "zh", "ja")
_OTHER_MONTH_NAMES = {"sept": 9, "mrz": 3, "maerz": 3, "janner": 1}
_OTHER_COUNTRY_NAMES = spellings(
    {
        "GB": "uk greatbritain britain england scotland wales northernireland grossbritannien british",
        "US": "america eeuu eua american",
        "NL": "holland thenetherlands dutch",
        "AE": "uae",
        "TR": "turkey turkish",
        "KR": "korea republicofkorea korean",
        "CI": "ivorycoast",
        "MM": "burma",
        "HK": "hongkong",
        "MO": "macau",
        "PS": "palestine",
        "XK": "xk",
        "DE": "german deutsch",
        "FR": "french francais francaise",
        "ES": "spanish espanol espanola",
        "IT": "italian italiano italiana",
        "PT": "portuguese",
        "IE": "irish",
        "CH": "swiss",
        "AT": "austrian",
        "BE": "belgian",
        "PL": "polish",
        "SE": "swedish",
        "RU": "russian",
        "CN": "chinese prc",
        "JP": "japanese",
        "IN": "indian",
        "CA": "canadian",
        "MX": "mexican",
        "BR": "brazilian",
        "AU": "australian",
    }
)
# The countries whose addresses name a state by its code.
_FEDERATIONS = ("US", "CA", "AU")


def calendar_number(word: str) -> int | None:
    """The number of the month that a folded word names, or 0 for a weekday."""
    # Each language takes time to load, so none is loaded before it is needed.
    tables = (_calendar(language, months) for months in (True, False) for language in _LANGUAGES)
    return next((table[word] for table in chain([_OTHER_MONTH_NAMES], tables) if word in table), None)


@cache
def _calendar(language: str, months: bool) -> dict[str, int]:
    (locale,) = _locales([language])
    names = [
        (name, number if months else 0)
        for context in ("format", "stand-alone")
        for width in ("wide", "abbreviated")
        for number, name in (locale.months if months else locale.days)[context][width].items()
    ]
    folded = fold(pl.Series([name for name, _ in names]))
    words = [(word, number) for name, (_, number) in zip(folded, names, strict=True) for word in name.split()]
    return dict(reversed(words))


@cache
def country_codes() -> Table:
    """ISO 3166-1 two-letter codes, by squeezed name or code."""
    import pycountry

    fields = ("alpha_2", "alpha_3", "numeric", "name", "common_name", "official_name")
    countries = [dict(country) for country in pycountry.countries]
    names = [
        (country[field], country["alpha_2"]) for country in countries for field in fields if field in country
    ]
    codes = {code for _, code in names} | set(_OTHER_COUNTRY_NAMES.values())
    for locale in _locales(_LANGUAGES_OF_COUNTRIES):
        names += [(name, code) for code, name in locale.territories.items() if code in codes]
    squeezed = squeeze(pl.Series([name for name, _ in names]))
    return Table(
        dict(zip(squeezed[::-1], [code for _, code in reversed(names)], strict=True)) | _OTHER_COUNTRY_NAMES
    )


@cache
def state_codes() -> dict[str, str]:
    """The postal codes of states and provinces, such as `il`, by folded name."""
    import pycountry

    states = [state for state in pycountry.subdivisions if state.country_code in _FEDERATIONS]
    names = fold(pl.Series([state.name for state in states]))
    return {name: state.code[3:].lower() for name, state in zip(names, states, strict=True)}


def _locales(languages: Iterable[str]) -> list["Locale"]:
    from babel import Locale

    return [Locale(language) for language in languages]
