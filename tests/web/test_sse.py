"""Subscriptions as server-sent events."""

import json
import signal
from contextlib import contextmanager

from tests.hubs import data
from tests.web.serving import CHANGES, load, served

STREAM = {"Accept": "text/event-stream"}


def events_in(lines):
    """Each event as its fields. Comments are left out."""
    fields = {}
    for line in lines:
        if line and not line.startswith(":"):
            name, _, value = line.partition(":")
            fields[name] = value.strip()
        elif fields:
            yield fields
            fields = {}


@contextmanager
def following(client, after, **headers):
    asked = {"query": CHANGES, "variables": json.dumps({"after": after})}
    with client.stream("GET", "/graphql", params=asked, headers=STREAM | headers) as response:
        assert response.headers["content-type"].startswith("text/event-stream")
        lines = response.iter_lines()
        assert next(lines) == ":"
        yield events_in(lines)


def now(hub):
    return data(hub, "{ hub { cursor } }")["hub"]["cursor"]


def name_in(event):
    return json.loads(event["data"])["data"]["personChanges"]["entity"]["name"]


def code_in(events):
    failed, complete = events
    assert (failed["event"], complete) == ("next", {"event": "complete", "data": ""})
    return json.loads(failed["data"])["errors"][0]["extensions"]["code"]


def test_the_last_event_id_resumes_with_no_gap_and_no_repeat(client, hub):
    with following(client, start := now(hub)) as events:
        load(hub, "Ann", "Okafor")
        first = next(events)
    load(hub, "Bertram", "Lindqvist")
    with following(client, start, **{"Last-Event-ID": first["id"]}) as events:
        assert [name_in(first), name_in(next(events))] == ["Ann Okafor", "Bertram Lindqvist"]


def test_a_query_is_one_event_and_so_is_a_fault(client):
    def ask(query):
        return list(events_in(client.post("/graphql", json={"query": query}, headers=STREAM).iter_lines()))

    answer, complete = ask("{ __typename }")
    assert (json.loads(answer["data"])["data"], complete["event"]) == ({"__typename": "Query"}, "complete")
    assert code_in(ask("subscription { nothing }")) == "BAD_REQUEST"
    with following(client, None, **{"Last-Event-ID": "no cursor"}) as events:
        assert code_in(events) == "BAD_REQUEST"


def test_a_stream_needs_a_token_that_may_read_and_get_runs_no_mutation(server, hub, token):
    feed, mutation = hub.tokens.create("feed", "ingest"), "mutation { __typename }"
    for bearer, query, status in ((None, CHANGES, 401), (feed, CHANGES, 403), (token, mutation, 405)):
        with server.client(bearer) as client:
            assert client.get("/graphql", params={"query": query}, headers=STREAM).status_code == status


def test_a_revocation_ends_a_stream_before_the_next_event(server, hub):
    for quiet in (True, False):
        with (
            server.client(hub.tokens.create("brief", "steward")) as client,
            following(client, now(hub)) as events,
        ):
            hub.tokens.revoke("brief")
            if not quiet:
                load(hub, "Dmitri", "Halloran")
            assert code_in(events) == "UNAUTHENTICATED"


def test_a_stopping_server_leaves_a_stream_to_be_resumed(hub, token):
    with served(hub, CLEW_SUBSCRIPTION_LIMIT="1") as server, server.client(token) as client:
        with following(client, now(hub)) as events:
            assert client.post("/graphql", json={"query": CHANGES}, headers=STREAM).status_code == 429
            server.process.send_signal(signal.SIGTERM)
            assert list(events) == []
        assert (server.process.wait(60), server.log.read_text()) == (0, "")
