import re
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clew.clean import clean_column, fold, is_blank, looks_like_organization
from clew.model.cleaned import VALUES
from clew.model.vocabulary import ValueType
from tests.clean.cleaning import TODAY, read


@pytest.mark.parametrize(
    ("value_type", "text", "value", "key"),
    [
        ("text", "  Two\u00a0 spaces,\nand a line ", "Two spaces, and a line", "two spaces and a line"),
        ("title", "Café-Bar №1", "Café-Bar №1", "cafe bar no1"),
        ("category", "RETAIL", "RETAIL", "retail"),
        ("code", "0033", "0033", "0033"),
        ("code", '="0033"', "0033", "0033"),
        ("family_name", "O&#39;Neil&nbsp;", "O'Neil", "oneil"),
        ("organization_name", "Lee &amp; Ray", "Lee & Ray", "lee and ray"),
        ("code", "AB-12 / 9e42", "AB-12 / 9e42", "ab129e42"),
        ("given_name", "JEAN-LUC", "Jean-Luc", "jean luc"),
        ("given_name", "Zoe\u0308", "Zoë", "zoe"),
        ("family_name", "MCDONALD", "McDonald", "mcdonald"),
        ("family_name", "o'brien", "O'Brien", "obrien"),
        ("family_name", "deVries", "deVries", "devries"),
        ("family_name", "ИВАНОВ", "Иванов", "ivanov"),
        ("person_name", "LUDWIG VAN BEETHOVEN", "Ludwig van Beethoven", "ludwig van beethoven"),
        ("person_name", "Smith, Dr. John, Jr.", "Smith, Dr. John, Jr.", "john smith"),
        ("name_suffix", "JR.", "Jr", "jr"),
        ("name_suffix", "iii", "III", "iii"),
        ("name_suffix", "PhD", "PhD", None),
        ("gender", "W", "female", "female"),
        ("gender", "Männlich", "male", "male"),
        ("gender", "男", "male", "male"),
        ("gender", "non-binary", "other", "other"),
        (
            "organization_name",
            "ACME INTL HOLDINGS LTD.",
            "Acme Intl Holdings Ltd.",
            "acme international holdings",
        ),
        ("organization_name", "The Smith & Co.", "The Smith & Co.", "smith"),
        ("organization_name", "YMCA OF THE USA", "YMCA of the USA", "ymca of the usa"),
        ("organization_name", "IKEA", "IKEA", "ikea"),
        ("organization_name", "Nestlé S.A.", "Nestlé S.A.", "nestle"),
        ("organization_name", "Day Spa", "Day Spa", "day spa"),
        ("organization_name", "Limited", "Limited", "limited"),
        ("email", "Ann Lee <ANN@Example.com>", "ann@example.com", "ann@example.com"),
        ("email", "mailto:josé@exämple.de", "josé@exämple.de", "jose@example.de"),
        ("url", "HTTPS://www.Example.com/", "https://www.example.com", "example.com"),
        ("url", "example.com/A/b/", "example.com/A/b/", "example.com/a/b"),
        ("street", "112 EAST 51ST STREET APT #4", "112 East 51st Street Apt #4", "112 e 51 st apt 4"),
        ("street", "112 E. 51 St., Suite 4", "112 E. 51 St., Suite 4", "112 e 51 st apt 4"),
        ("street", "Hauptstraße 8", "Hauptstraße 8", "haupt st 8"),
        ("street", "Haupt Str. 8", "Haupt Str. 8", "haupt st 8"),
        ("street", "P.O. Box 12", "P.O. Box 12", "po box 12"),
        ("street", "5 KING'S ROAD", "5 King's Road", "5 kings rd"),
        ("address", "1 MAIN ST\nSALEM, OR 97301", "1 Main St, Salem, OR 97301", "1 main st salem or 97301"),
        ("city", "STOKE-ON-TRENT", "Stoke-on-Trent", "stoke on trent"),
        ("city", "saint louis", "Saint Louis", "st louis"),
        ("region", "Illinois", "Illinois", "il"),
        ("region", "n.y.", "NY", "ny"),
        ("postcode", "sw1a2aa", "SW1A 2AA", "sw1a2aa"),
        ("postcode", "01234", "01234", "01234"),
        ("postcode", "60601-1234", "60601-1234", "60601"),
        ("country", "Deutschland", "DE", "de"),
        ("country", "Allemagne", "DE", "de"),
        ("country", "U.S.A.", "US", "us"),
        ("country", "UK", "GB", "gb"),
        ("country", "中国", "CN", "cn"),
    ],
)
def test_a_value_gets_its_standard_form_and_key(value_type, text, value, key):
    assert read(value_type, text) == [(value, key, "valid")]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("$1,234.50", "1234.5"),
        ("1.234,50 €", "1234.5"),
        ("1 234", "1234"),
        ("CHF 1'234.-", "1234"),
        ("12,34,567", "1234567"),
        ("(12.50)", "-12.5"),
        ("−5", "-5"),
        ("0.123", "0.123"),
        ("1,5", "1.5"),
        ("-0.00", "0"),
        ("1.234e0", "1.234"),
        ("2e3", "2000"),
        ("12345678901234567890.12", "12345678901234567890.12"),
    ],
)
def test_a_number_becomes_a_plain_decimal(text, value):
    assert read("number", text) == [(value, value, "valid")]


