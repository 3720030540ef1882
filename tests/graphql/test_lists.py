"""Where each part of a filter goes, and what lists refuse."""

import base64

import pytest

from clew.model.visibility import View
from clew.service.planning import paging
from clew.service.planning.graph import Graph
from tests.stores.batches import entity

NEXT = """query ($order: [PersonOrderBy!], $after: String) {
    people(orderBy: $order, after: $after, first: 2) { nodes { id } pageInfo { endCursor } }
}"""
BY_NAME = [{"key": "name"}]


@pytest.fixture
def staff(log):
    log.add(
        *(entity(f"f{n}", f"Firm {n}", type="Organization", city="Leeds") for n in range(30)),
        *(
            entity(
                f"p{n:03}",
                f"Ann Lee{'s' * (n == 7)}",
                age=str(n),
                edges=[(0, "worksFor", "crm", f"f{n % 30}")],
            )
            for n in range(300)
        ),
    )
    return log


@pytest.fixture
def starts(monkeypatch):
    """How many entities each walk along edges started from."""
    sizes, neighbours = [], Graph.neighbours

    def counting(self, ids, **options):
        sizes.append(len(ids))
        return neighbours(self, ids, **options)

    monkeypatch.setattr(Graph, "neighbours", counting)
    return sizes


@pytest.mark.parametrize(
    ("where", "total", "walks"),
    [
        ('{age: {eq: 7}, edges: {node: {city: {eq: "Leeds"}}}}', 1, [1]),
        ('{age: {gte: 7}, edges: {node: {name: {eq: "Firm 3"}}}}', 9, [1]),
        (
            '{and: [{edges: {node: {city: {eq: "Leeds"}}}}, {edges: {node: {name: {eq: "Firm 3"}}}}]}',
            10,
            [1, 10],
        ),
        ('{age: {lt: 0}, edges: {type: "worksFor"}}', 0, []),
    ],
)
def test_edges_are_followed_from_the_narrowest_end(staff, starts, where, total, walks):
    assert staff.data(f"{{ people(where: {where}) {{ totalCount }} }}")["people"]["totalCount"] == total
    assert starts == walks


def test_a_list_of_ids_passes_between_stores_whole(log):
    people = (entity(f"p{n}", "Ann", edges=[(0, "worksFor", "crm", "f")]) for n in range(12_000))
    log.add(entity("f", "Firm", type="Organization"), *people)
    query = '{ aggregate(type: "Person", where: {search: "ann", edges: {node: {search: "firm"}}}) { count } }'
    assert log.data(query) == {"aggregate": [{"count": 12_000}]}


def test_a_search_has_facets_over_all_its_pages(staff):
    query = """{ search(text: "firm", first: 1) {
        facets(by: ["type", "city"]) { property values { value count } }
    } }"""
    assert staff.data(query)["search"]["facets"] == [
        {"property": "type", "values": [{"value": "Organization", "count": 30}]},
        {"property": "city", "values": [{"value": "Leeds", "count": 30}]},
    ]


def test_a_misspelling_finds_the_same_whatever_a_hidden_record_holds(log):
    log.view, log.restricted = View(frozenset({"watch"})), frozenset({"watch"})
    log.add(entity("a", "Ann", email="ann@quillfeather.example"))
    query = '{ search(text: "quilfeather") { totalCount } }'
    before = log.data(query)
    log.add(entity("w", records=["watch:1"], rows=[(0, "occupation", "Quillfeather", "valid", False)]))
    assert log.data(query) == before


def test_an_edit_does_not_show_an_entity_whose_records_are_all_hidden(log):
    log.restricted = frozenset({"watch", "bans"})
    log.add(entity("w", "Zed", records=["bans:1", "watch:1"], rows=[(None, "city", "Truro", "valid", True)]))
    query = '{ search(text: "zed truro") { totalCount } people { totalCount } }'
    for hidden, total in (({"watch"}, 1), ({"bans"}, 1), ({"watch", "bans"}, 0)):
        log.view = View(frozenset(hidden))
        assert log.data(query) == {"search": {"totalCount": total}, "people": {"totalCount": total}}


def test_a_cursor_holds_no_value_and_fits_no_other_order(staff):
    cursor = staff.data(NEXT, order=BY_NAME)["people"]["pageInfo"]["endCursor"]
    assert b"ann" not in base64.urlsafe_b64decode(cursor).lower()
    for order in (None, [{"key": "name", "direction": "DESC"}]):
        assert (
            "not a cursor of this list" in staff.ask(NEXT, order=order, after=cursor)["errors"][0]["message"]
        )


def test_a_sorted_list_that_has_changed_too_much_says_so(staff, monkeypatch):
    monkeypatch.setattr(paging, "MOST_MOVED", 2)
    cursor = staff.data(NEXT, order=BY_NAME)["people"]["pageInfo"]["endCursor"]
    staff.add(entity("x", "Bo"), entity("y", "Bo"))
    assert staff.data(NEXT, order=BY_NAME, after=cursor)["people"]["nodes"] == [
        {"id": "p002"},
        {"id": "p003"},
    ]
    staff.add(entity("z", "Bo"))
    assert "Start again" in staff.ask(NEXT, order=BY_NAME, after=cursor)["errors"][0]["message"]


@pytest.mark.parametrize(
    ("field", "message"),
    [
        ('people(where: {edges: {type: "likes"}})', "no edge type 'likes'"),
        ("people(where: {or: [" + '{search: "a"} ' * 21 + "]})", "between 0 and 20"),
        ('people(where: {age: {lt: 0}, search: "' + "a " * 51 + '"})', "at most 50 words"),
        ("people(orderBy: [" + "{key: id} " * 11 + "])", "sort keys"),
        (
            'search(text: "nobody", type: "Organization", where: {age: {eq: 1}})',
            "Organization has no property",
        ),
        ('search(text: "ann", after: "cmFuazo6eA==")', "not a cursor"),
    ],
)
def test_a_bad_list_is_refused_with_its_cause(staff, field, message):
    assert message in staff.ask(f"{{ {field} {{ totalCount }} }}")["errors"][0]["message"]
