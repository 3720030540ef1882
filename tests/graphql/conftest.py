from contextlib import closing
from functools import cache

import pytest

from clew.graphql import build_schema, execute
from clew.graphql.execution import check_text, refusal
from clew.graphql.requests import Request
from clew.model.errors import InputError
from clew.model.visibility import EVERYTHING
from clew.service.planning import Planner
from clew.service.planning.reading import Reading
from tests.stores.batches import VOCABULARY, Log, embedded


@cache
def schema():
    return build_schema(VOCABULARY)


class Asked(Log):
    """Stores whose history a test writes by hand, as no set of files could make the resolver write it."""

    view, down = EVERYTHING, None

    @staticmethod
    def matcher(type_name, values):
        return []

    def ask(self, query, operation_name=None, **variables):
        with self.stores.snapshot(self.head, self.down) as pinned:
            planner = Planner(Reading(pinned, VOCABULARY, self, self.head, self.view), self.matcher)
            try:
                check_text(query, variables, operation_name)
                operation = schema().operations.prepare(query, operation_name)
            except InputError as error:
                return refusal(error)
            return execute(operation, Request(None, planner), variables)

    def data(self, query, **variables):
        response = self.ask(query, **variables)
        assert "errors" not in response
        return response["data"]


@pytest.fixture
def log(tmp_path):
    with closing(embedded(tmp_path)) as stores:
        yield Asked(stores)
