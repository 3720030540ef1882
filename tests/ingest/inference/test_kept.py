import pytest

from tests.ingest.inference.tables import infer, infer_all, people, source, target

TIERS = ["gold", "silver", "bronze", "lead"] * 15


def customers(name, **columns):
    return source(name, {"email": people()["email"], **columns})


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["0033", "12"], "code"),
        (["9e42", "12"], "code"),
        (["12345678901234567890", "12"], "code"),
        (["12"] * 2000 + ["007"], "code"),
        (["12", "-3.5"], "number"),
        (["2020-01-02", "2021-03-04"], "date"),
        (["2020-01-02T10:00:00Z"], "timestamp"),
        (["red", "blue"] * 3, "category"),
        (["likes lamps", "called twice"], "text"),
    ],
)
def test_a_kept_value_type_never_damages_the_values(values, expected):
    assert target(infer({"name": ["Anna Smith"] * len(values), "xq": values}), "xq").kept == expected


def test_kept_names_are_valid_and_distinct():
    headers = ["Loyalty Tier", "loyalty_tier", "type", "2nd choice", "备注", "Заметка", "%", "edges"]

    mapping = infer({"email": ["a@example.com"], **{header: ["x y"] for header in headers}}, "crm")

    assert [target(mapping, header).property for header in headers] == [
        *("loyaltyTier", "crmLoyaltyTier", "crmType", "column2NdChoice"),
        *("beiZhu", "zametka", "column", "crmEdges"),
    ]


def test_one_thing_under_two_headers_gets_one_property():
    mappings = infer_all(customers("a", tier=TIERS), customers("b", Stufe=[t.upper() for t in TIERS]))

    assert target(mappings["b"], "Stufe").property == "tier"


def test_one_header_in_two_styles_gets_one_property():
    mappings = infer_all(customers("a", shoe_size=range(60)), customers("b", ShoeSize=range(100, 160)))

    assert target(mappings["b"], "ShoeSize").property == "shoeSize"


@pytest.mark.parametrize("other", [["married", "single"] * 30, range(60)])
def test_two_things_under_one_header_get_two_properties(other):
    mappings = infer_all(customers("a", group=TIERS), customers("b", group=other))

    assert [target(mappings[name], "group").property for name in "ab"] == ["group", "bGroup"]


def test_flags_and_counts_are_not_lined_up_by_their_values():
    a = customers("a", smoker=["yes", "no", "y"] * 20, children=range(60))
    b = customers("b", vegan=["yes", "no", "y"] * 20, cars=range(60))

    assert [target(infer_all(a, b)["b"], column).property for column in ("vegan", "cars")] == [
        "vegan",
        "cars",
    ]


@pytest.mark.parametrize(
    ("header", "cells", "decimal"),
    [
        ("balance", ["1.234,50", "7,10"], ","),
        ("balance", ["1,234.50", "(3.25)"], "."),
        ("height", ["1.75", "n/a"], "."),
    ],
)
def test_a_kept_number_may_have_the_spellings_of_money_and_blanks_in_disguise(header, cells, decimal):
    kept = target(infer({**people(2), header: cells}), header)

    assert (kept.kept, kept.decimal) == ("number", decimal)


def test_money_that_a_spreadsheet_wrote_with_exponents_is_a_number():
    mapping = infer("email,balance\na@example.com,-2.025E+01\nb@example.com,1.2345E+03")
    assert (target(mapping, "balance").kept, target(mapping, "balance").decimal) == ("number", ".")
