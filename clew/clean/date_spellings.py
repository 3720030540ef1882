"""Takes dates apart, however they are spelt, and leaves it to others to say which day they mean."""

from datetime import date

import polars as pl

from clew.clean.locales import calendar_words
from clew.clean.readings import only_if
from clew.clean.routing import routed
from clew.clean.text import fold, to_ascii

CLOCK = (
    r"(?i)(?:^|[t ,_])(?<hour>[0-9]{1,2}):(?<minute>[0-9]{2})(?::(?<second>[0-9]{2}(?:[.,][0-9]+)?))?"
    r" ?(?:(?<half>[ap])\.?m\b\.?)? ?(?<zone>z\b|utc|gmt|[a-z]{1,3}t\b)?"
    r" ?(?:(?<sign>[-+])(?<hours>[0-9]{2}):?(?<minutes>[0-9]{2})?)?"
)
_FILLERS = ["st", "nd", "rd", "th", "er", "o", "of", "the", "de", "del", "at", "um", "den", "g", "r", "uhr"]
# Five digits cover 1927 to 2064. A shorter number could as well be a year.
_SERIAL = r"^([1-5][0-9]{4})(?:\.[0-9]+)?$"
_SERIAL_ZERO = date(1899, 12, 30)


def with_plain_clock(text: pl.Series) -> pl.Series:
    """In ASCII, with a compact time such as that of 20200304T101500 written with colons."""
    plain = to_ascii(text.str.replace_all("[年月日년월일]", " "))
    return plain.str.replace(r"^([12][0-9]{7})T?([0-9]{2})([0-9]{2})([0-9]{2})", "$1 $2:$3:$4")


def date_parts(text: pl.Series, *, short: bool) -> pl.DataFrame:
    """Three numbers `a`, `b` and `c`, as text; null for what is no date.

    Where `settled`, they are year, month and day, with 0 for a part left out. Otherwise they stand as typed.
    `short` accepts six digits in a row, which are a date only to someone who knows their order.
    """
    day = with_plain_clock(text).str.replace(CLOCK, " ").str.strip_chars()
    serial = day.str.extract(_SERIAL).cast(pl.Int32) + (_SERIAL_ZERO - date(1970, 1, 1)).days
    day = (
        serial.cast(pl.Date)
        .cast(pl.String)
        .fill_null(day)
        .str.replace(r"^([0-3][0-9])([0-3][0-9])((?:19|20)[0-9]{2})$", "$1-$2-$3")
        .str.replace(r"^([0-9]{4})([0-9]{2})([0-9]{2})(?:\.0)?$", "$1-$2-$3")
    )
    if short:
        day = day.str.replace(r"^([0-9]{2})([0-9]{2})([0-9]{2})$", "$1-$2-$3")
    return routed(day, ~day.str.contains("[A-Za-z]"), _in_numbers, _in_words)


def _numbers(text: pl.Series) -> pl.DataFrame:
    pattern = "^[^0-9]*(?<a>[0-9]{1,4})(?:[^0-9]+(?<b>[0-9]{1,4})(?:[^0-9]+(?<c>[0-9]{1,4}))?)?[^0-9]*$"
    return text.str.extract_groups(pattern).struct.unnest()


def _in_numbers(text: pl.Series) -> pl.DataFrame:
    a, b, c = pl.col("a"), pl.col("b"), pl.col("c")
    month_and_year = (b.str.len_bytes() == 4) & c.is_null()
    settled = (a.str.len_bytes() == 4) | month_and_year
    return _numbers(only_if(text, text.str.contains(r"^'?[0-9][-0-9/.\\_ ]*,?$"))).select(
        a=pl.when(month_and_year).then(b).otherwise(a),
        b=pl.when(month_and_year).then(a).otherwise(b.fill_null("0")),
        c=pl.when(settled).then(c.fill_null("0")).otherwise(c),
        settled=settled.fill_null(False),
    )


def _in_words(text: pl.Series) -> pl.DataFrame:
    meanings = dict.fromkeys(_FILLERS, 0) | calendar_words()
    words = fold(text).str.extract_all("[a-z]+")
    numbers = words.list.eval(pl.element().replace_strict(meanings, default=-1, return_dtype=pl.Int8))
    # The last, because Tuesday is "mar" in several languages.
    month = numbers.list.eval(pl.element().filter(pl.element() > 0)).list.last().cast(pl.String)
    a, b, c, named = pl.col("a"), pl.col("b"), pl.col("c"), pl.col("month").is_not_null()
    year_leads = (a.str.len_bytes() == 4) | (a.cast(pl.Int16) > 31) & b.is_not_null()
    known = pl.col("known") & (~named | c.is_null())
    with_month = {
        "a": pl.when(year_leads).then(a).otherwise(b),
        "b": pl.col("month"),
        "c": pl.when(year_leads).then(b.fill_null("0")).otherwise(a),
    }
    parts = _numbers(text).with_columns(month=month, known=numbers.list.min() >= 0)
    return parts.select(
        *(
            pl.when(known & named).then(part).when(known).then(name).alias(name)
            for name, part in with_month.items()
        ),
        settled=named | (a.str.len_bytes() == 4).fill_null(False),
    )
