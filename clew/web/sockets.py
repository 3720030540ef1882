"""GraphQL over WebSocket, by the protocol graphql-transport-ws."""

import asyncio
from contextlib import aclosing, suppress
from typing import Any

import orjson
from graphql import OperationType
from starlette.websockets import WebSocket, WebSocketDisconnect

from clew.graphql.execution import refusal
from clew.model.errors import InputError
from clew.web.bodies import parsed
from clew.web.door import FAREWELL_SECONDS, Caller, Door, running
from clew.web.limits import Rate
from clew.web.operations import Answer, Asked
from clew.web.refusals import FAILURES, RefusalError, refusal_of, too_many

PROTOCOL = "graphql-transport-ws"
INIT_SECONDS = 5
MOST_OPERATIONS = 1_000
MOST_ID_CHARACTERS = 200
# A response is held until the client takes it, so only so many queries of one socket run at once.
MOST_ANSWERS = 8
_FEWEST_MESSAGES = 100
_MOST_REASON_BYTES = 123
# By HTTP status. The graphql-ws client connects again after 4403 and 1013, and not after the others.
_CLOSE_CODES = {400: 4400, 401: 4403, 429: 1013, 503: 1013}


class _CloseError(Exception):
    def __init__(self, code: int, reason: str) -> None:
        super().__init__(reason)
        self.code = code


async def converse(door: Door, socket: WebSocket) -> None:
    try:
        offered = PROTOCOL in socket.scope["subprotocols"]
        await socket.accept(PROTOCOL if offered else None)
        if not offered:
            raise _CloseError(4406, f"Subprotocol not acceptable. Use {PROTOCOL}.")
        await _Conversation(door, socket).run()
    except WebSocketDisconnect:
        pass
    except FAILURES as error:
        if not isinstance(error, _CloseError):
            refused = refusal_of(error)
            error = _CloseError(_CLOSE_CODES.get(refused.status, 4500), str(refused))
        with suppress(TimeoutError, WebSocketDisconnect, RuntimeError):
            async with asyncio.timeout(FAREWELL_SECONDS):
                await socket.close(
                    error.code, str(error).encode()[:_MOST_REASON_BYTES].decode(errors="ignore")
                )


class _Conversation:
    """Nothing is queued: an operation takes its next event only when the socket has taken its last."""

    def __init__(self, door: Door, socket: WebSocket) -> None:
        self._door, self._socket = door, socket
        self._operations: dict[str, asyncio.Task[None]] = {}
        self._answering = asyncio.Semaphore(MOST_ANSWERS)
        self._messages = Rate(max(2 * door.settings.rate, _FEWEST_MESSAGES))

    async def run(self) -> None:
        try:
            async with asyncio.timeout(INIT_SECONDS):
                first = await self._next()
        except TimeoutError:
            raise _CloseError(4408, "Connection initialisation timeout") from None
        if first["type"] != "connection_init":
            raise _CloseError(4401, "Unauthorized")
        door = self._door
        caller = await door.admit(self._socket, _authorization(first.get("payload")))
        with door.sockets.held(caller.key), door.watching(caller) as ended:
            await self._send({"type": "connection_ack"})
            try:
                async with running(self._listen(caller)) as listening:
                    await asyncio.wait((listening, ended), return_when=asyncio.FIRST_COMPLETED)
                    (listening if listening.done() else ended).result()
                    # Each connection raises its own, or the shared one would gather all their tracebacks.
                    raise RefusalError(ended.result().status, str(ended.result()))
            finally:
                for operation in self._operations.values():
                    operation.cancel()

    async def _listen(self, caller: Caller) -> None:
        while True:
            message = await self._next()
            if message["type"] == "connection_init":
                raise _CloseError(4429, "Too many initialisation requests")
            if not isinstance(name := message.get("id"), str) or not 0 < len(name) <= MOST_ID_CHARACTERS:
                raise _CloseError(4400, f"`id` must be a text of 1 to {MOST_ID_CHARACTERS} characters.")
            if message["type"] == "subscribe":
                await self._start(name, Asked.read(self._door, caller, message.get("payload")))
            elif operation := self._operations.pop(name, None):
                operation.cancel()

    async def _start(self, name: str, asked: Asked) -> None:
        if name in self._operations:
            raise _CloseError(4409, f"Subscriber for {name} already exists")
        try:
            if len(self._operations) >= MOST_OPERATIONS:
                raise too_many(f"A WebSocket can have at most {MOST_OPERATIONS:,} operations at once.")
            self._door.count(asked.caller)
        except RefusalError as error:
            await self._send({"type": "error", "id": name, "payload": error.errors})
        else:
            self._operations[name] = asyncio.create_task(self._operate(name, asked))

    async def _operate(self, name: str, asked: Asked) -> None:
        try:
            errors = await self._deliver(name, asked)
        except WebSocketDisconnect:
            return
        except FAILURES as error:
            if (refused := refusal_of(error)).status == 401:
                return  # the watch on the token closes the socket
            errors = refused.errors
        # The name is held until the client has taken this, so that one who reads nothing piles up no tasks.
        with suppress(WebSocketDisconnect):
            await self._send(
                {"type": "error", "id": name, "payload": errors}
                if errors
                else {"type": "complete", "id": name}
            )
        del self._operations[name]

    async def _deliver(self, name: str, asked: Asked) -> list[Answer] | None:
        """Returns the errors of a response without data, which ends an operation."""

        async def delivered(answer: Answer) -> list[Answer] | None:
            if "data" not in answer:
                return list(answer["errors"])
            await self._send({"type": "next", "id": name, "payload": answer})
            return None

        async with self._answering:
            try:
                kind = await asked.kind()
            except InputError as error:
                return await delivered(refusal(error))
            if kind is not OperationType.SUBSCRIPTION:
                await self._door.confirm(asked.caller)
                return await delivered(await asked.answer())
        with self._door.subscriptions.held(asked.caller.key):
            async with aclosing(asked.events()) as events:
                async for event in events:
                    if errors := await delivered(event):
                        return errors
        return None

    async def _next(self) -> dict[str, Any]:
        """The next message but for pings, which it answers, and pongs."""
        while True:
            received = await self._socket.receive()
            if received["type"] == "websocket.disconnect":
                raise WebSocketDisconnect
            if not self._messages.allows():
                raise too_many(
                    f"A WebSocket can send at most {self._messages.per_second:,} messages a second."
                )
            message = parsed(received.get("text") or received.get("bytes") or "", "The message")
            if not isinstance(message, dict) or not isinstance(message.get("payload"), dict | None):
                raise _CloseError(4400, "A message must be an object, and so must its `payload`.")
            if message.get("type") in ("connection_init", "subscribe", "complete"):
                return message
            if message.get("type") == "ping":
                await self._send({"type": "pong"})
            elif message.get("type") != "pong":
                raise _CloseError(4400, "`type` must be connection_init, subscribe, complete, ping or pong.")

    async def _send(self, message: dict[str, Any]) -> None:
        text = orjson.dumps(message).decode()
        try:
            await self._socket.send_text(text)
        except RuntimeError:  # as Starlette and uvicorn report a socket that one of them has closed
            raise WebSocketDisconnect from None


def _authorization(payload: dict[str, Any] | None) -> str | None:
    """Clients send {"Authorization": "Bearer T"}, the same under "headers", or {"token": "T"}."""
    for place in (payload, (payload or {}).get("headers")):
        for name, given in place.items() if isinstance(place, dict) else ():
            if name.lower() in ("authorization", "token") and isinstance(given, str):
                return given if " " in given else f"Bearer {given}"
    return None
