"""A steady flow of clues through the queue into all four stores of a full hub, on servers."""

import time
from bisect import bisect_left
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.datasets import Dataset, own_people
from benchmarks.deployment import Deployment, until
from benchmarks.tables import Table

MATCHING = 0.3
WORKERS = ("journal", "resolver", "relational", "search", "graph", "columnar")
WARM_UP_CLUES = 10
PARTS = 5
DRAIN_SECONDS = 900


def time_flow(deployment: Deployment, data: Dataset, rate: int, seconds: int, seed: int) -> Iterator[Table]:
    """The hub holds the data, which `seed` made. Each second's clues are published at its start."""
    hub, lines = deployment.hub, _clues(data, deployment.scratch, rate * seconds + WARM_UP_CLUES, seed)
    for name in WORKERS:
        deployment.start(name)
    base = hub.status().records
    hub.publish("\n".join(lines[-WARM_UP_CLUES:]).encode())
    until(lambda: _stored(deployment) == base + WARM_UP_CLUES, "the first clues")

    before = deployment.cpu_seconds()
    start, published, seen = time.monotonic(), 0, [(0, 0.0)]
    while seen[-1][0] < rate * seconds and (now := time.monotonic() - start) < seconds + DRAIN_SECONDS:
        deployment.check()
        if published < min(now, seconds):
            hub.publish("\n".join(lines[published * rate : (published + 1) * rate]).encode())
            published += 1
        else:
            time.sleep(0.2)
        seen.append((_stored(deployment) - base - WARM_UP_CLUES, time.monotonic() - start))
    used = {name: seconds - before[name] for name, seconds in deployment.cpu_seconds().items()}
    deployment.drain()

    def lag(second: int) -> float:
        place = bisect_left(seen, ((second + 1) * rate, 0))
        return seen[place][1] - second if place < len(seen) else float("inf")

    rows = [
        [
            f"{part[0]} to {part[-1] + 1}",
            *(f"{value:,.1f}" for value in np.percentile(list(map(lag, part)), [50, 100])),
        ]
        for part in np.array_split(range(seconds), min(PARTS, seconds))
    ]
    done, took = seen[-1]
    note = (
        f"From when a clue was due to be published until every store has it. {MATCHING:.0%} are of people "
        f"whom the hub has. In all, {done:,} clues took {took:,.0f} s, which is {done / took:,.0f} a second."
    )
    yield Table(
        f"{rate:,} clues a second into {base:,} records", ["Seconds", "Median lag, s", "Longest"], rows, note
    )
    yield Table(
        "CPU for each clue, in µs", list(used), [[f"{cpu / done * 1e6:,.0f}" for cpu in used.values()]]
    )


def _stored(deployment: Deployment) -> int:
    """The records that every store has."""
    storage = deployment.hub.storage
    offset = min(store.offset() for store in storage.stores)
    entries = storage.changes.entries()
    # The batches of one run all carry its totals, which hold only after the last.
    while offset < len(entries) and entries[offset].recorded_at == entries[offset - 1].recorded_at:
        offset -= 1
    return sum(entries[offset - 1].entry.totals.records.values())


def _clues(data: Dataset, scratch: Path, count: int, seed: int) -> list[str]:
    """New records of the CRM. Those of known people have another email address."""
    others = own_people(scratch / "others", 3 * count, seed + 1)
    held, strangers = (pl.read_csv(d.folder / "crm.csv", infer_schema=False) for d in (data, others))
    truth = pl.read_csv(others.folder / "truth.csv", infer_schema=False).filter(source="crm")
    strangers = strangers.join(truth.unique("cluster"), on="id", how="semi", maintain_order="left").tail(
        count
    )
    returning = held.sample(count, with_replacement=True, seed=seed).with_columns(strangers["email"])
    known = pl.Series(np.random.default_rng(seed).random(count) < MATCHING)
    rows = pl.DataFrame([returning[name].zip_with(known, strangers[name]) for name in held.columns])
    rows = rows.with_columns(id=(pl.int_range(count) + held["id"].cast(pl.Int64).max() + 1).cast(pl.String))
    return rows.select(source=pl.lit("crm"), id="id", values=pl.struct(pl.all())).write_ndjson().splitlines()
