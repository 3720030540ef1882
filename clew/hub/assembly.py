"""Assembles whole versions of entities from their records, a batch at a time."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from clew.hub.choosing import Asserted, Field, choose
from clew.hub.records import Records
from clew.hub.rows import ABSENT, NO_NUMBERS, Flags, Numbers, numbered, spanned, taken, where
from clew.model import changes, cleaned
from clew.model.changes import Changes
from clew.model.threads import ahead
from clew.model.vocabulary import Property, Vocabulary

if TYPE_CHECKING:
    from clew.hub.consent.rows import Consented

# Large enough that a store's work per batch dwarfs its commit, and small enough to hold in 100 MB.
BATCH_ENTITIES = 50_000
_FAMILY_NAME_FIRST = r"^([\p{Han}\p{Hangul}\p{Hiragana}\p{Katakana}]+) ([\p{Han}\p{Hangul}]+)$"
_TEXTS = ["value", "key", "status"]
_ALTERNATIVE = pl.Series(["alternative"], dtype=cleaned.STATUS)
_NO_TEXTS = cleaned.VALUES.to_frame()[_TEXTS]


@dataclass(frozen=True)
class Assembled:
    changes: Changes
    properties: dict[str, dict[str, Property]]


class _ByRecord:
    """A frame's rows, which can be picked by their `record`."""

    def __init__(self, frame: pl.DataFrame, records: int) -> None:
        record = frame["record"].to_numpy()
        if (record[1:] < record[:-1]).any():
            frame = frame.sort("record", maintain_order=True)
        self._frame = frame.clone()
        self._frame.drop_in_place("record")
        self._bounds = np.zeros(records + 1 if len(record) else 0, np.int32)
        if len(record):
            np.bincount(record, minlength=records).cumsum(out=self._bounds[1:])

    def of(self, records: Numbers) -> tuple[Numbers, pl.DataFrame]:
        """These records' rows, in their order, and for each its record's place among them."""
        if self._frame.is_empty():
            return NO_NUMBERS, self._frame
        first = self._bounds[records]
        size = self._bounds[records + 1] - first
        return np.arange(len(records)).repeat(size), taken(self._frame, spanned(first, size))


