"""Questions to the matcher that change nothing."""

from dataclasses import dataclass

import polars as pl

from clew.hub.entries import Retrain
from clew.hub.grouping import group_records
from clew.hub.records import read_records
from clew.service import evaluation, explanations, review
from clew.service.evaluation import Preview
from clew.service.explanations import Explanation
from clew.service.lookup import find_entity
from clew.service.storage import Storage


@dataclass(frozen=True)
class Inquiries:
    storage: Storage

    def explain(self, one: str, other: str | None) -> list[Explanation]:
        with self.storage.resolver.remembering() as memory:
            found = find_entity(self.storage.changes, one)
            if other is None:
                return explanations.explain_entity(memory, found)
            return [explanations.explain(memory, found, find_entity(self.storage.changes, other))]

    def likely_records(self, type_name: str, values: dict[str, str]) -> list[tuple[str, str, float]]:
        with self.storage.resolver.remembering() as memory:
            return explanations.likely_records(memory, type_name, values)

    def review(self) -> pl.DataFrame:
        with self.storage.changes.draft():  # so that the two belong together
            state, head = self.storage.resolver.resolved(), self.storage.changes.head()
        return review.review_queue(state, head, self.storage.progress)

    def preview(self, retraining: Retrain) -> Preview:
        state, head = self.storage.journal.state().supposing(retraining), self.storage.changes.head()
        records = read_records(state, self.storage.progress)
        groups = group_records(records, state, self.storage.progress).groups
        grouped = records.origins.select("source", "id", group=groups)
        return evaluation.preview(head.links, head.known.select("id", "name"), grouped)
