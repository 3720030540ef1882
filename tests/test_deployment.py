"""A whole hub on every server: the same answers as embedded, after a move and through faults."""

import json
import socket

import psycopg
import pytest

from benchmarks import faults
from benchmarks.deployment import NEEDED, configure, urls_of
from clew import Hub
from clew.model.errors import InputError, StorageError
from tests.histories import EDGE_FILTERS, NAMES, Employment, History, load, reader
from tests.hubs import clew, ids
from tests.web.serving import names, search, served

WHOLE = """id type name version records { source id } values { property value chosen records { source id } }
    history { version change recordedAt added { value } joined { id } } identifiers { identifier value }
    edges { type direction node { id name } placeholder { value } }
    neighbours(depth: 3) { totalCount reached { distance via node { id } } } ancestors { nodes { id } }"""
EVERYTHING = f"""query ($ids: [ID!]!, $then: DateTime) {{
    entities(ids: $ids) {{ {WHOLE} }}
    past: entities(ids: $ids, asOf: $then) {{ {WHOLE} }}
    entity(source: "staff", sourceId: "1") {{ id }}
    shortestPath(from: "staff:0", to: "staff:1") {{ length nodes {{ id }} }}
    search(text: "anabel okonko") {{ totalCount nodes {{ id }} }}
    acme: search(text: "acme") {{ totalCount nodes {{ id }} }}
    aggregate(type: "Person", groupBy: ["city"]) {{ keys count }}
    hub {{ cursor changes(after: "start", first: 1000) {{ events {{ kind id cursor }} }} }}
}}"""
LISTED = (
    "query ($where: PersonFilter) { people(where: $where, orderBy: [{ key: city }]) { nodes { id name } } }"
)


@pytest.fixture
def spaces(postgres, rabbitmq, opensearch, neo4j):
    return dict(zip(NEEDED, (postgres, rabbitmq, opensearch, neo4j), strict=True))


def answers(hub, known, then):
    responses = [
        caller.query(query, variables)
        for caller in (hub, reader(hub), reader(hub, "marketing"))
        for query, variables in [
            (EVERYTHING, {"ids": known, "then": then}),
            *((LISTED, {"where": where}) for where in EDGE_FILTERS),
        ]
    ]
    assert all(response["data"] for response in responses)
    assert "insteadOf" not in json.dumps(responses)
    return [(response["data"], response.get("errors")) for response in responses]


def test_a_hub_that_moves_to_the_servers_gives_the_same_answers_and_goes_on(hub, spaces, tmp_path):
    histories, known = (History(hub, 1), Employment(hub, 1)), set()
    for _ in range(6):
        for history in histories[::-1]:
            history.step()
            known.update(ids(hub).values())
    token, then = hub.tokens.create("app", "steward"), hub.log()["recorded_at"][-5].isoformat()
    before = answers(hub, sorted(known), then)

    configure(hub.folder, urls_of(spaces, tmp_path / "volume"))
    with pytest.raises(InputError, match="clew move"):
        Hub(hub.folder).status()
    for _ in range(2):
        moved = clew("move", "--hub", hub.folder)
        assert moved.returncode == 0, moved.stderr
    for stale in (lambda: hub.query("{ people { totalCount } }"), lambda: load(hub, "crm", {0: "Ripon"})):
        with pytest.raises(StorageError, match="has moved"):
            stale()
    hub.close()

    assert answers(hub, sorted(known), then) == before
    load(hub, "late", {7: "Ripon"})
    with served(hub) as server, server.client(token) as client:
        assert names(search(client, "ripon")) == [NAMES[7]]
    with psycopg.connect(spaces["postgres"].url) as analyst:
        [(count,)] = analyst.execute('SELECT count(*) FROM purpose_support."Person"')
    assert count == reader(hub).entities("Person").height
    assert hub.verify() == []
    for options in ((), ("--json",)):
        shown = clew("status", "--hub", hub.folder, *options).stdout
        assert all(scheme in shown for scheme in ("postgresql:", "amqp:", "opensearch+", "bolt:", "file:"))
        assert not any(space.server.password in shown for space in spaces.values())


def test_a_move_never_overwrites_another_hub(loaded, postgres, tmp_path):
    for folder in (tmp_path / "other", loaded.folder):
        configure(folder, {"database_url": postgres.url})
    with Hub(tmp_path / "other") as other:
        load(other, "crm", {0: "Leeds"})
    with pytest.raises(InputError, match="holds a hub already"):
        loaded.move()
    (loaded.folder / "clew.toml").unlink()
    assert loaded.edit("crm:1", {"city": "York"})


def test_a_server_that_is_down_holds_up_only_what_needs_it_and_another_store_answers(loaded):
    loaded.close()
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        place = f"127.0.0.1:{unheard.getsockname()[1]}"
        configure(
            loaded.folder, {"search_url": f"opensearch+http://{place}/clew", "graph_url": f"bolt://{place}"}
        )
        response = loaded.query('{ search(text: "okonko") { nodes { name edges { type } } } }')
        assert response["data"]["search"]["nodes"] == [{"name": "Annabel Okonkwo", "edges": []}]
        assert {step.get("insteadOf") for step in response["extensions"]["plan"]} == {None, "search", "graph"}
        assert [store.name for store in loaded.status().stores if store.error] == ["search", "graph"]


@pytest.mark.timeout(900)
def test_every_confirmed_clue_survives_one_fault_of_each_kind(spaces, tmp_path):
    table = faults.survive(spaces, tmp_path, len(faults.FAULTS), seed=1)
    assert [times for _, times in table.rows] == ["1"] * len(faults.FAULTS)
