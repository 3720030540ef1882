"""Takes dates apart, however they are spelt, and leaves it to others to say which day they mean."""

from datetime import date

import polars as pl

from clew.clean.kernels import (
    TEXT,
    evaluate,
    first_of,
    frame,
    groups,
    holds,
    length,
    lower,
    matches,
    only_if,
    present,
    repeated,
    upper,
)
from clew.clean.locales import calendar_number
from clew.clean.routing import amended, in_python, routed
from clew.clean.text import fold, to_ascii

CLOCK = (
    r"(?i)(?:^|[t ,_])(?<hour>[0-9]{1,2}):(?<minute>[0-9]{2})(?::(?<second>[0-9]{2}(?:[.,][0-9]+)?))?"
    r" ?(?:(?<half>[ap])\.?m\b\.?)? ?(?<zone>z\b|utc|gmt|[a-z]{1,3}t\b)?"
    r" ?(?:(?<sign>[-+])(?<hours>[0-9]{2}):?(?<minutes>[0-9]{2})?)?"
)
# Tidy texts that may hold a time of day, another script, or numbers run together.
_MORE_THAN_A_DAY = "[^ -~]|:|[0-9]{5}"
_FILLERS = ["st", "nd", "rd", "th", "er", "o", "of", "the", "de", "del", "at", "um", "den", "g", "r", "uhr"]
# Five digits cover 1927 to 2064. A shorter number could as well be a year.
_SERIAL = r"^([1-5][0-9]{4})(?:\.[0-9]+)?$"
_SERIAL_ZERO = date(1899, 12, 30)
_NUMBERS = "(?<a>[0-9]{1,4})(?:GAP+(?<b>[0-9]{1,4})(?:GAP+(?<c>[0-9]{1,4}))?)?GAP*"
_NUMBERS_ALONE = f"^'?{_NUMBERS},?$".replace("GAP", r"[-/.\\_ ]")
_NUMBERS_AMONG_WORDS = f"^GAP*{_NUMBERS}$".replace("GAP", "[^0-9]")
_LETTERS = TEXT.str.replace_all("[0-9]+", " ")


def with_plain_clock(text: pl.Series) -> pl.Series:
    """In ASCII, with a compact time such as that of 20200304T101500 written with colons."""
    plain = to_ascii(text.str.replace_all("[年月日년월일]", " "))
    return plain.str.replace(r"^([12][0-9]{7})T?([0-9]{2})([0-9]{2})([0-9]{2})", "$1 $2:$3:$4")


def date_parts(text: pl.Series, *, short: bool) -> pl.DataFrame:
    """Three numbers `a`, `b` and `c`, as text; null for what is no date.

    Where `settled`, they are year, month and day, with 0 for a part left out. Otherwise they stand as typed.
    `short` accepts six digits in a row, which are a date only to someone who knows their order.
    """
    day = amended(text, matches(text, _MORE_THAN_A_DAY), lambda more: _day_alone(more, short))
    return routed(day, lower(day) == upper(day), _in_numbers, _in_words)


def _day_alone(text: pl.Series, short: bool) -> pl.Series:
    day = with_plain_clock(text).str.replace(CLOCK, " ").str.strip_chars()
    serial = day.str.extract(_SERIAL).cast(pl.Int32) + (_SERIAL_ZERO - date(1970, 1, 1)).days
    day = (
        serial.cast(pl.Date)
        .cast(pl.String)
        .fill_null(day)
        .str.replace(r"^([0-3][0-9])([0-3][0-9])((?:19|20)[0-9]{2})$", "$1-$2-$3")
        .str.replace(r"^([0-9]{4})([0-9]{2})([0-9]{2})(?:\.0)?$", "$1-$2-$3")
    )
    return day.str.replace(r"^([0-9]{2})([0-9]{2})([0-9]{2})$", "$1-$2-$3") if short else day


def _in_numbers(text: pl.Series) -> pl.DataFrame:
    a, b, c = groups(text, _NUMBERS_ALONE)
    zero = repeated("0", len(text))
    month_and_year = (length(b) == 4) & ~present(c)
    settled = holds((length(a) == 4) | month_and_year)
    return frame(
        a=b.zip_with(month_and_year, a),
        b=a.zip_with(month_and_year, first_of(b, zero)),
        c=first_of(c, only_if(zero, settled)),
        settled=settled,
    )


def _in_words(text: pl.Series) -> pl.DataFrame:
    a, b, c = groups(text, _NUMBERS_AMONG_WORDS)
    month = in_python(evaluate(fold(text), _LETTERS), ["month"], _month).to_series()
    named = month != "0"
    understood = present(month) & ~(named & present(c))
    year_leads = (length(a) == 4) | (a.cast(pl.Int16) > 31) & present(b)
    year, day = a.zip_with(year_leads, b), first_of(b, repeated("0", len(b))).zip_with(year_leads, a)
    return frame(
        a=only_if(year.zip_with(named, a), understood),
        b=only_if(month.zip_with(named, b), understood),
        c=only_if(day.zip_with(named, c), understood),
        settled=holds(named | (length(a) == 4)),
    )


def _month(words: str) -> list[str | None]:
    """The number of the month among these words, or 0 for none. Null if a word has no place in a date."""
    month = 0
    for word in words.split():
        number = calendar_number(word)
        if number is None and word not in _FILLERS:
            return [None]
        # The last, because Tuesday is "mar" in several languages.
        month = number or month
    return [str(month)]
