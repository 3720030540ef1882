"""Reads what a request holds, within its limits."""

from functools import lru_cache
from typing import Any

import orjson
from starlette.requests import ClientDisconnect, Request
from starlette.types import Receive

from clew.graphql.execution import MOST_BYTES
from clew.web.door import Caller, Door
from clew.web.refusals import JSON, RefusalError


async def read_body(door: Door, caller: Caller, request: Request, most: int) -> bytes:
    most = min(most, door.settings.body_bytes)
    if request.headers.get("content-encoding", "identity").lower() != "identity":
        raise RefusalError(415, "Send the body as it is, with no Content-Encoding.")
    chunks, size = [], 0
    if int(request.headers.get("content-length", 0)) > most:
        raise _too_large(most)
    try:
        async for chunk in request.stream():
            if (size := size + len(chunk)) > most:
                raise _too_large(most)
            chunks.append(chunk)
    except ClientDisconnect:
        raise RefusalError(400, "The body was cut short.") from None
    await door.confirm(caller)  # a body can be held back for longer than its token lasts
    return b"".join(chunks)


async def read_parameters(door: Door, caller: Caller, request: Request, *objects: str) -> dict[str, Any]:
    """A POST's JSON object, or else the URL's parameters, of which those named hold JSON."""
    if request.method != "POST":
        given = request.query_params
        if len(given) < len(given.multi_items()):
            raise RefusalError(400, "Give each parameter once.")
        return {n: parsed(text or "null", f"`{n}`") if n in objects else text for n, text in given.items()}
    if media_types(request.headers.get("content-type", "")) != (JSON,):
        raise RefusalError(415, f"Send the body with Content-Type: {JSON}.")
    if not isinstance(body := parsed(await read_body(door, caller, request, MOST_BYTES), "The body"), dict):
        raise RefusalError(400, "The body must be one JSON object.")
    return body


async def disconnected(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass


def parsed(text: str | bytes, what: str) -> object:
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        raise RefusalError(400, f"{what} is not valid JSON in UTF-8, or is nested too deeply.") from None


@lru_cache(maxsize=64)
def media_types(header: str) -> tuple[str, ...]:
    """Those in an Accept or Content-Type header, the most wanted first, and none that has q=0."""
    weights = {}
    for entry in header.lower().split(","):
        name, *parameters = (part.strip() for part in entry.split(";"))
        try:
            weights[name] = next((float(p[2:]) for p in parameters if p.startswith("q=")), 1)
        except ValueError:
            weights[name] = 1
    return tuple(sorted((n for n in weights if n and weights[n] > 0), key=lambda name: -weights[name]))


def _too_large(most: int) -> RefusalError:
    return RefusalError(413, f"This request's body can take at most {most:,} bytes.")
