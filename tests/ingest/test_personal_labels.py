"""Data that stands where a label should is kept, and reaches no file or message in plaintext."""

import json
import re

import openpyxl
import polars as pl
import pytest

MARKER = re.compile(rb"(?i)quillon|ann.?lee")
EMAILS = ["ann@quillon.example", "bo@quillon.example"]
USERS = [f"quillon{letter}" for letter in "abcdefghijkl"]

TEXTS = {
    "known.csv": "Ann Lee,Leeds\nBo Chan,York\nCy Moss,Hull\n",
    "unknown.csv": "Zed Quillon,Ulverby\nYara Obuya,Tarn\n",
    "lone.csv": "Quillon\nObuya\nVantongeren\n",
    "sparse.csv": "Zed Quillon,,\nBo Chan,York,UK\nCy Moss,Hull,UK\n",
    "gap.csv": "Ann Lee,no phone\nBo Chan,0113 496 0000\nCy Moss,0113 496 0001\n",
    "title.csv": "Statement for,Ann Lee\nitem,shade\nNail,red\n",
    "pivot.csv": "product,Ann Lee,Zed Quillon\nNail,3,4\nBolt,5,6\n",
    "rota.csv": "shift,Anna Quillon,Peter Obuya\nearly,3,4\nlate,5,6\n",
    "mailed.csv": f"product,{','.join(EMAILS)}\nNail,3,4\nBolt,5,6\n",
}
DOCUMENTS = {
    "scalars": dict.fromkeys(EMAILS, "gold"),
    "lists": {email: [{"sku": "a"}, {"sku": "b"}] for email in EMAILS},
    "wrapped": {"orders": {email: [{"sku": "a"}] for email in EMAILS}},
    "names": {"Ann Lee": {"city": "Leeds"}, "Zed Quillon": {"city": "York"}},
    "users": {user: {"city": "Leeds"} for user in USERS[:2]},
    "columns": {"city": {"Ann Lee": "Leeds", "Zed Quillon": "York"}, "age": {"Ann Lee": 1, "Zed Quillon": 2}},
    "nested": [{"id": 1, "contacts": {EMAILS[0]: {"kind": "work"}}}],
    "friends": [{"id": number, "friends": {user: True}} for number, user in enumerate(USERS)],
    "many": [{"id": number, "seen": {f"p{number}@quillon.example": 1}} for number in range(2_500)],
    "lines": [{email: {"city": "Leeds"}} for email in EMAILS],
}


def assert_kept_and_hidden(hub, report):
    assert MARKER.search((hub.records().write_ndjson() + hub.quarantine().write_ndjson()).encode())
    said = [
        *report.mappings,
        *(text for table in report.tables for text in table.notes),
        *hub.quarantine()["reason"],
    ]
    assert not MARKER.search(" ".join(said).encode())
    files = [path for path in hub.folder.rglob("*") if path.is_file()]
    assert any(path.suffix == ".yaml" for path in files)
    assert [path.name for path in files if MARKER.search(path.name.encode() + path.read_bytes())] == []


@pytest.mark.parametrize("name", TEXTS)
def test_people_in_the_first_row(hub, write, name):
    assert_kept_and_hidden(hub, hub.ingest(write(name, TEXTS[name]), wait="entities"))


@pytest.mark.parametrize("name", DOCUMENTS)
def test_people_as_json_keys(hub, write, name):
    path = write(f"{name}.json", json.dumps(DOCUMENTS[name]))
    assert_kept_and_hidden(hub, hub.ingest(path, wait="entities"))


@pytest.mark.parametrize("columns", [{"id": [1], "Ann Lee": [2]}, {"id": [1], "seen": [{EMAILS[0]: 2}]}])
def test_people_as_the_columns_of_a_frame(hub, columns):
    assert_kept_and_hidden(hub, hub.ingest(pl.DataFrame(columns), source="frame", wait="entities"))


def test_people_as_sheet_names(hub, tmp_path):
    workbook = openpyxl.Workbook()
    for name in ("Ann Lee", "Zed Quillon"):
        sheet = workbook.create_sheet(name)
        sheet.append(["id", "hours"])
        sheet.append([1, 8])
    workbook.save(tmp_path / "hours.xlsx")
    assert_kept_and_hidden(hub, hub.ingest(tmp_path / "hours.xlsx", wait="entities"))
    assert sorted(hub.records()["values"].struct["sheet"]) == ["Ann Lee", "Zed Quillon"]
    assert hub.ingest(tmp_path / "hours.xlsx", wait="entities").counts.unchanged == 2
