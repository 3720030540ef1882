import gzip
import io
import random
import zipfile

import openpyxl
import polars as pl
import pytest

from clew.model.errors import InputError
from tests.ingest.files.reading import read_all

TEXT = "id,name\n1,José “Zoë” Müller\n"
ROWS = [{"id": "1", "name": "José “Zoë” Müller"}]


def sample(extension):
    content = io.BytesIO()
    frame = pl.DataFrame(ROWS)
    writers = {
        "csv": frame.write_csv,
        "json": frame.write_json,
        "jsonl": frame.write_ndjson,
        "parquet": frame.write_parquet,
        "xlsx": frame.write_excel,
    }
    writers[extension](content)
    return content.getvalue()


@pytest.mark.parametrize("extension", ["csv", "json", "jsonl", "parquet", "xlsx"])
def test_every_format_reads_plain_gzipped_or_as_txt(read, extension):
    content = sample(extension)
    assert read(content, f"a.{extension.upper()}").rows == ROWS
    assert read(gzip.compress(content), f"a.{extension}.GZ").rows == ROWS
    assert read(content, "a.txt").rows == ROWS


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
def test_encodings_give_the_same_text(read, encoding):
    assert read(TEXT.encode(encoding)).rows == ROWS


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("rows_before", [0, 50_000])
def test_a_lone_accent_decides_the_encoding(read, encoding, rows_before):
    assert read(("name\n" + "Ann Lee\n" * rows_before + "é\n").encode(encoding)).rows[-1] == {"name": "é"}


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", b"", "is empty"),
        ("a.csv", b"\xef\xbb\xbf", "is empty"),
        ("a.csv", b" \n,,\n", "is empty"),
        ("a.json", b"[]", "is empty"),
        ("a.jsonl", b"\n", "is empty"),
        ("a.csv", random.Random(1).randbytes(5_000), "binary data"),
        ("a.csv", bytes(5_000), "binary data"),
        ("a.csv", TEXT.encode("utf-16")[:-1], "cut off"),
        ("a.csv.gz", gzip.compress(TEXT.encode())[:-5], "gzip data is truncated"),
        ("a.xlsx", sample("xlsx")[:-100], "truncated or damaged workbook"),
        ("a.xlsx", b"id,name\n", "not really a .xlsx"),
        ("a.xlsx", b"\xd0\xcf\x11\xe0" + "EncryptedPackage".encode("utf-16-le"), "is encrypted"),
        ("a.xls", b"<html><table>", "HTML"),
        ("a.parquet", sample("parquet")[:-10], "Parquet data is truncated"),
        ("a.pdf", b"%PDF-1.7", "not a supported format"),
        ("a.csv", ",".join(["a"] * 2_001).encode(), "more than 2,000 columns"),
        ("a.csv", b"x" * 10_001, "more than 10,000 characters"),
        ("a.csv", b"id,note\n1," + b"x" * 10_000_001, "line 2 has a cell of more than 10 MB"),
        ("a.json", b'{"a":' * 40 + b"1" + b"}" * 40, "nested more than 32"),
        ("a.jsonl", b'{"a":' + b"[" * 100_000 + b"\n", "nested more than 32"),
        ("a.csv.gz", gzip.compress(b"a" * 10**7) * 100, "more than 200 times"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_file_is_refused_with_its_name_and_the_cause(read, name, content, cause):
    with pytest.raises(InputError, match=rf"^Cannot read .*{name}: .*{cause}"):
        read(content, name)


def test_only_a_guessed_encoding_gets_a_note(read):
    assert "Windows-1252" in read(TEXT.encode("cp1252")).notes[0]
    assert read("id,name\n1,Ann\n").notes == read(TEXT).notes == ()


def test_a_missing_file_or_a_directory_is_refused(tmp_path):
    with pytest.raises(InputError, match="no such file"):
        read_all(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="is a directory"):
        read_all(tmp_path)


def test_a_workbook_that_unpacks_too_far_is_refused(read):
    content = io.BytesIO(sample("xlsx"))
    with zipfile.ZipFile(content, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("padding", bytes(101_000_000))
    with pytest.raises(InputError, match="more than 200 times"):
        read(content.getvalue(), "a.xlsx")


def test_a_sheet_that_spans_too_many_cells_is_refused(read):
    content, workbook = io.BytesIO(), openpyxl.Workbook()
    workbook.active["A1"] = workbook.active["XFD1048576"] = "x"
    workbook.save(content)
    with pytest.raises(InputError, match="100 million cells"):
        read(content.getvalue(), "a.xlsx")


@pytest.mark.parametrize("extension", ["csv", "json", "jsonl", "parquet", "xlsx"])
def test_damage_gives_rows_or_an_input_error_and_never_a_crash(tmp_path, extension):
    chance, original, path = random.Random(extension), sample(extension), tmp_path / f"a.{extension}"
    refusals = []
    for _ in range(60):
        content = bytearray(original)
        for _ in range(chance.randint(1, 3)):
            content[chance.randrange(len(content))] = chance.choice(b'\x00\xff\n\r",:[]{}\\')
        path.write_bytes(content)
        try:
            read_all(path)
        except InputError as error:
            refusals.append(str(error))
    assert all(str(path) in refusal and "Müller" not in refusal for refusal in refusals)
