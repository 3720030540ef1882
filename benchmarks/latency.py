"""How long one record takes in a full hub: to match, and to load until a query shows it."""

import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from benchmarks.datasets import Dataset, own_people
from benchmarks.processes import clew, isolated, run
from benchmarks.tables import Table
from clew import Hub

SOURCE = "crm"
WARM_UP = 5
_MATCH = """query ($record: RawRecord!) {
    match(type: "Person", record: $record) { probability entity { id } }
}"""
_ENTITY = """query ($source: String!, $id: String!) {
    entity(source: $source, sourceId: $id) { records { id } }
}"""
_PROPERTIES = {
    "first_name": "givenName",
    "last_name": "familyName",
    "birth_date": "birthDate",
    "email": "email",
    "phone": "phone",
    "street": "street",
    "city": "city",
    "postcode": "postcode",
}


@dataclass(frozen=True)
class Trial:
    seconds: float
    matched: bool


def time_records(data: Dataset, samples: int, runs: int, seed: int) -> Table:
    """`seed` is the one that made the data. Each record is tried once, so no answer comes from a cache."""
    each = WARM_UP + samples
    with tempfile.TemporaryDirectory() as scratch:
        hub = Path(scratch, "hub")
        run(clew("ingest", "--hub", hub, *data.sources))
        count = 2 * each + runs
        others = own_people(Path(scratch, "others"), 3 * count, seed + 1)
        rows = _newcomers(data, others, count, seed)
        matches = isolated(_trials, hub, _match, rows[:each])
        loads = isolated(_trials, hub, _load, rows[each : 2 * each])
        commands = [_command(hub, row) for row in rows[2 * each :].iter_slices(1)]
    return Table(
        "One record against a full hub",
        ["Operation", "Samples", "Median ms", "p95 ms", "Warm-up ms", "Matched"],
        [
            _warm_row("`match` query", matches),
            _warm_row("`Hub.ingest`, until a query shows it", loads),
            ["`clew ingest`, a whole process", *_spread(commands), "", ""],
        ],
        f"A third of the records are of people whom the hub has. Each warm-up is the first {WARM_UP} records "
        "in a new process, together, and is left out of the other columns.",
    )


def _newcomers(data: Dataset, others: Dataset, count: int, seed: int) -> pl.DataFrame:
    """Rows with new ids. Every third is someone whom the hub has, now with another email address."""
    held, strangers = (pl.read_csv(d.folder / f"{SOURCE}.csv", infer_schema=False) for d in (data, others))
    truth = pl.read_csv(others.folder / "truth.csv", infer_schema=False).filter(source=SOURCE)
    once_each = truth.unique("cluster", keep="first")
    # From the end, because one person near the start is the same under every seed.
    strangers = strangers.join(once_each, on="id", how="semi", maintain_order="left").tail(count)
    returning = held.sample(count, with_replacement=True, seed=seed).with_columns(strangers["email"])
    third = pl.Series(np.arange(count) % 3 == 0)
    rows = pl.DataFrame([returning[name].zip_with(third, strangers[name]) for name in held.columns])
    return rows.with_columns(id=(pl.int_range(count) + held["id"].cast(pl.Int64).max() + 1).cast(pl.String))


def _trials(folder: Path, operation: Callable[[Hub, pl.DataFrame], bool], rows: pl.DataFrame) -> list[Trial]:
    trials = []
    with Hub(folder) as hub:
        for row in rows.iter_slices(1):
            start = time.perf_counter()
            matched = operation(hub, row)
            trials.append(Trial(time.perf_counter() - start, matched))
    return trials


def _match(hub: Hub, row: pl.DataFrame) -> bool:
    record = {name: row[column].item() for column, name in _PROPERTIES.items()}
    return any(found["probability"] > 0.5 for found in _ask(hub, _MATCH, record=record)["match"])


def _load(hub: Hub, row: pl.DataFrame) -> bool:
    hub.ingest(row, source=SOURCE)
    entity = _ask(hub, _ENTITY, source=SOURCE, id=row["id"].item())["entity"]
    if entity is None:
        raise LookupError("A query does not show the record that was just loaded.")
    return len(entity["records"]) > 1


def _command(hub: Path, row: pl.DataFrame) -> float:
    file = hub.with_name("row.csv")
    row.write_csv(file)
    return run(clew("ingest", "--hub", hub, "--source", SOURCE, file)).seconds


def _ask(hub: Hub, query: str, **variables: object) -> Any:
    response = hub.query(query, variables)
    if response.get("errors"):
        raise ValueError(f"A query failed: {response['errors']}")
    return response["data"]


def _warm_row(operation: str, trials: Sequence[Trial]) -> list[str]:
    cold, warm = trials[:WARM_UP], trials[WARM_UP:]
    return [
        operation,
        *_spread([trial.seconds for trial in warm]),
        f"{sum(trial.seconds for trial in cold) * 1000:,.0f}",
        f"{sum(trial.matched for trial in warm) / len(warm):.0%}",
    ]


def _spread(seconds: Sequence[float]) -> list[str]:
    return [str(len(seconds)), *(f"{value * 1000:,.1f}" for value in np.percentile(seconds, [50, 95]))]
