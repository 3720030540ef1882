import json
from datetime import UTC, date, datetime

import openpyxl
import polars as pl
import pytest

from clew.model.vocabulary import Property, Vocabulary
from clew.service.export_files import write_frames
from clew.service.typed_columns import typed

at = datetime.fromisoformat


def entities(**columns):
    """Takes each property's value type and texts."""
    declared = {name: Property(type=kind) for name, (kind, _) in columns.items()}
    frame = pl.DataFrame({name: texts for name, (_, texts) in columns.items()}).with_columns(
        type=pl.lit("Thing")
    )
    return frame, typed(frame, Vocabulary.core().with_properties({"Thing": declared}))


@pytest.mark.parametrize(
    ("kind", "texts", "values"),
    [
        ("number", ["7", None, "-12"], [7, None, -12]),
        ("number", ["12.5", "80"], [12.5, 80.0]),
        ("birth_date", ["1850-01-02", None], [date(1850, 1, 2), None]),
        ("timestamp", ["2024-01-31T00:00:00"], [at("2024-01-31")]),
        ("timestamp", ["2024-01-31T09:30:00.250Z"], [datetime(2024, 1, 31, 9, 30, 0, 250_000, UTC)]),
    ],
)
def test_numbers_and_dates_get_their_types(kind, texts, values):
    column = entities(fact=(kind, texts))[1]["fact"].to_list()
    assert (column, list(map(type, column))) == (values, list(map(type, values)))


@pytest.mark.parametrize(
    ("kind", "texts"),
    [
        ("code", ["0033", "12"]),
        ("code", ["12"]),
        ("number", ["1", "1234567890123456"]),
        ("number", ["0.1234567890123456789"]),
        ("date", ["1980-01-02", "1980-01"]),
        ("date", ["1980"]),
        ("timestamp", ["2024-01-31T09:30:00Z", "2024-01-31T09:30:00"]),
        ("timestamp", ["2024-01-31", "2024-01-31T09:30:00"]),
    ],
)
def test_a_column_stays_text_if_any_value_would_change(kind, texts):
    assert entities(fact=(kind, texts))[1]["fact"].to_list() == texts


def test_a_property_that_is_a_code_for_one_type_stays_text():
    added = {"Thing": {"size": Property(type="number")}, "Place": {"size": Property(type="code")}}
    frame = pl.DataFrame({"type": ["Thing", "Place"], "size": ["1", "2"]})
    assert typed(frame, Vocabulary.core().with_properties(added))["size"].to_list() == ["1", "2"]


def test_each_format_holds_the_types_that_it_can(tmp_path):
    texts, frame = entities(
        price=("number", ["12.5", "-80"]),
        born=("date", ["1980-01-02", "1850-01-02"]),
        seen=("timestamp", ["2024-01-31T09:30:00", "2024-01-31T09:30:00.250"]),
        sent=("timestamp", ["2024-01-31T09:30:00Z", None]),
    )
    for extension in ("csv", "parquet", "jsonl", "xlsx"):
        write_frames([frame], tmp_path / f"a.{extension}")
    assert (tmp_path / "a.csv").read_text() == texts.write_csv()
    assert pl.read_parquet(tmp_path / "a.parquet").equals(frame)
    first = json.loads((tmp_path / "a.jsonl").read_text().splitlines()[0])
    assert first == texts.row(0, named=True) | {"price": 12.5}
    assert list(openpyxl.load_workbook(tmp_path / "a.xlsx").active.values)[1:] == [
        (12.5, at("1980-01-02"), at("2024-01-31T09:30"), "2024-01-31T09:30:00Z", "Thing"),
        (-80, "1850-01-02", "2024-01-31T09:30:00.250", None, "Thing"),
    ]


def test_a_hub_gives_its_entities_typed(hub, write):
    hub.ingest(write("crm.csv", "id,name,dob,balance,branch code\n1,Ann Lee,1980-03-14,12.50,0033\n"))
    assert hub.entities().select("birthDate", "balance", "branchCode").rows() == [
        (date(1980, 3, 14), 12.5, "0033")
    ]
