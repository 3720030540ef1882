"""While the relational or the graph store is damaged, the change log gives the same answers."""

import gc
import tempfile

import polars as pl
import pytest

from clew import Hub
from clew.governance.access import Principal, Role
from clew.model.errors import DamageError, WouldWaitError
from clew.model.mapping import Mapping
from clew.stores import stand_ins
from tests.hubs import data

FIRMS = Mapping.from_data(
    {
        "type": "Transaction",
        "id": "id",
        "columns": {"name": "name"},
        "identifiers": {"number": "id"},
        "edges": [{"type": "partOf", "column": "parent", "to": "firms"}],
    },
    "",
)
LOOK_UP = '{ entity(source: "firms", sourceId: "5") { id name } }'
QUERY = """{
    entity(identifier: "number", value: "5") {
        id name version records { id } values { value } identifiers { value } history { change joined { id } }
        edges { direction node { name } } ancestors { nodes { name } }
    }
    shortestPath(from: "firms:8", to: "firms:7") { nodes { name } }
    transactions(where: { edges: { node: { name: { eq: "Marker 2" } } } }) { nodes { name } }
}"""


def firms(count, name="Marker"):
    numbers = pl.int_range(1, count, eager=True)
    return pl.select(id=numbers, name=pl.format(name + " {}", numbers), parent=numbers // 2)


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    (tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))
    return tmp_path / "scratch"


@pytest.fixture
def linked(hub, scratch):
    hub.ingest(firms(3000), source="firms", mapping=FIRMS)
    return hub


def damage(hub, store, pattern="store.sqlite", start=0):
    hub.close()
    paths = [path for path in (hub.folder / "stores" / store).rglob(pattern) if path.is_file()]
    assert paths
    for path in paths:
        content = path.read_bytes()
        path.write_bytes(content[:start] + bytes(len(content) - start))


def replaced(response):
    return {
        (step["from"], step["insteadOf"]) for step in response["extensions"]["plan"] if "insteadOf" in step
    }


@pytest.mark.parametrize(
    ("stores", "where"),
    [
        (["relational"], {}),
        (["relational"], {"pattern": "*.blocks"}),
        (["graph"], {}),
        (["graph"], {"start": 100_000}),
        (["relational", "graph"], {}),
    ],
)
def test_the_answer_is_the_same_and_the_plan_says_who_gave_it(linked, stores, where):
    expected = data(linked, QUERY)
    for store in stores:
        damage(linked, store, **where)
    response = linked.query(QUERY)
    assert (response["data"], replaced(response)) == (expected, {("log", store) for store in stores})
    linked.rebuild(*stores)
    response = linked.query(QUERY)
    assert (response["data"], replaced(response)) == (expected, set())


def test_writes_show_and_the_gate_holds_while_a_store_is_down(linked):
    damage(linked, "relational")
    assert data(linked, LOOK_UP)["entity"]["name"] == "Marker 5"
    admin = linked.acting_as(Principal("someone", Role.ADMIN))
    admin.edit("firms:5", {"name": "Edited"})
    assert data(admin, LOOK_UP)["entity"]["name"] == "Edited"
    admin.restrict("firms", [])
    assert data(admin, LOOK_UP)["entity"] is None


def test_a_look_up_that_may_not_wait_leaves_the_work_to_one_that_may(linked):
    damage(linked, "relational", "*.blocks")
    data(linked, LOOK_UP)
    with pytest.raises(WouldWaitError):
        linked.query(LOOK_UP, wait=False)


def test_the_temporary_files_are_encrypted_and_go_when_unused(linked, scratch, monkeypatch):
    damage(linked, "relational")
    data(linked, LOOK_UP)
    contents = [path.read_bytes() for path in scratch.rglob("*") if path.is_file()]
    assert contents
    assert not any(b"Marker" in content for content in contents)
    linked.rebuild("relational")
    monkeypatch.setattr(stand_ins, "IDLE_SECONDS", 0)
    data(linked, LOOK_UP)
    gc.collect()
    assert list(scratch.iterdir()) == []


def test_if_the_log_is_damaged_too_the_error_names_the_store(linked):
    damage(linked, "relational")
    for segment in (linked.folder / "changes").rglob("*"):
        if segment.is_file():
            segment.unlink()
    with Hub(linked.folder) as hub, pytest.raises(DamageError, match="clew rebuild relational"):
        hub.query(LOOK_UP)
