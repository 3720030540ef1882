"""A list and a single value under one key go to the same place."""

import json

import pytest

from clew.model.mapping import Mapping
from tests.clues import clue, send
from tests.hubs import entity, groups, raw

CREW = "id,first,langs,city\n1,Bertram,en;sv,Hull\n2,Cecily,en,Bath\n"
MAPPING = """
type: Person
id: id
columns: {first: givenName, city: city, langs: {property: languages, kept: text, separator: ";"}}
"""


def mapped(text):
    return Mapping.from_yaml(text, "the mapping")


def values(hub, name, property):
    found = entity(hub, name, "values { property value }")["values"]
    return sorted(value["value"] for value in found if value["property"] == property)


def test_an_array_goes_where_the_files_column_goes(hub, write):
    hub.ingest(write("crew.csv", CREW), mapping=mapped(MAPPING))
    columns = hub.entities().columns
    send(hub, clue("q1", "crew", {"first": "Anna", "Langs": ["de", "fr"], "city": ["Leeds", "York"]}))
    assert values(hub, "crew:q1", "languages") == ["de", "fr"]
    assert values(hub, "crew:q1", "city") == ["Leeds", "York"]
    assert (hub.entities().columns, hub.verify()) == (columns, [])
    assert raw(hub)["crew:q1"]["city[]"] == '["Leeds","York"]'


@pytest.mark.parametrize("way", ["clues", "files"])
@pytest.mark.parametrize("loads", [["1", "2"], ["2", "1"], ["12"]])
def test_both_shapes_share_a_property_in_any_order(hub, write, way, loads):
    records = {
        "1": {"name": "Annabel Okonkwo", "city": "Hull", "hobby": "chess", "pet": {"kind": "cat"}},
        "2": {"name": "Cecily Moss", "city": ["Bath"], "hobby": ["golf", "judo"], "pet": [{"kind": "dog"}]},
    }
    for ids in loads:
        if way == "clues":
            send(hub, *(clue(id, values=records[id]) for id in ids))
        else:
            lines = "\n".join(json.dumps({"id": id} | records[id]) for id in ids)
            hub.ingest(write("crm.jsonl", lines), source="crm", id="id")
    columns = hub.mapping("crm").columns
    for single, listed in [("city", "city[]"), ("hobby", "hobby[]"), ("pet.kind", "pet[].kind")]:
        assert columns[single] == columns[listed] != ()
    assert [values(hub, f"crm:{id}", "city") for id in "12"] == [["Hull"], ["Bath"]]
    assert [values(hub, f"crm:{id}", "hobby") for id in "12"] == [["chess"], ["golf", "judo"]]
    assert hub.verify() == []


def test_a_given_mapping_covers_the_other_shape_unless_it_says_otherwise(hub, write):
    rows = [
        {"id": 1, "first": "Bo", "langs": "en", "city": "Hull"},
        {"id": 2, "langs": ["de"], "city": ["Ely"]},
    ]
    mapping = mapped(MAPPING.replace("city: city", 'city: city, "city[]": []'))
    hub.ingest(write("crew.json", json.dumps(rows)), mapping=mapping)
    assert (values(hub, "crew:2", "languages"), values(hub, "crew:2", "city")) == (["de"], [])


def test_identifiers_and_edges_read_both_shapes(hub, write):
    firms = mapped("{type: Organization, id: id, columns: {name: name}}")
    hub.ingest(write("firms.csv", "id,name\nf1,Alder Mills\nf2,Quarry Foods\n"), mapping=firms)
    staff = mapped(
        "{type: Person, id: id, columns: {name: name}, identifiers: {badge: badge},"
        " edges: [{type: worksFor, column: firm, to: firms}]}"
    )
    hub.ingest(write("crm.csv", "id,name,badge,firm\n1,Bo Marsh,B71,f1\n"), mapping=staff)
    send(hub, clue("2", badge=["B90", "B71"]), clue("3", values={"name": "Eve Hart", "firm": ["f1", "f2"]}))
    assert ["crm:1", "crm:2"] in [sorted(group) for group in groups(hub)]
    edges = entity(hub, "crm:3", "edges { node { name } }")["edges"]
    assert sorted(edge["node"]["name"] for edge in edges) == ["Alder Mills", "Quarry Foods"]
    assert hub.verify() == []
