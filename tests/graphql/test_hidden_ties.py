"""Identifiers, edges and walks do not depend on what a view hides, and neither does the plan."""

import json

from clew import Hub
from clew.governance.access import Principal, Role
from clew.model.mapping import Mapping
from tests.hubs import ids

FIRMS = "id,name,number,parent\n1,Old Mill,A1,\n2,Harbour Works,A2,1\n3,Quarry Stone,A3,\n"
WATCHED = "id,name,number,parent,case\nw1,Quarry Stone,A3,2,C1\nw2,Shell Front,A9,1,C2\n"
STAFF = "id,name,job,side\n7,Annabel Okonkwo,1,3\n"
FIELDS = """name version identifiers { identifier value } edges { type node { name } placeholder { value } }
    history { change added { value } joined { source } entity { edges { type } } }
    neighbours(depth: null) { totalCount reached { distance node { name } } }
    ancestors { nodes { name } } descendants { totalCount }"""
QUERY = f"""query($ids: [ID!]!) {{
    entities(ids: $ids) {{ {FIELDS} }}
    case: entity(identifier: "case", value: "C1") {{ name }}
    shell: entity(identifier: "number", value: "A9") {{ name }}
    shortestPath(from: "firms:1", to: "firms:3") {{ length }}
}}"""


def mapping(type_name, edges, **rest):
    stated = [{"type": kind, "column": column, "to": "firms"} for column, kind in edges.items()]
    return Mapping.from_data(
        {"type": type_name, "id": "id", "columns": {"name": "name"}, "edges": stated, **rest}, ""
    )


def load_firms(hub, write, name, text, **identifiers):
    firms = mapping("Organization", {"parent": "partOf"}, identifiers={"number": "number", **identifiers})
    hub.ingest(write(f"{name}.csv", text), mapping=firms)


def seen(hub, principal=None):
    firms = [ids(hub)[f"firms:{number}"] for number in (1, 2, 3)]
    response = (hub.acting_as(principal) if principal else hub).query(QUERY, {"ids": firms})
    assert "errors" not in response
    return response["data"], [(step["path"], step["store"]) for step in response["extensions"]["plan"]]


def test_a_restricted_source_links_nothing_and_names_nothing(hub, write):
    admin = Principal("someone", Role.ADMIN)
    load_firms(hub, write, "firms", FIRMS)
    hub.restrict("watched", [])
    hub.ingest(write("watched.csv", "id,name,number,parent,case\nw0,Elsewhere,A0,,C0\n"), type="Organization")
    before = seen(hub, admin)
    load_firms(hub, write, "watched", WATCHED, case="case")
    assert seen(hub, admin) == before
    owners, _ = seen(hub)
    assert (owners["shortestPath"], owners["case"]) == ({"length": 2}, {"name": "Quarry Stone"})


def test_a_purpose_that_hides_people_finds_no_way_through_them(tmp_path, write):
    reader, answers = Principal("someone", Role.READER, "marketing"), []
    for number, staff in enumerate((STAFF, STAFF.replace("1,3", "2,2"))):
        with Hub(tmp_path / f"hub{number}") as hub:
            load_firms(hub, write, "firms", FIRMS)
            people = mapping("Person", {"job": "worksFor", "side": "worksFor"})
            hub.ingest(write("staff.csv", staff), mapping=people)
            answers.append((seen(hub, reader), seen(hub)[0]["shortestPath"]))
    assert answers[0][0] == answers[1][0]
    assert [path for _, path in answers] == [{"length": 2}, None]
    assert "Harbour Works" in json.dumps(answers[0][0])


def test_an_edge_that_holds_a_hidden_value_is_hidden(hub, write):
    hub.extend("types: {Organization: {properties: {backer: {personal: true}}}}")
    edge = {"type": "partOf", "column": "parent", "to": "firms", "properties": {"note": "backer"}}
    stated = {
        "type": "Organization",
        "id": "id",
        "columns": {"name": "name", "backer": "backer"},
        "edges": [edge],
    }
    firms = write("firms.csv", "id,name,parent,backer\n1,Old Mill,,\n2,Harbour Works,1,Okonkwo\n")
    hub.ingest(firms, mapping=Mapping.from_data(stated, ""))
    query = """{ organizations { nodes { edges { properties } history { entity { edges { properties } } } } }
        tied: organizations(where: { edges: { type: "partOf" } }) { totalCount } }"""
    owners, readers = (
        caller.query(query)["data"]
        for caller in (hub, hub.acting_as(Principal("someone", Role.READER, "ads")))
    )
    assert ("Okonkwo" in json.dumps(owners), owners["tied"]) == (True, {"totalCount": 2})
    assert ("Okonkwo" in json.dumps(readers), readers["tied"]) == (False, {"totalCount": 0})
