"""The routes: GraphQL over HTTP, and the checks of health."""

import json
import logging
from collections.abc import Mapping
from typing import Any, Protocol

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from clew.graphql.execution import MOST_BYTES, log_privately
from clew.model.errors import ClewError
from clew.web.loopback import LoopbackHostsOnly

GRAPHQL_RESPONSE = "application/graphql-response+json"
PRIVATE = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
POINTER = """\
Clew answers GraphQL at {url}

    curl {url} -H 'Content-Type: application/json' \\
      -d '{{"query": "{{ search(text: \\"jon smyth\\") {{ totalCount nodes {{ id name }} }} }}"}}'
"""

log = logging.getLogger(__name__)


class ServedHub(Protocol):
    """What the server needs of `clew.Hub`. Both calls block, and any thread may make them."""

    def query(
        self, query: str, variables: dict[str, Any] | None = None, operation_name: str | None = None
    ) -> dict[str, Any]: ...

    def status(self) -> object: ...


def create_app(hub: ServedHub) -> Starlette:
    async def graphql(request: Request) -> Response:
        asked = await _posted(request) if request.method == "POST" else _in_url(request)
        try:
            response = await run_in_threadpool(hub.query, *_arguments(asked))
        except (ClewError, HTTPException):
            raise
        except Exception as error:
            raise HTTPException(500, log_privately(error)) from None
        # Only a client that asks for the newer media type expects a refused query to change the status.
        if GRAPHQL_RESPONSE in request.headers.get("accept", ""):
            return JSONResponse(response, 200 if "data" in response else 400, PRIVATE, GRAPHQL_RESPONSE)
        return JSONResponse(response, headers=PRIVATE)

    def ready(request: Request) -> Response:
        hub.status()
        return PlainTextResponse("ready\n")

    return Starlette(
        routes=[
            Route("/", _pointer),
            Route("/graphql", graphql, methods=["GET", "POST"]),
            Route("/healthz", _alive),
            Route("/readyz", ready),
        ],
        middleware=[Middleware(LoopbackHostsOnly)],
        exception_handlers={HTTPException: _refused, ClewError: _unavailable},
    )


async def _pointer(request: Request) -> Response:
    return PlainTextResponse(POINTER.format(url=f"{request.base_url}graphql"), headers=PRIVATE)


async def _alive(request: Request) -> Response:
    return PlainTextResponse("ok\n")


async def _posted(request: Request) -> object:
    # A page on another site can post a form or plain text unasked, but never JSON.
    if request.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
        raise HTTPException(415, "Send the query with Content-Type: application/json.")
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > MOST_BYTES:
                raise HTTPException(413, f"A request's body can take at most {MOST_BYTES:,} bytes.")
    except ClientDisconnect:
        raise HTTPException(400, "The body was cut short.") from None
    return _parsed(body, "The body")


def _in_url(request: Request) -> object:
    asked: dict[str, object] = dict(request.query_params)
    return asked | {"variables": _parsed(request.query_params.get("variables") or "null", "`variables`")}


def _parsed(text: str | bytearray, what: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        raise HTTPException(400, f"{what} is not valid JSON, or is nested too deeply.") from None


def _arguments(asked: object) -> tuple[str, dict[str, Any] | None, str | None]:
    if not isinstance(asked, dict) or not isinstance(asked.get("query"), str):
        raise HTTPException(400, 'Give the GraphQL text as `query`, as in {"query": "{ __typename }"}.')
    if not isinstance(asked.get("variables"), dict | None):
        raise HTTPException(400, "`variables` must be an object.")
    if not isinstance(asked.get("operationName"), str | None):
        raise HTTPException(400, "`operationName` must be a text.")
    return asked["query"], asked.get("variables"), asked.get("operationName") or None


async def _refused(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    return _failure(error.status_code, error.detail, error.headers or {})


async def _unavailable(request: Request, error: Exception) -> Response:
    """The hub itself cannot answer, as when its disk is full. Such a message holds nothing personal."""
    log.error("%s", error)
    return _failure(503, str(error), {})


def _failure(status: int, message: str, headers: Mapping[str, str]) -> Response:
    return JSONResponse({"errors": [{"message": message}]}, status, {**PRIVATE, **headers})
