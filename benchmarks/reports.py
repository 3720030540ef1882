"""How long a subject report takes, in a hub that was just loaded and in one whose sources have changed."""

import statistics
import tempfile
import time
from pathlib import Path

import orjson

from benchmarks.datasets import Dataset
from benchmarks.processes import clew, isolated, run
from benchmarks.tables import Table
from clew import Hub


def time_reports(data: Dataset, count: int, seed: int) -> Table:
    with tempfile.TemporaryDirectory() as scratch:
        run(clew("ingest", *data.sources, "--hub", folder := Path(scratch) / "hub"))
        rows = [["As loaded", *isolated(_reported, folder, count, seed)]]
        with Hub(folder) as hub:
            for source, id, _ in hub.links().unique("source", keep="first").iter_rows():
                hub.send_clues(orjson.dumps({"source": source, "id": id, "deleted": True}))
            hub.settle()
        rows.append(["After a change to each source", *isolated(_reported, folder, count, seed)])
    note = "Each is of another person, with its page, and records a request. The hub is open already."
    return Table("Subject reports", ["Hub", "Records", "First, s", "Later, median"], rows, note)


def _reported(folder: Path, count: int, seed: int) -> list[str]:
    with Hub(folder) as hub:
        links, seconds = hub.links(), []
        for id in links["entity"].sample(count + 1, seed=seed):
            start = time.perf_counter()
            hub.reports.make(id).html()
            seconds.append(time.perf_counter() - start)
    return [f"{links.height:,}", f"{seconds[0]:.2f}", f"{statistics.median(seconds[1:]):.2f}"]
