import csv
import errno

import openpyxl
import polars as pl
import pytest

from clew.model.errors import InputError, StorageError
from clew.service.export_files import check_export_path, write_frames

FRAME = pl.DataFrame({"id": ["0033", "é\n,"], "score": [-1.5, None], "tags": [["a", "b"], []]})
FORMULAS = ["=1+1", "+SUM(A1)", "-2+3+cmd|' /C calc'!A0", "@A1", "\t=1", " =1", "＝1", "+1; =A1", "-1+1"]
HARMLESS = [
    "+44 20 7946 0000",
    "+1 (312) 555-0100",
    "+1 312 555 0100 x12",
    "-12.5",
    "-$5.00",
    "-12,00 €",
    "-1e-5",
    "+441; +442",
    "a=b",
]


def csv_rows(path, separator=","):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file, delimiter=separator))


@pytest.mark.parametrize(("name", "separator"), [("a.csv", ","), ("a.TSV", "\t")])
def test_delimited_files_have_one_header_and_joined_lists(tmp_path, name, separator):
    assert write_frames([FRAME.clear(), FRAME, FRAME], tmp_path / name) == 4
    rows = [["0033", "-1.5", "a; b"], ["é\n,", "", ""]]
    assert csv_rows(tmp_path / name, separator) == [FRAME.columns, *rows, *rows]


@pytest.mark.parametrize(("name", "read"), [("a.parquet", pl.read_parquet), ("a.jsonl", pl.read_ndjson)])
def test_typed_files_come_back_unchanged(tmp_path, name, read):
    frame = FRAME.with_columns(formula=pl.lit("=1+1"))
    assert write_frames(iter([frame, frame]), tmp_path / name) == 4
    assert read(tmp_path / name).to_dicts() == frame.to_dicts() * 2


def test_csv_cells_and_headers_cannot_run_but_numbers_stay_intact(tmp_path):
    values = FORMULAS + HARMLESS
    write_frames([pl.DataFrame({"=name": values, "*": [[value] for value in values]})], tmp_path / "a.csv")
    expected = [f"'{formula}" for formula in FORMULAS] + HARMLESS
    assert csv_rows(tmp_path / "a.csv") == [["'=name", "*"], *([value, value] for value in expected)]


def test_xlsx_text_stays_text(tmp_path):
    values = [*FORMULAS, *HARMLESS, "0033", "{=A1}", "https://example.com", "<r>a & b</r>"]
    write_frames([pl.DataFrame({"=name": values})], tmp_path / "a.xlsx")
    cells = [(cell.value, cell.data_type) for (cell,) in openpyxl.load_workbook(tmp_path / "a.xlsx").active]
    assert cells == [(value, "s") for value in ["=name", *values]]


def test_xlsx_takes_headers_that_look_like_patterns(tmp_path):
    write_frames([pl.DataFrame({"^a$": ["x"], "*": ["y"]})], tmp_path / "a.xlsx")
    assert list(openpyxl.load_workbook(tmp_path / "a.xlsx").active.values) == [("^a$", "*"), ("x", "y")]


def test_xlsx_numbers_are_numbers_unless_they_would_lose_digits(tmp_path):
    write_frames([FRAME.with_columns(count=pl.Series([7, 10**17 + 1]))], tmp_path / "a.xlsx")
    assert list(openpyxl.load_workbook(tmp_path / "a.xlsx").active.values)[1:] == [
        ("0033", -1.5, "a; b", 7),
        ("é\n,", None, None, "100000000000000001"),
    ]


@pytest.mark.parametrize(
    ("frame", "limit"),
    [
        (pl.DataFrame({"id": range(1_048_576)}), "1,048,575 rows"),
        (pl.DataFrame({"a": ["x" * 32_768]}), "32,767"),
    ],
)
def test_xlsx_refuses_what_it_cannot_hold(tmp_path, frame, limit):
    with pytest.raises(InputError, match=limit):
        write_frames([frame], tmp_path / "a.xlsx")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("name", ["a.csv", "a.parquet", "a.jsonl", "a.xlsx"])
def test_a_failure_leaves_the_old_file_and_nothing_else(tmp_path, name):
    def failing():
        yield FRAME
        raise OSError(errno.ENOSPC, "No space left on device")

    (tmp_path / name).write_text("old")
    with pytest.raises(StorageError, match="No space left"):
        write_frames(failing(), tmp_path / name)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_path_that_cannot_be_written_is_refused_early(tmp_path):
    (tmp_path / "folder.csv").mkdir()
    for name, cause in {
        "a.pdf": "must end in",
        "no/a.csv": "does not exist",
        "folder.csv": "is a folder",
    }.items():
        with pytest.raises(InputError, match=cause):
            check_export_path(tmp_path / name)
