"""Requests to Elasticsearch or OpenSearch, through the client that the URL names."""

import logging
import re
import ssl
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias
from urllib.parse import parse_qsl, unquote, urlsplit

from clew.model.engines import importing, shown
from clew.model.errors import InputError, StorageError

Json: TypeAlias = dict[str, Any]

# Every piece of work starts with a short request, so a server that hangs is soon noticed.
SHORT_SECONDS, LONG_SECONDS = 5, 120
# After each refusal by a server that is too busy.
PAUSES = (0.1, 0.2, 0.5, 1, 2, 4, 8, 16)
BULK_ITEMS, PAGE = 5_000, 10_000
CONNECTIONS = 32
CONFLICT, BUSY = 409, 429
# A shard that is starting, as a new index's is, or a full queue of reads.
_PASSING = {
    "illegal_index_shard_state_exception",
    "no_shard_available_action_exception",
    "es_rejected_execution_exception",
    "rejected_execution_exception",
}
_ADVICE = {
    401: " Check the user and password.",
    403: " Check the user's rights.",
    406: " If it is OpenSearch, start the URL with opensearch+.",
}
# With no dot, so that no hub's index can be named like one of another's.
_PREFIX = re.compile(r"[a-z0-9][a-z0-9_-]{0,99}")


class RefusedError(StorageError):
    """The server answered with an error. Only its kind is kept, because its reason can quote a value."""

    def __init__(self, server: str, status: int, answer: object) -> None:
        error = answer.get("error") if isinstance(answer, dict) else None
        causes = [*error.get("root_cause", ()), error] if isinstance(error, dict) else [{}]
        self.status, self.kind = status, str(causes[0].get("type", f"HTTP {status}"))
        advice = _ADVICE.get(status, "")
        super().__init__(f"The search server at {server} refused a request ({self.kind}).{advice}")

    @property
    def index_is_missing(self) -> bool:
        return self.kind == "index_not_found_exception"

    @property
    def will_pass(self) -> bool:
        """A full disk also answers 429, and takes longer to mend than a query should wait."""
        return (self.status == BUSY and self.kind != "cluster_block_exception") or self.kind in _PASSING


class _Client(NamedTuple):
    send: Callable[[str, str, Json, Json, object, float], Any]
    """Takes the method, path, parameters, headers, body and seconds to wait."""
    close: Callable[[], None]


