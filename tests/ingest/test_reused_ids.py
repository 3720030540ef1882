"""A source that reuses an id for someone else starts a new record, which inherits nothing."""

import pytest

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
