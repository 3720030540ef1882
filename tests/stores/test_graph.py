"""The contract of a graph store."""

from clew.stores.graph import Key, Link
from tests.stores.batches import Log, entity, gone, time_of

VAT = Key("vat", "007")


def test_a_link_is_found_from_both_ends_and_once(stores):
    edge = ("worksFor", *VAT, '{"role":"cook"}', "2020-01-01")
    Log([stores.graph]).add(
        entity("ann", records=["crm:1", "shop:2"], edges=[(0, *edge), (1, *edge)]),
        entity("firm", identifiers=[VAT]),
    )
    with stores.graph.reading(1) as reader:
        link = Link("ann", "worksFor", VAT, '{"role":"cook"}', "2020-01-01", None)
        assert reader.links_from(["ann", "firm"], None) == reader.links_to([VAT], None) == [link]
        assert reader.identifiers(["ann", "firm"], None) == reader.holders([VAT], None) == [("firm", VAT)]
        assert reader.links_to([Key("vat", "7"), Key("lei", "007")], None) == []


def test_a_new_version_replaces_links_and_identifiers_but_not_in_the_past(stores):
    log = Log([stores.graph])
    log.add(entity("ann", edges=[(0, "worksFor", *VAT)]), entity("firm", identifiers=[VAT]))
    log.add(entity("ann", edges=[(0, "worksFor", "vat", "8")]), gone("firm"))
    with stores.graph.reading(2) as reader:
        assert [link.to for link in reader.links_from(["ann"], None)] == [Key("vat", "8")]
        assert reader.holders([VAT], None) == reader.links_to([VAT], time_of(2)) == []
        assert [link.to for link in reader.links_from(["ann"], time_of(1))] == [VAT]
        assert reader.holders([VAT], time_of(1)) == [("firm", VAT)]
