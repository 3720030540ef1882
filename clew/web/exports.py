"""Streams a whole result set as CSV, JSON Lines or Arrow."""

import asyncio
import re
from contextlib import suppress
from typing import Any

import polars as pl
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Receive, Scope, Send

from clew.api import Hub
from clew.governance.access import Right
from clew.model.errors import InputError
from clew.service.export_files import ENCODERS
from clew.service.lineage.reporting import Export
from clew.web.bodies import disconnected, media_types, read_parameters
from clew.web.door import Door, running
from clew.web.refusals import PRIVATE

FORMATS = {"jsonl": "application/x-ndjson", "csv": "text/csv", "arrow": "application/vnd.apache.arrow.stream"}
PARAMETERS = ("type", "where", "format", "atLeast")
STALLED_SECONDS = 300


async def entities(door: Door, request: Request) -> ASGIApp:
    caller = await door.admit(request)
    caller.hub.principal.require(Right.READ)
    given = await read_parameters(door, caller, request, "where")
    # A misspelt `where` must not export everything.
    if given.keys() - PARAMETERS:
        raise InputError(f"The parameters are {', '.join(PARAMETERS)}, and no others.")
    name = _format(given.get("format"), request.headers.get("accept", ""))
    media = FORMATS[name] + ("; charset=utf-8" if name == "csv" else "")
    download = {"Content-Type": media, "Content-Disposition": f'attachment; filename="entities.{name}"'}

    async def stream(scope: Scope, receive: Receive, send: Send) -> None:
        export = Export(caller.hub.storage, "entities", None, given.get("type"))
        with suppress(TimeoutError, ClientDisconnect), door.exports.held(caller.key), export.begin() as run:
            offset, rows = await door.for_queries.run(lambda: _read(caller.hub, given))
            chunks = ENCODERS[name]([export.holding(rows)])
            await door.confirm(caller)
            headers = Headers(PRIVATE | download | {"Clew-Offset": str(offset)})
            await send({"type": "http.response.start", "status": 200, "headers": headers.raw})
            # Only a whole result gets the last, empty chunk, so no client takes a part for all of it.
            async with running(disconnected(receive)) as gone:
                more = True
                while more:
                    if gone.done():
                        raise ClientDisconnect
                    chunk = await door.for_queries.run(lambda: next(chunks, None))
                    more = chunk is not None
                    await door.confirm(caller)
                    async with asyncio.timeout(STALLED_SECONDS):
                        await send({"type": "http.response.body", "body": chunk or b"", "more_body": more})
            await door.for_lineage.run(lambda: export.finish(run, rows.height))

    return stream


def _format(named: object, accept: str) -> str:
    if named is None:
        wanted = (name for media in media_types(accept) for name in FORMATS if FORMATS[name] == media)
        return next(wanted, "jsonl")
    if not isinstance(named, str) or named not in FORMATS:
        raise InputError(f"`format` must be one of {', '.join(FORMATS)}.")
    return named


def _read(hub: Hub, given: dict[str, Any]) -> tuple[int, pl.DataFrame]:
    if not isinstance(given.get("type"), str | None):
        raise InputError("`type` must be a text.")
    at_least = "0" if given.get("atLeast") is None else str(given["atLeast"])
    if not re.fullmatch(r"[0-9]{1,18}", at_least):
        raise InputError("`atLeast` must be an offset, as a write returns it.")
    offset = hub.read(lambda planner: planner.reading.resolved, at_least=int(at_least))
    return max(offset, int(at_least)), hub.entities(given.get("type"), given.get("where"))
