"""The shortcuts give the answers that Strawberry and graphql-core give without them."""

import pytest
from graphql import execute_sync, parse

from clew.graphql import build_schema
from clew.graphql.requests import Request
from clew.service.planning import Planner
from clew.service.planning.reading import Reading
from tests.stores.batches import VOCABULARY, entity

QUERY = """
query($id: ID!, $more: Boolean!, $way: EdgeDirection) {
  entity(id: $id) { __typename ...Named ... on Person { age alias city town: city email } edges { type } }
  entity(id: $id) { values { value chosen records { id } } edges { direction since node { ...Named } } }
  others: entities(ids: ["b", "none"]) { edges(direction: $way) { node { id } } ancestors { nodes { id } } }
  people(first: 2) { totalCount nodes { id name DIRECTIVE } pageInfo { hasNextPage } }
  wrong: entity(id: $id) { name edges(skip: -1) { type } }
  always: __typename @include(if: $more)
}
fragment Named on Entity { id type name version }"""


@pytest.mark.parametrize("directive", ["", "@skip(if: $more)"])
def test_a_query_has_the_same_answer_each_time_it_is_asked(log, directive):
    log.add(
        entity("a", "Ann", city="Leeds", age="41", alias=["Al"], edges=[(0, "partOf", "crm", "b")]),
        entity("b", type="Place"),
    )
    query, unshortened = QUERY.replace("DIRECTIVE", directive), build_schema(VOCABULARY)._schema
    if not directive:
        query = query.replace("@include(if: $more)", "").replace("$more: Boolean!,", "")
    for variables in ({"id": "a", "more": True, "way": "IN"}, {"id": "b", "more": False}):
        with log.stores.snapshot(log.head) as pinned:
            request = Request(None, Planner(Reading(pinned, VOCABULARY, log, log.head), log.matcher))
            expected = execute_sync(unshortened, parse(query), None, request, variables)
        response = log.ask(query, **variables)
        assert repr(response["data"]) == repr(expected.data)
        assert (
            [e["path"] for e in response["errors"]]
            == [e.path for e in expected.errors]
            == [["wrong", "edges"]]
        )
