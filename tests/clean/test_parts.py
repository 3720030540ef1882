from itertools import product

import nameparser
import pytest

from tests.clean.cleaning import clean, values_of

NAME_PARTS = ("honorific", "givenName", "middleName", "familyName", "nameSuffix")
ADDRESS_PARTS = ("street", "city", "region", "postcode", "country")


def parts(column, text, names):
    values = values_of(clean({"text": [text]}, columns={"text": column}))
    return "|".join(values.get(name, "") for name in names)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("DR. JOHN A. MCDONALD JR.", "Dr|John|A.|McDonald|Jr"),
        ("Smith, John", "|John||Smith|"),
        ("Smith Jr., John", "|John||Smith|Jr"),
        ("John Smith MD", "|John||Smith|MD"),
        ("Mary Ann van der Berg", "|Mary|Ann|van der Berg|"),
        ("de la Cruz, Maria", "|Maria||de la Cruz|"),
        ("Mrs Smith", "Mrs|||Smith|"),
        ("Dean Baker", "|Dean||Baker|"),
        ("Cher", "|Cher|||"),
        ("sir john smith, 1st baronet", "Sir|John||Smith|"),
        ("王小明", "|小明||王|"),
        ("山田太郎", "|太郎||山田|"),
        ("김민준", "|민준||김|"),
        ("Иванов Иван Иванович", "|Иван|Иванович|Иванов|"),
        ("ann@example.com", "||||"),
    ],
)
def test_a_whole_name_is_split(name, expected):
    assert parts("name", name, NAME_PARTS) == expected


def test_names_split_by_pattern_agree_with_nameparser():
    words = product(
        ["", "Dr "], ["Ann", "José", "Abdul"], ["", " B.", " Marie", " bin"], ["Lee", "van Dyk", "King"]
    )
    names = [
        name
        for title, given, middle, family in words
        for name in (f"{title}{given}{middle} {family}", f"{family}, {title}{given}{middle}")
    ]
    cleaned = clean({"name": names}, columns={"name": "name"})
    for record, name in enumerate(names):
        values, parsed = values_of(cleaned, record), nameparser.parse(name)
        found = [values.get(part, "").lower() for part in NAME_PARTS[:4]]
        assert found == [
            part.lower() for part in (parsed.title, parsed.given, parsed.middle, parsed.family)
        ], name


def test_titles_and_suffixes_move_out_of_given_and_family_names():
    rows = {"first": ["Dr. Ann", "Mr"], "last": ["Lee, Jr.", "Lee"]}
    cleaned = clean(rows, columns={"first": "givenName", "last": "familyName"})
    assert values_of(cleaned) == {
        "honorific": "Dr",
        "givenName": "Ann",
        "familyName": "Lee",
        "nameSuffix": "Jr",
    }
    assert values_of(cleaned, 1) == {"honorific": "Mr", "familyName": "Lee"}


def test_a_records_own_value_beats_a_derived_one():
    cleaned = clean(
        {"name": ["Robert Lee"] * 2, "first": ["Bob", "n/a"]}, columns={"name": "name", "first": "givenName"}
    )
    assert cleaned.values["Person", "givenName"].select("record", "value").rows() == [
        (0, "Bob"),
        (1, "Robert"),
    ]


@pytest.mark.parametrize(
    ("address", "expected"),
    [
        ("1 MAIN ST\nSALEM, OR 97301-1234", "1 Main St|Salem|OR|97301-1234|"),
        ("3212 W. 32nd St Palm Harbor, FL 60527", "3212 W. 32nd St|Palm Harbor|FL|60527|"),
        ("80 Delaware Ave SE Washington DC 20002", "80 Delaware Ave SE|Washington|DC|20002|"),
        ("1 Main St, Apt 4, St. Louis, MO, USA", "1 Main St, Apt 4|St. Louis|MO||US"),
        ("1 Main St, Charleston, West Virginia", "1 Main St|Charleston|West Virginia||"),
        ("1 Peach St, Atlanta, Georgia", "1 Peach St|Atlanta|Georgia||"),
        ("9 King St W, Toronto, ON M5H 1A1, Canada", "9 King St W|Toronto|ON|M5H 1A1|CA"),
        (
            "18 Danver Place, Quorn, Leicestershire, LE11 1UU, UK",
            "18 Danver Place|Quorn|Leicestershire|LE11 1UU|GB",
        ),
        ("Hauptstraße 8, 10115 Berlin, Deutschland", "Hauptstraße 8|Berlin||10115|DE"),
        ("Damrak 1, 1012 LG Amsterdam", "Damrak 1|Amsterdam||1012 LG|"),
        ("173 John Lane, 08030", "173 John Lane|||08030|"),
    ],
)
@pytest.mark.parametrize("column", ["address", "street"])
def test_a_whole_address_is_split_in_either_column(column, address, expected):
    assert parts(column, address, ADDRESS_PARTS) == expected


@pytest.mark.parametrize(
    "street",
    [
        "Suite 900, 1450 Broadway",
        "1 Main St, Suite 1200",
        "PO Box 12987",
        "12 Oak Ct 06001",
        "12 Main St, NE",
        "12 Mill Lane, Rose Cottage",
    ],
)
def test_a_street_that_only_resembles_a_whole_address_stays_whole(street):
    assert parts("street", street, ADDRESS_PARTS) == f"{street}||||"


def test_two_addresses_never_make_a_third():
    rows = {"home": ["1 Main St, Leeds"], "work": ["2 Oak Rd, Salem, OR 97301"]}
    values = values_of(clean(rows, columns={"home": "address", "work": "address"}))
    assert {name: values[name] for name in values if name != "address"} == {
        "street": "1 Main St",
        "city": "Leeds",
    }


@pytest.mark.parametrize(
    ("name", "form"),
    [
        ("Acme Limited", "Ltd"),
        ("Acme, L.L.C.", "LLC"),
        ("Acme GmbH & Co. KG", "GmbH & Co. KG"),
        ("ООО Ромашка", "OOO"),
        ("Day Spa", None),
    ],
)
def test_a_legal_form_comes_from_the_name(name, form):
    values = values_of(clean({"name": [name]}, type="Organization", columns={"name": "name"}))
    assert (values["name"], values.get("legalForm")) == (name, form)
