"""Old ids, the past and edges."""

from tests.stores.batches import entity, gone, time_of

BY_ID = "query($id: ID!, $asOf: DateTime) { entity(id: $id, asOf: $asOf) { id name } }"
EDGES = """
query($id: ID!, $asOf: DateTime) {
  entity(id: $id, asOf: $asOf) { edges { direction node { id } placeholder { identifier value } } }
}"""


def leads_to(log, id, offset=None):
    found = log.data(BY_ID, id=id, asOf=offset and time_of(offset).isoformat())["entity"]
    return found and found["id"]


def far_ends(log, id, offset=None):
    edges = log.data(EDGES, id=id, asOf=offset and time_of(offset).isoformat())["entity"]["edges"]
    return [(edge["direction"], edge["placeholder"] or edge["node"]["id"]) for edge in edges]


def test_an_old_id_follows_its_founding_record(log):
    log.add(entity("a"), entity("b"), entity("c"))
    log.add(entity("a", records=["crm:a", "crm:b"]), gone("b", into="a"))
    log.add(entity("a"), entity("c", records=["crm:b", "crm:c"]))
    assert [leads_to(log, "b", offset) for offset in (1, 2, None)] == ["b", "a", "c"]


def test_without_its_founding_record_an_old_id_follows_its_merges(log):
    log.add(entity("a"), entity("b"), entity("c"))
    log.add(entity("b", records=["crm:b", "crm:c"]), gone("c", into="b"))
    log.add(entity("a"), gone("b", into="a"))
    assert leads_to(log, "c") == "a"


def test_an_old_id_does_not_lead_to_whoever_reuses_its_founders_id(log):
    log.add(entity("a"), entity("b"), entity("c"))
    log.add(entity("a", records=["crm:a", "crm:b"]), gone("b", into="a"), gone("c"))
    log.add(entity("a"), entity("stranger", records=["crm:b", "crm:c"], life=1))
    assert [leads_to(log, "b"), leads_to(log, "c")] == ["a", None]
    found = log.data('{ entity(source: "crm", sourceId: "b") { id records { id } } }')["entity"]
    assert found == {"id": "stranger", "records": [{"id": "b"}, {"id": "c"}]}


def test_an_old_id_follows_a_founding_record_of_a_later_life(log):
    log.add(entity("a", life=1), entity("b", life=1))
    log.add(entity("a", records=["crm:a", "crm:b"], life=1), gone("b", into="a"))
    log.add(entity("a", life=1), entity("c", records=["crm:c", "crm:b"], life=1))
    assert leads_to(log, "b") == "c"


def test_a_deleted_entity_is_null_now_and_readable_before(log):
    log.add(entity("a"))
    log.add(gone("a"))
    assert [leads_to(log, "a"), leads_to(log, "a", 1), leads_to(log, "never")] == [None, "a", None]


def test_the_past_has_its_own_values_and_history(log):
    log.add(entity("a", city="Leeds"))
    log.add(entity("a", city="York"))
    query = """{ entity(source: "crm", sourceId: "a", asOf: "2030-01-02T12:00:00") {
        history { version recordedAt } ... on Person { city } } }"""
    assert log.data(query)["entity"] == {
        "history": [{"version": 1, "recordedAt": "2030-01-02T00:00:00+00:00"}],
        "city": "Leeds",
    }


def test_properties_are_typed(log):
    log.add(entity("a", age="41", scores=["1.5", "2"], alias=["Al"]))
    found = log.data('{ entity(id: "a") { __typename ... on Person { age scores alias city } } }')["entity"]
    assert found == {"__typename": "Person", "age": 41.0, "scores": [1.5, 2.0], "alias": ["Al"], "city": None}


def test_an_edge_waits_on_a_placeholder_while_its_far_end_is_missing(log):
    waiting = [("OUT", {"identifier": "vat", "value": "7"})]
    log.add(entity("ann", edges=[(0, "worksFor", "vat", "7")]))
    log.add(entity("firm", type="Organization", identifiers=[("vat", "7")]))
    assert (far_ends(log, "ann"), far_ends(log, "firm")) == ([("OUT", "firm")], [("IN", "ann")])
    log.add(gone("firm"))
    assert [far_ends(log, "ann", offset) for offset in (1, 2, None)] == [waiting, [("OUT", "firm")], waiting]


def test_edges_to_records_follow_a_merge_and_then_show_once(log):
    edges = [(0, "worksFor", "firms", "1"), (1, "worksFor", "firms", "2")]
    log.add(entity("ann", records=["crm:1", "shop:1"], edges=edges))
    log.add(entity("x", records=["firms:1"]), entity("y", records=["firms:2"]))
    assert far_ends(log, "ann") == [("OUT", "x"), ("OUT", "y")]
    log.add(entity("x", records=["firms:1", "firms:2"]), gone("y", into="x"))
    assert (far_ends(log, "ann"), far_ends(log, "x")) == ([("OUT", "x")], [("IN", "ann")])


def test_edges_have_details_and_can_be_narrowed(log):
    job = (0, "worksFor", "crm", "b", '{"role": "cook"}', "2020-01-01", "2021-06-30")
    log.add(
        entity("a", edges=[job, (0, "reportsTo", "crm", "b")]), entity("b", edges=[(0, "partOf", "crm", "a")])
    )
    query = """{ entity(id: "a") {
        jobs: edges(type: "worksFor") { properties since until }
        inward: edges(direction: IN) { type }
        second: edges(first: 1, skip: 1) { type } } }"""
    assert log.data(query)["entity"] == {
        "jobs": [{"properties": {"role": "cook"}, "since": "2020-01-01", "until": "2021-06-30"}],
        "inward": [{"type": "partOf"}],
        "second": [{"type": "worksFor"}],
    }


def test_steps_do_not_grow_with_the_number_of_results(log):
    log.add(*(entity(f"e{n}", edges=[(0, "reportsTo", "crm", f"e{n // 2}")]) for n in range(60)))
    query = """query($first: Int!) { people(first: $first) {
        nodes { history { change } edges { node { edges { node { name } } } } } } }"""
    few, many = (log.ask(query, first=first)["extensions"]["plan"] for first in (1, 60))
    assert [(step["path"], step["store"]) for step in few] == [(step["path"], step["store"]) for step in many]
    assert few[-1]["path"] == "people.nodes.edges.node.edges.node"
