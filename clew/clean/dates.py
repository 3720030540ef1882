"""Cleaners for dates and birth dates, and a column's evidence on whether day or month comes first."""

from datetime import date
from functools import partial

import polars as pl

from clew.clean.date_spellings import date_parts
from clew.clean.readings import Conventions, only_if, readings
from clew.clean.routing import routed
from clew.clean.text import tidy
from clew.model.mapping import DateOrder

_MONTH_FIRST_REGIONS = ("US", "PH", "PR", "GU", "VI", "AS")
# In other dates than births, a two-digit year can be this far ahead, as an expiry can.
_YEARS_AHEAD = 20
# The smallest and largest dates of spreadsheets and databases, which stand in for an unknown birthday.
_SENTINELS = ["0001-01-01", "1753-01-01", "1899-12-30", "1899-12-31", "1900-01-01", "9999-12-31"]
# The share of a column's deciding values that can go against the rest, and still be taken for typing errors.
_STRAY_SHARE = 0.02
_ORDERS: tuple[DateOrder, ...] = ("day-first", "month-first", "year-first")


def clean_date(text: pl.Series, conventions: Conventions) -> pl.DataFrame:
    return _dates(text, conventions, latest=date(conventions.today.year + _YEARS_AHEAD, 12, 31))


def clean_birth_date(text: pl.Series, conventions: Conventions) -> pl.DataFrame:
    today, value, alternative = conventions.today.isoformat(), pl.col("value"), pl.col("alternative")
    lived = pl.when(value <= today).then(value)
    other = pl.when(alternative <= today).then(alternative)
    dates = _dates(text, conventions, latest=conventions.today)
    return dates.select(
        value=pl.when(~value.is_in(_SENTINELS)).then(pl.coalesce(lived, other)),
        key=pl.when(~pl.col("key").is_in(_SENTINELS)).then(pl.coalesce(lived, other, "key")),
        alternative=pl.when(lived.is_not_null()).then(other),
    )


def date_order(raw: pl.Series) -> DateOrder | None:
    """The order that a column's dates are in, or None if that makes no difference to any of them."""
    text = raw.cast(pl.String)
    text = text.filter(text.str.contains(r"^\s*(?:\D*\d{1,2}\D+\d{1,2}\D+\d{2}|\d{8}\s*$)"))
    counts = text.str.replace(r"[T ]+[0-9]{1,2}:.*", "").rename("text").value_counts()
    if counts.is_empty():
        return None
    # The century makes no difference to which readings exist.
    found = _by_order(date_parts(tidy(counts["text"]), short=False), date(2068, 12, 31))
    day, month, year = (found[order].is_not_null() for order in _ORDERS)
    by_day, by_month, by_year, against_year, undecided = (
        int(counts["count"].filter(evidence).sum())
        for evidence in (
            day & ~month,
            month & ~day,
            year & ~day & ~month,
            (day | month) & ~year,
            found["day-first"] != found["month-first"],
        )
    )
    # Many year-first dates, such as 15/03/04, also read day first, so that is no evidence against them.
    votes = {"year-first": by_year} if by_year and against_year <= by_year * _STRAY_SHARE else None
    tally = votes or dict(zip(_ORDERS, (by_day, by_month, by_year), strict=True))
    total = sum(tally.values())
    if not total:
        return "ambiguous" if undecided else None
    return next(
        (order for order in _ORDERS if tally.get(order, 0) >= total * (1 - _STRAY_SHARE)), "ambiguous"
    )


def _dates(text: pl.Series, conventions: Conventions, latest: date) -> pl.DataFrame:
    def iso(plain: pl.Series) -> pl.DataFrame:
        day = plain.str.head(10)
        return readings(only_if(day, day.str.to_date("%Y-%m-%d", strict=False).is_not_null()), day)

    is_iso = text.str.contains(
        r"^[1-9][0-9]{3}-(?:0[1-9]|1[0-2])-(?:[0-3][1-9]|[1-3]0)(?:[T ][0-9:.]+(?:Z|[-+][0-9:]+)?)?$"
    )
    return routed(text, is_iso, iso, partial(_spelt_dates, conventions=conventions, latest=latest))


def _spelt_dates(text: pl.Series, conventions: Conventions, latest: date) -> pl.DataFrame:
    ordered = conventions.order in _ORDERS
    found = _by_order(date_parts(text, short=ordered), latest)
    likelier: DateOrder = "month-first" if conventions.region in _MONTH_FIRST_REGIONS else "day-first"
    first = conventions.order if ordered and conventions.order else likelier
    value = pl.coalesce("certain", first, *_ORDERS)
    # Year first does not say how to read a date that ends in its year.
    open_question = pl.col(first).is_null() if ordered else pl.lit(True)
    day, month = pl.col("day-first"), pl.col("month-first")
    return found.select(
        value=value,
        key=pl.coalesce(value, "impossible"),
        alternative=pl.when(open_question & (day != month)).then(
            pl.when(value == day).then(month).otherwise(day)
        ),
    )


def _by_order(parts: pl.DataFrame, latest: date) -> pl.DataFrame:
    """Each date in ISO form: as `certain` if its spelling settles the order, or else under each order."""
    a, b, c = pl.col("a"), pl.col("b"), pl.col("c")
    settled, year_leads = pl.col("settled"), a.str.len_bytes() == 4

    def spelt(year: pl.Expr, month: pl.Expr, day: pl.Expr) -> pl.Expr:
        rest = pl.concat_str(pl.lit("-"), month.str.zfill(2), pl.lit("-"), day.str.zfill(2))
        century = latest.year // 100
        recent = str(century) + year + rest
        return (
            pl.when(year.str.len_bytes() == 4)
            .then(year + rest)
            .when(year.str.len_bytes() == 2)
            .then(
                pl.when(recent <= latest.isoformat()).then(recent).otherwise(str(century - 1) + year + rest)
            )
        )

    def real(iso: pl.Expr) -> pl.Expr:
        exists = iso.str.to_date("%Y-%m-%d", strict=False).is_not_null() & (iso.str.len_bytes() == 10)
        return pl.when(exists & ~iso.str.starts_with("0000")).then(iso)

    ymd, dmy, mdy = pl.col("ymd"), pl.col("dmy"), pl.col("mdy")
    part_of_date = ymd.str.extract(r"^([12][0-9]{3}(?:-0[1-9]|-1[0-2])?)(?:-00)+$")
    return parts.with_columns(ymd=spelt(a, b, c), dmy=spelt(c, b, a), mdy=spelt(c, a, b)).select(
        pl.when(~settled).then(real(dmy)).alias("day-first"),
        pl.when(~settled).then(real(mdy)).alias("month-first"),
        pl.when(~settled).then(real(ymd)).alias("year-first"),
        certain=pl.when(settled).then(pl.coalesce(real(ymd), part_of_date)),
        impossible=pl.when(settled | year_leads).then(ymd).otherwise(dmy).str.extract(r"^(.{4}-..-..)$"),
    )
