"""Finds dates that are split over a year's, a month's and a day's column, and joins them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import permutations

import polars as pl

from clew.clean import clean_column
from clew.ingest.inference.derived import Derived, cell
from clew.ingest.inference.headers import DATE_PARTS
from clew.ingest.inference.likeness import MOST, PERSON_NAMES, SOME, reaches_back
from clew.ingest.inference.profiles import Column
from clew.ingest.inference.roles import Role
from clew.ingest.inference.words import camel_case, lexicon, split_words
from clew.model.vocabulary import ValueType

_OF_BIRTH = frozenset({"birthDate", "birthYear", "birthMonth", "birthDay"})
_OF_ONESELF = (None, "Person", "Customer")
_DURATIONS = frozenset({"years", "months", "days"})
_USUAL_ORDERS = ((0, 1, 2), (2, 1, 0), (2, 0, 1))
_NUMBER = pl.col("value").str.extract("[0-9]+", 0).cast(pl.Int32, strict=False)
_RANGES = {"month": 12, "day": 31}
_ROWS_FOR_SHORT_YEARS = 30  # In fewer, any three small numbers could pass for a date.


def split_dates(columns: Sequence[Column], roles: list[Role]) -> Iterator[Derived]:
    """A date for each three of the columns that make one."""
    concepts = {role.column: role.concept for role in roles}
    free = [c for c in columns if concepts.get(c) in {None, "date", *DATE_PARTS, *_OF_BIRTH}]
    free = [column for column in free if not (column.listed or column.header.key or _is_duration(column))]
    for trio in _trios(free) if len(free) >= len(DATE_PARTS) else ():
        if not set(trio) <= set(free) or not (parts := _in_order(trio)):
            continue
        free = [column for column in free if column not in trio]
        others = [role for role in roles if role.column not in trio]
        name = _name(parts, others)
        if all(role.concept != name for role in others):
            yield _joined(name, *parts)


def _is_duration(column: Column) -> bool:
    return not _DURATIONS.isdisjoint(split_words(column.name))


def _trios(columns: list[Column]) -> Iterator[list[Column]]:
    """Columns that are headed alike but for the part that each names, and then any three in a row."""
    alike: dict[frozenset[str], list[Column]] = defaultdict(list)
    for column in filter(_parts_named, columns):
        header = column.header
        own_birth = header.concept in _OF_BIRTH and not header.foreign
        stem = {"birth"} if own_birth else {word for word in header.words if not _parts_meant(word)}
        alike[frozenset(stem)].append(column)
    yield from (group for group in alike.values() if len(group) == len(DATE_PARTS))
    order = list(columns[0].profile.columns.values())
    yield from (order[start : start + 3] for start in range(len(order) - 2))


def _parts_meant(word: str) -> set[str]:
    _, key = lexicon().meanings.get(word, ("", ""))
    return {part for part in DATE_PARTS if part == key or word in lexicon().date_parts[part]}


def _parts_named(column: Column) -> set[str]:
    words = {*split_words(column.name), *column.header.words}
    named = {part for word in words for part in _parts_meant(word)}
    # "Birthday" and "Geburtstag" head a whole date as often as its day.
    if not named and column.header.concept == "birthDate" and column.distinct and column.share("dayNumber"):
        return {"day"} if column.share("dayNumber") >= MOST > column.share("monthNumber") else set()
    return named


def _in_order(trio: list[Column]) -> list[Column] | None:
    """The year, the month and the day, if each column can be one of them."""
    named = {column: _parts_named(column) for column in trio}
    if not all(named.values()) and not any(2 <= column.distinct <= 2 * _RANGES["day"] for column in trio):
        return None
    for order in permutations(range(3)) if all(named.values()) else _USUAL_ORDERS:
        parts = [trio[place] for place in order]
        # The month comes last, as looking for its names can load a dozen languages.
        tests = [(parts[place], DATE_PARTS[place]) for place in (2, 0, 1)]
        if all(
            part in named[column] and _can_be(column, part) if named[column] else _must_be(column, part)
            for column, part in tests
        ):
            return parts
    return None


def _can_be(column: Column, part: str, share: float = SOME) -> bool:
    if not column.distinct:
        return True
    if part == "month" and column.share("words") >= share:
        days = clean_column("1 " + column.values + " 2000", ValueType.DATE, today=column.profile.today)
        return (days["status"] == "valid").sum() >= share * len(days)
    shapes = ("year", "shortYear") if part == "year" else (f"{part}Number",)
    return sum(map(column.share, shapes)) >= share


def _must_be(column: Column, part: str) -> bool:
    """With no word from the header, the values must also spread as a date's do and a count's do not."""
    if not column.distinct or not _can_be(column, part, share=0.9):
        return False
    if column.share("year") >= MOST or column.share("words") >= MOST:
        return True
    count = len(column.values)
    if part == "year":
        return count >= _ROWS_FOR_SHORT_YEARS and column.share("dayNumber") < MOST
    top = _RANGES[part]
    upper_half = column.share_of(top / 2 < _NUMBER)
    return column.distinct >= min(MOST * top, count / 3) and (count < top or 0.2 <= upper_half <= 0.8)


def _name(parts: list[Column], others: list[Role]) -> str:
    """A header for the whole date. One that is about nothing else, and long ago, is a person's birth."""
    headers = [part.header for part in parts]
    if any(header.concept in _OF_BIRTH and not header.foreign for header in headers):
        return "birthDate"
    first, *rest = (split_words(part.name) for part in parts)
    shared = [word for word in first if all(word in words for words in rest) and not _parts_meant(word)]
    otherwise = any(h.subject not in _OF_ONESELF or h.foreign or "about" in h.qualifiers for h in headers)
    if not otherwise and _lack_a_birth_date(others) and _is_long_ago(parts[0]):
        return "birthDate"
    meant = otherwise or all(map(_parts_named, parts))
    return camel_case(" ".join([*shared, "date"])) if meant else "date"


def _lack_a_birth_date(roles: list[Role]) -> bool:
    """Whether the rows are people, with no other date of birth."""
    concepts = {role.concept for role in roles}
    named = any(role.concept == "name" and role.column.share("person") >= 0.3 for role in roles)
    return "birthDate" not in concepts and (named or bool(concepts & {*PERSON_NAMES, "gender"}))


def _is_long_ago(year: Column) -> bool:
    first_days = "1 Jan " + year.values.str.extract("[0-9]+", 0).str.zfill(2)
    return (
        reaches_back(year, clean_column(first_days, ValueType.BIRTH_DATE, today=year.profile.today)["value"])
        >= 1
    )


def _joined(name: str, year: Column, month: Column, day: Column) -> Derived:
    def number(column: Column) -> str:
        # A spreadsheet may have written 07 as 7 or 7.0.
        return f"nullif(regexp_extract('0' || trim({cell(column.name)}), '0?([0-9]{{2,}})', 1), '')"

    y, m, d = map(number, (year, month, day))
    if month.share("words") > 0.5:
        sql = f"concat_ws(' ', {d}, {cell(month.name)}, {y})"
    else:
        # A month means nothing without its year, nor a day without its month.
        sql = f"{y} || coalesce('-' || {m} || coalesce('-' || {d}, ''), '')"
    return Derived((year.name, month.name, day.name), {name: sql}, order="year-first")
