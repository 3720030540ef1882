"""The contract of a columnar store."""

import operator
import os
import random
from contextlib import closing
from dataclasses import replace

import polars as pl
import pytest

from clew.model.filters import ALWAYS, AllOf, AnyOf, Column, Comparison, Not, of_type
from clew.model.vocabulary import Property
from clew.stores.columnar import Group, Place
from tests.stores.batches import VOCABULARY, Log, embedded, entity, gone
from tests.stores.sharing import PLACES, beneath, place_of, shared

CITY, ALIAS = Column("city"), Column("alias")
AGE, SCORES = Column("age", numeric=True), Column("scores", numeric=True)
TEXTS = ["Leeds", "leeds", "York", "O'Fallon", "100%", "Århus"]
NUMBERS = ["9", "10", "10.0", "-1.5", "100"]
TESTS = {
    "eq": operator.eq,
    "gt": operator.gt,
    "gte": operator.ge,
    "lt": operator.lt,
    "lte": operator.le,
    "in": lambda value, operand: value in operand,
    "contains": lambda value, operand: operand.lower() in value.lower(),
    "startsWith": lambda value, operand: value.lower().startswith(operand.lower()),
}


@pytest.fixture(params=["given"] if os.environ.get("TEST_COLUMNAR_URL") else ["embedded", *PLACES])
def stores(request, tmp_path):
    with closing(embedded(tmp_path / "stores")) as opened:
        if request.param == "embedded":
            yield opened
            return
        given = os.environ.get("TEST_COLUMNAR_URL")
        with beneath(given or place_of(request, tmp_path)) as url, closing(shared(url)) as store:
            yield replace(opened, columnar=store)


@pytest.fixture
def log(stores):
    return Log([stores.columnar])


def rows(log, where=ALWAYS):
    with log.stores[0].reading(log.head) as reader:
        return reader.rows(where)


def random_values(draw):
    return {
        "city": draw.sample(TEXTS, draw.randint(0, 1)),
        "alias": draw.sample(TEXTS, draw.choice([0, 1, 1, 3])),
        "age": draw.sample(NUMBERS, draw.randint(0, 1)),
        "scores": draw.sample(NUMBERS, draw.randint(0, 2)),
    }


def random_filter(draw, depth=2):
    if depth and draw.random() < 0.5:
        parts = tuple(random_filter(draw, depth - 1) for _ in range(draw.randint(0, 2)))
        return draw.choice([AllOf(parts), AnyOf(parts), Not(AllOf(parts))])
    column = draw.choice([CITY, ALIAS, AGE, SCORES, Column("email")])
    test = draw.choice(["ne", "isNull", *list(TESTS)[: 6 if column.numeric else None]])
    pool = [float(n) for n in NUMBERS] if column.numeric else [*TEXTS, "E", "%", "å"]
    operands = {"isNull": draw.random() < 0.5, "in": tuple(draw.sample(pool, draw.randint(0, 2)))}
    return Comparison(column, test, operands.get(test, draw.choice(pool)))


def passes(values, where):
    match where:
        case AllOf(parts):
            return all(passes(values, part) for part in parts)
        case AnyOf(parts):
            return any(passes(values, part) for part in parts)
        case Not(part):
            return not passes(values, part)
    held = [float(text) if where.column.numeric else text for text in values.get(where.column.name, [])]
    if where.operator == "isNull":
        return where.operand == (not held)
    if where.operator == "ne":
        return where.operand not in held
    return any(TESTS[where.operator](value, where.operand) for value in held)


def test_filters_agree_with_plain_python_as_entities_change(log, stores):
    draw, live = random.Random(1), {}
    for size in [40, *[1, 2, 1, 5] * 10]:
        ids = [f"e{n:02}" for n in draw.sample(range(60), size)]
        deleted = [id for id in ids if id in live and draw.random() < 0.3]
        changed = {id: random_values(draw) for id in ids if id not in deleted}
        log.add(*map(gone, deleted), *(entity(id, **values) for id, values in changed.items()))
        live = {id: values for id, values in (live | changed).items() if id not in deleted}
        with stores.columnar.reading(log.head) as reader:
            for where in (random_filter(draw) for _ in range(4)):
                expected = sorted(id for id, values in live.items() if passes(values, where))
                selection = reader.select(where, 10, Place("e20"))
                assert (selection.total, selection.ids) == (
                    len(expected),
                    [i for i in expected if i > "e20"][:10],
                )
    assert rows(log)["id"].to_list() == sorted(live)


