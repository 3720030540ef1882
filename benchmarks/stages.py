"""Where the time of one load goes, from what the hub reports of its progress."""

import tempfile
import time
from pathlib import Path

from benchmarks.datasets import Dataset
from benchmarks.tables import Table
from clew import Hub


class Timeline:
    """A `Progress` that notes when each stage began and last reported, in seconds from its own making."""

    def __init__(self) -> None:
        self.spans: dict[str, tuple[float, float]] = {}
        self._origin = time.perf_counter()
        self._announced: set[str] = set()

    def now(self) -> float:
        return time.perf_counter() - self._origin

    def __call__(self, stage: str, done: float) -> None:
        now = self.now()
        if stage in self.spans:
            start = self.spans[stage][0]
        elif done == 0:
            start = now
            self._announced.add(stage)
        else:  # A store is silent until its first batch is in. It began when the stages before it ended.
            start = max((self.spans[earlier][1] for earlier in tuple(self._announced)), default=0)
        self.spans[stage] = start, now


def time_stages(title: str, data: Dataset) -> Table:
    with tempfile.TemporaryDirectory() as scratch:
        timeline = Timeline()
        with Hub(Path(scratch, "hub"), progress=timeline) as hub:
            hub.ingest(*data.sources)
            spans = timeline.spans | {"Whole load": (0, timeline.now())}
    return Table(
        f"{title}: Clew's stages",
        ["Stage", "Starts at", "Seconds"],
        [[stage, f"{start:.2f}", f"{end - start:.2f}"] for stage, (start, end) in spans.items()],
        "One further load, through `clew.Hub`. The stores are filled side by side.",
    )
