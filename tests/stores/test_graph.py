"""The contract of a graph store."""

import pytest

from clew.stores.graph import Holding, KeyKind, Link, LinkKind
from tests.stores.batches import Log, entity, gone, time_of
from tests.stores.graphs import on_neo4j

VAT = ("vat", "007")
HELD = Holding("firm", "Person", "crm", *VAT)


@pytest.fixture(params=["embedded", pytest.param("neo4j", marks=pytest.mark.servers)])
def stores(request, stores):
    if request.param == "embedded":
        yield stores
    else:
        with on_neo4j(request, stores) as served:
            yield served


def test_a_link_is_found_from_both_ends_and_once_for_each_source(stores):
    edge = ("worksFor", *VAT, '{"role":"cook"}', "2020-01-01")
    Log([stores.graph]).add(
        entity("ann", records=["crm:1", "crm:2", "shop:2"], edges=[(place, *edge) for place in range(3)]),
        entity("firm", identifiers=[VAT]),
    )
    links = [
        Link("ann", "Person", source, *VAT, "worksFor", '{"role":"cook"}', "2020-01-01", None)
        for source in ("crm", "shop")
    ]
    with stores.graph.reading(1) as reader:
        assert reader.links_from(["ann", "firm"], (), None) == reader.links_to([VAT], (), None) == links
        assert reader.every_link(["partOf", "worksFor"]).rows() == [link[:5] for link in links]
        assert reader.every_link(["partOf"]).is_empty()
        assert reader.identifiers(["ann", "firm"], None) == reader.holders([VAT], None) == [HELD]
        assert reader.links_to([("vat", "7"), ("lei", "007")], (), None) == []
        assert reader.links_to([VAT], ["partOf"], None) == []


def test_a_new_version_replaces_links_and_identifiers_but_not_in_the_past(stores):
    log = Log([stores.graph])
    log.add(entity("ann", edges=[(0, "worksFor", *VAT)]), entity("firm", identifiers=[VAT]))
    log.add(entity("ann", edges=[(0, "worksFor", "vat", "8")]), gone("firm"))
    with stores.graph.reading(2) as reader:
        assert [link.value for link in reader.links_from(["ann"], (), None)] == ["8"]
        assert reader.holders([VAT], None) == reader.links_to([VAT], (), time_of(2)) == []
        assert [link.value for link in reader.links_from(["ann"], (), time_of(1))] == ["007"]
        assert reader.holders([VAT], time_of(1)) == [HELD]
        past = sorted((time, row.entity, row.value) for time, row in reader.history(["ann", "firm"]))
    assert past == [(time_of(1), "ann", "007"), (time_of(1), "firm", "007"), (time_of(2), "ann", "8")]


def test_kinds_count_the_links_of_the_present_and_remember_every_name(stores):
    log = Log([stores.graph])
    log.add(*(entity(id, edges=[(0, "worksFor", *VAT)]) for id in "abc"), entity("firm", identifiers=[VAT]))
    log.add(gone("a"), entity("b", edges=[(0, "worksFor", *VAT)]), gone("firm"))
    with stores.graph.reading(2) as reader:
        assert reader.link_kinds() == [LinkKind("Person", "crm", "vat", "worksFor", 2)]
        assert sorted(reader.key_kinds()) == [
            KeyKind("Person", "crm", "crm", of_records=True),
            KeyKind("Person", "crm", "vat", of_records=False),
        ]
