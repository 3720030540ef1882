"""GraphQL over HTTP."""

import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from gql import Client, GraphQLRequest
from gql.transport.exceptions import TransportQueryError
from gql.transport.httpx import HTTPXTransport

from tests.hubs import person
from tests.web.serving import SEARCH, failure, load, names, node, search

JSON = {"Content-Type": "application/json"}
NEWER = "application/graphql-response+json"
EDIT = 'mutation { edit(entity: "crm:Smith", values: { city: "York" }) { offset } }'


def test_every_check_of_the_public_audit_passes(server, token):
    results = node("audit.js", f"{server.url}/graphql", token)
    assert sum(result["name"].startswith("MUST") for result in results) >= 13
    assert [result for result in results if result["status"] != "ok"] == []


def test_the_gql_client_reads_the_schema_and_queries(server, token):
    def session(token):
        headers = {"Authorization": f"Bearer {token}"}
        transport = HTTPXTransport(f"{server.url}/graphql", headers=headers, trust_env=False, timeout=60)
        return Client(transport=transport, fetch_schema_from_transport=True)

    request = GraphQLRequest(SEARCH, variable_values={"text": "jon smyth"})
    assert session(token).execute(request) == {"search": {"nodes": [{"name": "John Smith"}]}}
    with pytest.raises(TransportQueryError, match="token is not valid"):
        session("wrong").execute(request)


def test_queries_are_answered_by_post_and_get(client):
    got = client.get("/graphql", params={"query": SEARCH, "variables": '{"text": "jon smyth"}'})
    assert names(search(client, "jon smyth")) == names(got) == ["John Smith"]
    assert got.headers["cache-control"] == "no-store"


def test_a_mutation_runs_by_post_and_never_by_get(client, hub):
    both = {"query": f"query Read {{ __typename }} {EDIT.replace('mutation', 'mutation Write')}"}
    for asked in ({"query": EDIT}, both | {"operationName": "Write"}):
        refused = client.get("/graphql", params=asked)
        assert (refused.status_code, refused.headers["allow"]) == (405, "POST")
    assert client.get("/graphql", params=both | {"operationName": "Read"}).json()["data"]
    assert person(hub, "crm:Smith", "city") == {"city": "Leeds"}
    assert client.post("/graphql", json={"query": EDIT}).json()["data"]["edit"]["offset"] == hub.offset()
    assert person(hub, "crm:Smith", "city") == {"city": "York"}


def test_requests_are_served_side_by_side(client):
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda _: names(search(client, "smith")), range(12))) == [["John Smith"]] * 12


def test_a_load_and_a_rebuild_by_another_process_show_at_once(client, hub):
    look_up = {"query": '{ entity(source: "shop", sourceId: "Okafor") { name } }'}
    for _ in range(2):  # the second is answered on the event loop
        assert client.post("/graphql", json=look_up).json()["data"] == {"entity": None}
    load(hub, "Ann", "Okafor", "shop")
    assert client.post("/graphql", json=look_up).json()["data"] == {"entity": {"name": "Ann Okafor"}}
    hub.rebuild()
    assert names(search(client, "okafr")) == ["Ann Okafor"]


@pytest.mark.parametrize(
    ("accept", "media"),
    [
        (f"{NEWER}, application/json;q=0.9", NEWER),
        (f"{NEWER};q=0.5, application/json", "application/json"),
        (f"{NEWER};q=0", "application/json"),
        (f"{NEWER}, text/event-stream", NEWER),
        ("text/html;q=x,,;", "application/json"),
    ],
)
def test_the_media_type_is_the_one_most_wanted(client, accept, media):
    response = client.post("/graphql", json={"query": "{ __typename }"}, headers={"Accept": accept})
    assert response.headers["content-type"] == f"{media}; charset=utf-8"


@pytest.mark.parametrize(
    ("body", "headers", "status"),
    [
        (b"\xff", JSON, 400),
        (b"[]", JSON, 400),
        (b'{"query": "{ __typename }"}', {"Content-Type": "text/plain"}, 415),
        (b'{"query": "{ __typename }"}', JSON | {"Content-Encoding": "gzip"}, 415),
        (b'{"query": "{ __typename }", "operationName": "\\ud800"}', JSON, 400),
        (b'{"query": "{ nothing }"}', JSON, 200),
        (b'{"query": "{ nothing }"}', JSON | {"Accept": NEWER}, 400),
        pytest.param(b"[" * 100_000, JSON, 400, id="deep"),
        pytest.param(b" " * 1_000_001, JSON, 413, id="large"),
        pytest.param([b" " * 100_000] * 11, JSON, 413, id="large, in chunks"),
    ],
)
def test_a_bad_request_is_refused_with_a_reason(client, body, headers, status):
    response = client.post("/graphql", content=body, headers=headers)
    assert response.status_code == status
    assert response.json()["errors"][0]["message"]


def test_other_routes_and_methods_are_refused(client):
    assert failure(client.get("/other")) == (404, "NOT_FOUND")
    assert client.put("/graphql").headers["allow"] == "GET, POST"
    assert failure(client.get("/graphql?query={a}&query={b}")) == (400, "BAD_REQUEST")


@pytest.mark.parametrize(
    ("rest", "status"),
    [("Content-Length: 99999999999\r\n\r\n", b"413"), (f"Padding: {'x' * 66_000}", b"431")],
    ids=["body", "headers"],
)
def test_too_large_a_request_is_refused_before_it_has_all_come(client, token, rest, status):
    head = f"POST /graphql HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {token}\r\n"
    with socket.create_connection(("127.0.0.1", client.base_url.port), 60) as connection:
        connection.sendall(f"{head}Content-Type: application/json\r\n{rest}".encode())
        assert connection.recv(100).split()[1] == status
