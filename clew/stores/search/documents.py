"""What an index on a search server holds, and the documents that a batch adds to it.

| Id                | Holds                                                                            |
|-------------------|----------------------------------------------------------------------------------|
| `entity:ID`       | An entity's terms `since` an offset. It stays, with no terms, when the entity goes. |
| `past:SINCE:ID`   | A copy of a version that held `until` an offset, for queries that began before.  |
| `words:OFFSET`    | The spellable terms that a batch was the first to have.                          |
| `head`, `sweep`   | How far the store has come, and how far back it can still be read.               |

A batch writes each document with its offset as the version, so the server turns a stalled writer away.
"""

import hashlib
import json
from dataclasses import dataclass

import numpy as np
import polars as pl
import pyarrow as pa

from clew.stores.batch import Batch
from clew.stores.frames import Integers
from clew.stores.search import terms
from clew.stores.search.cluster import Json
from clew.stores.search.fields import Field
from clew.stores.search.ranking import length_classes

FORMAT = 1
ENTITY, HEAD, SWEEP = "entity:", "head", "sweep"
# Lucene limits the length of a term, and of a pattern. A longer term keeps this much, and a hash.
LONGEST_TERM = 900
SETTINGS = {
    # A search sees one shard as it was after some write, with all the writes before. Readers rely on that.
    "number_of_shards": 1,
    "auto_expand_replicas": "0-1",
    "refresh_interval": "-1",
    "max_regex_length": 1_000_000,
}
PROPERTIES = {
    "entity": {"type": "keyword", "index": False},
    "type": {"type": "keyword"},
    "name_length": {"type": "keyword", "doc_values": False},
    # Each is a term, a colon and the number of the field that has it, so a search passes over hidden ones.
    "terms": {"type": "keyword", "doc_values": False},
    **{name: {"type": "long"} for name in ("since", "until", "spelt", "floor")},
}
_ROW_BITS = 32


@dataclass(frozen=True)
class Head:
    offset: int = 0
    fields: tuple[Field, ...] = ()
    """Each has its place as its number. They are only added to."""
    last_words: int = 0
    """The last offset that brought new words."""


def visible_at(offset: int) -> Json:
    """While a batch is being applied, this can match both an entity's document and its copy."""
    return {"bool": {"filter": up_to("since", offset), "must_not": up_to("until", offset)}}


def up_to(field: str, offset: int) -> Json:
    return {"range": {field: {"lte": offset}}}


def shortened(term: str) -> str:
    if len(term) <= LONGEST_TERM:
        return term
    return term[:LONGEST_TERM] + hashlib.sha256(term.encode()).hexdigest()[:32]


def item(id: str, offset: int, source: Json) -> bytes:
    action = {"index": {"_id": id, "version": offset, "version_type": "external"}}
    return f"{json.dumps(action)}\n{json.dumps(source)}\n".encode()


def past_item(source: Json, until: int) -> bytes:
    return item(f"past:{source['since']}:{source['entity']}", until, source | {"until": until})


def entity_items(batch: Batch, fields: list[Field]) -> tuple[list[bytes], list[str]]:
    """An item for each of the batch's entities, and its spellable terms. New fields are added to the list."""

    def numbered(used: list[Field]) -> Integers:
        fields.extend(field for field in dict.fromkeys(map(frozen, used)) if field not in fields)
        return np.array([fields.index(frozen(field)) for field in used], np.int64) << _ROW_BITS

    found = terms.documents(batch, numbered)
    keys = pl.Series(found.terms.keys.view(pa.large_string()))
    if len(long := (keys.str.len_bytes() > LONGEST_TERM).arg_true()):
        keys = keys.scatter(long, [shortened(key) for key in keys.gather(long)])
    numbers, rows = np.divmod(found.terms.numbers, 1 << _ROW_BITS)
    by_row = (
        pl.LazyFrame({"row": rows, "term": keys.gather(found.terms.places), "field": numbers})
        .group_by("row")
        .agg(terms=pl.format("{}:{}", "term", "field").unique().sort())
    )
    action = pl.struct(_id=ENTITY + pl.col("id"), version=batch.offset, version_type=pl.lit("external"))
    source = pl.struct(entity="id", type="type", since=batch.offset, name_length="name_length", terms="terms")
    lines = pl.format('{{"index":{}}}\n{}\n', action.struct.json_encode(), source.struct.json_encode())
    items = (
        batch.entities.lazy()
        .select("id", "type", row=pl.int_range(pl.len()))
        .with_columns(name_length=pl.Series(length_classes(found.name_lengths)))
        .join(by_row, "row", "left", maintain_order="left")
        .select(lines.cast(pl.Binary))
    )
    return items.collect().to_series().to_list(), found.words


def frozen(field: Field) -> Field:
    return field._replace(audience=tuple(field.audience))
