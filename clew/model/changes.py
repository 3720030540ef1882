"""A batch of the change log: new versions of entities, each one whole."""

from dataclasses import dataclass
from datetime import datetime

import polars as pl

from clew.model import cleaned
from clew.model.vocabulary import Property

CHANGE = pl.Enum(["created", "updated", "merged", "split", "deleted", "erased"])

# Sorted by id, with each id at most once.
ENTITIES = pl.Schema(
    {
        "id": pl.String(),
        "version": pl.UInt32(),  # from 1, without gaps
        "change": CHANGE,
        "type": pl.String(),
        "name": pl.String(),  # null if the entity has none
        "live": pl.Boolean(),  # false once merged away, deleted or erased, and then in no other frame
        "merged_into": pl.String(),  # for an entity merged away, the id that took its founding record
        "founder_source": pl.String(),  # the record that the id is tied to, or blank if that was erased
        "founder_id": pl.String(),
        "founder_life": pl.UInt32(),
    }
)
# In each frame below, `entity` is a row number of `entities`, and `record` one of `records`.
RECORDS = pl.Schema(  # sorted by entity, source and id
    {"entity": pl.UInt32(), "source": pl.String(), "id": pl.String(), "life": pl.UInt32(), "clue": pl.Int64()}
)
VALUES = pl.Schema(  # grouped by property; a row for each record that asserts a value, and for consent
    {
        "entity": pl.UInt32(),
        "record": pl.UInt32(),  # null for a steward's edit
        "property": pl.Categorical(),
        "value": pl.String(),
        "status": cleaned.STATUS,  # never "alternative"
        "chosen": pl.Boolean(),  # true on every row of a chosen value
    }
)
# Each record is also known by its id, under its source's name. Those are not repeated here.
IDENTIFIERS = pl.Schema({"entity": pl.UInt32(), **cleaned.IDENTIFIERS})
# An edge names its far end by identifier, so a merge or a late arrival there changes nothing here.
EDGES = pl.Schema({"entity": pl.UInt32(), **cleaned.EDGES})


@dataclass(frozen=True)
class Changes:
    entities: pl.DataFrame
    records: pl.DataFrame
    values: pl.DataFrame
    identifiers: pl.DataFrame
    edges: pl.DataFrame

    @classmethod
    def empty(cls) -> "Changes":
        return cls(*(schema.to_frame() for schema in (ENTITIES, RECORDS, VALUES, IDENTIFIERS, EDGES)))


@dataclass(frozen=True)
class ChangeBatch:
    """Changes as the log holds them.

    One run of the resolver commits all its batches together, under one time. A record can leave an entity
    in one of them and join another in an earlier or a later one, so only a run's last offset shows a whole
    state. The head of the log is always such an offset.
    """

    offset: int
    """From 1, without gaps."""
    recorded_at: datetime
    changes: Changes
    properties: dict[str, dict[str, Property]]
    """By type and name, each property that has a value in this batch, as it was declared then."""
    restricted: frozenset[str] = frozenset()
    """The sources that were restricted then. None of their values is chosen. A source whose restriction
    changes gives all its entities new versions."""
