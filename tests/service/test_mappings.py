"""Mappings and the vocabulary: saved, edited, applied to the past, and reverted."""

import pytest

from clew import ClewError, Mapping
from tests.hubs import CRM, data, entity, groups, history, person, raw

INVOICES = (
    "number,customer,total,issued\nF-1,1,12.50,2024-01-31\nF-2,1,12.50,2024-01-31\nF-3,9,80,2024-02-15\n"
)
INVOICE_VOCABULARY = """
types:
  Invoice:
    extends: Transaction
    properties:
      gross: {type: number}
edges:
  billedTo: {}
"""
INVOICE_MAPPING = """
type: Invoice
id: number
computed: {gross: "CAST(total AS DECIMAL(9, 2)) * 2"}
columns: {total: amount, gross: gross}
identifiers: {invoice: number}
edges: [{type: billedTo, column: customer, to: crm, since: issued, properties: {total: total}}]
"""


def edit_saved(hub, source, old, new):
    path = hub.folder / "mappings" / f"{source}.yaml"
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))
    return path


def test_an_edited_mapping_applies_to_the_past_and_can_be_undone(loaded):
    path = edit_saved(loaded, "crm", "city: city", "city: birthPlace")
    assert loaded.remap() == ["crm"]
    assert person(loaded, "crm:2", "city birthPlace") == {"city": None, "birthPlace": "Sheffield"}
    assert history(loaded, "billing:b2") == ["created"]
    loaded.undo()
    assert person(loaded, "crm:2", "city birthPlace version") == {
        "city": "Sheffield",
        "birthPlace": None,
        "version": 3,
    }
    assert "city: city" in path.read_text()
    assert loaded.remap() == []


def test_the_next_load_applies_an_edited_mapping_and_never_overwrites_it(loaded, write):
    path = edit_saved(loaded, "crm", "city: city", "city: birthPlace")
    loaded.edit("crm:1", {"occupation": "pilot"})
    loaded.undo()
    assert "city: birthPlace" in path.read_text()
    loaded.ingest(write("crm.csv", CRM))
    assert person(loaded, "crm:2", "birthPlace") == {"birthPlace": "Sheffield"}


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("city: city", "city: citty", "Did you mean 'city'"),
        ("city: city", "town: city", "the column 'town'"),
        ("type: Person", "type: Persn", "Did you mean 'Person'"),
        ("columns:", "colums:", "colums"),
        ("columns:", "columns: [", "not valid YAML"),
        ("columns:", "computed: {x: \"read_text('/etc/hostname')\"}\ncolumns:", "x"),
        ("id: id", "id: email", "--snapshot"),
    ],
)
def test_a_faulty_mapping_is_refused_by_name(loaded, old, new, cause):
    before = loaded.status()
    edit_saved(loaded, "crm", old, new)
    with pytest.raises(ClewError, match=cause):
        loaded.remap()
    assert loaded.status() == before


def test_a_given_mapping_leaves_other_columns_raw_for_good(hub, write):
    hub.ingest(write("crm.csv", CRM), mapping=Mapping(type="Person", id="id", columns={"city": "city"}))
    hub.ingest(write("crm.csv", CRM.replace("Leeds", "York")))
    assert person(hub, "crm:1", "city email") == {"city": "York", "email": None}
    assert raw(hub)["crm:1"]["email"] == "annabel.okonkwo@example.com"


def test_a_new_column_is_mapped_when_it_appears(loaded, write):
    lines = zip(CRM.splitlines(), ["loyalty tier", "gold", "tin", "gold"], strict=True)
    loaded.ingest(write("crm.csv", "".join(f"{line},{cell}\n" for line, cell in lines)))
    assert person(loaded, "crm:2", "loyaltyTier") == {"loyaltyTier": "tin"}


