"""Runs Cypher on a Neo4j server, and reports its failures without a password or a value."""

import logging
import re
import ssl
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

import neo4j
from neo4j.exceptions import AuthError, DriverError, Neo4jError, ServiceUnavailable, SessionExpired

from clew.model.engines import shown
from clew.model.errors import InputError, StorageError
from clew.stores.store import MovedError

WAIT_SECONDS = 5
# A connection that has lain idle for longer is tried before it is used, so a frozen server is noticed.
IDLE_SECONDS = 1
DEFAULT_PORT = 7687
FETCHED_ROWS = 10_000

logging.getLogger("neo4j").setLevel(logging.CRITICAL)  # it logs parameters, and its failures reach callers


class Bolt:
    """Each statement commits by itself, so a client that stalls holds no lock. Each must bear repeating."""

    def __init__(self, url: str) -> None:
        self.shown, parts = shown(url), urlsplit(url)
        options, (scheme, secure, _) = dict(parse_qsl(parts.query)), parts.scheme.partition("+s")
        self._secure, self._ca_file = bool(secure), options.pop("ca_file", None)
        if options:
            raise InputError(f"The URL of {self.shown} takes no option but `ca_file`.")
        if self._ca_file and not secure:
            raise InputError(f"The URL of {self.shown} has a `ca_file`, so it must start with {scheme}+s://.")
        try:
            host, port = parts.hostname, parts.port or DEFAULT_PORT
        except ValueError:
            host = None
        if not host:
            raise InputError("The URL of the graph store needs a host, and a number for any port.")
        self._address = f"{scheme}://[{host}]:{port}" if ":" in host else f"{scheme}://{host}:{port}"
        self._auth = (unquote(parts.username), unquote(parts.password or "")) if parts.username else None
        self._database = unquote(parts.path.strip("/")) or None
        self._driver: neo4j.Driver | None = None
        self._opening = threading.Lock()

    def run(self, statement: str, **parameters: object) -> list[Any]:
        """Tries twice, since a connection can have ended while it lay in the pool."""
        with self._session() as session:
            try:
                return list(map(tuple, _sent(session, statement, parameters)))
            except (ServiceUnavailable, SessionExpired):
                return list(map(tuple, _sent(session, statement, parameters)))

    def stream(self, statement: str, **parameters: object) -> Iterator[Any]:
        with self._session() as session:
            yield from map(tuple, _sent(session, statement, parameters))

    def close(self) -> None:
        with self._opening:
            if self._driver:
                self._driver.close()
            self._driver = None

    @contextmanager
    def _session(self) -> Iterator[neo4j.Session]:
        """In a cluster it reads from the leader too, which has every offset that anyone was told of."""
        try:
            with self._opened().session(database=self._database, fetch_size=FETCHED_ROWS) as session:
                yield session
        except (Neo4jError, DriverError, OSError) as error:
            if isinstance(error, Neo4jError) and error.code == "Neo.ClientError.Statement.EntityNotFound":
                raise MovedError("The graph store was replaced while it was in use.") from None
            raise StorageError(f"Cannot use {self.shown}: {_reason(error)}.") from None

    def _opened(self) -> neo4j.Driver:
        with self._opening:
            self._driver = self._driver or neo4j.GraphDatabase.driver(
                self._address,
                auth=self._auth,
                ssl_context=self._trust() if self._secure else None,
                connection_timeout=WAIT_SECONDS,
                connection_acquisition_timeout=WAIT_SECONDS,
                liveness_check_timeout=IDLE_SECONDS,
                notifications_min_severity="OFF",
                telemetry_disabled=True,
            )
            return self._driver

    def _trust(self) -> ssl.SSLContext:
        try:
            return ssl.create_default_context(cafile=self._ca_file)
        except OSError:
            raise StorageError(f"Cannot use {self.shown}: its `ca_file` is no readable PEM file.") from None


def _sent(session: neo4j.Session, statement: str, parameters: dict[str, object]) -> neo4j.Result:
    """The parameters go as one map. Neo4j would else plan a statement anew for each mix of their sizes."""
    return session.run(re.sub(r"\$(?=\w)", "$given.", statement), given=parameters)


def _reason(error: BaseException) -> str:
    """The server's own messages can quote values, so only their codes are passed on."""
    if isinstance(error, AuthError):
        return "it refused the user name or password"
    if isinstance(error, Neo4jError):
        old = error.code == "Neo.ClientError.Statement.SyntaxError"
        return f"it answered {error.code}{'. Clew needs Neo4j 5.26 or later' if old else ''}"
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, ssl.SSLCertVerificationError):
            return f"its certificate is not trusted ({cause.verify_message.rstrip('.')})"
        cause = cause.__cause__ or cause.__context__
    return "it does not answer"
