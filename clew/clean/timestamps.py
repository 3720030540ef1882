"""The cleaner for moments: a date as `dates` reads it, and a time of day."""

import polars as pl

from clew.clean.date_spellings import CLOCK, with_plain_clock
from clew.clean.dates import clean_date, usual_day
from clew.clean.kernels import TEXT, groups, matches
from clew.clean.readings import Conventions, readings
from clew.clean.routing import routed
from clew.clean.shapes import VALUE, Shape
from clew.model.cleaned import TIME

_FORMAT = "%Y-%m-%dT%H:%M:%S%.f"
_PLAIN = r"^[12][0-9]{3}-[0-9]{2}-[0-9]{2}[T ](?:[01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]Z?$"
# Seconds or milliseconds since 1970, for the years 2001 to 2033.
_UNIX_TIME = r"^1[0-9]{9}(?:[0-9]{3})?$"


def usual_timestamp(conventions: Conventions) -> Shape:
    exists = TEXT.str.head(10).str.to_date("%Y-%m-%d", strict=False).is_not_null()
    moment = pl.when(exists).then(TEXT.str.replace(" ", "T", literal=True))
    return Shape(
        value=pl.when(TEXT.str.contains(_PLAIN)).then(moment).otherwise(usual_day(conventions)),
        key=VALUE.str.strip_suffix("Z"),
        fits=VALUE.is_not_null(),
    )


def clean_timestamp(text: pl.Series, conventions: Conventions) -> pl.DataFrame:
    def plain(iso: pl.Series) -> pl.DataFrame:
        day = clean_date(iso, conventions)["value"]
        value = day + "T" + iso.str.slice(11)
        return readings(value, value.str.strip_suffix("Z"))

    def other(rest: pl.Series) -> pl.DataFrame:
        return routed(rest, matches(rest, _UNIX_TIME), _unix_time, lambda spelt: _spelt(spelt, conventions))

    return routed(text, matches(text, _PLAIN), plain, other)


def to_time(value: pl.Expr) -> pl.Expr:
    """A cleaned timestamp as a moment. Without a zone it is in UTC, and a date stands for its start."""
    moment = value.str.strip_suffix("Z")
    start = pl.lit("0000-01-01T00:00:00").str.slice(moment.str.len_bytes())
    return (moment + start).str.to_datetime(_FORMAT, time_unit="us", strict=False).cast(TIME)


def _unix_time(text: pl.Series) -> pl.DataFrame:
    moment = text.str.pad_end(13, "0").cast(pl.Int64).cast(pl.Datetime("ms")).dt.to_string(_FORMAT)
    return readings(moment + "Z", moment)


def _spelt(text: pl.Series, conventions: Conventions) -> pl.DataFrame:
    def number(name: str) -> pl.Expr:
        return pl.col(name).str.replace(",", ".", literal=True).cast(pl.Float64).fill_null(0)

    half = pl.col("half").str.to_lowercase()
    hour = pl.when(half.is_null()).then(number("hour")).otherwise(number("hour") % 12 + 12 * (half == "p"))
    offset = (number("hours") * 60 + number("minutes")) * pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    seconds = (hour * 60 + number("minute") - offset) * 60 + number("second")
    on_the_clock = (number("hour") <= 24) & (number("minute") < 60) & (number("second") < 61)
    zoned = pl.col("sign").is_not_null() | pl.col("zone").str.contains("(?i)^(?:z|utc|gmt)$")

    def timed(day: pl.Expr) -> pl.Expr:
        midnight = day.str.to_datetime("%Y-%m-%d", time_unit="us", strict=False)
        moment = midnight + pl.duration(microseconds=(seconds * 1e6).round().cast(pl.Int64))
        written = moment.dt.to_string(_FORMAT) + pl.when(zoned).then(pl.lit("Z")).otherwise(pl.lit(""))
        return pl.when(pl.col("hour").is_null()).then(day).when(on_the_clock).then(written)

    clock = groups(with_plain_clock(text), CLOCK)
    moments = clock.hstack(clean_date(text, conventions)).select(
        value=timed(pl.col("value")), alternative=timed(pl.col("alternative"))
    )
    return readings(moments["value"], moments["value"].str.strip_suffix("Z"), moments["alternative"])
