"""GraphQL over HTTP, by POST and GET, answered in JSON or in server-sent events."""

import orjson
from graphql import OperationType
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp

from clew.governance.access import Right
from clew.graphql.execution import refusal
from clew.model.errors import InputError
from clew.web.bodies import media_types, read_parameters
from clew.web.door import Door
from clew.web.operations import Answer, Asked
from clew.web.refusals import JSON, PRIVATE, RefusalError
from clew.web.sse import EVENT_STREAM, event_stream, single_event

GRAPHQL_RESPONSE = "application/graphql-response+json"


async def graphql(door: Door, request: Request) -> ASGIApp:
    caller = await door.admit(request)
    asked = Asked.read(door, caller, await read_parameters(door, caller, request, "variables", "extensions"))
    accepted = media_types(request.headers.get("accept", ""))
    if request.method != "POST" or EVENT_STREAM in accepted:
        try:
            kind = await asked.kind()
        except InputError as error:
            return _response(refusal(error), accepted)
        if kind is OperationType.MUTATION and request.method != "POST":
            raise RefusalError(405, "Send a mutation by POST.", {"Allow": "POST"})
        if kind is OperationType.SUBSCRIPTION and EVENT_STREAM in accepted:
            caller.hub.principal.require(Right.READ)
            return event_stream(asked, request.headers.get("last-event-id") or None)
    return _response(await asked.answer(), accepted)


def _response(answer: Answer, accepted: tuple[str, ...]) -> Response:
    media = next((media for media in accepted if media in (GRAPHQL_RESPONSE, JSON, EVENT_STREAM)), JSON)
    if "data" in answer:
        status = 200
    elif answer["errors"][0]["extensions"]["code"] == "FORBIDDEN":
        status = 403
    else:  # only a client that asks for the newer media type expects a faulty query to change the status
        status = 400 if media == GRAPHQL_RESPONSE else 200
    if media == EVENT_STREAM:
        return single_event(answer, status)
    return Response(orjson.dumps(answer), status, PRIVATE, f"{media}; charset=utf-8")
