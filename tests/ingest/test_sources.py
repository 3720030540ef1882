"""Which source a table belongs to, so that one system's rows never overwrite another's."""

import openpyxl
import pytest

from clew import ClewError
from tests.hubs import BILLING, CRM, counts, ids, raw

OTHERS = """\
id,first_name,last_name,birth_date,email,phone,street,city,postcode
1,Fenella,Abara,1955-05-19,fenella@example.com,+44 121 496 0505,9 Mill Row,Birmingham,B1 1AA
2,Gideon,Prakash,1999-09-29,gideon@example.com,+44 151 496 0606,2 Dock Way,Liverpool,L3 2BB
"""


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, text in sheets.items():
        sheet = book.create_sheet(name)
        for line in text.splitlines():
            sheet.append(line.split(","))
    book.save(path)
    return path


@pytest.mark.parametrize("text", [OTHERS, BILLING], ids=["same columns", "other columns"])
@pytest.mark.parametrize("folder", ["north", "south"], ids=["same path", "other path"])
def test_another_systems_export_is_refused_until_it_is_named(hub, write, text, folder):
    hub.ingest(write("north/export.csv", CRM))
    before = raw(hub)
    other = write(f"{folder}/export.csv", text)
    with pytest.raises(ClewError, match="--source"):
        hub.ingest(other)
    assert raw(hub) == before
    hub.ingest(other, source="south")
    assert len(raw(hub)) == 5


def test_two_exports_in_one_command_are_refused(hub, write):
    with pytest.raises(ClewError, match="--source"):
        hub.ingest(write("north/export.csv", CRM), write("south/export.csv", OTHERS))


def test_two_systems_files_in_one_folder_are_refused_too(hub, write):
    with pytest.raises(ClewError, match="--source"):
        hub.ingest(write("export.north.csv", CRM), write("export.south.csv", OTHERS))


@pytest.mark.parametrize("snapshot", [False, True])
def test_a_file_from_another_folder_with_other_ids_is_refused(hub, write, snapshot):
    hub.ingest(write("north/export.csv", CRM))
    other = write("south/export.csv", OTHERS.replace("\n1,", "\n8,").replace("\n2,", "\n9,"))
    with pytest.raises(ClewError, match="none of its records"):
        hub.ingest(other, snapshot=snapshot)


def test_a_newer_export_from_another_folder_updates_its_source(hub, write):
    hub.ingest(write("january/crm.csv", CRM))
    report = hub.ingest(write("february/crm.2.csv", CRM.replace("Leeds", "York")))
    assert counts(report) == {"accepted": 1, "unchanged": 2}


def test_a_named_source_takes_whatever_it_is_given(hub, write):
    hub.ingest(write("crm.csv", CRM))
    hub.ingest(write("other.csv", OTHERS), source="crm")
    assert raw(hub)["crm:1"]["first_name"] == "Fenella"


def test_the_parts_of_one_export_make_one_snapshot(hub, write):
    header, *rows = CRM.splitlines(keepends=True)
    hub.ingest(write("crm.csv", CRM))
    parts = write("crm.1.csv", header + rows[0]), write("crm.2.csv", header + rows[2])
    assert counts(hub.ingest(*parts, snapshot=True)) == {"unchanged": 2, "deleted": 1}
    assert sorted(ids(hub)) == ["crm:1", "crm:3"]


@pytest.mark.parametrize(("source", "book"), [(None, "book"), ("erp", "erp")])
def test_each_sheet_is_a_source_of_its_own(hub, tmp_path, source, book):
    hub.ingest(workbook(tmp_path / "book.xlsx", North=CRM, South=OTHERS), source=source)
    assert raw(hub)[f"{book}.North:1"]["first_name"] == "Annabel"
    assert raw(hub)[f"{book}.South:1"]["first_name"] == "Fenella"


def test_a_sheet_keeps_its_source_as_the_workbook_gains_and_loses_sheets(hub, tmp_path):
    path = tmp_path / "book.xlsx"
    hub.ingest(workbook(path, North=CRM))
    assert counts(hub.ingest(workbook(path, South=OTHERS, North=CRM))) == {"accepted": 2, "unchanged": 3}
    assert counts(hub.ingest(workbook(path, South=OTHERS))) == {"unchanged": 2}
    assert [source.name for source in hub.status().sources] == ["book", "book.South"]


@pytest.mark.parametrize("name", ["", "a:b", " crm", "a\nb", "x" * 121])
def test_a_name_that_could_not_be_used_later_is_refused(hub, write, name):
    with pytest.raises(ClewError, match="cannot name a source"):
        hub.ingest(write("crm.csv", CRM), source=name)


def test_a_sources_name_cannot_lead_its_mapping_out_of_the_hub(hub, write):
    hub.ingest(write("crm.csv", CRM), source="../../crm")
    assert [path.name for path in (hub.folder / "mappings").iterdir()] == ["..%2F..%2Fcrm.yaml"]
