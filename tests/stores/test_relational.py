"""The contract of a relational store."""

import os
import random
from contextlib import closing
from datetime import timedelta

import pytest

from clew.stores import Owner, on_server
from clew.stores.relational import Origin, Value, Version
from tests.stores.batches import Log, embedded, entity, gone, time_of

CRM, SHOP = Origin("crm", "1"), Origin("shop", "2")


@pytest.fixture(params=["embedded", pytest.param("postgres", marks=pytest.mark.servers)])
def log(request, tmp_path):
    """TEST_DATABASE_URL names a database that holds no hub. The tests empty the store in it."""
    if request.param == "embedded":
        store = embedded(tmp_path).relational
    else:
        url = os.environ.get("TEST_DATABASE_URL") or request.getfixturevalue("postgres").url
        store = on_server("relational", url, Owner("contract tests", lambda name: bytes(32)))
    with closing(store):
        store.clear()
        yield Log([store])


def reading(log):
    return log.stores[0].reading(log.head)


def test_an_entity_comes_back_with_each_value_and_its_records(log):
    rows = [
        (0, "email", "old@example.com", "valid", False),
        (1, "email", "new@example.com", "valid", False),
        (None, "email", "edit@example.com", "valid", True),
        (1, "phone", "call me", "invalid", False),
    ]
    log.add(entity("a", "Other"), entity("b", "Ann", records=["crm:1", "shop:2"], city="Leeds", rows=rows))
    with reading(log) as reader:
        [found] = reader.entities(["b", "unknown"], None).values()
    assert (found.name, found.type, found.version, found.records) == ("Ann", "Person", 1, {CRM: 0, SHOP: 0})
    assert found.values == {
        "city": (Value("city", "Leeds", chosen=True, valid=True, edited=False, records=(CRM, SHOP)),),
        "email": (
            Value("email", "edit@example.com", chosen=True, valid=True, edited=True, records=()),
            Value("email", "old@example.com", chosen=False, valid=True, edited=False, records=(CRM,)),
            Value("email", "new@example.com", chosen=False, valid=True, edited=False, records=(SHOP,)),
        ),
        "phone": (Value("phone", "call me", chosen=False, valid=False, edited=False, records=(SHOP,)),),
    }


@pytest.mark.parametrize(
    "text", ['a "b" \\n \\', "line\nbreak\t\x01\x7f", "nul\x00byte", "李 🙂", "0033", "{}"]
)
def test_any_text_comes_back_exactly(log, text):
    log.add(entity("a", text, records=[f"crm:{text}"], city=text))
    with reading(log) as reader:
        found = reader.holders([Origin("crm", text)], None)[Origin("crm", text)]
    assert (found.name, found.chosen("city")) == (text, [text])


def test_the_past_is_read_as_it_was_known(log):
    log.add(entity("a", "Ann"))
    log.add(entity("a", "Anne"))
    log.add(gone("a"))
    with reading(log) as reader:
        assert reader.entities(["a"], time_of(1) - timedelta(microseconds=1)) == {}
        assert [reader.entities(["a"], time_of(n))["a"].name for n in (1, 2)] == ["Ann", "Anne"]
        assert not reader.entities(["a"], None)["a"].live
        assert [(version, found.name) for version, found in reader.history(["a"])["a"]] == [
            (Version(1, "created", time_of(1), None), "Ann"),
            (Version(2, "updated", time_of(2), None), "Anne"),
            (Version(3, "deleted", time_of(3), None), "Anne"),
        ]


@pytest.mark.parametrize("order", [1, -1])
def test_a_record_is_followed_whichever_of_its_entities_changes_first(log, order):
    log.add(entity("a", records=["crm:1", "shop:2"]))
    for changed in [entity("a", records=["crm:1"]), entity("b", records=["shop:2"])][::order]:
        log.add(changed)
    log.add(gone("b"))
    with reading(log) as reader:
        assert [reader.holders([SHOP], time_of(n))[SHOP].id for n in (1, 3)] == ["a", "b"]
        assert list(reader.holders([CRM, SHOP], None)) == [CRM]


def test_a_reused_id_finds_the_life_that_was_live_at_the_time(log):
    log.add(entity("a", records=["crm:1"]))
    log.add(gone("a"), entity("b", records=["crm:1"], life=1))
    with reading(log) as reader:
        holders = [reader.holders([CRM], time_of(n))[CRM] for n in (1, 2)]
    assert [(e.id, e.founder_life, e.records) for e in holders] == [("a", 0, {CRM: 0}), ("b", 1, {CRM: 1})]


def test_records_are_found_across_bulk_loads_and_small_changes(log, monkeypatch):
    monkeypatch.setattr("clew.stores.index.FULL_PAIRS", 2)
    log.add(entity("a"), entity("b"))
    log.add(entity("c"), entity("d"))
    log.add(entity("e", records=["crm:a", "crm:e"]), gone("a", into="e"))
    with reading(log) as reader:
        holders = reader.holders([Origin("crm", id) for id in "abcde"], None)
    assert {origin.id: found.id for origin, found in holders.items()} == dict(
        zip("abcde", "ebcde", strict=True)
    )


def test_every_entity_of_a_large_batch_has_its_own_values(log):
    cities = {f"e{n:03}": [["York"], [], [""], ["York", "Hull"]][n % 4] for n in range(150)}
    log.add(
        *(
            entity(id, records=[f"crm:{id}", f"shop:{id}"], city=city, alias=city)
            for id, city in cities.items()
        )
    )
    with reading(log) as reader:
        holders = reader.holders([Origin("shop", id) for id in cities], None)
    assert {origin.id: found.chosen("city") for origin, found in holders.items()} == cities
    assert {found.id: found.chosen("alias") for found in holders.values()} == cities


def test_a_colon_in_a_source_or_an_id_confuses_no_records(log):
    log.add(entity("a") | {"origins": [("x:y", "z", 0)]}, entity("b") | {"origins": [("x", "y:z", 0)]})
    with reading(log) as reader:
        assert [reader.holders([o], None)[o].id for o in (Origin("x:y", "z"), Origin("x", "y:z"))] == [
            "a",
            "b",
        ]


def test_a_long_id_is_told_from_one_that_starts_alike(log):
    start = random.Random(1).randbytes(5000).hex()
    log.add(*(entity(id, records=[f"crm:{start}{id}"]) for id in "ab"))
    with reading(log) as reader:
        holders = reader.holders([Origin("crm", start + id) for id in "abc"], None)
    assert {origin.id[-1]: found.id for origin, found in holders.items()} == {"a": "a", "b": "b"}


def test_a_scan_gives_the_live_entities_of_a_type(log):
    with reading(log) as reader:
        assert list(reader.scan(None)) == []
    log.add(entity("a"), entity("b"), entity("c", type="Product"))
    log.add()
    log.add(gone("a"), entity("b", "Bea"))
    with reading(log) as reader:
        assert [(e.id, e.name) for some in reader.scan("Person") for e in some] == [("b", "Bea")]
        assert {e.id for some in reader.scan(None) for e in some} == {"b", "c"}
