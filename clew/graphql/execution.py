"""Runs one query, and turns its outcome into the JSON response."""

import json
import logging
import traceback
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from graphql import GraphQLError
from strawberry.exceptions import MissingQueryError
from strawberry.schema.exceptions import CannotGetOperationTypeError, InvalidOperationTypeError
from strawberry.types.graphql import OperationType

from clew.graphql.nodes import MOST_OBJECTS, Request, TooLargeError
from clew.graphql.schema import Schema
from clew.model.errors import ClewError, InputError
from clew.service.planner import Planner

MOST_BYTES = 1_000_000
TOO_DEEP = "The query or its variables are nested too deeply."

log = logging.getLogger(__name__)


def execute(
    schema: Schema,
    planner: Planner,
    query: str,
    variables: Mapping[str, Any] | None = None,
    operation_name: str | None = None,
) -> dict[str, Any]:
    """The response, with any fault of the query's among its `errors`.

    A fault of the stores' is raised instead: MovedError, DamageError or StorageError.
    """
    response: dict[str, Any]
    try:
        response = _run(schema, planner, query, dict(variables or {}), operation_name)
    except InputError as error:
        response = {"errors": [{"message": str(error)}]}
    return response | {"extensions": {"plan": [asdict(step) for step in planner.steps]}}


def _run(
    schema: Schema, planner: Planner, query: str, variables: dict[str, Any], operation_name: str | None
) -> dict[str, Any]:
    _check_text([query, variables, operation_name])
    try:
        result = schema.execute_sync(
            query,
            variables,
            context_value=Request(planner),
            operation_name=operation_name,
            allowed_operation_types=[OperationType.QUERY],
        )
    except MissingQueryError:
        raise InputError("The query is empty.") from None
    except CannotGetOperationTypeError as error:
        raise InputError(f"{error.as_http_error_reason()}.") from None
    except InvalidOperationTypeError:
        raise InputError("The schema has no mutations or subscriptions.") from None
    except TooLargeError:
        raise InputError(
            f"The response would hold over {MOST_OBJECTS:,} objects. Lower `first`, or nest less."
        ) from None
    if not result.errors:
        return {"data": result.data}
    errors = [_public(error) for error in result.errors]
    # By the specification, a query that was refused before it ran has no `data`, not even null.
    ran = any(error.path for error in result.errors)
    return {"data": result.data, "errors": errors} if ran else {"errors": errors}


def _check_text(request: object) -> None:
    try:
        size = len(json.dumps(request, ensure_ascii=False, default=str).encode())
    except UnicodeEncodeError:
        raise InputError("The query or its variables hold text that is not valid Unicode.") from None
    except RecursionError:
        raise InputError(TOO_DEEP) from None
    if size > MOST_BYTES:
        raise InputError(f"A query and its variables can take at most {MOST_BYTES:,} bytes.")


def _public(error: GraphQLError) -> Mapping[str, Any]:
    cause = error.original_error
    if isinstance(cause, RecursionError):
        return {"message": TOO_DEEP}
    if isinstance(cause, ClewError) and not isinstance(cause, InputError):
        raise cause
    if cause is None or isinstance(cause, InputError | GraphQLError):
        return error.formatted
    return {**error.formatted, "message": log_privately(cause)}


def log_privately(error: BaseException) -> str:
    """Logs a bug's type and place, not its message, which can quote a value. Returns a public message."""
    log.error(
        "A query failed with %s:\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__))
    )
    return "Internal error. The log says where."
