"""A real server on a loopback port, in a process of its own."""

import asyncio
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx
import polars as pl
import pytest

from clew import Hub
from clew.model.errors import InputError, StorageError
from clew.web import create_app, serve

PROGRAM = """
import sys, clew, clew.web
clew.web.serve(clew.Hub(sys.argv[1]), "127.0.0.1", 0, lambda url: print(url, flush=True))
"""
SEARCH = "query Find($text: String!) { search(text: $text) { nodes { name } } }"
JSON = {"Content-Type": "application/json"}


def load(hub, source, first, last):
    frame = pl.DataFrame({"id": ["1"], "first_name": [first], "last_name": [last]})
    hub.ingest(frame, source=source, type="Person")


def names(response):
    return [node["name"] for node in response.json()["data"]["search"]["nodes"]]


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    with Hub(tmp_path_factory.mktemp("web") / "hub") as hub:
        load(hub, "crm", "John", "Smith")
        yield hub


@pytest.fixture(scope="module")
def client(hub):
    command = [sys.executable, "-c", PROGRAM, hub.folder]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as server:
        try:
            with httpx.Client(
                base_url=server.stdout.readline().strip(), trust_env=False, timeout=60
            ) as client:
                yield client
        finally:
            server.send_signal(signal.SIGTERM)
        assert server.stdout.read() == "", "no request may reach the log"


def search(client, text):
    return client.post(
        "/graphql", json={"query": SEARCH, "variables": {"text": text}, "operationName": "Find"}
    )


def test_queries_are_answered_by_post_and_get(client):
    got = client.get("/graphql", params={"query": SEARCH, "variables": '{"text": "jon smyth"}'})
    assert names(search(client, "jon smyth")) == names(got) == ["John Smith"]
    assert got.headers["cache-control"] == "no-store"


def test_requests_are_served_side_by_side(client):
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda _: names(search(client, "smith")), range(12))) == [["John Smith"]] * 12


def test_a_load_and_a_rebuild_by_another_process_show_at_once(client, hub):
    assert names(search(client, "okafor")) == []
    load(hub, "shop", "Ann", "Okafor")
    assert names(search(client, "okafr")) == ["Ann Okafor"]
    hub.rebuild()
    assert names(search(client, "okafr")) == ["Ann Okafor"]


def test_the_front_page_and_the_checks_of_health(client):
    assert f"curl {client.base_url}/graphql" in client.get("/").text
    assert [client.get(path).status_code for path in ("/healthz", "/readyz", "/other")] == [200, 200, 404]


@pytest.mark.parametrize(
    ("body", "headers", "status"),
    [
        (b"{", JSON, 400),
        (b"\xff", JSON, 400),
        (b"[]", JSON, 400),
        (b'{"query": 1}', JSON, 400),
        (b'{"query": "{ __typename }", "variables": []}', JSON, 400),
        (b'{"query": "{ __typename }", "operationName": 1}', JSON, 400),
        (b'{"query": "{ __typename }"}', {"Content-Type": "text/plain"}, 415),
        (b'{"query": "{ nothing }"}', JSON, 200),
        (b'{"query": "{ __typename }", "operationName": "\\ud800"}', JSON, 200),
        (b'{"query": "{ nothing }"}', JSON | {"Accept": "application/graphql-response+json"}, 400),
        pytest.param(b"[" * 100_000, JSON, 400, id="deep"),
        pytest.param(b" " * 1_000_001, JSON, 413, id="large"),
    ],
)
def test_a_bad_request_is_refused_with_a_reason(client, body, headers, status):
    response = client.post("/graphql", content=body, headers=headers)
    assert response.status_code == status
    assert response.json()["errors"][0]["message"]


@pytest.mark.parametrize(
    ("host", "status"),
    [("localhost:1", 200), ("[::1]:1", 200), ("site.example", 400), ("127.0.0.1.example", 400), ("[", 400)],
)
def test_only_loopback_names_are_served(client, host, status):
    assert client.get("/healthz", headers={"Host": host}).status_code == status


def test_other_sites_are_given_no_access(client):
    for method in ("OPTIONS", "GET"):
        response = client.request(
            method, "/graphql?query={__typename}", headers={"Origin": "http://site.example"}
        )
        assert not [name for name in response.headers if name.startswith("access-control")]


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "site.example"])
def test_a_host_beyond_loopback_is_refused(hub, monkeypatch, host):
    monkeypatch.delattr(socket, "create_server")  # so that even a failing test opens nothing
    with pytest.raises(InputError, match="only on this machine"):
        serve(hub, host, 0, print)


def test_a_port_in_use_is_a_clear_error(hub):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(InputError, match="already in use"):
        serve(hub, "127.0.0.1", taken.getsockname()[1], print)


@pytest.mark.parametrize(
    ("error", "status", "message"),
    [
        (StorageError("The disk is full."), 503, "The disk is full."),
        (KeyError("secret"), 500, "Internal error"),
    ],
)
def test_a_failing_hub_says_no_more_than_it_should(hub, monkeypatch, caplog, error, status, message):
    def fail(*arguments):
        raise error

    async def post():
        async with httpx.AsyncClient(transport=httpx.ASGITransport(create_app(hub))) as client:
            return await client.post("http://localhost/graphql", json={"query": "{ a }"})

    monkeypatch.setattr(hub, "query", fail)
    response = asyncio.run(post())
    assert (response.status_code, message in response.text) == (status, True)
    assert "secret" not in response.text + caplog.text
