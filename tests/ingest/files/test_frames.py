import io
from datetime import UTC, date, datetime, time
from decimal import Decimal
from uuid import UUID

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from clew.ingest.files import read_frame
from clew.model.errors import InputError
from tests.ingest.files.reading import drain

TYPED = {
    "text": (pa.array([" 0033", None]), " 0033"),
    "whole": (pa.array([17.0, float("nan")]), "17"),
    "large": (pa.array([2**63 - 1, None]), "9223372036854775807"),
    "single": (pa.array([0.1, None], pa.float32()), "0.1"),
    "money": (pa.array([Decimal("1.10"), None]), "1.10"),
    "flag": (pa.array([False, None]), "false"),
    "day": (pa.array([date(1980, 1, 2), None]), "1980-01-02"),
    "moment": (pa.array([datetime(2020, 1, 2, 3, 4, tzinfo=UTC), None]), "2020-01-02T03:04:00+00:00"),
    "clock": (pa.array([time(9, 30), None]), "09:30:00"),
    "bytes": (pa.array([b"\xff\x00", None]), "ff00"),
    "uuid": (pa.array([UUID(int=1).bytes, None], pa.uuid()), str(UUID(int=1))),
    "category": (pa.array(["a", None]).dictionary_encode(), "a"),
}


def parquet(table):
    content = io.BytesIO()
    pq.write_table(table, content)
    return content.getvalue()


@pytest.fixture(params=["parquet", "frame"])
def read_arrow(request, read):
    if request.param == "frame":
        return lambda table: drain(read_frame(table))
    return lambda table: read(parquet(table), "a.parquet")


def test_typed_columns_become_text_and_nulls_stay_null(read_arrow):
    table = read_arrow(pa.table({name: column for name, (column, _) in TYPED.items()}))
    assert table.rows == [{name: text for name, (_, text) in TYPED.items()}, {}]
    assert table.lines == [1, 2]


def test_nested_columns_are_named_as_in_json(read_arrow):
    columns = {
        "home": [{"city": "Leeds", "^a$": 1}, None, None],
        "phones": [[{"number": 1, "hours": ["am", "pm"]}, {"number": 2}], [], None],
        "extra": pa.array([[("k", "v")], None, []], pa.map_(pa.string(), pa.string())),
        "at": pa.array([[1.5, 2], [3, 4], [5, 6]], pa.list_(pa.float64(), 2)),
    }
    assert read_arrow(pa.table(columns)).rows == [
        {
            "home.city": "Leeds",
            "home.^a$": "1",
            "phones[].number": '["1","2"]',
            "phones[].hours[]": '["am","pm",null]',
            "extra[].key": '["k"]',
            "extra[].value": '["v"]',
            "at[]": '["1.5","2"]',
        },
        {"at[]": '["3","4"]'},
        {"at[]": '["5","6"]'},
    ]


def test_repeated_and_pattern_names_lose_no_column(read_arrow):
    table = read_arrow(pa.table([[1], [2], [3], [4.5]], names=["a", "a", "A", "^a$"]))
    assert table.rows == [{"a": "1", "a_2": "2", "A_3": "3", "(^a$)": "4.5"}]


def test_a_table_without_rows_keeps_its_columns(read_arrow):
    table = read_arrow(pa.table({"id": pa.array([], pa.int64())}))
    assert (table.columns, table.batches) == (["id"], 1)


def test_a_long_frame_comes_in_numbered_batches():
    table = drain(read_frame(pl.LazyFrame({"id": range(100_001)})))
    assert (table.batches, table.rows[-1], table.lines[-1]) == (2, {"id": "100000"}, 100_001)


def test_pandas_gaps_mixed_objects_and_named_index():
    frame = pd.DataFrame(
        {
            "zip": [1234, None],
            "born": pd.to_datetime(["1980-01-02", None]),
            "mixed": ["a", 7],
            "nested": [{"tags": ["x"]}, float("nan")],
            3: ["Ann", None],
        },
        index=pd.Index(["p", "q"], name="id"),
    )
    assert drain(read_frame(frame)).rows == [
        {"id": "p", "zip": "1234", "born": "1980-01-02", "mixed": "a", "nested.tags[]": '["x"]', "3": "Ann"},
        {"id": "q", "mixed": "7"},
    ]


def test_pandas_objects_keep_their_own_time_zones():
    moments = ["2020-01-01T09:00:00+02:00", "2020-01-01T09:00:00"]
    frame = pd.DataFrame(
        {"at": [pd.Timestamp(moment) for moment in moments], "kind": pd.Categorical(["a", 1])}
    )
    assert drain(read_frame(frame)).cells == [[moments[0], "a"], [moments[1], "1"]]


@pytest.mark.parametrize("thing", [42, "people.csv", pl.Series([1]), pl.DataFrame()])
def test_what_is_not_a_frame_with_columns_is_refused(thing):
    with pytest.raises(InputError, match="data frame"):
        read_frame(thing)