class Assembly:
    """`entities` has the next version of each entity to assemble, without its name.

    `owners` has the row of that frame for each record, or `ABSENT` for a record that is not wanted.
    """

    def __init__(
        self,
        entities: pl.DataFrame,
        owners: Numbers,
        records: Records,
        edits: dict[Field, pl.DataFrame],
        vocabulary: Vocabulary,
        restricted: frozenset[str],
        consented: "Consented | None" = None,
    ) -> None:
        self._consented = consented
        self._restricted = sorted(restricted)
        self._entities, self._owners, self._vocabulary = entities, owners, vocabulary
        self._origins = records.origins[["source", "id", "life", "clue", "recency"]]
        self._identifiers = _ByRecord(records.identifiers, len(owners))
        self._edges = _ByRecord(records.edges, len(owners))
        self._values = {
            field: _ByRecord(_stated(frame), len(owners)) for field, frame in records.values.items()
        }
        self._edits = {field: _ByRecord(frame, len(owners)) for field, frame in edits.items()}
        self._fields = [
            (type_name, name)
            for type_name, entity_type in vocabulary.types.items()
            for name in entity_type.properties
            if (type_name, name) in records.values or (type_name, name) in edits
        ]

    def batches(self) -> Iterator[Assembled]:
        return ahead(self._batch, range(0, self._entities.height, BATCH_ENTITIES))

    def _batch(self, start: int) -> Assembled:
        entities = self._entities[start : start + BATCH_ENTITIES]
        numbers, records = self._members(start, start + entities.height)
        owners = records["entity"].to_numpy()
        asserted = self._asserted(numbers, owners)
        chosen = self._chosen(asserted, records)

        def lined_up(rows: _ByRecord) -> pl.DataFrame:
            record, frame = rows.of(numbers)
            return pl.DataFrame([numbered("entity", owners[record]), numbered("record", record), *frame])

        names = pl.Series("property", [name for _, name in self._fields], pl.Categorical)
        values = pl.DataFrame(
            [
                numbered("entity", asserted.entity),
                numbered("record", asserted.record),
                taken(names, asserted.field),
                asserted.texts["value"],
                asserted.texts["status"],
                pl.Series("chosen", chosen),
            ]
        )
        values = where(values, pl.Series(~asserted.cleared))
        if self._consented:
            barred = records["source"].is_in(self._restricted).to_numpy()
            masks = self._consented.rows(numbers, owners, barred, asserted, chosen, self._vocabulary)
            values = pl.concat([values, *masks], rechunk=True)
        properties: dict[str, dict[str, Property]] = defaultdict(dict)
        for number in np.bincount(asserted.field[~asserted.cleared]).nonzero()[0]:
            type_name, name = self._fields[number]
            properties[type_name][name] = self._vocabulary.types[type_name].properties[name]
        batch = Changes(
            entities=entities.with_columns(self._names(entities, asserted, chosen)),
            records=records[changes.RECORDS.names()],
            values=values,
            identifiers=lined_up(self._identifiers),
            edges=lined_up(self._edges),
        )
        return Assembled(batch, dict(properties))

    def _chosen(self, asserted: Asserted, records: pl.DataFrame) -> Flags:
        """A restricted source's values are never chosen, and have no say in which others are."""
        if not self._restricted:
            return choose(asserted, records, self._vocabulary)
        barred = np.append(records["source"].is_in(self._restricted).to_numpy(), False)  # the last for edits
        rows, chosen = np.flatnonzero(~barred[asserted.record]), np.zeros(len(asserted.record), bool)
        chosen[rows] = choose(asserted[rows], records, self._vocabulary)
        return chosen

    def _members(self, start: int, end: int) -> tuple[Numbers, pl.DataFrame]:
        """The numbers and origins of some entities' records, sorted by entity, source and id."""
        numbers = np.flatnonzero((self._owners >= start) & (self._owners < end))
        owners = numbered("entity", self._owners[numbers] - start)
        records = taken(self._origins, numbers).hstack([owners, numbered("number", numbers)])
        records = records.sort("entity", "source", "id")
        return records["number"].to_numpy(), records

    def _asserted(self, numbers: Numbers, owners: Numbers) -> Asserted:
        found = [self._field(field, numbers, owners) for field in self._fields]
        entity, record, texts = zip((NO_NUMBERS, NO_NUMBERS, _NO_TEXTS), *found, strict=True)
        return Asserted(
            self._fields,
            np.arange(len(found)).repeat([len(own) for own in entity[1:]]),
            np.concatenate(entity),
            np.concatenate(record),
            reduce(pl.DataFrame.vstack, texts).rechunk(),
        )

    def _field(
        self, field: Field, numbers: Numbers, owners: Numbers
    ) -> tuple[Numbers, Numbers, pl.DataFrame]:
        """The entity, record and texts of each value, with an entity's latest edit before its records'."""
        record, texts = self._values[field].of(numbers) if field in self._values else (NO_NUMBERS, _NO_TEXTS)
        if field not in self._edits:
            return owners[record], record, texts
        anchors, edits = self._edits[field].of(numbers)
        edits = edits.with_columns(entity=owners[anchors])
        latest = edits.filter(pl.col("offset") == pl.col("offset").max().over("entity"))
        entity = np.append(latest["entity"].to_numpy(), owners[record])
        order = entity.argsort(kind="stable")
        record = np.append(np.full(latest.height, ABSENT), record)
        return entity[order], record[order], taken(latest[_TEXTS].vstack(texts), order)

    def _names(self, entities: pl.DataFrame, asserted: Asserted, chosen: Flags) -> pl.Series:
        """Each entity's displayed properties, joined by spaces, or else its `name`.

        What matches by identifier only, as an invoice does, is known by its founding record's id at need.
        """
        count = entities.height

        def shown(field: Field) -> pl.Expr:
            """Each entity's first chosen value."""
            start, end = asserted.field.searchsorted(np.arange(2) + self._fields.index(field))
            rows = np.flatnonzero(chosen[start:end])[::-1] + start
            first = np.full(count, ABSENT)
            first[asserted.entity[rows]] = rows
            return pl.lit(taken(asserted.texts["value"], first))

        names = [pl.lit(pl.Series(dtype=pl.String).clear(count))]
        for type_name in {type_name for type_name, _ in self._fields}:
            displayed = ((type_name, name) for name in self._vocabulary.types[type_name].display)
            if parts := [shown(field) for field in displayed if field in self._fields]:
                joined = pl.concat_str(parts, separator=" ", ignore_nulls=True)
                if self._vocabulary.types[type_name].display == ("givenName", "familyName"):
                    joined = joined.str.replace(_FAMILY_NAME_FIRST, "$2$1")
                names.append(pl.when(joined != "").then(joined))
            if (type_name, "name") in self._fields:
                names.append(shown((type_name, "name")))
        numbered_types = [name for name, own in self._vocabulary.types.items() if own.match == "identifier"]
        secret = [~pl.col("founder_source").is_in(self._restricted)] if self._restricted else []
        names.append(pl.when("live", pl.col("type").is_in(numbered_types), *secret).then("founder_id"))
        return entities.select(name=pl.coalesce(names)).to_series()


def _stated(values: pl.DataFrame) -> pl.DataFrame:
    """A value's other reading is evidence for matching, and nothing else."""
    return where(values, values["status"] != _ALTERNATIVE)
