"""The Python API: the hub, with GraphQL on top."""

from typing import TYPE_CHECKING, Any

from clew.model.vocabulary import Vocabulary
from clew.service import hub
from clew.service.planner import Planner

if TYPE_CHECKING:
    from clew.graphql.schema import Schema


class Hub(hub.Hub):
    __doc__ = hub.Hub.__doc__

    _served: "tuple[Vocabulary, Schema] | None" = None

    def query(
        self, query: str, variables: dict[str, Any] | None = None, operation_name: str | None = None
    ) -> dict[str, Any]:
        """The GraphQL response, with `data`, any `errors`, and the plan under `extensions`."""
        from clew.graphql import execute

        def answer(planner: Planner) -> dict[str, Any]:
            return execute(self._schema(planner.vocabulary), planner, query, variables, operation_name)

        return self.read(answer)

    def _check_vocabulary(self, vocabulary: Vocabulary) -> None:
        self._schema(vocabulary)

    def _schema(self, vocabulary: Vocabulary) -> "Schema":
        from clew.graphql import build_schema

        served = self._served
        if served is None or (served[0] is not vocabulary and served[0] != vocabulary):
            served = vocabulary, build_schema(vocabulary)
        self._served = vocabulary, served[1]
        return served[1]
