import zipfile
from datetime import date, datetime, time, timedelta

import openpyxl
import pytest

from tests.ingest.files.reading import read_all


@pytest.fixture
def workbook():
    return openpyxl.Workbook()


@pytest.fixture
def tables(tmp_path, workbook):
    def tables():
        workbook.save(tmp_path / "a.xlsx")
        return read_all(tmp_path / "a.xlsx")

    return tables


def test_every_sheet_that_holds_anything_is_a_table(workbook, tables):
    for name, rows in {"People": [["id"], [1]], "Firms": [["id"], [2]], "Later": [["id", "name"]]}.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    assert [(table.sheet, table.columns, table.cells) for table in tables()] == [
        ("People", ["id"], [["1"]]),
        ("Firms", ["id"], [["2"]]),
        ("Later", ["id", "name"], []),
    ]


def test_typed_cells_become_plain_text(workbook, tables):
    expected = [
        ("0033", "0033"),
        (" x ", " x "),
        (447700900123.0, "447700900123"),
        (1e20, "100000000000000000000"),
        (-0.25, "-0.25"),
        (True, "true"),
        ("#DIV/0!", "#DIV/0!"),
        (date(1980, 1, 2), "1980-01-02"),
        (datetime.fromisoformat("1980-01-02T03:04:05"), "1980-01-02T03:04:05"),
        (time(9, 30), "09:30:00"),
        (timedelta(hours=26, minutes=30), "P1DT2H30M"),
        (None, ""),
    ]
    workbook.active.append(["id", "value"])
    for value, _ in expected:
        workbook.active.append([1, value])
    assert [row["value"] for row in tables()[0].rows] == [text for _, text in expected]


def test_zeros_that_a_format_shows_are_kept(workbook, tables):
    sheet = workbook.active
    sheet["C2"] = "code"
    cells = [(1234, "00000"), (1234567, r"000\-00\-0000"), (123456, "000"), (1.5, "000"), (7, "0.00")]
    for row, (value, number_format) in enumerate(cells, 3):
        sheet.cell(row, 3, value).number_format = number_format
    assert tables()[0].cells == [["01234"], ["001-23-4567"], ["123456"], ["1.5"], ["7"]]


def test_values_load_with_a_note_when_the_formats_are_unreadable(workbook, tmp_path):
    workbook.active["A1"] = "code"
    workbook.active.cell(2, 1, 1234).number_format = "00000"
    workbook.save(tmp_path / "a.xlsx")
    with zipfile.ZipFile(tmp_path / "a.xlsx") as sound, zipfile.ZipFile(tmp_path / "b.xlsx", "w") as odd:
        for name in sound.namelist():
            odd.writestr(name, sound.read(name).replace(b"gray125", b"unheard-of"))
    (table,) = read_all(tmp_path / "b.xlsx")
    assert table.cells == [["1234"]]
    assert "number formats" in table.notes[0]


def test_a_table_is_found_under_a_title_and_keeps_its_row_numbers(workbook, tables):
    sheet = workbook.active
    for row in [[], [None, "Customers"], [], [None, None, "name", "city"], [None, None, "Ann", "Leeds"], []]:
        sheet.append(row)
    sheet.append([None, None, "Bob", "York"])
    (table,) = tables()
    assert (table.columns, table.lines) == (["name", "city"], [5, 7])


def test_rows_past_the_first_few_hundred_are_read(workbook, tables):
    for row in [["id"], *([number] for number in range(500))]:
        workbook.active.append(row)
    assert tables()[0].cells == [[str(number)] for number in range(500)]


def test_an_opendocument_sheet_is_read(tmp_path):
    rows = "".join(
        f'<table:table-row><table:table-cell office:value-type="string"><text:p>{text}</text:p>'
        "</table:table-cell></table:table-row>"
        for text in ["name", "Ann"]
    )
    with zipfile.ZipFile(tmp_path / "a.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="People">{rows}</table:table>')
    assert [(table.sheet, table.rows) for table in read_all(tmp_path / "a.ods")] == [
        ("People", [{"name": "Ann"}])
    ]


def test_a_sheet_that_explains_the_others_is_passed_over_with_a_note(workbook, tables):
    sheets = {"Read me": [["Customer export"], ["Do not edit."]], "Notes": [["id", "note"], [1, "Rang"]]}
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    (table,) = tables()
    assert (table.sheet, table.cells) == ("Notes", [["1", "Rang"]])
    assert table.notes == ("Passed over the sheet 'Read me', which holds notes and no table.",)


def test_the_only_sheet_is_read_whatever_its_name(workbook, tables):
    workbook.active.title = "Info"
    for row in (["name"], ["Ann"]):
        workbook.active.append(row)
    assert [table.cells for table in tables()] == [[["Ann"]]]
