"""`validAt`: values and edges as they held, alone and together with `asOf`."""

from datetime import UTC, datetime

import pytest

from clew.governance.access import Principal, Role
from clew.model.mapping import Mapping
from tests.hubs import data, entity

FIRMS = """\
id,name,from,to
1,Old Mill,2000-01-01,2014-12-31
1,New Mill,2015-01-01,
2,Harbour Works,2018-01-01,
"""
STAFF = """\
id,name,from,job,since,until,next,next_since
7,Annabel Okonkwo,2005-01-01,1,2010-01-01,2016-06-30,2,2016-07-01
"""
EDGES = [
    {"type": "worksFor", "column": "job", "to": "firms", "since": "since", "until": "until"},
    {"type": "worksFor", "column": "next", "to": "firms", "since": "next_since"},
]
JOBS = "edges { node { name } placeholder { value } }"


def mapping(type_name, **rest):
    return Mapping.from_data({"type": type_name, "id": "id", "columns": {"name": "name"}, **rest}, "")


@pytest.fixture
def dated(hub, write):
    firms = mapping("Organization", valid={"since": "from", "through": "to"}, identifiers={"firm": "id"})
    hub.ingest(write("firms.csv", FIRMS), mapping=firms)
    hub.ingest(write("staff.csv", STAFF), mapping=mapping("Person", valid={"since": "from"}, edges=EDGES))
    return hub


def jobs(hub, arguments):
    found = entity(hub, "staff:7", JOBS, arguments)
    return found and [edge["placeholder"] or edge["node"]["name"] for edge in found["edges"]]


def test_edges_and_their_far_ends_are_as_they_held(dated):
    expected = {
        "2004-01-01": None,
        "2009-12-31": [],
        "2010-01-01": ["Old Mill"],
        "2016-06-30T23:59:59": ["New Mill"],
        "2016-06-30T23:59:59-01:00": [{"value": "2"}],
        "2018-01-01": ["Harbour Works"],
    }
    assert {time: jobs(dated, f'validAt: "{time}"') for time in expected} == expected
    assert jobs(dated, "") == ["New Mill", "Harbour Works"]


def test_every_way_to_an_entity_takes_it(dated):
    id = entity(dated, "firms:1", "id")["id"]
    query = f"""{{
        entities(ids: ["{id}"], validAt: "TIME") {{ name }}
        entity(identifier: "firm", value: "1", validAt: "TIME") {{ neighbours {{ nodes {{ name }} }} }}
        shortestPath(from: "firms:1", to: "staff:7", validAt: "TIME") {{ nodes {{ name }} }} }}"""
    assert data(dated, query.replace("TIME", "2012-01-01")) == {
        "entities": [{"name": "Old Mill"}],
        "entity": {"neighbours": {"nodes": [{"name": "Annabel Okonkwo"}]}},
        "shortestPath": {"nodes": [{"name": "Old Mill"}, {"name": "Annabel Okonkwo"}]},
    }
    assert data(dated, query.replace("TIME", "2020-01-01")) == {
        "entities": [{"name": "New Mill"}],
        "entity": {"neighbours": {"nodes": []}},
        "shortestPath": None,
    }


def test_a_correction_changes_what_held_and_not_what_was_known(dated, write):
    before = datetime.now(UTC).isoformat()
    dated.ingest(write("firms.csv", FIRMS.replace("Old Mill", "First Mill")))
    dated.ingest(write("staff.csv", STAFF.replace("2010-01-01", "2011-01-01")))
    assert [jobs(dated, f'validAt: "{year}-01-01"') for year in (2010, 2012)] == [[], ["First Mill"]]
    assert jobs(dated, f'validAt: "2010-01-01", asOf: "{before}"') == ["Old Mill"]


def test_a_hidden_source_shows_at_no_time(dated):
    dated.restrict("firms", [])
    admin = dated.acting_as(Principal("someone", Role.ADMIN))
    assert jobs(admin, 'validAt: "2012-01-01"') == [{"value": "1"}]
    assert entity(admin, "firms:1", "id", 'validAt: "2012-01-01"') is None


def test_a_time_beyond_the_calendar_is_refused(dated):
    [error] = dated.query('{ entity(id: "a", validAt: "0001-01-01T00:00:00+05:00") { id } }')["errors"]
    assert "between the years" in error["message"]
