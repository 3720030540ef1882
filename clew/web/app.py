"""The routes, behind one place where every failure is caught."""

from collections.abc import Awaitable, Callable
from functools import partial
from importlib.resources import files

from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocket

from clew.api import Hub
from clew.web import clues, exports, lineage, queries, sockets
from clew.web.door import Door
from clew.web.refusals import FAILURES, PRIVATE, RefusalError, refusal_of

Route = Callable[[Door, Request], Awaitable[ASGIApp]]

_GET = ("GET", "HEAD")
_PAGE = {
    "/": ("index.html", "text/html"),
    "/console.js": ("console.js", "text/javascript"),
    "/console.css": ("console.css", "text/css"),
}
_PAGE_HEADERS = PRIVATE | {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
    "Referrer-Policy": "no-referrer",
}


def create_app(hub: Hub, door: Door) -> ASGIApp:
    routes: dict[str, tuple[tuple[str, ...], Route]] = {
        "/graphql": (("GET", "POST"), queries.graphql),
        "/clues": (("POST",), clues.receive),
        "/entities": (("GET", "POST"), exports.entities),
        "/api/v1/lineage": (("POST",), lineage.receive),
        "/healthz": (_GET, _alive),
        "/readyz": (_GET, partial(_ready, hub)),
        **{path: (_GET, _file(*file)) for path, file in _PAGE.items()},
    }

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "websocket":
            socket = WebSocket(scope, receive, send)
            return await (sockets.converse(door, socket) if scope["path"] == "/graphql" else socket.close())
        started = False

        def noting(message: Message) -> Awaitable[None]:
            nonlocal started
            started = True
            return send(message)

        try:
            if scope["path"] not in routes:
                raise RefusalError(404, "There is no such route. GraphQL is at /graphql.")
            methods, route = routes[scope["path"]]
            if scope["method"] not in methods:
                raise RefusalError(405, f"Use {' or '.join(methods)}.", {"Allow": ", ".join(methods)})
            response = await route(door, Request(scope, receive))
            await response(scope, receive, noting)
        except FAILURES as error:
            refusal = refusal_of(error)
            if not started:  # or else uvicorn cuts the connection, which tells the client
                await refusal.response()(scope, receive, send)

    if not door.settings.origins:
        return app
    return CORSMiddleware(
        app,
        allow_origins=door.settings.origins,
        allow_methods=["GET", "POST"],
        allow_headers=["Authorization", "Idempotency-Key", "Last-Event-ID"],
        expose_headers=["Clew-Offset", "Retry-After", "WWW-Authenticate"],
    )


def _file(name: str, media: str) -> Route:
    content = (files("clew.web") / "page" / name).read_bytes()

    async def route(door: Door, request: Request) -> Response:
        return Response(content, headers=_PAGE_HEADERS, media_type=media)

    return route


async def _alive(door: Door, request: Request) -> Response:
    return PlainTextResponse("ok\n", headers=PRIVATE)


async def _ready(hub: Hub, door: Door, request: Request) -> Response:
    await door.for_health.run(lambda: (hub.storage.catalogue.edition(), hub.offset()))
    return PlainTextResponse("ready\n", headers=PRIVATE)
