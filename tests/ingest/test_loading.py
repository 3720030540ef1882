"""What a load adds to the journal, and what it leaves alone."""

import pandas as pd
import polars as pl
import pytest

from clew import ClewError
from tests.hubs import BILLING, CRM, counts, entity, groups, history, ids, person, raw

HEADER, ANNABEL, BERTRAM, CECILY = CRM.splitlines(keepends=True)


def test_two_systems_records_of_one_person_become_one_entity(loaded):
    assert groups(loaded) == [["billing:b1", "crm:1"], ["billing:b2"], ["crm:2"], ["crm:3"]]
    assert entity(loaded, "billing:b1", "name type") == {"name": "Annabel Okonkwo", "type": "Person"}


def test_loading_a_file_again_changes_nothing(loaded, write):
    before = loaded.status()
    report = loaded.ingest(write("crm.csv", HEADER + CECILY + ANNABEL + BERTRAM))
    assert (counts(report), report.offset) == ({"unchanged": 3}, None)
    assert loaded.status() == before


def test_a_header_in_another_letter_case_changes_nothing(loaded, write):
    report = loaded.ingest(write("crm.csv", HEADER.upper() + ANNABEL + BERTRAM + CECILY))
    assert (counts(report), report.offset) == ({"unchanged": 3}, None)


def test_a_changed_row_makes_a_new_version_of_its_entity_alone(loaded, write):
    before = ids(loaded)
    report = loaded.ingest(write("crm.csv", CRM.replace("cecily@", "c.vandermolen@")))
    assert counts(report) == {"accepted": 1, "unchanged": 2}
    assert person(loaded, "crm:3", "email version") == {"email": "c.vandermolen@example.net", "version": 2}
    assert history(loaded, "crm:2") == ["created"]
    assert ids(loaded) == before


def test_a_row_can_change_back(loaded, write):
    loaded.ingest(write("crm.csv", CRM.replace("Bristol", "Bath")))
    assert counts(loaded.ingest(write("crm.csv", CRM))) == {"accepted": 1, "unchanged": 2}
    assert person(loaded, "crm:3", "city version") == {"city": "Bristol", "version": 3}


def test_a_missing_row_stays_unless_the_file_is_a_snapshot(loaded, write):
    short = write("crm.csv", HEADER + ANNABEL + BERTRAM)
    assert counts(loaded.ingest(short)) == {"unchanged": 2}
    assert "crm:3" in ids(loaded)
    assert counts(loaded.ingest(short, snapshot=True)) == {"unchanged": 2, "deleted": 1}
    assert "crm:3" not in ids(loaded)
    assert entity(loaded, "crm:3", "id") is None
    assert loaded.ingest(short, snapshot=True).offset is None


def test_a_deleted_record_comes_back_with_its_entitys_id(loaded, write):
    before = ids(loaded)
    loaded.ingest(write("crm.csv", HEADER + ANNABEL + BERTRAM), snapshot=True)
    loaded.ingest(write("crm.csv", CRM), snapshot=True)
    assert ids(loaded) == before
    assert history(loaded, "crm:3") == ["created", "deleted", "created"]


@pytest.mark.parametrize(
    "broken",
    [CECILY.replace("Bristol", "Bristol,Avon"), CECILY.removeprefix("3"), "x,y," + CECILY],
    ids=["a cell too many", "no id", "shifted"],
)
def test_a_quarantined_row_is_not_missing_from_a_snapshot(loaded, write, broken):
    report = loaded.ingest(write("crm.csv", HEADER + ANNABEL + broken), snapshot=True)
    assert counts(report) == {"unchanged": 1, "quarantined": 1, "deleted": 1}
    assert [name for name in sorted(ids(loaded)) if name.startswith("crm")] == ["crm:1", "crm:3"]


def test_a_bad_row_waits_in_the_quarantine_until_its_file_is_mended(hub, write):
    bad = write("crm.csv", HEADER + ANNABEL + BERTRAM.replace("Lane", "Lane,Crookes") + CECILY)
    assert counts(hub.ingest(bad)) == {"accepted": 2, "quarantined": 1}
    assert hub.ingest(bad).offset is None
    (row,) = hub.quarantine().iter_rows(named=True)
    assert (row["source"], row["line"]) == ("crm", 3)
    assert "Crookes" in row["text"]
    assert "Crookes" not in row["reason"]
    assert counts(hub.ingest(write("crm.csv", CRM))) == {"accepted": 1, "unchanged": 2}
    assert hub.quarantine().is_empty()
    assert hub.quarantine(past=True).height == 1


