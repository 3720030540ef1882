from contextlib import closing
from functools import cache

import pytest

from clew.graphql import build_schema, execute
from clew.service.planner import Planner
from tests.stores.batches import VOCABULARY, Log, embedded


@cache
def schema():
    return build_schema(VOCABULARY)


class Asked(Log):
    """Stores whose history a test writes by hand, as no set of files could make the resolver write it."""

    @staticmethod
    def matcher(type_name, values):
        return []

    def ask(self, query, operation_name=None, **variables):
        with self.stores.snapshot(self.head) as pinned:
            planner = Planner(pinned, VOCABULARY, self.matcher)
            return execute(schema(), planner, query, variables, operation_name)

    def data(self, query, **variables):
        response = self.ask(query, **variables)
        assert "errors" not in response
        return response["data"]


@pytest.fixture
def log(tmp_path):
    with closing(embedded(tmp_path)) as stores:
        yield Asked(stores)