def test_groups_come_largest_first_with_their_measures(log, stores):
    log.add(
        entity("a", city="York", age="10", alias=["x", "y"], scores=["1", "2"]),
        entity("b", city="York", age="10.0", alias="x", scores="6"),
        entity("c", city="Leeds", age="9"),
        entity("d", age="100"),
    )
    with stores.columnar.reading(1) as reader:

        def counts(*keys):
            return [(*group.keys, group.count) for group in reader.aggregate(AllOf(), keys, None, 9)]

        assert counts() == [(4,)]
        assert counts(CITY) == [("York", 2), ("Leeds", 1), (None, 1)]
        assert counts(AGE) == [("10", 2), ("9", 1), ("100", 1)]
        assert counts(ALIAS, CITY) == [
            ("x", "York", 2),
            ("y", "York", 1),
            (None, "Leeds", 1),
            (None, None, 1),
        ]
        assert reader.aggregate(AllOf(), [CITY], AGE, 1) == [Group(("York",), 2, 20, 10, 10, 10)]
        assert reader.aggregate(AllOf(), [], SCORES, 1) == [Group((), 4, 9, 3, 1, 6)]
        assert reader.aggregate(AllOf(), [SCORES], SCORES, 2) == [
            Group((None,), 2),
            Group(("1",), 1, 3, 1.5, 1, 2),
        ]


def test_an_export_has_the_chosen_values_of_live_entities(log, stores):
    log.add(
        entity("c", "Cy", phone="+1555"),
        entity("b", "Bo", alias=["B", "b"], rows=[(0, "city", "X", "valid", False)]),
    )
    log.add(entity("a", "Acme", type="Organization", city="Leeds"), gone("c"))
    assert rows(log).to_dicts() == [
        {"id": "a", "type": "Organization", "name": "Acme", "alias": None, "city": "Leeds"},
        {"id": "b", "type": "Person", "name": "Bo", "alias": ["B", "b"], "city": None},
    ]
    people = rows(log, of_type("Person"))
    assert people.schema == {
        "id": pl.String,
        "type": pl.String,
        "name": pl.String,
        "alias": pl.List(pl.String),
    }


def test_properties_that_differ_only_in_letter_case_stay_apart(stores):
    vocabulary = VOCABULARY.with_properties(
        {"Person": dict.fromkeys(["zipCode", "zipcode", "live"], Property())}
    )
    Log([stores.columnar], vocabulary).add(entity("a", zipCode="1", zipcode="2", live="no"))
    with stores.columnar.reading(1) as reader:
        keys = [Column("zipCode"), Column("zipcode"), Column("live")]
        assert reader.aggregate(AllOf(), keys, None, 9) == [Group(("1", "2", "no"), 1)]


def test_a_compacted_file_stays_until_no_power_cut_can_bring_it_back(tmp_path, monkeypatch):
    monkeypatch.setattr("clew.stores.blocks.FILE_BYTES", 1)
    store = embedded(tmp_path).columnar
    log = Log([store])
    log.add(entity("a"))
    [first] = tmp_path.rglob("*.blocks")
    with store.reading(1):  # which keeps the next commit from being checkpointed
        log.add(entity("a"))
        assert first.exists()
    log.add(entity("a"))
    assert not first.exists()


def test_many_small_batches_leave_few_files(tmp_path, monkeypatch):
    monkeypatch.setattr("clew.stores.blocks.FILE_BYTES", 1)
    log = Log([embedded(tmp_path).columnar])
    for number in range(100):
        log.add(entity(f"e{number}"))
    assert 0 < len(list(tmp_path.rglob("*.blocks"))) <= 11
    assert rows(log).height == 100
