"""From the records that the matcher finds likely to their entities."""

from unittest.mock import Mock

import pytest

from clew.graphql import requests
from tests.stores.batches import entity

MATCH = """query($first: Int! = 10) {
  match(type: "Person", record: { city: "York" }, first: $first) {
    probability
    entity { id history { change } }
  }
}"""


@pytest.fixture
def likely(log):
    log.add(entity("a", records=["crm:1", "shop:1"]), entity("b", records=["crm:2"]), entity("c"))
    log.matcher = lambda *_: [("crm", "gone", 1), ("shop", "1", 0.9), ("crm", "1", 0.8), ("crm", "2", 0.7)]
    return log


def scores(log, **variables):
    return [(found["entity"]["id"], found["probability"]) for found in log.data(MATCH, **variables)["match"]]


def test_each_entity_comes_once_with_its_best_probability(likely):
    assert scores(likely) == [("a", 0.9), ("b", 0.7)]


def test_first_counts_entities_and_not_records(likely):
    assert [len(scores(likely, first=first)) for first in (0, 1, 2)] == [0, 1, 2]


def test_all_matches_are_loaded_in_one_step(likely):
    plan = likely.ask(MATCH)["extensions"]["plan"]
    assert [step["path"] for step in plan] == ["match", "match.entity.history"]


def test_matches_count_towards_the_size_of_a_response(likely, monkeypatch):
    monkeypatch.setattr(requests, "MOST_OBJECTS", 1)
    response = likely.ask('{ match(type: "Person", record: {}) { probability } }')
    assert "Lower `first`" in response["errors"][0]["message"]


@pytest.mark.parametrize(
    ("declared", "record", "variables"),
    [
        ("", '{ name: " Ann ", age: 41, scores: 1.5, city: null }', {}),
        ("($r: RawRecord!)", "$r", {"r": {"name": " Ann ", "age": 41, "scores": 1.5, "city": None}}),
        ("($n: String, $c: String)", "{ name: $n, age: 41, scores: 1.5, city: $c }", {"n": " Ann "}),
    ],
)
def test_the_matcher_is_given_raw_texts(log, declared, record, variables):
    log.matcher = Mock(return_value=[])
    query = f'query{declared} {{ match(type: "person", record: {record}) {{ probability }} }}'
    assert log.data(query, **variables) == {"match": []}
    log.matcher.assert_called_once_with("Person", {"name": " Ann ", "age": "41", "scores": "1.5"})
