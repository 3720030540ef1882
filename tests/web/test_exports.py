"""Whole result sets over HTTP."""

import csv
import io
import json

import polars as pl
import pyarrow.ipc
import pytest

from clew.service import export_files
from tests.web.serving import failure, load


@pytest.fixture(scope="module", autouse=True)
def _people(hub):
    load(hub, "Ann", "Okafor", "shop", city="York", note="=1+cmd|x")


@pytest.mark.parametrize("name", ["csv", "jsonl"])
def test_a_text_format_is_what_the_exported_file_holds(client, hub, tmp_path, name):
    hub.export_entities(tmp_path / f"people.{name}", "Person")
    response = client.get("/entities", params={"type": "Person", "format": name, "atLeast": hub.offset()})
    assert response.content == (tmp_path / f"people.{name}").read_bytes()
    assert response.headers["transfer-encoding"] == "chunked"
    assert response.headers["clew-offset"] == str(hub.offset())


def test_a_filter_and_a_purpose_narrow_the_rows(server, client, hub):
    where = {"city": {"eq": "York"}}
    for response in (
        client.get("/entities", params={"type": "Person", "where": json.dumps(where)}),
        client.post("/entities", json={"type": "Person", "where": where}),
    ):
        assert [json.loads(line)["name"] for line in response.iter_lines()] == ["Ann Okafor"]
    with server.client(hub.tokens.create("news", "reader", "marketing")) as reader:
        rows = reader.get("/entities", params={"type": "Person"}).text
        assert (rows.count("\n"), "Okafor" in rows) == (2, False)
        assert "\n" not in reader.post("/entities", json={"type": "Person", "where": where}).text


def test_a_formula_stays_text_in_csv(client):
    rows = csv.DictReader(io.StringIO(client.get("/entities", headers={"Accept": "text/csv"}).text))
    assert "'=1+cmd|x" in [cell for row in rows for cell in row.values()]


def test_arrow_has_the_frames_rows_and_types(client, hub):
    response = client.post("/entities", json={"type": "Person", "format": "arrow"})
    assert pl.from_arrow(pyarrow.ipc.open_stream(response.content).read_all()).equals(hub.entities("Person"))


@pytest.mark.parametrize("rows", [0, 1, 1000])
def test_chunks_are_small_and_add_up_to_the_frame(monkeypatch, rows):
    monkeypatch.setattr(export_files, "_PIECE_BYTES", 1000)
    frame = pl.DataFrame({"n": range(1000)}).with_columns(text=pl.format("row {}", "n")).head(rows)
    readers = {
        "csv": pl.read_csv,
        "arrow": pl.read_ipc_stream,
        "jsonl": lambda b: pl.read_ndjson(b, schema=frame.schema),
    }
    for name, read in readers.items():
        chunks = list(export_files.ENCODERS[name]([frame]))
        assert max(map(len, chunks)) < 3000
        whole = read(b"".join(chunks))
        assert (whole.columns, whole.rows()) == (frame.columns, frame.rows())


@pytest.mark.parametrize(
    "given",
    [
        {"type": "Martian"},
        {"type": 1},
        {"wher": {}},
        {"where": []},
        {"type": "Person", "where": {"nothing": {"eq": "a"}}},
        {"format": "xlsx"},
        {"format": ["csv"]},
        {"atLeast": -1},
        {"atLeast": True},
        {"atLeast": 10**6},
    ],
)
def test_a_bad_request_is_refused_before_any_row(client, given):
    in_url = {name: value if isinstance(value, str) else json.dumps(value) for name, value in given.items()}
    for response in (client.post("/entities", json=given), client.get("/entities", params=in_url)):
        assert failure(response) in ((400, "BAD_REQUEST"), (404, "NOT_FOUND"))
