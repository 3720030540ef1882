"""GraphQL over HTTP, by POST and GET."""

import orjson
from graphql import OperationType
from starlette.requests import Request
from starlette.responses import Response

from clew.graphql.execution import refusal
from clew.model.errors import InputError
from clew.web.bodies import media_types, read_parameters
from clew.web.door import Door
from clew.web.operations import Answer, Asked
from clew.web.refusals import JSON, PRIVATE, RefusalError

GRAPHQL_RESPONSE = "application/graphql-response+json"


async def graphql(door: Door, request: Request) -> Response:
    caller = await door.admit(request)
    asked = Asked.read(door, caller, await read_parameters(door, caller, request, "variables", "extensions"))
    accepted = media_types(request.headers.get("accept", ""))
    try:
        if request.method != "POST" and await asked.kind() is OperationType.MUTATION:
            raise RefusalError(405, "Send a mutation by POST.", {"Allow": "POST"})
    except InputError as error:
        return _response(refusal(error), accepted)
    return _response(await asked.answer(), accepted)


def _response(answer: Answer, accepted: tuple[str, ...]) -> Response:
    media = next((media for media in accepted if media in (GRAPHQL_RESPONSE, JSON)), JSON)
    if "data" in answer:
        status = 200
    elif answer["errors"][0]["extensions"]["code"] == "FORBIDDEN":
        status = 403
    else:  # only a client that asks for the newer media type expects a faulty query to change the status
        status = 400 if media == GRAPHQL_RESPONSE else 200
    return Response(orjson.dumps(answer), status, PRIVATE, f"{media}; charset=utf-8")
