from datetime import date

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clew.clean import clean_column, date_order
from clew.model.vocabulary import ValueType
from tests.clean.cleaning import TODAY, read


@pytest.mark.parametrize("order", [None, "day-first", "month-first", "ambiguous"])
def test_a_date_that_reads_one_way_is_valid_whatever_the_order(order):
    spellings = [
        *("1990-03-25", "1990/3/25", "19900325", "1990-03-25T23:30:00-05:00", "1990年3月25日", "32957"),
        *("25/03/1990", "3-25-1990", "25.3.90", "25031990", "3/25/1990 10:00 PM"),
        *("25 Mar 1990", "March 25th, 1990", "25-Mar-90", "25MAR1990", "Sun Mar 25 10:00:00 1990"),
        *("25. März 1990", "25 de marzo de 1990", "dimanche 25 mars 1990", "25 марта 1990 г."),
    ]
    cleaned = clean_column(pl.Series(spellings), ValueType.BIRTH_DATE, today=TODAY, order=order)
    assert cleaned.rows() == [(n, "1990-03-25", "1990-03-25", "valid") for n in range(len(spellings))]


@pytest.mark.parametrize(
    ("pattern", "order"),
    [("%d/%m/%Y", "day-first"), ("%m-%d-%y", "month-first"), ("%y%m%d", "year-first"), ("%B %d, %Y", None)],
)
@settings(derandomize=True, deadline=None, max_examples=10, database=None)
@given(days=st.lists(st.dates(date(1925, 6, 16), TODAY), min_size=20, max_size=20))
def test_written_birth_dates_read_back(pattern, order, days):
    written = pl.Series([day.strftime(pattern) for day in days])
    cleaned = clean_column(written, ValueType.BIRTH_DATE, today=TODAY, order=order)
    assert cleaned["value"].to_list() == [day.isoformat() for day in days]


def test_without_an_order_both_readings_count_and_the_region_says_which_is_likelier():
    april, march = ("1990-04-03", "1990-04-03"), ("1990-03-04", "1990-03-04")
    assert read("date", "03/04/1990") == [(*april, "ambiguous"), (*march, "alternative")]
    assert read("date", "03/04/1990", region="US") == [(*march, "ambiguous"), (*april, "alternative")]
    assert read("date", "03/04/1990", order="month-first") == [(*march, "valid")]
    assert read("date", "04/04/1990") == [("1990-04-04", "1990-04-04", "valid")]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1990", "1990"),
        ("1990-03", "1990-03"),
        ("Mar 1990", "1990-03"),
        ("03/1990", "1990-03"),
        ("1990-00-00", "1990"),
    ],
)
def test_a_partial_date_stays_partial(text, value):
    assert read("date", text) == [(value, value, "valid")]


def test_no_birth_date_is_in_the_future():
    assert read("birth_date", "16 Jun 25")[0][0] == "1925-06-16"
    assert read("birth_date", "15 Jun 25")[0][0] == "2025-06-15"
    assert read("birth_date", "2025-06-16") == [("2025-06-16", "2025-06-16", "invalid")]
    assert read("birth_date", "01/12/2025") == [("2025-01-12", "2025-01-12", "valid")]
    assert read("date", "16 Jun 30")[0][0] == "2030-06-16"


@pytest.mark.parametrize("text", ["1900-01-01", "1/1/1900", "0001-01-01", "9999-12-31"])
def test_a_sentinel_is_nobodys_birthday_and_no_evidence(text):
    assert read("birth_date", text) == [(text, None, "invalid")]


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ("31/02/1990", "1990-02-31"),
        ("19661306", "1966-13-06"),
        ("12 Main St", None),
        ("$1990", None),
        ("4.5", None),
    ],
)
def test_an_impossible_date_keeps_its_digits_for_near_comparison(text, key):
    assert read("date", text) == [(text, key, "invalid")]


@pytest.mark.parametrize(
    ("texts", "order"),
    [
        (["03/04/1990", "25/04/1990"], "day-first"),
        (["3/4/90 10:00", "4/25/90 11:00", "1990-03-04"], "month-first"),
        (["85/03/12", "15/03/04"], "year-first"),
        (["03/04/1990"], "ambiguous"),
        (["25/04/1990", "04/25/1990"], "ambiguous"),
        (["25/04/1990"] * 99 + ["04/25/1990"], "day-first"),
        (["1990-03-04", "19900304", "3 Apr 1990", "04/04/1990", "soon", "", None], None),
        ([], None),
    ],
)
def test_a_column_gives_evidence_of_its_order(texts, order):
    assert date_order(pl.Series(texts, dtype=pl.String)) == order


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("2020-03-25 10:00:00", "2020-03-25T10:00:00"),
        ("2020-03-25T00:30:00.25+02:00", "2020-03-24T22:30:00.250Z"),
        ("3/25/2020 12:05 AM", "2020-03-25T00:05:00"),
        ("25 Mar 2020 1:05 pm GMT", "2020-03-25T13:05:00Z"),
        ("20200325T101500Z", "2020-03-25T10:15:00Z"),
        ("1585130400", "2020-03-25T10:00:00Z"),
        ("2020-03-25", "2020-03-25"),
    ],
)
def test_a_timestamp_is_iso_and_in_utc_if_it_had_a_zone(text, value):
    assert read("timestamp", text) == [(value, value.removesuffix("Z"), "valid")]
