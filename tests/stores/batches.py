"""Change batches written by hand, for the tests of everything that reads the stores."""

import hashlib
from datetime import UTC, datetime, timedelta

import polars as pl

from clew.model import changes
from clew.model.changes import ChangeBatch, Changes
from clew.model.vocabulary import Vocabulary
from clew.stores import Batch, open_stores

EXTENSION = """
types:
  Person:
    properties:
      age: {type: number}
      scores: {type: number, many: true}
"""
VOCABULARY = Vocabulary.core(Vocabulary.from_yaml(EXTENSION, "The tests' vocabulary"))


def embedded(folder, secret="secret"):
    return open_stores(folder, lambda name: hashlib.sha256(f"{secret}/{name}".encode()).digest())


ENGINES = [embedded]


def time_of(offset):
    return datetime(2030, 1, 1, tzinfo=UTC) + timedelta(days=offset)


def entity(
    id, name=None, *, type="Person", records=None, life=0, rows=(), identifiers=(), edges=(), **chosen
):
    """Keyword values are chosen, and stated by every record. All the records are of one `life`.

    `rows` are further values, as (record's place or None, property, value, status, chosen). An edge is
    (record's place, type, identifier, value), and optionally its properties, since and until.
    """
    origins = [(*origin.split(":", 1), life) for origin in records or [f"crm:{id}"]]
    stated = [
        (place, key, value, "valid", True)
        for key, given in chosen.items()
        for value in (given if isinstance(given, list) else [given])
        for place in range(len(origins))
        if value is not None
    ]
    return {
        "id": id,
        "type": type,
        "name": name,
        "live": True,
        "origins": origins,
        "values": [*stated, *rows],
        "identifiers": identifiers,
        "edges": edges,
    }


def gone(id, *, into=None):
    return {"id": id, "live": False, "merged_into": into, "change": "merged" if into else "deleted"}


class Log:
    """Numbers batches and versions as the resolver would, and applies each batch to the stores."""

    def __init__(self, stores=(), vocabulary=VOCABULARY):
        self.stores, self.vocabulary = stores, vocabulary
        self.batches, self.latest, self.logged = [], {}, []
        self.restricted = frozenset()

    def batch(self, offset):
        return self.logged[offset - 1]

    def changed_ids(self, offset):
        return self.batch(offset).changes.entities["id"].to_list()

    def recorded_at(self, offset):
        return time_of(offset)

    @property
    def head(self):
        return len(self.batches)

    def add(self, *entities):
        heads, records, values, identifiers, edges = [], [], [], [], []
        for row, given in enumerate(sorted(entities, key=lambda given: given["id"])):
            heads.append(self._next_version(given))
            first = len(records)
            records += [(row, *origin, 1) for origin in given.get("origins", ())]
            values += [
                (row, None if place is None else first + place, *rest)
                for place, *rest in given.get("values", ())
            ]
            identifiers += [(row, first, *key) for key in given.get("identifiers", ())]
            edges += [
                (row, first + place, *rest, None, None, None)[:8] for place, *rest in given.get("edges", ())
            ]
        properties = {}
        for row, _, name, *_ in values:
            kind = heads[row]["type"]
            properties.setdefault(kind, {})[name] = self.vocabulary.types[kind].properties[name]
        frames = Changes(
            pl.DataFrame(
                [[head.get(name) for name in changes.ENTITIES] for head in heads],
                changes.ENTITIES,
                orient="row",
            ),
            pl.DataFrame(records, changes.RECORDS, orient="row"),
            pl.DataFrame(sorted(values, key=lambda value: value[2]), changes.VALUES, orient="row"),
            pl.DataFrame(identifiers, changes.IDENTIFIERS, orient="row"),
            pl.DataFrame(edges, changes.EDGES, orient="row"),
        )
        self.logged.append(
            ChangeBatch(self.head + 1, time_of(self.head + 1), frames, properties, self.restricted)
        )
        batch = Batch.of(self.logged[-1])
        self.batches.append(batch)
        for store in self.stores:
            store.apply(batch)
        return batch

    def _next_version(self, given):
        if before := self.latest.get(given["id"]):
            head = before | {"version": before["version"] + 1, "change": "updated", "merged_into": None}
        else:
            founder = zip(("founder_source", "founder_id", "founder_life"), given["origins"][0], strict=True)
            head = {"version": 1, "change": "created", **dict(founder)}
        self.latest[given["id"]] = head | given
        return self.latest[given["id"]]
