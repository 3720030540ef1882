"""A few rows are too few to learn from, so these are decided by the priors of each value type."""

import pytest

from tests.hub.matching.populations import TYPES, grouped, person

HOME = {"street": "12 mill ln", "city": "leeds", "postcode": "ls14ab", "phone": "441132460000"}
AWAY = {"street": "907 harbour rd", "city": "hull", "postcode": "hu91tt", "phone": "441482555123"}
BORN = {"birthDate": "1980-03-04"}
EMAIL = {"email": "ann@mail.example"}
SITE = {"street": "40 dock st", "city": "hull", "postcode": "hu13dz"}

BYSTANDERS = {
    "Person": [
        person(
            "olu adeyemi", birthDate="1961-07-30", email="olu@work.example", street="3 hill st", city="york"
        ),
        person("mei chen", birthDate="1993-11-12", phone="442079460001", city="leeds"),
        person("piotr nowak", email="pn@mail.example", street="88 station rd", postcode="m11ae"),
    ],
    "Organization": [{"name": "blue heron foods", "street": "1 quay st"}, {"name": "northwind traders"}],
    "Product": [{"name": "garden hose 20 m"}, {"name": "steel kettle"}],
    "Document": [{"name": "a history of salt", "published": "2002"}],
    "Place": [{"name": "old harbour", "coordinates": "54.1,-0.2"}],
}

ONE = {
    "nickname": ("Person", person("robert smith", **BORN), person("bob smith", **BORN)),
    "slip": ("Person", person("john smith", **EMAIL), person("jon smyth", **EMAIL)),
    "initial": ("Person", person("ann lee", **HOME, **BORN), person("a lee", **HOME, **BORN)),
    "swapped names": ("Person", person("ann lee", **BORN), person("lee ann", **BORN)),
    "name and address": ("Person", person("ann lee", **HOME), person("ann lee", street="12 mill ln")),
    "moved": ("Person", person("ann lee", **HOME, **BORN, **EMAIL), person("ann lee", **AWAY, **BORN)),
    "married": ("Person", person("ann lee", **BORN, **EMAIL), person("ann okafor", **BORN, **EMAIL)),
    "email alone": ("Person", person("ann lee", **EMAIL), EMAIL),
    "local phone": ("Person", person("ann lee", phone="441132460000"), person("anne lee", phone="2460000")),
    "national phone": (
        "Person",
        person("ann lee", phone="441132460000"),
        person("ann lee", phone="01132460000"),
    ),
    "other reading of a date": (
        "Person",
        person("ann lee", birthDate=["1980-04-03", "1980-03-04"]),
        person("ann lee", **BORN),
    ),
    "second email": ("Person", person("ann lee", email=["al@work.example", "ann@mail.example"]), EMAIL),
    "misspelt company": ("Organization", {"name": "acme widgets"}, {"name": "acme wigdets"}),
    "spaced company": ("Organization", {"name": "walmart stores"}, {"name": "wal mart stores"}),
    "abbreviation": ("Organization", {"name": "univ of passau"}, {"name": "university of passau"}),
    "longer name at one site": ("Organization", {"name": "acme", **SITE}, {"name": "acme widgets", **SITE}),
    "alias": ("Organization", {"name": "ibm"}, {"name": "international business machines", "alias": "ibm"}),
    "model number": ("Product", {"name": "canon pgi 5bk ink tank"}, {"name": "canon pgi5bk black ink tank"}),
    "barcode": (
        "Product",
        {"name": "oat drink barista", "gtin": "7394376616037"},
        {"name": "barista oat milk 1 l", "gtin": "7394376616037"},
    ),
    "nearby place": (
        "Place",
        {"name": "cafe central", "coordinates": "48.21040,16.36540"},
        {"name": "central cafe wien", "coordinates": "48.21050,16.36550"},
    ),
}

