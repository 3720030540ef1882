import random

import phonenumbers
import polars as pl
import pytest

from clew.clean import clean_column
from clew.model.errors import InputError
from clew.model.vocabulary import ValueType
from tests.clean.cleaning import TODAY, read


@pytest.mark.parametrize(
    ("text", "region", "value", "key"),
    [
        ("(707) 554-7714", "US", "+17075547714", "17075547714"),
        ("1-707-554-7714", "us", "+17075547714", "17075547714"),
        ("707.554.7714 x12", "US", "+17075547714 ext. 12", "17075547714"),
        ("Tel: 707 554 7714 (home)", "US", "+17075547714", "17075547714"),
        ("7075547714.0", "US", "+17075547714", "17075547714"),
        ("1-800-FLOWERS", "US", "+18003569377", "18003569377"),
        ("200-000-1234", "US", "+12000001234", "12000001234"),
        ("011 44 20 7946 0958", "US", "+442079460958", "442079460958"),
        ("020 7946 0958", "GB", "+442079460958", "442079460958"),
        ("+44 (0)20 7946 0958", None, "+442079460958", "442079460958"),
        ("0044 20 7946 0958", None, "+442079460958", "442079460958"),
        ("020 7946 0958", None, "020 7946 0958", "2079460958"),
        ("5211196", None, "5211196", "5211196"),
        ("521-1196", "US", "521-1196", "5211196"),
        ("5211196", "DE", "5211196", "5211196"),
    ],
)
def test_a_number_is_e164_where_its_country_and_area_are_known(text, region, value, key):
    assert read("phone", text, region=region) == [(value, key, "valid")]


@pytest.mark.parametrize(
    ("text", "key"),
    [("707 554 771", "707554771"), ("123", None), ("Order 7075547714", None), ("ask at the desk", None)],
)
def test_an_impossible_number_is_invalid(text, key):
    assert read("phone", text, region="US") == [(text, key, "invalid")]


def test_an_unknown_region_is_refused():
    with pytest.raises(InputError, match="'UK' is unknown"):
        read("phone", "020 7946 0958", region="UK")


@pytest.mark.parametrize(
    "region",
    [
        "US",
        "CA",
        "GB",
        "DE",
        "FR",
        "IT",
        "ES",
        "NL",
        "RU",
        "BR",
        "AR",
        "MX",
        "IN",
        "CN",
        "JP",
        "AU",
        "SG",
        "HU",
    ],
)
def test_the_vectorised_path_agrees_with_the_library(region):
    chance = random.Random(region)
    code = phonenumbers.country_code_for_region(region)
    starts = ["", "", "0", "00", "1", "8", "06", f"{code}", f"+{code} ", f"+{code} 0", f"00{code}", "+"]
    texts = [
        chance.choice(starts) + str(chance.randrange(10**7, 10 ** chance.randint(8, 11))) for _ in range(800)
    ]

    def by_library(text):
        try:
            number = phonenumbers.parse(text, region)
        except phonenumbers.NumberParseException:
            return None
        possible = (
            phonenumbers.is_possible_number_with_reason(number) == phonenumbers.ValidationResult.IS_POSSIBLE
        )
        return phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.E164) if possible else None

    cleaned = clean_column(pl.Series(texts), ValueType.PHONE, today=TODAY, region=region)
    found = [
        value if status == "valid" and value[0] == "+" else None for _, value, _, status in cleaned.rows()
    ]
    assert list(zip(texts, found, strict=True)) == [(text, by_library(text)) for text in texts]
