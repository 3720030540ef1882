"""A batch of the change log, with the arrays that several stores derive from it made once."""

from dataclasses import dataclass

import numpy as np
import polars as pl
import pyarrow as pa

from clew.model.changes import ChangeBatch
from clew.model.cleaned import STATUS
from clew.stores.frames import Integers, Mask, categories, equal, integers, taken, texts

_INVALID, _AMBIGUOUS = map(STATUS.categories.to_list().index, ("invalid", "ambiguous"))


@dataclass(frozen=True)
class Values:
    """The frame of values, row for row."""

    properties: list[str]
    places: Integers
    """The place of each row's property in `properties`."""
    owners: Integers
    """The row of its entity."""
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
            texts=stated,
            chosen=frame["chosen"].to_numpy(),
            invalid=status == _INVALID,
            ambiguous=status == _AMBIGUOUS,
            repeated=repeated,
        )


@dataclass(frozen=True)
class Batch(ChangeBatch):
    """Stores share it across threads, so none may change its arrays."""

    ids: pa.Array
    versions: Integers
    values: Values

    @classmethod
    def of(cls, logged: ChangeBatch) -> "Batch":
        entities = logged.changes.entities
        return cls(
            **vars(logged),
            ids=texts(entities["id"]),
            versions=integers(entities["version"]),
            values=Values.of(logged.changes.values),
        )

    def ids_where(self, wanted: Mask) -> list[str]:
        return list(taken(self.ids, np.flatnonzero(wanted)).view(pa.large_string()).to_pylist())
