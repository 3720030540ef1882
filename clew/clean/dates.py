"""Cleaners for dates and birth dates, and a column's evidence on whether day or month comes first."""

from datetime import date
from functools import partial

import polars as pl

from clew.clean.date_spellings import date_parts
from clew.clean.kernels import (
    TEXT,
    evaluate,
    first_of,
    frame,
    length,
    matches,
    only_if,
    padded,
    present,
    repeated,
)
from clew.clean.readings import Conventions, readings
from clew.clean.routing import amended, routed
from clew.clean.shapes import VALUE, Shape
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
_EXISTS = TEXT.str.to_date("%Y-%m-%d", strict=False, cache=False).is_not_null()


def usual_date(conventions: Conventions) -> Shape:
    return Shape(value=usual_day(conventions), key=VALUE, fits=VALUE.is_not_null())


def usual_birth_date(conventions: Conventions) -> Shape:
    lived = VALUE.le(pl.lit(conventions.today.isoformat())) & ~VALUE.is_in(_SENTINELS)
    return Shape(value=usual_day(conventions), key=VALUE, fits=VALUE.is_not_null() & lived)


def usual_day(conventions: Conventions) -> pl.Expr:
    """In ISO form, a day with a four-digit year that is in that form, in English or in the column's order."""
    year = "[12][0-9]{3}"
    formats = {
        f"{year}-[0-9]{{2}}-[0-9]{{2}}": "%Y %m %d",
        f"[0-9]{{1,2}}[- ][A-Za-z]+[- ]{year}": "%d %B %Y",
        f"[A-Za-z]+ [0-9]{{1,2}},? {year}": "%B %d %Y",
    }
    if conventions.order in ("day-first", "month-first"):
        in_order = "%d %m %Y" if conventions.order == "day-first" else "%m %d %Y"
        formats[f"(?:[0-9]{{1,2}}[-/.]){{2}}{year}"] = in_order
    spaced = TEXT.str.replace_many(["-", "/", ".", ","], [" ", " ", " ", ""])
    day = pl.coalesce(
        spaced.str.to_date(spelling, strict=False, cache=False) for spelling in formats.values()
    )
    # The patterns are stricter than the formats, which would take 90 for a year.
    return pl.when(TEXT.str.contains(f"^(?:{'|'.join(formats)})$")).then(day).cast(pl.String)


def clean_date(text: pl.Series, conventions: Conventions) -> pl.DataFrame:
    return _dates(text, conventions, latest=date(conventions.today.year + _YEARS_AHEAD, 12, 31))


def clean_birth_date(text: pl.Series, conventions: Conventions) -> pl.DataFrame:
    value, key, alternative = _dates(text, conventions, latest=conventions.today)
    lived, other = (only_if(day, day <= conventions.today.isoformat()) for day in (value, alternative))
    return readings(
        only_if(first_of(lived, other), ~value.is_in(_SENTINELS)),
        only_if(first_of(lived, other, key), ~key.is_in(_SENTINELS)),
        only_if(other, present(lived)),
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
        return readings(only_if(day, evaluate(day, _EXISTS)), day)

    is_iso = matches(
        text, r"^[1-9][0-9]{3}-(?:0[1-9]|1[0-2])-(?:[0-3][1-9]|[1-3]0)(?:[T ][0-9:.]+(?:Z|[-+][0-9:]+)?)?$"
    )
    return routed(text, is_iso, iso, partial(_spelt_dates, conventions=conventions, latest=latest))


def _spelt_dates(text: pl.Series, conventions: Conventions, latest: date) -> pl.DataFrame:
    ordered = conventions.order in _ORDERS
    found = _by_order(date_parts(text, short=ordered), latest)
    likelier: DateOrder = "month-first" if conventions.region in _MONTH_FIRST_REGIONS else "day-first"
    first = conventions.order if ordered and conventions.order else likelier
    value = first_of(*(found[name] for name in ("certain", first, *_ORDERS)))
    day, month = found["day-first"], found["month-first"]
    alternative = only_if(month.zip_with(value == day, day), day != month)
    if ordered:
        # Year first does not say how to read a date that ends in its year.
        alternative = only_if(alternative, ~present(found[first]))
    return readings(value, first_of(value, found["impossible"]), alternative)


def _by_order(parts: pl.DataFrame, latest: date) -> pl.DataFrame:
    """Each date in ISO form: as `certain` if its spelling settles the order, or else under each order."""

    def with_century(short: pl.Series) -> pl.Series:
        recent, earlier = (repeated(str(latest.year // 100 - back), len(short)) + short for back in (0, 1))
        return recent.zip_with(recent <= latest.isoformat(), earlier)

    def spelt(year: pl.Series, month: pl.Series, day: pl.Series) -> pl.Series:
        iso = year + "-" + padded(month, 2) + "-" + padded(day, 2)
        fits = (length(month) <= 2) & (length(day) <= 2) & ((length(year) == 2) | (length(year) == 4))
        return amended(only_if(iso, fits), fits & (length(year) == 2), with_century)

    def real(iso: pl.Series, wanted: pl.Series) -> pl.Series:
        iso = only_if(iso, wanted & (iso >= "0001"))
        return only_if(iso, evaluate(iso, _EXISTS)) if iso.null_count() < len(iso) else iso

    def part_of_date(iso: pl.Series) -> pl.Series:
        return iso.str.extract(r"^([12][0-9]{3}(?:-0[1-9]|-1[0-2])?)(?:-00)+$")

    a, b, c, settled = parts
    ymd, dmy, mdy = spelt(a, b, c), spelt(c, b, a), spelt(c, a, b)
    whole = real(ymd, settled)
    lacking = only_if(ymd, settled & ~present(whole))
    return frame(
        **{order: real(iso, ~settled) for order, iso in zip(_ORDERS, (dmy, mdy, ymd), strict=True)},
        certain=first_of(whole, amended(lacking, present(lacking), part_of_date)),
        impossible=ymd.zip_with(settled | (length(a) == 4), dmy),
    )
