"""A benchmark's results, as Markdown."""

from collections.abc import Sequence
from dataclasses import dataclass

from clew.service.evaluation import Score

ACCURACY = ("Precision", "Recall", "F1")


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""

    def __str__(self) -> str:
        rule = ["---", *("---:" for _ in self.header[1:])]
        lines = "\n".join(f"| {' | '.join(cells)} |" for cells in (self.header, rule, *self.rows))
        return f"## {self.title}\n\n{lines}\n\n{self.note}".rstrip() + "\n"


def accuracy(score: Score) -> list[str]:
    return [f"{share:.3f}" for share in (score.precision, score.recall, score.f1)]
