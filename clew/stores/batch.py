"""A batch of the change log, with its values as the arrays that several stores need, made once."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from clew.model.changes import ChangeBatch
from clew.model.cleaned import STATUS
from clew.model.vocabulary import Property
from clew.stores.frames import Integers, Mask, categories, equal, integers, taken, texts

EDITED = -1
_INVALID, _AMBIGUOUS = map(STATUS.categories.to_list().index, ("invalid", "ambiguous"))


@dataclass(frozen=True)
class Values:
    """The frame of values, row for row."""

    properties: list[str]
    places: Integers
    """The place of each row's property in `properties`."""
    owners: Integers
    """The row of its entity."""
    records: NDArray[np.int32]
    """The row of its record, or EDITED."""
    texts: pa.Array
    chosen: Mask
    invalid: Mask
    ambiguous: Mask
    repeated: Mask
    """Whether it has the entity and the text of the row before, as records mostly agree."""

    @classmethod
    def of(cls, frame: pl.DataFrame) -> "Values":
        owners, stated = integers(frame["entity"]), texts(frame["value"])
        status = frame["status"].to_physical().to_numpy()
        repeated = np.zeros(frame.height, np.bool_)
        repeated[1:] = equal(stated[1:], stated[:-1])
        repeated[1:] &= owners[1:] == owners[:-1]
        return cls(
            *categories(frame["property"]),
            owners=owners,
            records=np.nan_to_num(frame["record"].to_numpy(), nan=EDITED).astype(np.int32),
            texts=stated,
            chosen=frame["chosen"].to_numpy(),
            invalid=status == _INVALID,
            ambiguous=status == _AMBIGUOUS,
            repeated=repeated,
        )


@dataclass(frozen=True)
class Audiences:
    """An audience is some restricted sources, one of which a reader must see. The first has none: all may."""

    distinct: list[list[str]]
    of_entities: Integers
    """The place of each one's audience in `distinct`. Only an entity with no other record has one."""
    of_values: Integers


@dataclass(frozen=True)
class Batch:
    """As a ChangeBatch and its Changes. Stores share it across threads, so none may change its arrays."""

    offset: int
    recorded_at: datetime
    properties: dict[str, dict[str, Property]]
    restricted: frozenset[str]
    entities: pl.DataFrame
    records: pl.DataFrame
    values: Values
    identifiers: pl.DataFrame
    edges: pl.DataFrame

    @classmethod
    def of(cls, logged: ChangeBatch) -> "Batch":
        frames: dict[str, Any] = vars(logged.changes) | {"values": Values.of(logged.changes.values)}
        return cls(logged.offset, logged.recorded_at, logged.properties, logged.restricted, **frames)

    @cached_property
    def ids(self) -> pa.Array:
        return texts(self.entities["id"])

    @cached_property
    def versions(self) -> Integers:
        return integers(self.entities["version"])

    @cached_property
    def audiences(self) -> Audiences:
        values, of_entities = self.values, np.zeros(self.entities.height, np.int64)
        if not self.restricted or self.records.is_empty():
            return Audiences([[]], of_entities, np.zeros_like(values.owners))
        sources = sorted(self.restricted)
        place = pl.col("source").replace_strict(sources, range(1, len(sources) + 1), default=0)
        records = self.records.select("entity", place=place)
        closed = records.group_by("entity").agg(pl.col("place").unique().sort())
        closed = closed.filter(pl.col("place").list.first() > 0)
        # A source's own audience comes once for its values, and again where it is an entity's.
        shared = closed.select("place").unique().sort("place").with_row_index(offset=len(sources) + 1)
        closed = closed.join(shared, "place")
        of_entities[closed["entity"].to_numpy()] = closed["index"].to_numpy()
        return Audiences(
            [[], *([s] for s in sources), *([sources[p - 1] for p in own] for own in shared["place"])],
            of_entities,
            np.where(
                values.records == EDITED,
                of_entities[values.owners],
                integers(records["place"])[values.records],
            ),
        )

    def ids_where(self, wanted: Mask) -> list[str]:
        return list(taken(self.ids, np.flatnonzero(wanted)).view(pa.large_string()).to_pylist())
