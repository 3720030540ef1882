"""The Python API: the hub, with GraphQL on top."""

from typing import Any

from clew.model.vocabulary import Vocabulary
from clew.service import hub


class Hub(hub.Hub):
    __doc__ = hub.Hub.__doc__

    def query(
        self,
        query: str,
        variables: dict[str, Any] | None = None,
        operation_name: str | None = None,
        *,
        at_least: int = 0,
        wait: bool = True,
    ) -> dict[str, Any]:
        """The response to a GraphQL query or mutation, with `data`, any `errors`, and `extensions`.

        Without `wait`, it raises WouldWaitError unless the answer is a matter of a look-up or two.
        """
        from clew.graphql.serving import respond

        return respond(self, query, variables or {}, operation_name, at_least=at_least, wait=wait)

    def _check_vocabulary(self, vocabulary: Vocabulary) -> None:
        from clew.graphql import build_schema

        build_schema(vocabulary)
