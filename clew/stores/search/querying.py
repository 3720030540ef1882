"""A search as one query, in which the server intersects and ranks, so that only a page of hits travels.

Every score is a sum of constants, and so a whole number that depends on no other document.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from clew.model.errors import InputError
from clew.model.visibility import View
from clew.stores.frames import Integers
from clew.stores.index import Term
from clew.stores.search import Hit, Hits
from clew.stores.search.cluster import PAGE, Json, RefusedError
from clew.stores.search.documents import Head, shortened, visible_at
from clew.stores.search.ranking import LENGTHS, Costing, parts_of
from clew.stores.store import MovedError

# The first request brings this many hits, which is enough for most pages.
FIRST_HITS = 101


class Scored(NamedTuple):
    query: Json
    ceiling: int
    """A document's score is this, less its cost times LENGTHS."""


@dataclass(frozen=True)
class Reader:
    ask: Callable[[Json], Json]
    near: Callable[[str, int], list[tuple[str, int]]]
    head: Head
    offset: int

    def search(self, text: str, type_name: str | None, view: View, *, or_words: bool = False) -> Hits:
        parts = parts_of(text)
        searched = {n: field for n, field in enumerate(self.head.fields) if field.counts(type_name, view)}
        if not parts or not searched:
            return Hits.joined([])
        query, ceiling = _Querying(self.near, or_words, self, list(searched)).scored(parts)
        named = sorted({field.type for field in searched.values() if view.shows(field.type, "name")})
        shorter = [_constant({"term": {"name_length": n}}, LENGTHS - 1 - n) for n in range(LENGTHS - 1)]
        brevity = {"bool": {"filter": {"terms": {"type": named}}, "should": shorter}}
        return _Hits(self, Scored({"bool": {"must": query, "should": brevity}}, ceiling + LENGTHS - 1))

    def answer(self, query: Json, aggregations: Json | None = None, **body: object) -> Json:
        """Also counts the `past` versions that match, and sees in the same instant that none was swept."""
        swept = {"range": {"floor": {"gt": self.offset}}}
        matching = {"bool": {"must": query, "filter": visible_at(self.offset)}}
        counts = {"swept": {"filter": swept}, "past": {"filter": {"exists": {"field": "until"}}}}
        asked = {"query": {"bool": {"should": [matching, swept]}}, "aggs": counts | (aggregations or {})}
        try:
            answer = self.ask(asked | {"stored_fields": "_none_", "track_total_hits": True} | body)
        except RefusedError as refusal:
            if refusal.kind.startswith("too_many") and refusal.kind.endswith("clauses"):
                raise InputError("The search text has too many words for the search server.") from None
            raise
        if answer["aggregations"]["swept"]["doc_count"]:
            raise MovedError(f"The search store no longer shows offset {self.offset}.")
        return answer


@dataclass(frozen=True)
class _Querying(Costing[Scored]):
    reader: Reader
    fields: list[int]

    def scored(self, parts: list[tuple[bool, list[str]]]) -> Scored:
        return self._matches(parts)

    def _any(self, costs: dict[Term, int]) -> Scored:
        patterns = defaultdict(list)
        for term, cost in costs.items():
            patterns[cost * LENGTHS].append(f'"{shortened(term.text)}"' + "[a-z0-9]*" * term.prefix)
        ceiling, fields = max(patterns) + 1, "|".join(map(str, self.fields))
        queries = [
            _constant({"regexp": {"terms": f"({'|'.join(alike)}):({fields})"}}, ceiling - cost)
            for cost, alike in patterns.items()
        ]
        return Scored({"dis_max": {"queries": queries}}, ceiling)

    def _best(self, readings: Iterable[Scored]) -> Scored:
        readings = list(readings)
        ceiling = max(reading.ceiling for reading in readings)
        raised = [
            {"bool": {"must": [query, _constant({"match_all": {}}, ceiling - own)]}}
            if own < ceiling
            else query
            for query, own in readings
        ]
        return Scored({"dis_max": {"queries": raised}}, ceiling)

    def _every(self, requirements: Iterable[Scored]) -> Scored:
        queries, ceilings = zip(*requirements, strict=True)
        return Scored({"bool": {"must": queries}}, sum(ceilings))

    def _is_empty(self, found: Scored) -> bool:
        return not self.reader.answer(found.query, size=0)["hits"]["total"]["value"]


def _constant(query: Json, score: int) -> Json:
    return {"constant_score": {"filter": query, "boost": score}}


class _Hits(Hits):
    """Holds the best few, and fetches the others if they are wanted."""

    def __init__(self, reader: Reader, scored: Scored) -> None:
        self._reader, self._scored = reader, scored
        self._answer = self._asked(FIRST_HITS, None)
        self._first = self._hits(self._answer)
        self._complete = len(self._answer["hits"]["hits"]) < FIRST_HITS

    def __len__(self) -> int:
        return self._count

    def __repr__(self) -> str:
        return "Hits(on a server)"

    @property
    def ranks(self) -> Integers:
        return self._whole.ranks

    @property
    def numbers(self) -> Integers:
        return self._whole.numbers

    @property
    def ids_of(self) -> Callable[[Integers], pl.Series]:
        return self._whole.ids_of

    def best(self, limit: int, after: Hit | None = None) -> list[Hit]:
        hits, complete = [hit for hit in self._first if not after or hit > after], self._complete
        while len(hits) < limit and not complete:
            size = min(limit - len(hits), PAGE)
            answer = self._asked(size, hits[-1] if hits else after)
            hits += self._hits(answer)
            complete = len(answer["hits"]["hits"]) < size
        return hits[:limit]

    @cached_property
    def _count(self) -> int:
        if self._complete:
            return len(self._first)
        answer = self._answer
        if answer["aggregations"]["past"]["doc_count"]:  # a copy may be there beside its original
            commonest = {"terms": {"field": "entity", "size": 1, "execution_hint": "map"}}
            answer = self._reader.answer(self._scored.query, {"commonest": commonest}, size=0)
            if answer["aggregations"]["commonest"]["buckets"][0]["doc_count"] > 1:
                return len(self._whole)
        return int(answer["hits"]["total"]["value"])

    @cached_property
    def _whole(self) -> Hits:
        hits = self.best(self._answer["hits"]["total"]["value"])
        ids = pl.Series("id", [hit.id for hit in hits], pl.String)
        return Hits(np.array([hit.rank for hit in hits], np.int64), np.arange(len(hits)), ids.gather)

    def _asked(self, size: int, after: Hit | None) -> Json:
        query, ceiling = self._scored
        # A cursor comes from a client, and no rank lies outside these bounds.
        place = {"search_after": [ceiling - max(-1, min(after.rank, ceiling)), after.id]} if after else {}
        return self._reader.answer(query, None, size=size, sort=["_score", "entity"], **place)

    def _hits(self, answer: Json) -> list[Hit]:
        places = (hit["sort"] for hit in answer["hits"]["hits"])
        return list(dict.fromkeys(Hit(self._scored.ceiling - round(score), id) for score, id in places))
