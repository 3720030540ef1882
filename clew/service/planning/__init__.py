"""The read operations. Each goes to the store that suits it, in batches, and is recorded as a step."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TypeAlias

from clew.model.filters import Column, Comparison
from clew.service.planning.consenting import CANDIDATES, texts_to_seek
from clew.service.planning.entities import Entities
from clew.service.planning.graph import Graph
from clew.service.planning.lists import Lists
from clew.service.planning.reading import MOST_IN_PAGE, Reading, check_range
from clew.stores.relational import Entity, Origin

# From a type and raw values by property, the source, id and probability of each likely record, best first.
Matcher: TypeAlias = Callable[[str, dict[str, str]], list[tuple[str, str, float]]]

MOST_RECORD_CHARACTERS = 20_000


@dataclass(frozen=True)
class Match:
    probability: float
    entity: Entity


class Planner:
    """Serves one request."""

    def __init__(self, reading: Reading, matcher: Matcher) -> None:
        self.reading = reading
        self.vocabulary = reading.vocabulary
        self.entities = Entities(reading)
        self.graph = Graph(reading, self.entities)
        self.lists = Lists(reading, self.entities, self.graph)
        self._matcher = matcher

    def match(self, type_name: str, record: Mapping[str, str], *, first: int, path: str = "") -> list[Match]:
        """The entities that a record may belong to, each as likely as the closest of its own records."""
        check_range("first", first, MOST_IN_PAGE)
        size = sum(map(len, record.values()))
        check_range("The number of characters in a record", size, MOST_RECORD_CHARACTERS)
        type_name = self.reading.vocabulary.type_named(type_name)
        for name in record:
            self.reading.property(type_name, name)
        view, declared = self.reading.view, self.vocabulary.types[type_name]
        open_to_all = all(view.shows(type_name, name) for name in ("name", *record))
        if declared.match == "fuzzy" and (
            type_name in view.learnt_from_hidden if open_to_all else view.consent
        ):
            return self._match_shown(type_name, record, path)[:first]
        likely = self._matcher(type_name, dict(record))
        holders = self.entities.by_origins([Origin(source, id) for source, id, _ in likely], path=path)
        best: dict[str, Match] = {}
        for source, id, probability in likely:
            if entity := holders.get(Origin(source, id)):  # the matcher can be ahead of this query's offset
                best.setdefault(entity.id, Match(probability, entity))
        return list(best.values())[:first]

    def _match_shown(self, type_name: str, record: Mapping[str, str], path: str) -> list[Match]:
        """Without the matcher, whose index holds what the view hides."""
        from clew.service.consent.weighing import chances_of
        from clew.service.explanations import LEAST_MATCH

        pages = (
            self.lists.search(text, type_name=type_name, first=CANDIDATES, path=path)
            for text in texts_to_seek(record)
        )
        found = self.entities.load({id for page in pages for id in page.ids}, path=path)
        if not (entities := [found[id] for id in sorted(found)]):
            return []

        def holders(name: str | None = None, value: str = "") -> int:
            where = None if name is None else Comparison(Column(name), "eq", value)
            return self.lists.aggregate(type_name, where=where, path=path)[0].count

        chances = chances_of(record, entities, holders, self.reading.region, self.vocabulary)
        likely = (Match(*own) for own in zip(chances, entities, strict=True) if own[0] >= LEAST_MATCH)
        return sorted(likely, key=lambda match: -match.probability)
