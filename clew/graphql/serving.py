"""Takes a GraphQL request to the hub: finds the schema, prepares the operation, and reads or writes."""

import threading
from collections.abc import Mapping
from typing import Any

from graphql import OperationType

from clew.graphql.execution import check_text, execute, refusal
from clew.graphql.operations import Operation
from clew.graphql.requests import Request
from clew.graphql.schema import Schema, schema_of
from clew.model.errors import DamageError, InputError, StorageError, WouldWaitError
from clew.model.vocabulary import Vocabulary
from clew.service.hub import Hub
from clew.service.planning import Planner
from clew.service.present import Present


class Schemas:
    """Holds the schema of the latest vocabulary."""

    def __init__(self, storage: object) -> None:
        self._latest: tuple[Vocabulary, Schema] | None = None
        self._turn = threading.Lock()

    def light(self, query: str, name: str | None) -> Operation | None:
        """The operation, if the schema that was last used has prepared it and it is light."""
        known = self._latest[1].operations.known(query, name) if self._latest else None
        return known if known and known.light else None

    def of(self, vocabulary: Vocabulary, *, wait: bool = True) -> Schema:
        if (latest := self._latest) and latest[0] is vocabulary:
            return latest[1]
        if not wait:
            raise WouldWaitError
        with self._turn:
            latest = self._latest
            schema = latest[1] if latest and latest[0] == vocabulary else schema_of(vocabulary)
            self._latest = vocabulary, schema
            return schema


def prepare(
    hub: Hub, query: str, variables: Mapping[str, Any], name: str | None, *, wait: bool = True
) -> Operation:
    """Raises InputError if the request is at fault."""
    check_text(query, variables, name)
    operations = hub.part(Schemas).of(hub.part(Present).vocabulary(wait=wait), wait=wait).operations
    if wait:
        return operations.prepare(query, name)
    if (operation := operations.known(query, name)) is None or not operation.light:
        raise WouldWaitError
    return operation


def respond(
    hub: Hub, query: str, variables: Mapping[str, Any], name: str | None, *, at_least: int, wait: bool
) -> dict[str, Any]:
    def answer(planner: Planner) -> dict[str, Any]:
        schema = hub.part(Schemas).of(planner.vocabulary, wait=wait)  # which a load may just have changed
        planner.reading.patient = wait
        return answered(schema.operations.prepare(query, name), Request(hub, planner))

    def answered(operation: Operation, request: Request) -> dict[str, Any]:
        response = execute(operation, request, variables)
        if response.get("data"):
            hub.note_read(request.sent)
        return response

    hub.storage  # noqa: B018  (that there is no hub is no fault of the request's)
    try:
        if operation := hub.part(Schemas).light(query, name):  # the read itself notices a new vocabulary
            check_text(query, variables, name)
        else:
            operation = prepare(hub, query, variables, name, wait=wait)
        if operation.kind is OperationType.SUBSCRIPTION:
            raise InputError("A subscription needs a WebSocket, or `Accept: text/event-stream`.")
        if operation.kind is OperationType.MUTATION:
            with Request(hub) as request:
                return answered(operation, request)
        return hub.read(answer, at_least=max(at_least, operation.at_least(variables)), wait=wait)
    except InputError as error:
        return refusal(error)
    except (DamageError, StorageError):
        if wait:
            raise
        raise WouldWaitError from None  # for another way to answer
