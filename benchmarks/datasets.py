"""Labelled folders of source files: how they are generated, and how links are scored against them."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from benchmarks.processes import isolated, python, run
from clew.ingest.arrivals import read_arrivals
from clew.model.progress import unwatched
from clew.service import evaluation
from clew.service.example import write_example

RECORDS_PER_PERSON = 1.68  # what `write_example` averages
_NOT_SOURCES = ("truth.csv", "hard.csv", "ABOUT.md")


@dataclass(frozen=True)
class Dataset:
    """A folder with a file per source, and truth.csv (source, id, cluster)."""

    folder: Path

    @property
    def sources(self) -> list[Path]:
        return sorted(path for path in self.folder.iterdir() if path.name not in _NOT_SOURCES)

    def score(self, links: Path) -> evaluation.Score:
        """Scores a CSV file of source, id and group, which must have every record of the truth."""
        score = isolated(_score, links, self.folder / "truth.csv")
        if score.unknown:
            raise ValueError(f"{links} lacks {score.unknown:,} of the records of {self.folder.name}.")
        return score


def own_people(folder: Path, records: int, seed: int) -> Dataset:
    """About so many records, from Clew's generator."""
    isolated(write_example, folder, round(records / RECORDS_PER_PERSON), seed)
    return Dataset(folder)


def peer_people(tools: Path, parent: Path, records: int, seed: int) -> Dataset:
    """So many records, from the make_people.py in `tools`."""
    folder = parent / "people"  # splink_peer.py chooses its settings by this name.
    run(python(tools / "make_people.py", str(records), folder, str(seed)))
    return Dataset(folder)


def _score(links: Path, truth: Path) -> evaluation.Score:
    grouped = pl.read_csv(links, infer_schema=False, new_columns=["source", "id", "entity"])
    ((labelled,),) = read_arrivals([truth], unwatched)
    return evaluation.score(grouped, labelled)
