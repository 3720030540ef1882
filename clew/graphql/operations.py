"""Parses and validates a query once, and refuses one that is past a limit before any of it runs."""

import threading
from collections import OrderedDict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from graphql import (
    DocumentNode,
    GraphQLError,
    GraphQLSchema,
    OperationDefinitionNode,
    OperationType,
    get_operation_ast,
    parse,
    validate,
    value_from_ast_untyped,
)
from graphql.execution import Executor

from clew.graphql import cost, shortcuts
from clew.model.errors import InputError

MOST_TOKENS = 20_000
TOO_DEEP = "The query or its variables are nested too deeply."
CACHED_OPERATIONS = 500
CACHED_CHARACTERS = 20_000


class RefusedError(InputError):
    """The request is at fault, and none of it ran."""

    def __init__(self, errors: Sequence[GraphQLError]) -> None:
        super().__init__(errors[0].message)
        self.errors = errors


@dataclass(frozen=True, eq=False)
class Operation:
    schema: GraphQLSchema
    document: DocumentNode
    node: OperationDefinitionNode
    light: bool
    """It only looks a few entities up, which takes less time than handing it to a thread."""
    executor: type[Executor[Any]]

    @property
    def kind(self) -> OperationType:
        return self.node.operation

    @property
    def name(self) -> str | None:
        return self.node.name.value if self.node.name else None

    def check_cost(self, variables: Mapping[str, Any]) -> None:
        if not self.light:
            cost.check(self.schema, self.document, self.node, self._with_defaults(variables))

    def at_least(self, variables: Mapping[str, Any]) -> int:
        """The offset in `@atLeast`. A variable of the wrong type is left for the execution to refuse."""
        for directive in self.node.directives or ():
            for argument in (directive.arguments or ()) if directive.name.value == "atLeast" else ():
                offset = value_from_ast_untyped(argument.value, self._with_defaults(variables))
                return int(offset) if isinstance(offset, int | float) and abs(offset) < 2**31 else 0
        return 0

    def _with_defaults(self, variables: Mapping[str, Any]) -> dict[str, Any]:
        declared = self.node.variable_definitions or ()
        defaults = {d.variable.name.value: d.default_value for d in declared if d.default_value}
        return {name: value_from_ast_untyped(node) for name, node in defaults.items()} | dict(variables)


class Operations:
    """Those of one schema."""

    def __init__(self, schema: GraphQLSchema) -> None:
        shortcuts.shorten(schema)
        self._schema = schema
        self._prepared: OrderedDict[tuple[str, str | None], Operation] = OrderedDict()
        self._turn = threading.Lock()

    def known(self, query: str, name: str | None) -> Operation | None:
        with self._turn:
            if found := self._prepared.get((query, name)):
                self._prepared.move_to_end((query, name))
            return found

    def prepare(self, query: str, name: str | None) -> Operation:
        """Raises InputError, or RefusedError where there are places to show."""
        if found := self.known(query, name):
            return found
        try:
            found = self._validated(query, name)
        except GraphQLError as error:
            raise RefusedError([error]) from None
        except RecursionError:
            raise InputError(TOO_DEEP) from None
        if len(query) <= CACHED_CHARACTERS:
            with self._turn:
                self._prepared[query, name] = found
                if len(self._prepared) > CACHED_OPERATIONS:
                    self._prepared.popitem(last=False)
        return found

    def _validated(self, query: str, name: str | None) -> Operation:
        if not query.strip():
            raise InputError("The query is empty.")
        document = parse(query, max_tokens=MOST_TOKENS)
        cost.check_shape(document)
        if errors := validate(self._schema, document):
            raise RefusedError(errors)
        if (node := get_operation_ast(document, name)) is None:
            raise InputError(
                f'Unknown operation named "{name}".' if name else "Name one operation, as `operationName`."
            )
        light, executor = cost.is_light(document, node), shortcuts.executor_for(document)
        return Operation(self._schema, document, node, light, executor)
