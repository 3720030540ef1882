"""Servers in processes of their own, and clients that are light enough to leave them the bottleneck."""

import asyncio
import re
import subprocess
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from typing import Any

import orjson
from websockets.asyncio.client import ClientConnection, connect
from websockets.typing import Subprotocol

from benchmarks.processes import ROOT, Command, CommandError

HOST = "127.0.0.1"


@contextmanager
def served(command: Command) -> Iterator[int]:
    """Yields the port in the first URL that the server prints."""
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as server:
        try:
            ports = (found[1] for line in server.stdout or () if (found := re.search(rf"{HOST}:(\d+)", line)))
            if (port := next(ports, None)) is None:
                raise CommandError(f"`{' '.join(map(str, command))}` ended before it served.")
            yield int(port)
        finally:
            server.terminate()


@dataclass(frozen=True)
class Caller:
    port: int
    token: str

    def post(self, body: bytes, path: str = "/graphql", media: str = "application/json") -> bytes:
        head = (
            f"POST {path} HTTP/1.1\r\nHost: {HOST}:{self.port}\r\nAuthorization: Bearer {self.token}\r\n"
            f"Content-Type: {media}\r\nContent-Length: {len(body)}\r\n\r\n"
        )
        return head.encode() + body

    def query(self, query: str, **variables: object) -> bytes:
        return self.post(orjson.dumps({"query": query, "variables": variables}))

    async def send(self, requests: Sequence[bytes], connections: int = 1) -> list[float]:
        """Sends each request once, and returns the seconds that each took. Any error ends the benchmark."""
        waiting, seconds = iter(requests), []

        async def work() -> None:
            reader, writer = await asyncio.open_connection(HOST, self.port)
            for request in waiting:
                start = time.perf_counter()
                writer.write(request)
                head = await reader.readuntil(b"\r\n\r\n")
                body = await reader.readexactly(int(head.lower().split(b"content-length:")[1].split()[0]))
                seconds.append(time.perf_counter() - start)
                if not head.startswith(b"HTTP/1.1 20") or b'"errors"' in body or b'"entity":null' in body:
                    raise CommandError(f"A request failed: {body[:500]!r}")
            writer.close()

        await asyncio.gather(*(work() for _ in range(connections)))
        return seconds

    async def rate(self, requests: Sequence[bytes], connections: int) -> float:
        start = time.perf_counter()
        await self.send(requests, connections)
        return len(requests) / (time.perf_counter() - start)

    @asynccontextmanager
    async def subscribed(self, query: str, variables: dict[str, Any]) -> AsyncIterator[ClientConnection]:
        url, protocols = f"ws://{HOST}:{self.port}/graphql", [Subprotocol("graphql-transport-ws")]
        async with connect(url, subprotocols=protocols, proxy=None, compression=None) as socket:
            start = {"type": "connection_init", "payload": {"Authorization": f"Bearer {self.token}"}}
            await socket.send(orjson.dumps(start).decode())
            await socket.recv()
            asked = {"type": "subscribe", "id": "1", "payload": {"query": query, "variables": variables}}
            await socket.send(orjson.dumps(asked).decode())
            yield socket
