"""Listens on a loopback port until it is told to stop."""

import os
import socket
from collections.abc import Callable

import uvicorn

from clew.model.errors import InputError
from clew.web.app import ServedHub, create_app
from clew.web.loopback import is_loopback

HIGHEST_PORT = 65_535
DRAIN_SECONDS = 10


def serve(hub: ServedHub, host: str, port: int, on_ready: Callable[[str], None]) -> None:
    """Serves until SIGINT or SIGTERM. `on_ready` gets the server's URL, with the free port that 0 took."""
    with _listen(host, port) as listener:
        address, port = listener.getsockname()[:2]
        url = f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"
        config = uvicorn.Config(
            create_app(hub),
            access_log=False,  # a URL can hold a query, and a query a name
            log_level="warning",
            lifespan="off",
            ws="none",
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=DRAIN_SECONDS,
        )
        _Server(config, lambda: on_ready(url)).run([listener])


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, on_ready: Callable[[], None]) -> None:
        super().__init__(config)
        self._on_ready = on_ready

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        self._on_ready()


def _listen(host: str, port: int) -> socket.socket:
    if not is_loopback(host):
        raise InputError(
            f"Cannot serve on {host!r}: the server asks for no token, so it listens only on this machine. "
            "Use 127.0.0.1, ::1 or localhost."
        )
    if not 0 <= port <= HIGHEST_PORT:
        raise InputError(f"The port must be between 0 and {HIGHEST_PORT}, and is {port}.")
    address = "127.0.0.1" if host.lower() == "localhost" else host
    try:
        listener = socket.create_server(
            (address, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else error
        raise InputError(f"Cannot listen on port {port} of {host}: {reason}. Choose another port.") from error
    # Connections inherit this. Without it, a response's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
