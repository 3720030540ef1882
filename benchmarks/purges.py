"""How long a purge takes in a full hub, for one entity and for many, and what suppression costs a load."""

import shutil
import tempfile
import time
from pathlib import Path

from benchmarks.datasets import Dataset
from benchmarks.processes import clew, isolated, run
from benchmarks.tables import Table
from clew import Hub

_RESOLVING = "Cleaning"  # the first stage of matching the rest again


def time_purges(data: Dataset, many: int, seed: int) -> Table:
    with tempfile.TemporaryDirectory() as scratch:
        loaded = Path(scratch) / "loaded"
        run(clew("ingest", *data.sources, "--hub", loaded))
        unsuppressed, rows = run(clew("ingest", *data.sources, "--hub", loaded)).seconds, []
        with Hub(loaded) as hub:
            ids = hub.links()["entity"].unique().sort().sample(many, seed=seed).to_list()
        for count, previewed in ((1, True), (1, False), (many, False)):
            shutil.copytree(loaded, copy := Path(scratch) / f"{count} {previewed}")
            seconds = isolated(_purged, copy, ids[:count], previewed)
            reload = run(clew("ingest", *data.sources, "--hub", copy)).seconds / unsuppressed
            label = f"{count:,}{', after its preview' * previewed}"
            rows.append([label, *(f"{own:.1f}" for own in seconds), f"{reload:.2f}"])
    header = ["Entities", "Unreadable, s", "Reads go on", "Gone from the disk", "Receipt", "Reload ratio"]
    note = (
        "From the call, in a new process. The ratio is of loading the same files again, to doing so in a hub "
        "that suppresses nothing."
    )
    return Table("Purges", header, rows, note)


def _purged(folder: Path, ids: list[str], previewed: bool) -> list[float]:
    began: dict[str, float] = {}

    def progress(stage: str, done: float) -> None:
        began.setdefault(stage, time.time())

    with Hub(folder, progress=progress) as hub:
        if previewed:
            hub.erasure.preview(*ids)
            began.clear()
        erasure, start = hub.erasure, time.time()
        standing = erasure.purge(*ids, wait=False)
        followed = time.time()
        erasure.resume()
        committed = hub.storage.journal.entries()[standing.offset - 1].recorded_at.timestamp()
        return [moment - start for moment in (committed, followed, began[_RESOLVING], time.time())]
