"""Limits, and what a failed query says and does not say."""

import pytest
from graphql import get_introspection_query

from clew.graphql import requests
from clew.service.planning.entities import Entities
from clew.stores import MovedError
from tests.stores.batches import Log, entity

DEEP_FILTER = "{ people(where: " + "{not: " * 25 + "{}" + "}" * 25 + ") { totalCount } }"
LONG_RECORD = '{ match(type: "Person", record: {city: "' + "x" * 20_001 + '"}) { probability } }'
DEEP_EDGES = '{ entity(id: "a") {' + "edges { node {" * 9 + "id" + "}}" * 9 + "}}"


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("", "empty"),
        ("{ people", "Syntax Error"),
        ("{ peple { totalCount } }", "Did you mean 'people'"),
        ("mutation { x }", "Cannot query field"),
        ("query($n: Int!) { people(first: $n) { totalCount } }", "$n"),
        ("{ entity { id } }", "either by `id`"),
        ('{ entity(id: "a", source: "crm") { id } }', "either by `id`"),
        ('{ entity(id: "a", asOf: "last week") { id } }', "DateTime"),
        ('{ entity(id: "a") { edges(type: "likes") { type } } }', "no edge type 'likes'"),
        ('{ entity(id: "a") { edges(skip: -1) { type } } }', "negative"),
        ("{ people(first: 1001) { totalCount } }", "between 0 and 1,000"),
        ('{ search(text: "a", first: -1) { totalCount } }', "between 0 and 1,000"),
        ('{ search(text: "a", after: "é!") { totalCount } }', "not a cursor"),
        ('{ search(text: "a", after: "aWQ6OmE=") { totalCount } }', "not a cursor"),
        ('{ search(text: "a", type: "Robot") { totalCount } }', "no type 'Robot'"),
        ("{ people(where: {city: {eq: null}}) { totalCount } }", "use `isNull`"),
        ('{ aggregate(type: "Person", groupBy: ["colour"]) { count } }', "no property 'colour'"),
        ('{ aggregate(type: "Person", where: {price: {gt: 1}}) { count } }', "no property 'price'"),
        ('{ aggregate(type: "Person", over: "city") { sum } }', "not a number"),
        ('{ match(type: "Robot", record: {}) { probability } }', "no type 'Robot'"),
        ('{ match(type: "Person", record: {price: 1}) { probability } }', "Person has no property 'price'"),
        ('{ match(type: "Person", record: "Ann") { probability } }', "must be an object"),
        ('{ match(type: "Person", record: {city: true}) { probability } }', "a text or a number"),
        ('{ match(type: "Person", record: {city: ["York"]}) { probability } }', "a text or a number"),
        ('{ match(type: "Person", record: {}, first: 1001) { probability } }', "between 0 and 1,000"),
        pytest.param(LONG_RECORD, "between 0 and 20,000", id="long record"),
        pytest.param(DEEP_FILTER, "nest at most", id="deep filter"),
        pytest.param(DEEP_EDGES, "depth", id="deep edges"),
        pytest.param("{a" * 3000 + "}" * 3000, "deep", id="deep text"),
        pytest.param("{" + "a " * 30_000 + "}", "tokens", id="many tokens"),
        pytest.param("#" * 1_000_001, "at most 1,000,000 bytes", id="long text"),
        pytest.param('{ search(text: "\ud800") { totalCount } }', "Unicode", id="surrogate"),
        ("{ ...A } fragment A on Query { ...A }", "within itself"),
    ],
)
def test_a_bad_query_is_told_why(log, caplog, query, message):
    log.add(entity("a"))
    assert message in log.ask(query)["errors"][0]["message"]
    assert caplog.text == ""


def test_an_operation_is_chosen_by_name(log):
    query = "query A { a: __typename } query B { b: __typename }"
    assert log.ask(query, "B")["data"] == {"b": "Query"}
    assert "Unknown operation" in log.ask(query, "C")["errors"][0]["message"]


def test_a_query_that_never_ran_has_no_data(log):
    assert list(log.ask("{ nothing }")) == ["errors", "extensions"]


def test_introspection_is_within_the_limits(log):
    assert log.data(get_introspection_query())["__schema"]["queryType"]["name"] == "Query"


def test_a_response_cannot_grow_without_bound(log, monkeypatch):
    monkeypatch.setattr(requests, "MOST_OBJECTS", 500)
    log.add(*(entity(f"e{n}", edges=[(0, "partOf", "crm", "e0")]) for n in range(30)))
    response = log.ask("{ people { nodes { edges { node { edges { type } } } } } }")
    assert ["Lower `first`" in error["message"] for error in response["errors"]] == [True]


def test_a_bug_is_masked_and_logged_without_values(log, caplog, monkeypatch):
    def fail(self, entity_id, **options):
        raise KeyError(entity_id)

    monkeypatch.setattr(Entities, "by_id", fail)
    response = log.ask('{ entity(id: "secret") { id } }')
    assert response["errors"][0]["message"].startswith("Internal error")
    assert "KeyError" in caplog.text
    assert "secret" not in caplog.text + str(response)


def test_a_store_that_has_moved_is_raised_for_the_caller_to_try_again(log):
    Log([log.stores.search]).add(entity("a"))
    with pytest.raises(MovedError):
        log.ask('{ search(text: "a") { totalCount } }')


NESTED = "edges(first: $n) { node { edges(first: $n) { node { id name } } } }"
WALKS = "{or: [" + "{edges: {}} " * 17 + "]}"


@pytest.mark.parametrize(
    ("fields", "refused"),
    [
        (f'entity(id: "a") {{ {NESTED} }}', False),
        (f'entities(ids: ["a", "b", "c", "d"]) {{ {NESTED} }}', True),
        ("people(first: $n) { nodes { neighbours(first: $n) { totalCount } } }", False),
        (" ".join(f"p{n}: people(first: $n, where: {WALKS}) {{ totalCount }}" for n in range(2)), False),
        (" ".join(f"p{n}: people(first: $n, where: {WALKS}) {{ totalCount }}" for n in range(3)), True),
    ],
)
def test_a_query_that_could_ask_too_much_is_refused_before_it_runs(log, fields, refused):
    for size in (500, 500.0):
        response = log.ask(f"query ($n: Int!) {{ {fields} }}", n=size)
        assert ("The query costs" in str(response)) == refused == ("data" not in response)
