"""Accuracy on labelled sets, beside the Splink scores that their folder's README.md lists."""

from dataclasses import dataclass
from pathlib import Path
from statistics import mean

from benchmarks.contenders import clew_with, race
from benchmarks.datasets import Dataset
from benchmarks.tables import ACCURACY, Table, accuracy


@dataclass(frozen=True)
class Listing:
    name: str
    unique: bool
    splink_f1: float


def listings(folder: Path) -> list[Listing]:
    """The rows of the README's table that name a folder beside it."""
    lines = (folder / "README.md").read_text(encoding="utf-8").splitlines()
    header, _, *rows = (
        [cell.strip(" `") for cell in line.strip("|").split("|")] for line in lines if line.startswith("|")
    )
    return [
        Listing(row["Set"], row["--unique"] == "yes", float(row["Splink, tuned"]))
        for row in (dict(zip(header, cells, strict=True)) for cells in rows)
        if (folder / row["Set"]).is_dir()
    ]


def score_sets(folder: Path) -> Table:
    sets = listings(folder)
    plain, unique = clew_with("Clew"), clew_with("Clew", "--unique")
    outcomes = race([(unique if s.unique else plain, Dataset(folder / s.name)) for s in sets], runs=1)
    scores = [outcome.score for outcome in outcomes]
    rows = [
        [s.name, f"{score.records:,}", "yes" if s.unique else "no", *accuracy(score), f"{s.splink_f1:.3f}"]
        for s, score in zip(sets, scores, strict=True)
    ]
    columns = zip(*((score.precision, score.recall, score.f1) for score in scores), strict=True)
    means = [*map(mean, columns), mean(s.splink_f1 for s in sets)]
    return Table(
        "Labelled sets",
        ["Set", "Records", "`--unique`", *ACCURACY, "Splink's F1"],
        [*rows, ["Mean", "", "", *(f"{share:.3f}" for share in means)]],
        "Clew has no other option. Splink's F1 is quoted from the README.md beside the sets, and was not "
        "measured here.",
    )
