"""Which of an entity's values is chosen."""

import polars as pl
import pytest

from clew import Mapping
from tests.hubs import data, entity, person


def say(hub, source, updated=None, **values):
    """Loads one record of the one person that these tests are about."""
    row = {"id": "1", "number": "N-77", "changed": updated or ""} | values
    mapping = Mapping(
        type="Person",
        id="id",
        updated="changed",
        identifiers={"customer": "number"},
        columns={name: name for name in values},
    )
    hub.ingest(pl.DataFrame([row]), source=source, mapping=mapping)


@pytest.fixture
def disputed(hub):
    for source, city in [("a", "Hull"), ("b", "York"), ("c", "YORK"), ("d", "Bath")]:
        say(hub, source, city=city)
    return hub


@pytest.mark.parametrize(
    ("settings", "city"),
    [
        ("choose: [frequent]", "York"),
        ("choose: [recent]", "Bath"),
        ("priority: [a, d]", "Hull"),
        ("priority: [absent]", "York"),
        ("priority: [a]\ntypes: {Person: {properties: {city: {priority: [d]}}}}", "Bath"),
        ("priority: [a]\ntypes: {Person: {properties: {city: {choose: [frequent]}}}}", "York"),
    ],
)
def test_the_vocabularys_rules_choose_among_values_already_loaded(disputed, settings, city):
    disputed.extend(settings)
    assert person(disputed, "a:1", "city") == {"city": city}


def test_every_value_is_kept_with_its_records(disputed):
    values = entity(disputed, "a:1", "values { value chosen records { source } }")["values"]
    assert sorted((v["value"], v["chosen"], [r["source"] for r in v["records"]]) for v in values) == [
        ("Bath", False, ["d"]),
        ("Hull", False, ["a"]),
        ("York", True, ["b", "c"]),
    ]


def test_a_tie_goes_to_the_record_that_changed_last_in_its_source(hub):
    say(hub, "a", updated="2024-05-20", city="Hull")
    say(hub, "b", updated="2021-01-15", city="York")
    assert person(hub, "a:1", "city") == {"city": "Hull"}


def test_an_address_is_not_pieced_together_from_two_homes(hub):
    say(hub, "a", street="4 Old Lane", city="Hull")
    say(hub, "b", street="", city="Hull")
    say(hub, "c", street="9 New Road", city="York")
    assert person(hub, "a:1", "street city") == {"street": "9 New Road", "city": "York"}


def test_a_name_beats_an_initial_and_a_valid_value_an_invalid_one(hub):
    say(hub, "a", givenName="Annabel", email="annabel@example.com")
    say(hub, "b", givenName="A", email="ask her")
    say(hub, "c", givenName="A", email="ask her")
    assert person(hub, "a:1", "givenName email") == {"givenName": "Annabel", "email": "annabel@example.com"}


def test_a_property_that_holds_many_keeps_each_distinct_value(hub):
    for source, alias in [("a", "Bel Marsh"), ("b", "BEL MARSH"), ("c", "Annie Marsh")]:
        say(hub, source, alias=alias)
    assert sorted(person(hub, "a:1", "alias")["alias"]) == ["Annie Marsh", "Bel Marsh"]
    hub.edit("a:1", {"alias": "Nan Marsh; Anna Marsh"})
    assert sorted(person(hub, "a:1", "alias")["alias"]) == ["Anna Marsh", "Nan Marsh"]


def test_an_edit_outranks_every_source_now_and_later(disputed):
    disputed.extend("priority: [a]")
    disputed.edit("b:1", {"city": "LEEDS"})
    say(disputed, "a", city="Ripon")
    found = person(disputed, "a:1", "city values { value chosen edited }")
    assert found["city"] == "Leeds"
    assert [v for v in found["values"] if v["chosen"]] == [{"value": "Leeds", "chosen": True, "edited": True}]


def test_an_empty_edit_clears_a_property(disputed):
    disputed.edit("a:1", {"city": ""})
    found = person(disputed, "a:1", "city values { chosen }")
    assert found == {"city": None, "values": [{"chosen": False}] * 3}


def test_an_edit_of_the_name_renames_the_entity(hub):
    say(hub, "a", givenName="Annabel", familyName="Marsh")
    hub.edit("a:1", {"name": "Anna Okonkwo"})
    assert person(hub, "a:1", "name familyName") == {"name": "Anna Okonkwo", "familyName": "Okonkwo"}


def test_an_edit_outlives_the_record_that_it_was_made_on(disputed):
    disputed.edit("a:1", {"city": "Leeds"})
    disputed.ingest(pl.DataFrame(schema={"id": pl.String}), source="a", snapshot=True)
    assert person(disputed, "b:1", "city") == {"city": "Leeds"}


@pytest.mark.parametrize(
    ("names", "shown"), [(["Madonna"], "Madonna"), (["Mary Jane Poe", "Sue Poe"], "Sue Poe"), ([""], None)]
)
def test_an_edit_of_the_name_leaves_no_part_of_an_earlier_one(hub, names, shown):
    say(hub, "a", givenName="Annabel", familyName="Marsh")
    for name in names:
        hub.edit("a:1", {"name": name})
    assert person(hub, "a:1", "name middleName") == {"name": shown, "middleName": None}


def test_an_edit_that_a_new_value_type_makes_invalid_is_not_chosen(hub):
    hub.extend("types: {Person: {properties: {size: {type: text}}}}")
    say(hub, "a", size="5")
    hub.edit("a:1", {"size": "large"})
    hub.extend("types: {Person: {properties: {size: {type: number}}}}")
    assert person(hub, "a:1", "size") == {"size": 5}


@pytest.mark.parametrize(
    ("street", "postcode"), [("5 Old Lane", None), ("1 New Raod", "YO1 7HH"), ("", "YO1 7HH")]
)
def test_what_a_home_lacks_is_not_taken_from_another_home(hub, street, postcode):
    say(hub, "a", street=street, postcode="YO1 7HH")
    say(hub, "b", street="1 New Road", postcode="")
    assert person(hub, "a:1", "street postcode") == {"street": "1 New Road", "postcode": postcode}


def test_an_edit_of_the_street_keeps_the_rest_of_the_address(hub):
    say(hub, "a", street="5 Old Lane", postcode="YO1 7HH")
    hub.edit("a:1", {"street": "The Granary, Staithe Walk"})
    assert person(hub, "a:1", "postcode") == {"postcode": "YO1 7HH"}


def test_a_workbooks_priority_holds_for_its_sheets(hub):
    say(hub, "book.North", city="Hull")
    say(hub, "b", city="York")
    hub.extend("priority: [book]")
    assert person(hub, "b:1", "city") == {"city": "Hull"}


def test_a_name_in_chinese_has_its_family_name_first(hub):
    say(hub, "a", givenName="小明", familyName="王")
    assert entity(hub, "a:1", "name") == {"name": "王小明"}


def test_an_invoice_is_named_and_found_by_its_id(hub):
    hub.ingest(pl.DataFrame({"id": ["INV-0001"], "amount": ["5"]}), source="invoices", type="Transaction")
    assert data(hub, '{ search(text: "INV-0001") { nodes { name } } }')["search"]["nodes"] == [
        {"name": "INV-0001"}
    ]
