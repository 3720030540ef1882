"""Accuracy, time and memory on generated people: beside Splink, and at ten times the size."""

from collections.abc import Sequence

from benchmarks.contenders import CLEW, Contender, race
from benchmarks.datasets import Dataset
from benchmarks.tables import ACCURACY, Table, accuracy


def compare(title: str, data: Dataset, contenders: Sequence[Contender], runs: int) -> Table:
    """Every time is also given as a ratio to the first contender's."""
    outcomes = race([(contender, data) for contender in contenders], runs)
    first = outcomes[0]
    rows = [
        [
            contender.name,
            *accuracy(outcome.score),
            f"{outcome.seconds:.1f}",
            f"{outcome.times(first):.2f}",
            f"{outcome.gigabytes:.2f}",
        ]
        for contender, outcome in zip(contenders, outcomes, strict=True)
    ]
    return Table(
        f"{title}: {first.score.records:,} records",
        ["Program", *ACCURACY, "Seconds", "Time ratio", "Peak GB"],
        rows,
        f"Whole processes, from source files to a file of links. Runs: {runs}. Times are medians, and a "
        "ratio is to the first row in the same run.",
    )


def scale(small: Dataset, large: Dataset, runs: int) -> Table:
    rows = []
    for contender in CLEW:
        outcomes = race([(contender, small), (contender, large)], runs)
        rows += [
            [
                contender.name,
                f"{outcome.score.records:,}",
                *accuracy(outcome.score),
                f"{outcome.seconds:.1f}",
                f"{outcome.times(outcomes[0]):.2f}",
                f"{outcome.gigabytes:.2f}",
                f"{outcome.gigabytes / outcome.score.records * 1e6:.2f}",
            ]
            for outcome in outcomes
        ]
    return Table(
        "Scale",
        ["Program", "Records", *ACCURACY, "Seconds", "Time ratio", "Peak GB", "GB a million"],
        rows,
        f"Runs: {runs}. Times are medians, and a ratio is to the smaller size in the same run.",
    )
