"""The programs that are compared. Each goes from source files to a file of links, as whole processes."""

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from benchmarks.datasets import Dataset
from benchmarks.processes import Command, Cost, clew, python, run
from clew.service.evaluation import Score


@dataclass(frozen=True)
class Contender:
    name: str
    commands: Callable[[Dataset, Path], Sequence[Command]]
    """Takes the data and the links file to write, whose folder is empty and free to use."""


@dataclass(frozen=True)
class Outcome:
    score: Score
    costs: Sequence[Cost]
    """One for each run."""

    @property
    def seconds(self) -> float:
        return median(cost.seconds for cost in self.costs)

    @property
    def gigabytes(self) -> float:
        return max(cost.gigabytes for cost in self.costs)

    def times(self, other: "Outcome") -> float:
        """The median ratio of this time to the other's in the same run."""
        return median(a.seconds / b.seconds for a, b in zip(self.costs, other.costs, strict=True))


def clew_with(name: str, *options: str) -> Contender:
    def commands(data: Dataset, links: Path) -> list[Command]:
        hub = links.with_name("hub")
        return [
            clew("ingest", "--hub", hub, *options, *data.sources),
            clew("export", "links", "--hub", hub, "-o", links),
        ]

    return Contender(name, commands)


def splink_run_by(*program: str | Path) -> Contender:
    return Contender("Splink, tuned", lambda data, links: [python(*program, data.folder, links)])


CLEW = (clew_with("Clew, entities current", "--wait", "entities"), clew_with("Clew, every store current"))
SPLINK = splink_run_by("-m", "benchmarks.splink_people")


def race(entries: Sequence[tuple[Contender, Dataset]], runs: int) -> list[Outcome]:
    """The entries take turns, so that a slow spell of the machine falls on all of them."""
    scores: list[Score] = []
    costs: list[list[Cost]] = [[] for _ in entries]
    for turn in range(runs):
        for (contender, data), measured in zip(entries, costs, strict=True):
            with tempfile.TemporaryDirectory() as scratch:
                links = Path(scratch, "links.csv")
                measured.append(run(*contender.commands(data, links)))
                if turn == 0:
                    scores.append(data.score(links))
    return [Outcome(score, measured) for score, measured in zip(scores, costs, strict=True)]