def test_an_invalid_value_is_kept_but_not_chosen(hub, write):
    report = hub.ingest(write("crm.csv", CRM.replace("cecily@example.net", "ask her")))
    assert counts(report) == {"accepted": 3}
    found = person(hub, "crm:3", "email values { value valid chosen }")
    assert found["email"] is None
    assert {"value": "ask her", "valid": False, "chosen": False} in found["values"]


def test_of_two_rows_with_one_id_the_later_loads_and_the_earlier_is_kept_in_quarantine(hub, write):
    path = write("crm.csv", CRM + ANNABEL + CECILY.replace("Bristol", "Bath"))
    assert counts(hub.ingest(path, id="id")) == {"accepted": 3, "unchanged": 1, "quarantined": 1}
    assert raw(hub)["crm:3"]["city"] == "Bath"
    (row,) = hub.quarantine().iter_rows(named=True)
    assert row["line"] == 4
    assert "line 6" in row["reason"]
    assert hub.ingest(path).offset is None


def test_rows_without_ids_are_known_by_their_values(hub, write):
    rows = [line.split(",", 1)[1] for line in (HEADER, ANNABEL, BERTRAM, BERTRAM)]
    assert counts(hub.ingest(write("list.csv", "".join(rows)))) == {"accepted": 3}
    assert sorted(map(len, groups(hub))) == [1, 2]
    reordered = "".join([rows[0], rows[2], rows[1], rows[3]])
    assert hub.ingest(write("list.csv", reordered)).offset is None
    changed = write("list.csv", reordered.replace("Leeds", "York"))
    assert counts(hub.ingest(changed, snapshot=True)) == {"accepted": 1, "unchanged": 2, "deleted": 1}


def test_the_id_made_from_a_rows_values_never_changes(hub, write):
    from hashlib import sha256

    hub.ingest(write("list.csv", "name,city,note\nZoë Marsh,Leeds,\n"))
    assert list(ids(hub)) == ["list:" + sha256("4:city5:Leeds4:name9:Zoë Marsh".encode()).hexdigest()[:16]]


def test_another_id_column_needs_a_snapshot(loaded, write):
    path = write("crm.csv", CRM)
    with pytest.raises(ClewError, match="--snapshot"):
        loaded.ingest(path, id="email")
    assert counts(loaded.ingest(path, id="EMAIL", snapshot=True)) == {"accepted": 3, "deleted": 3}
    assert "crm:cecily@example.net" in ids(loaded)


def test_columns_with_awkward_names_come_back_as_they_were(hub, write):
    hub.ingest(write("odd.csv", "id,line,clue,^a.*$,*,deleted,:x\n7,a,b,c,d,e,f\n"), id="id")
    expected = {"id": "7", "line": "a", "clue": "b", "(^a.*$)": "c", "(*)": "d", "deleted": "e", ":x": "f"}
    assert raw(hub) == {"odd:7": expected}


def test_one_unreadable_file_stops_the_whole_load(hub, write):
    with pytest.raises(ClewError, match=r"cut\.json"):
        hub.ingest(write("crm.csv", CRM), write("cut.json", '[{"id": 1}, {"id'))
    assert not hub.folder.exists()


def test_a_dry_run_counts_and_changes_nothing(hub, write):
    report = hub.ingest(write("crm.csv", CRM), dry_run=True)
    assert counts(report) == {"accepted": 3}
    assert report.mappings["crm"].type == "Person"
    assert not hub.folder.exists()


@pytest.mark.parametrize("read", [pl.read_csv, pd.read_csv], ids=["polars", "pandas"])
def test_data_frames_go_in_and_come_out(hub, write, read):
    hub.ingest(read(write("crm.csv", CRM)), source="crm")
    hub.ingest(read(write("billing.csv", BILLING)), source="billing")
    people = hub.entities("person")
    assert sorted(people["familyName"]) == ["Halloran", "Lindqvist", "Okonkwo", "Vandermolen"]
    assert set(people["id"]) == set(hub.links()["entity"])


def test_a_file_with_only_a_header_makes_an_empty_source(hub, write):
    assert counts(hub.ingest(write("crm.csv", HEADER))) == {}
    assert hub.links().is_empty()
    assert counts(hub.ingest(write("crm.csv", CRM))) == {"accepted": 3}
    assert person(hub, "crm:1", "city") == {"city": "Leeds"}


def test_someone_elses_bad_row_does_not_keep_a_missing_record(loaded, write):
    stranger = "9,Zelda,Marchetti,1999-09-29,zelda@example.com,,2 Dock Way,Bristol,,one,too many\n"
    loaded.ingest(write("crm.csv", HEADER + ANNABEL + BERTRAM + stranger), snapshot=True)
    assert "crm:3" not in ids(loaded)
