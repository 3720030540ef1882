"""Assembles whole versions of entities from their records, a batch at a time."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from clew.hub.choosing import choose
from clew.hub.records import Records
from clew.model import changes, cleaned
from clew.model.changes import Changes
from clew.model.threads import each
from clew.model.vocabulary import Property, Vocabulary

# Large enough that a store's work per batch dwarfs its commit, and small enough to hold in 100 MB.
BATCH_ENTITIES = 50_000
_NO_VALUES = cleaned.VALUES.to_frame()

Field = tuple[str, str]
"""A type, and one of its properties."""


@dataclass(frozen=True)
class Assembled:
    changes: Changes
    properties: dict[str, dict[str, Property]]


class Assembly:
    """Lines everything up by entity once, so that each batch is a slice.

    `entities` has the next version of each entity to assemble, without its name, and `owners` the row of
    that frame for each record, or null for a record that is not wanted.
    """

    def __init__(
        self,
        entities: pl.DataFrame,
        owners: pl.Series,
        records: Records,
        edits: dict[Field, pl.DataFrame],
        vocabulary: Vocabulary,
    ) -> None:
        self._entities = entities
        self._vocabulary = vocabulary
        self._records = (
            records.origins.with_row_index("record")
            .with_columns(entity=owners)
            .drop_nulls("entity")
            .sort("entity", "source", "id")
        )
        self._places = pl.repeat(None, len(owners), dtype=pl.UInt32, eager=True).scatter(
            self._records["record"], pl.int_range(self._records.height, dtype=pl.UInt32, eager=True)
        )
        self._identifiers = self._lined_up(records.identifiers)
        self._edges = self._lined_up(records.edges)
        self._values: dict[Field, pl.DataFrame] = {}
        self._leaders: dict[Field, pl.Series] = {}
        fields = [
            ((type_name, name), declared)
            for type_name, entity_type in vocabulary.types.items()
            for name, declared in entity_type.properties.items()
            if (type_name, name) in records.values or (type_name, name) in edits
        ]
        followed = {(type_name, declared.follows) for (type_name, _), declared in fields}

        def chosen(stated: tuple[Field, Property]) -> tuple[Field, pl.DataFrame]:
            field, declared = stated
            # Taken out of `records`, so that the values are never in memory twice.
            asserted = self._asserted(records.values.pop(field, _NO_VALUES), edits.get(field))
            leaders = self._leaders.get((field[0], declared.follows or ""))
            asserted = asserted.with_columns(
                chosen=choose(asserted, self._records, declared, vocabulary, leaders)
            )
            if field in followed:
                agreeing = asserted.join(asserted.filter("chosen"), on=["entity", "key"], how="semi")
                self._leaders[field] = agreeing["record"].drop_nulls()
            return field, asserted.drop("key").drop_nulls("value")

        for following in (False, True):
            wave = (stated for stated in fields if bool(stated[1].follows) == following)
            self._values |= each(chosen, wave, self._records.height)

    def batches(self) -> Iterator[Assembled]:
        for start in range(0, self._entities.height, BATCH_ENTITIES):
            yield self._batch(start, start + BATCH_ENTITIES)

    def _lined_up(self, frame: pl.DataFrame) -> pl.DataFrame:
        """The rows of wanted records, renumbered as in `_records` and in that order, with their entities."""
        frame = frame.with_columns(record=self._places.gather(frame["record"])).drop_nulls("record")
        frame = frame.sort("record", maintain_order=True)
        return frame.select(self._records["entity"].gather(frame["record"]), pl.all())

    def _asserted(self, values: pl.DataFrame, edits: pl.DataFrame | None) -> pl.DataFrame:
        asserted = self._lined_up(values.filter(pl.col("status") != "alternative"))
        if edits is None:
            return asserted
        latest = self._lined_up(edits).filter(pl.col("offset") == pl.col("offset").max().over("entity"))
        latest = latest.with_columns(record=pl.lit(None, pl.UInt32)).drop("offset")
        return pl.concat([latest, asserted]).sort("entity", maintain_order=True)

    def _batch(self, start: int, end: int) -> Assembled:
        first_record = self._records["entity"].search_sorted(start)

        def sliced(frame: pl.DataFrame) -> pl.DataFrame:
            rows = frame[frame["entity"].search_sorted(start) : frame["entity"].search_sorted(end)]
            return rows.with_columns(pl.col("entity") - start, pl.col("record") - first_record)

        values = {key: rows for key, frame in self._values.items() if not (rows := sliced(frame)).is_empty()}
        properties: dict[str, dict[str, Property]] = defaultdict(dict)
        long = [changes.VALUES.to_frame()]
        for (type_name, name), rows in values.items():
            properties[type_name][name] = self._vocabulary.types[type_name].properties[name]
            long.append(
                rows.with_columns(property=pl.lit(name, pl.Categorical)).select(changes.VALUES.names())
            )
        entities = self._entities[start:end]
        batch = Changes(
            entities=entities.with_columns(name=self._names(entities.height, values)).select(
                changes.ENTITIES.names()
            ),
            records=sliced(self._records).select(changes.RECORDS.names()),
            values=pl.concat(long),
            identifiers=sliced(self._identifiers),
            edges=sliced(self._edges),
        )
        return Assembled(batch, dict(properties))

    def _names(self, count: int, values: dict[Field, pl.DataFrame]) -> pl.Series:
        """Each entity's displayed properties, joined by spaces, or else its `name`."""

        def chosen(type_name: str, name: str) -> pl.Series:
            column = pl.repeat(None, count, dtype=pl.String, eager=True)
            if (type_name, name) not in values:
                return column
            rows = values[type_name, name].filter("chosen")
            rows = rows.filter(pl.col("entity").ne_missing(pl.col("entity").shift()))
            return column.scatter(rows["entity"], rows["value"])

        names = [pl.lit(pl.repeat(None, count, dtype=pl.String, eager=True))]
        for type_name in {type_name for type_name, _ in values}:
            if parts := [
                pl.lit(chosen(type_name, name)) for name in self._vocabulary.types[type_name].display
            ]:
                names.append(pl.concat_str(parts, separator=" ", ignore_nulls=True).replace("", None))
            names.append(pl.lit(chosen(type_name, "name")))
        return pl.select(pl.coalesce(names)).to_series()