TWO = {
    "strangers": ("Person", person("ann lee", **HOME), person("raj patel", **AWAY)),
    "namesakes": (
        "Person",
        person("ann lee", **HOME, **BORN),
        person("ann lee", **AWAY, birthDate="1955-10-21"),
    ),
    "namesakes apart": (
        "Person",
        person("john smith", **HOME, email="js@work.example"),
        person("john smith", **AWAY, email="smithy@mail.example"),
    ),
    "twins": ("Person", person("ann lee", **HOME, **BORN), person("zoe lee", **HOME, **BORN)),
    "twins with like names": (
        "Person",
        person("mark lee", **HOME, **BORN, email="mark@mail.example"),
        person("marsha lee", **HOME, **BORN, email="ml80@work.example"),
    ),
    "father and son": (
        "Person",
        person("john lee", **HOME, birthDate="1950-08-17"),
        person("john lee", **HOME, **BORN),
    ),
    "senior and junior": (
        "Person",
        person("john lee", **HOME, **EMAIL, nameSuffix="sr"),
        person("john lee", **HOME, **EMAIL, nameSuffix="jr"),
    ),
    "couple": ("Person", person("ann lee", **HOME, **EMAIL), person("tom lee", **HOME, **EMAIL)),
    "a first name only": ("Person", {"givenName": "ann"}, {"givenName": "ann"}),
    "a city only": ("Person", {"city": "hull"}, {"city": "hull"}),
    "one word in common": ("Organization", {"name": "acme bank"}, {"name": "acme insurance"}),
    "two words in common": (
        "Organization",
        {"name": "first national bank"},
        {"name": "second national bank"},
    ),
    "neighbours": ("Organization", {"name": "acme widgets", **SITE}, {"name": "zenith dental", **SITE}),
    "branches": (
        "Organization",
        {"name": "corner books leeds", **HOME},
        {"name": "corner books hull", **AWAY},
    ),
    "other model": ("Product", {"name": "sony av receiver strdg820"}, {"name": "sony av receiver strdg920"}),
    "other size": ("Product", {"name": "apple iphone 15 128 gb"}, {"name": "apple iphone 15 256 gb"}),
    "other part": ("Document", {"name": "query processing part 1"}, {"name": "query processing part 2"}),
    "distant place": (
        "Place",
        {"name": "cafe central", "coordinates": "48.2104,16.3654"},
        {"name": "cafe central", "coordinates": "40.4138,-3.7021"},
    ),
}


@pytest.mark.parametrize("crowded", [False, True])
@pytest.mark.parametrize("case", ONE)
def test_obvious_duplicates_merge(case, crowded):
    type_name, *rows = ONE[case]
    rows += BYSTANDERS[type_name] * crowded
    assert grouped(type_name, rows) == [[0, 1], *([record] for record in range(2, len(rows)))]


@pytest.mark.parametrize("crowded", [False, True])
@pytest.mark.parametrize("case", TWO)
def test_different_things_stay_apart(case, crowded):
    type_name, *rows = TWO[case]
    rows += BYSTANDERS[type_name] * crowded
    assert grouped(type_name, rows) == [[record] for record in range(len(rows))]


@pytest.mark.parametrize("type_name", TYPES)
def test_no_records_and_empty_records_are_no_trouble(type_name):
    assert grouped(type_name, []) == []
    assert grouped(type_name, [{}]) == [[0]]
    assert grouped(type_name, [{}, {"name": [None]}, {"name": [None]}]) == [[0], [1], [2]]


def test_a_record_that_fits_father_and_son_does_not_join_them():
    father = person("john lee", **HOME, birthDate="1950-08-17")
    groups = grouped("Person", [father, person("john lee", **HOME, **BORN), person("john lee", **HOME)])
    assert groups in ([[0, 2], [1]], [[0], [1, 2]])


def test_keys_that_are_not_what_their_type_promises_are_only_different():
    odd = {"birthDate": "soon", "coordinates": "inf,x", "phone": "0", "email": "é", "street": "-"}
    other = {"birthDate": "19", "coordinates": "1e999,nan", "phone": "00", "email": "@", "street": "9" * 5000}
    assert grouped("Person", [person("ann lee", **odd), person("raj patel", **other)]) == [[0], [1]]
