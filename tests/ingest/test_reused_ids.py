"""A source that reuses an id for someone else starts a new record, which inherits nothing."""

import polars as pl
import pytest

from clew import Mapping
from tests.hubs import CRM, entity, groups, history, ids, person

HEADER, ANNABEL, BERTRAM, CECILY = CRM.splitlines(keepends=True)
DMITRI = "1,Dmitri,Halloran,1966-01-22,dmitri.h@example.com,+44 131 496 0404,3 Canal Walk,Edinburgh,EH3 5GH\n"
ZELDA = "2,Zelda,Marchetti,1999-09-29,zelda@example.com,+44 151 496 0606,2 Dock Way,Liverpool,L3 2BB\n"


def test_the_record_moves_and_both_people_keep_their_ids(loaded, write):
    before = ids(loaded)
    loaded.ingest(write("crm.csv", HEADER + DMITRI + BERTRAM + CECILY))
    assert ids(loaded) == before | {"crm:1": before["billing:b2"]}


def test_neither_a_merge_nor_an_edit_passes_to_the_newcomer(loaded, write):
    loaded.edit("crm:2", {"occupation": "pilot"})
    loaded.merge("crm:2", "crm:3")
    loaded.ingest(write("crm.csv", HEADER + ANNABEL + ZELDA + CECILY))
    assert ["crm:2"] in groups(loaded)
    assert person(loaded, "crm:2", "occupation version") == {"occupation": None, "version": 1}


def test_an_old_id_does_not_lead_to_whoever_takes_a_deleted_records_id(loaded, write):
    bertram = ids(loaded)["crm:2"]
    loaded.ingest(write("crm.csv", HEADER + ANNABEL + CECILY), snapshot=True)
    loaded.ingest(write("crm.csv", HEADER + ANNABEL + ZELDA + CECILY))
    assert ids(loaded)["crm:2"] != bertram
    assert entity(loaded, bertram, "name") is None


@pytest.mark.parametrize("back", ["undo", "reload"])
def test_the_first_person_can_come_back_with_all_that_was_theirs(loaded, write, back):
    loaded.edit("crm:2", {"occupation": "pilot"})
    before = ids(loaded)
    loaded.ingest(write("crm.csv", HEADER + ANNABEL + ZELDA + CECILY))
    loaded.undo() if back == "undo" else loaded.ingest(write("crm.csv", CRM))
    assert ids(loaded) == before
    assert person(loaded, "crm:2", "occupation") == {"occupation": "pilot"}


@pytest.mark.parametrize(
    ("changes", "same"),
    [
        ({"Vandermolen": "Abara", "cecily@": "c.abara@", "41 Harbour Street": "9 Mill Row"}, True),
        ({"Cecily,Vandermolen": "Vandermolen,Cecily", "1990-07-30": "30 July 1990"}, True),
        ({"Cecily,Vandermolen": "Hugh,Abara"}, True),
        ({"Vandermolen": "Abara", "cecily@": "c.abara@", "1990-07-30": "30/07/1990"}, True),
        ({"Cecily": "Hugh", "1990-07-30": "1958-02-11", "cecily@": "hugh@"}, False),
        ({"Cecily,Vandermolen": "Hugh,Abara", "1990-07-30": "", "cecily@": "hugh@", "0303": "0999"}, False),
    ],
    ids=[
        "married and moved",
        "tidied",
        "only the name",
        "married and respelt",
        "her father",
        "the next tenant",
    ],
)
def test_only_a_row_about_someone_else_starts_a_new_record(loaded, write, changes, same):
    row = CECILY
    for old, new in changes.items():
        row = row.replace(old, new)
    loaded.ingest(write("crm.csv", HEADER + ANNABEL + BERTRAM + row))
    assert history(loaded, "crm:3") == (["created", "updated"] if same else ["created"])


def test_a_row_without_a_name_in_between_hides_no_change_of_person(loaded, write):
    for row in (BERTRAM.replace("Bertram,Lindqvist", ","), ZELDA):
        loaded.ingest(write("crm.csv", HEADER + ANNABEL + row + CECILY))
    assert history(loaded, "crm:2") == ["created"]


@pytest.fixture
def linked(hub, write):
    """Bertram has a second record, which gives his id as an identifier, and an order that points at him."""
    columns = {
        "first_name": "givenName",
        "last_name": "familyName",
        "birth_date": "birthDate",
        "email": "email",
    }
    people = Mapping(type="Person", id="id", columns=columns, identifiers={"customer": "id"})
    hub.ingest(write("crm.csv", CRM), mapping=people)
    shop = people.model_copy(update={"identifiers": {"customer": "crm_id"}})
    hub.ingest(write("shop.csv", f"crm_id,{HEADER}2,s{BERTRAM}"), mapping=shop)
    for target in ("crm", "customer"):
        edges = ({"type": "belongsTo", "column": "buyer", "to": target},)
        order = pl.DataFrame({"id": ["o1"], "buyer": ["2"]})
        hub.ingest(order, source=f"by {target}", mapping=Mapping(type="Transaction", id="id", edges=edges))
    return hub


def test_a_reused_id_joins_nobody_as_an_identifier(linked, write):
    bertram = ids(linked)["shop:s2"]
    linked.ingest(write("crm.csv", HEADER + ANNABEL + ZELDA + CECILY))
    assert ids(linked)["shop:s2"] == bertram != ids(linked)["crm:2"]

    linked.ingest(write("shop.csv", f"crm_id,{HEADER}2,z{ZELDA}"))
    assert [group for group in groups(linked) if "shop:s2" in group or "shop:z2" in group] == [
        ["crm:2", "shop:z2"],
        ["shop:s2"],
    ]


def test_the_newcomer_takes_no_edges(linked, write):
    def buyers():
        found = (
            entity(linked, f"by {to}:o1", "edges { node { name } }")["edges"] for to in ("crm", "customer")
        )
        return [edge["node"] and edge["node"]["name"].split()[0] for edges in found for edge in edges]

    assert buyers() == ["Bertram", "Bertram"]
    linked.ingest(write("crm.csv", HEADER + ANNABEL + ZELDA + CECILY))
    assert buyers() == [None, "Bertram"]
    assert entity(linked, "crm:2", "edges { type }") == {"edges": []}