class Cluster:
    """Connects when it is first used, and again after it is closed."""

    def __init__(self, url: str) -> None:
        parts = urlsplit(url)
        self.server, self.prefix = shown(url), parts.path.strip("/") or "clew"
        self._engine, _, scheme = parts.scheme.partition("+")
        options = dict(parse_qsl(parts.query, keep_blank_values=True))
        self._ca_file, self._tls = options.pop("ca_file", None), scheme == "https"
        try:
            port = parts.port or (443 if self._tls else 80)
        except ValueError:
            port = None
        if not parts.hostname or not port:
            raise InputError("The search URL needs a host, and a port that is a number.")
        if not _PREFIX.fullmatch(self.prefix):
            raise InputError("The search URL must end in a name of lower-case letters, digits, - and _.")
        if options or (self._ca_file and not self._tls):
            raise InputError("The search URL takes only the option ca_file, and only with https.")
        self._host = {"scheme": scheme, "host": parts.hostname, "port": port}
        self._login = (unquote(parts.username), unquote(parts.password or "")) if parts.username else None
        self._lock = threading.Lock()
        self._client: _Client | None = None

    def request(
        self, method: str, path: str, body: Json | bytes | None = None, *, short: bool = False, **options: str
    ) -> Any:
        """A body of bytes is lines of JSON."""
        headers = {"accept": "application/json"}
        if body is not None:
            headers["content-type"] = f"application/{'x-ndjson' if isinstance(body, bytes) else 'json'}"
        pauses, seconds = iter(PAUSES[:5] if short else PAUSES), SHORT_SECONDS if short else LONG_SECONDS
        while True:
            try:
                answer = self._connected().send(method, f"/{path}", options, headers, body, seconds)
                for document in answer.get("docs", ()) if path.endswith("/_mget") else ():
                    if "error" in document:
                        raise RefusedError(self.server, 500, document)
                return answer
            except RefusedError as refusal:
                if not refusal.will_pass or (pause := next(pauses, None)) is None:
                    raise
            time.sleep(pause)

    def bulk(self, alias: str, items: Sequence[bytes]) -> None:
        """Each item is an action's lines. One that loses to a later version of its document is skipped."""
        for start in range(0, len(items), BULK_ITEMS):
            waiting, pauses = items[start : start + BULK_ITEMS], iter(PAUSES)
            while waiting := self._too_busy_for(alias, waiting):
                if (pause := next(pauses, None)) is None:
                    raise StorageError(f"The search server at {self.server} is too busy or full to write.")
                time.sleep(pause)

    def documents(self, index: str, ids: Sequence[str], *, short: bool = False) -> list[Json]:
        """As they are now, refreshed or not. One that does not exist has no `_source`."""
        found: list[Json] = self.request("POST", f"{index}/_mget", {"ids": ids}, short=short)["docs"]
        return found

    def search(self, index: str, body: Json) -> Json:
        wanted = "hits.total,hits.hits._id,hits.hits._source,hits.hits.sort,aggregations"
        options = {"allow_partial_search_results": "false", "filter_path": wanted}
        answer: Json = self.request("POST", f"{index}/_search", body, short=False, **options)
        answer.setdefault("hits", {}).setdefault("hits", [])
        return answer

    def scan(self, index: str, query: Json, order: str) -> Iterator[Json]:
        """Every document that matches, by a field that no two of them share."""
        body: Json = {"query": query, "sort": [order], "size": PAGE, "track_total_hits": False}
        while True:
            yield from (page := self.search(index, body)["hits"]["hits"])
            if len(page) < PAGE:
                return
            body["search_after"] = page[-1]["sort"]

    def refresh(self, index: str) -> None:
        """Shows searches all that has been written."""
        shards = self.request("POST", f"{index}/_refresh")["_shards"]
        if shards["failed"] or not shards["successful"]:
            raise StorageError(f"The search server at {self.server} could not refresh {index}.")

    def close(self) -> None:
        with self._lock:
            client, self._client = self._client, None
        if client:
            client.close()

    def _too_busy_for(self, alias: str, items: Sequence[bytes]) -> list[bytes]:
        # Without `require_alias`, a write to an index that has been deleted would create it again.
        options = {"require_alias": "true", "filter_path": "items.*.status,items.*.error.type"}
        answer = self.request("POST", f"{alias}/_bulk", b"".join(items), short=False, **options)
        again = []
        for item, outcome in zip(items, answer["items"], strict=True):
            [result] = outcome.values()
            if result["status"] == BUSY:
                again.append(item)
            elif "error" in result and result["status"] != CONFLICT:
                raise RefusedError(self.server, result["status"], result)
        return again

    def _connected(self) -> _Client:
        with self._lock:
            if not self._client:
                with importing(self._engine):
                    self._client = self._opensearch() if self._engine == "opensearch" else self._elastic()
            return self._client

    def _trust(self) -> Json:
        try:
            return {"ssl_context": ssl.create_default_context(cafile=self._ca_file)} if self._tls else {}
        except OSError:
            raise InputError(f"The search URL's ca_file, {self._ca_file}, is no readable PEM file.") from None

    def _unreachable(self, error: Exception) -> StorageError:
        why = "its certificate is not trusted" if "CERTIFICATE" in str(error) else type(error).__name__
        return StorageError(f"Cannot reach the search server at {self.server}: {why}.")

    def _elastic(self) -> _Client:
        from elasticsearch import ApiError, Elasticsearch, TransportError, UnsupportedProductError

        for name in ("node", "node_pool", "transport"):  # which log whole bodies, or each failure again
            logging.getLogger(f"elastic_transport.{name}").setLevel(logging.ERROR)
        hosts: list[Any] = [self._host]
        client = Elasticsearch(
            hosts, basic_auth=self._login, max_retries=0, connections_per_node=CONNECTIONS, **self._trust()
        )

        def send(method: str, path: str, options: Json, headers: Json, body: object, seconds: float) -> Any:
            try:
                timed = client.options(request_timeout=seconds)
                return timed.perform_request(method, path, params=options, headers=headers, body=body).body
            except UnsupportedProductError:
                raise StorageError(f"{self.server} is not Elasticsearch.{_ADVICE[406]}") from None
            except ApiError as error:
                raise RefusedError(self.server, error.status_code, error.body) from None
            except TransportError as error:
                raise self._unreachable(error) from None

        return _Client(send, client.close)

    def _opensearch(self) -> _Client:
        from opensearchpy import OpenSearch, OpenSearchException, TransportError

        for name in ("opensearch", "opensearchpy.trace"):  # which log whole bodies
            logging.getLogger(name).setLevel(logging.ERROR)
        host = self._host | {"use_ssl": self._tls}
        client = OpenSearch(
            [host], http_auth=self._login, max_retries=0, pool_maxsize=CONNECTIONS, **self._trust()
        )

        def send(method: str, path: str, options: Json, headers: Json, body: object, seconds: float) -> Any:
            try:
                timed = options | {"request_timeout": seconds}
                return client.transport.perform_request(method, path, timed, body, headers=headers)
            except OpenSearchException as error:
                if isinstance(error, TransportError) and isinstance(error.status_code, int):
                    raise RefusedError(self.server, error.status_code, error.info) from None
                raise self._unreachable(error) from None

        return _Client(send, client.close)