def test_three_digits_after_a_mark_are_ambiguous_until_the_mapping_names_the_decimal_mark():
    assert read("number", "1.234") == [("1.234", "1.234", "ambiguous"), ("1234", "1234", "alternative")]
    assert read("number", "1.234", decimal=",") == [("1234", "1234", "valid")]
    assert read("number", "1.234", decimal=".") == [("1.234", "1.234", "valid")]


@pytest.mark.parametrize(
    "text",
    [
        "48.85, -2.35",
        "(48.850 -2.35)",
        "POINT(-2.35 48.85)",
        "48°51'N 2°21'W",
        "48,85; -2,35",
        "2.35W 48.85N",
    ],
)
def test_coordinates_become_latitude_and_longitude(text):
    assert read("coordinates", text) == [("48.85,-2.35", "48.85,-2.35", "valid")]


@pytest.mark.parametrize(
    ("value_type", "text", "key"),
    [
        ("email", "Ann@Example,com", "ann@example,com"),
        ("email", "ask reception", None),
        ("url", "ann@example.com", None),
        ("number", "1.2.3", None),
        ("coordinates", "91,10", None),
        ("coordinates", "0,0", None),
        ("country", "Lichtenstein", "lichtenstein"),
        ("gender", "7", None),
        ("postcode", "see above", None),
        ("given_name", "12345", None),
        ("person_name", "ann@example.com", None),
    ],
)
def test_an_invalid_value_is_kept_as_typed(value_type, text, key):
    assert read(value_type, f" {text} ") == [(text, key, "invalid")]


@pytest.mark.parametrize("value_type", ValueType)
def test_blanks_in_disguise_give_no_value(value_type):
    blanks = pl.Series(
        [None, "", " ", "\u200b", "n/a", " N/A ", "Unknown", "-", "?", "NULL", "NaN", "#N/A", "\\N"]
    )
    assert clean_column(blanks, value_type, today=TODAY).equals(VALUES.to_frame())


@pytest.mark.parametrize(
    ("value_type", "text"),
    [
        ("phone", "(999) 999-9999"),
        ("code", "000-00-0000"),
        ("date", "0000-00-00"),
        ("email", "noemail@x.com"),
    ],
)
def test_fillers_are_blank(value_type, text):
    assert read(value_type, text) == []


@pytest.mark.parametrize(
    ("value_type", "text"),
    [
        ("family_name", "Null"),
        ("family_name", "Na"),
        ("given_name", "Nan"),
        ("country", "NA"),
        ("number", "0"),
        ("code", "0"),
    ],
)
def test_real_values_that_look_like_blanks_are_kept(value_type, text):
    assert read(value_type, text) == [(text, text.lower(), "valid")]


def test_is_blank_is_never_null():
    texts = pl.DataFrame({"text": [None, "n/a", "0", "Ann"]})
    assert texts.select(is_blank(pl.col("text")))["text"].to_list() == [True, True, False, False]


def test_fold_is_the_same_for_a_series_and_an_expression():
    texts = pl.Series("text", [" Müller-O’Neil ", "Straße", "Ελένη", "王", "...", None])
    expected = ["muller oneil", "strasse", "eleni", "wang", "", None]
    assert fold(texts).to_list() == expected
    assert texts.to_frame().select(fold(pl.col("text")))["text"].to_list() == expected


def test_companies_are_told_from_people_by_legal_forms_and_company_words():
    companies = [
        "Acme Ltd",
        "Nestlé S.A.",
        "Siemens AG",
        "Smith & Sons",
        "Lee & Co",
        "Bank of Leeds",
        "Oak Ctr",
        "Bob's Plumbing",
    ]
    people = ["Maria Sa", "JOSE CO", "Charlotte Church", "Dev Patel", "Smith, John", "Al Banks", "", None]
    verdicts = pl.DataFrame({"name": companies + people}).select(looks_like_organization(pl.col("name")))
    assert verdicts["name"].to_list() == [True] * len(companies) + [False] * len(people)


PIECES = [
    *"0129 ,./-:+@#'\"()eTZ\n\x00é王٣",
    "1990",
    "12",
    "Mar",
    "Dr ",
    " Jr",
    " St",
    ", IL",
    " Ltd",
    "n/a",
    "°",
]


@pytest.mark.parametrize("value_type", ValueType)
@settings(derandomize=True, deadline=None, max_examples=6, database=None)
@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=7).map("".join), min_size=30, max_size=30))
def test_any_text_is_cleaned_the_same_whatever_stands_beside_it(value_type, texts):
    def cleaned(part):
        return clean_column(pl.Series(part), value_type, today=TODAY, region="GB")

    whole = cleaned(texts)
    assert whole.schema == VALUES
    assert whole["value"].null_count() == 0
    assert whole.drop("record").equals(pl.concat([cleaned(texts[:2]), cleaned(texts[2:])]).drop("record"))


def test_the_manuals_examples_hold_and_cover_every_value_type():
    manual = (Path(__file__).parents[2] / "docs" / "cleaning.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| `(.+)` \| `(.+)` \| `(.+)` \| `(.+)` \|$", manual, re.MULTILINE)
    examples = {value_type: example for types, *example in rows for value_type in types.split("`, `")}
    assert set(examples) == set(ValueType)
    for value_type, (text, value, key) in examples.items():
        assert read(value_type, text) == [(value, key, "valid")]
