"""Server-sent events, as the graphql-sse protocol has them for distinct connections."""

import asyncio
from contextlib import aclosing, suppress

import orjson
from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from clew.web.bodies import disconnected
from clew.web.door import FAREWELL_SECONDS, running
from clew.web.operations import Answer, Asked
from clew.web.refusals import FAILURES, PRIVATE, RefusalError, refusal_of

EVENT_STREAM = "text/event-stream"
KEEP_ALIVE_SECONDS = 12
_HEADERS = Headers({**PRIVATE, "Content-Type": f"{EVENT_STREAM}; charset=utf-8", "X-Accel-Buffering": "no"})
_COMMENT = b":\n\n"
_COMPLETE = b"event: complete\ndata:\n\n"


def event_stream(asked: Asked, after: str | None) -> ASGIApp:
    door, caller = asked.door, asked.caller

    async def stream(scope: Scope, receive: Receive, send: Send) -> None:
        async def write(body: bytes, more: bool = True) -> None:
            await send({"type": "http.response.body", "body": body, "more_body": more})

        async def forward() -> RefusalError | None:
            try:
                async with aclosing(asked.events(after)) as answers:
                    async for answer in answers:
                        await write(_event(answer))  # which waits for a slow client
            except FAILURES as error:
                return refusal_of(error)
            return None

        async def keep_alive() -> None:
            while True:
                await write(_COMMENT)
                await asyncio.sleep(KEEP_ALIVE_SECONDS)

        with door.subscriptions.held(caller.key), door.watching(caller) as ended:
            await send({"type": "http.response.start", "status": 200, "headers": _HEADERS.raw})
            async with (
                running(keep_alive()),
                running(forward()) as done,
                running(disconnected(receive)) as gone,
            ):
                await asyncio.wait((done, gone, ended), return_when=asyncio.FIRST_COMPLETED)
                if gone.done():
                    return
                refusal = (done if done.done() else ended).result()
        with suppress(TimeoutError):
            async with asyncio.timeout(FAREWELL_SECONDS):
                await write(_farewell(refusal), more=False)

    return stream


def single_event(answer: Answer, status: int) -> Response:
    """For a query, a mutation, or a request that is at fault."""
    return Response(_event(answer) + _COMPLETE, status, _HEADERS)


def _event(answer: Answer) -> bytes:
    cursor = answer.get("extensions", {}).get("cursor")
    return b"%sevent: next\ndata: %s\n\n" % (
        b"id: %s\n" % cursor.encode() if cursor else b"",
        orjson.dumps(answer),
    )


def _farewell(refusal: RefusalError | None) -> bytes:
    """A stream that ends without `complete` tells its client to connect again."""
    if refusal is None:
        return _COMPLETE
    return b"" if refusal.status == 503 else _event({"errors": refusal.errors}) + _COMPLETE