@pytest.fixture
def invoiced(hub, write):
    hub.extend(INVOICE_VOCABULARY)
    hub.ingest(write("invoices.csv", INVOICES), mapping=write("invoices.yaml", INVOICE_MAPPING))
    return hub


def test_a_users_type_matches_by_identifier_alone(invoiced, write):
    ledger = Mapping(type="Invoice", id="row", identifiers={"invoice": "ref"})
    invoiced.ingest(write("ledger.csv", "row,ref\n1,F-3\n"), mapping=ledger)
    assert groups(invoiced) == [["invoices:F-1"], ["invoices:F-2"], ["invoices:F-3", "ledger:1"]]
    found = data(invoiced, "{ invoices(where: {amount: {gt: 20}}) { nodes { gross } } }")
    assert found == {"invoices": {"nodes": [{"gross": 160}]}}


def test_an_edge_waits_for_its_far_end_and_connects_when_that_arrives(invoiced, write):
    assert entity(invoiced, "invoices:F-1", "edges { type node { name } }") == {
        "edges": [{"type": "billedTo", "node": None}]
    }
    invoiced.ingest(write("crm.csv", CRM))
    (edge,) = entity(invoiced, "invoices:F-1", "edges { since node { name } }")["edges"]
    assert edge == {"since": "2024-01-31", "node": {"name": "Annabel Okonkwo"}}
    assert (
        entity(invoiced, "crm:1", "edges { node { type } }")["edges"] == [{"node": {"type": "Invoice"}}] * 2
    )


def test_a_vocabulary_that_a_mapping_needs_cannot_be_taken_away(invoiced):
    for take_away in (lambda: invoiced.extend(""), lambda: invoiced.undo(1)):
        with pytest.raises(ClewError, match="the type 'Invoice'"):
            take_away()


@pytest.mark.parametrize(
    ("yaml", "cause"),
    [
        ("types: {A: {extends: B}, B: {extends: A}}", "extends itself"),
        ("types: {A: {extends: Nothing}}", "no type 'Nothing'"),
        ("types: {A: {properties: {id: {}}}}", "every entity has that field"),
        ("types: {A: {properties: {size: {type: huge}}}}", "size.type"),
        ("types: {A: {properties: {size: {follows: shape}}}}", "must follow"),
        ("types: {A: {display: [size]}}", "displays 'size'"),
        ("types: {Query: {}}", "Query"),
        ("[" * 5000, "nested too deeply"),
    ],
)
def test_a_faulty_vocabulary_is_refused_by_name(hub, yaml, cause):
    with pytest.raises(ClewError, match=cause):
        hub.extend(yaml)
    assert not hub.folder.exists()


def test_a_split_takes_its_edges_with_it(invoiced, write):
    invoiced.ingest(write("crm.csv", CRM))
    invoiced.merge("crm:1", "crm:2")
    assert len(entity(invoiced, "crm:2", "edges { type }")["edges"]) == 2
    invoiced.split("crm:1")
    assert [len(entity(invoiced, name, "edges { type }")["edges"]) for name in ("crm:1", "crm:2")] == [2, 0]


def test_an_edited_mapping_outlasts_the_undo_of_a_load(hub, write):
    hub.ingest(write("crm.csv", CRM))
    edit_saved(hub, "crm", "city: city", "city: birthPlace")
    hub.undo()
    hub.ingest(write("crm.csv", CRM))
    assert person(hub, "crm:2", "birthPlace") == {"birthPlace": "Sheffield"}
    edit_saved(hub, "crm", "city: birthPlace", "city: region")
    hub.ingest(write("other.csv", INVOICES))
    hub.undo()
    assert person(hub, "crm:2", "region") == {"region": "Sheffield"}


def test_a_kept_list_keeps_all_its_items(hub, write):
    hub.ingest(write("crm.json", '[{"id": 1, "name": "Ada Marsh", "tags": ["red", "tall"]}]'))
    assert sorted(hub.entities()["tags"][0]) == ["red", "tall"]
