"""Turns records' coverage into the values that versions carry, as `clew.model.consent` lays them out."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from clew.hub.choosing import Asserted
from clew.hub.consent.covering import NEVER, Covered
from clew.hub.rows import ABSENT, Flags, Numbers, numbered, taken
from clew.model import changes
from clew.model.consent import MIXED, UNTIL, Mask, read_mask
from clew.model.vocabulary import Vocabulary


@dataclass(frozen=True)
class Consented:
    """For all the records that are being assembled."""

    columns: dict[str, Covered] = field(default_factory=dict)
    expiries: dict[str, Numbers] = field(default_factory=dict)

    def rows(
        self,
        numbers: Numbers,
        owners: Numbers,
        restricted: Flags,
        asserted: Asserted,
        chosen: Flags,
        vocabulary: Vocabulary,
    ) -> Iterator[pl.DataFrame]:
        """For the records with these numbers, which are sorted by their entities, `owners` (VALUES)."""
        if not len(numbers):
            return
        firsts = np.flatnonzero(np.append(True, owners[1:] != owners[:-1]))
        entities = owners[firsts]
        for name, covered in sorted(self.columns.items()):
            places, texts = covered.places[numbers], pl.Series(list(map(str, covered.masks)))
            least, most = np.minimum.reduceat(places, firsts), np.maximum.reduceat(places, firsts)
            alike = (least == most) & (most > 0)
            yield _rows(name, entities[alike], taken(texts, most[alike]))
            if len(mixed := np.flatnonzero(np.isin(owners, entities[least != most]))):
                records = pl.DataFrame({"entity": owners[mixed], "mask": taken(texts, places[mixed])})
                hidden = _uncovered(covered.masks, places, owners, restricted, asserted, chosen, vocabulary)
                own = _of_mixed(records, hidden)
                yield _rows(name, own["entity"].to_numpy(), own["mask"])
                yield _rows(name, owners[mixed], records["mask"], mixed)
        for purpose, times in sorted(self.expiries.items()):
            first = np.minimum.reduceat(times[numbers], firsts)
            yield _rows(UNTIL + purpose, entities[first < NEVER], pl.Series(first[first < NEVER]))


def _uncovered(
    masks: list[Mask],
    places: Numbers,
    owners: Numbers,
    restricted: Flags,
    asserted: Asserted,
    chosen: Flags,
    vocabulary: Vocabulary,
) -> pl.DataFrame:
    """By `entity`, the mask of the properties with a chosen value that no covered record asserts."""
    allows = np.array([[name in mask for _, name in asserted.fields] for mask in masks], bool)
    rows = np.flatnonzero(chosen)
    entity, field, record = asserted.entity[rows], asserted.field[rows], asserted.record[rows]
    # Nobody knows from which record a steward had a value, so it takes all that have a say.
    shared = np.ones((owners[-1] + 1, len(asserted.fields)), bool)
    if (record == ABSENT).any():
        np.logical_and.at(shared, owners[~restricted], allows[places[~restricted]])
    displayed = np.array([name in vocabulary.types[kind].display for kind, name in asserted.fields], bool)
    stated = pl.DataFrame(
        {
            "entity": entity,
            "name": taken(pl.Series([name for _, name in asserted.fields], dtype=pl.String), field),
            "value": taken(asserted.texts["value"], rows),
            "covered": np.where(record == ABSENT, shared[entity, field], allows[places[record], field]),
            "displayed": np.isin(entity, entity[displayed[field]]),
        }
    )
    # A name that lacks a part, or falls back on an id, would tell that no uncovered record has one.
    nameless = owners[~restricted & np.array(["name" not in mask for mask in masks])[places]]
    unnamed = np.setdiff1d(nameless, _fully_named(entity, field, asserted, vocabulary))
    return (
        # The mask's `name` is the one that is displayed, which its parts make up if it has any.
        stated.filter(~(pl.col("displayed") & (pl.col("name") == "name")))
        .group_by("entity", "name", "value")
        .agg(pl.col("covered").any())
        .filter(~pl.col("covered"))
        .select("entity", "name")
        .vstack(
            pl.DataFrame({"entity": unnamed}, {"entity": stated["entity"].dtype}).with_columns(
                name=pl.lit("name")
            )
        )
        .group_by("entity")
        .agg(hidden="+," + pl.col("name").unique().sort().str.join(",") + ",")
    )


def _fully_named(entity: Numbers, field: Numbers, asserted: Asserted, vocabulary: Vocabulary) -> Numbers:
    """Takes the entity and field of each chosen value. Gives those that have every part of a name."""
    parts = [(name, vocabulary.types[kind].display or ("name",)) for kind, name in asserted.fields]
    needed = np.array([len(own) * (name in own) for name, own in parts], np.int64)
    held = pl.DataFrame({"entity": entity, "field": field, "needed": needed[field]}).unique()
    return held.filter(pl.len().over("entity", "needed") == pl.col("needed"))["entity"].to_numpy()


def _of_mixed(records: pl.DataFrame, hidden: pl.DataFrame) -> pl.DataFrame:
    own = records.group_by("entity").agg(some=pl.col("mask").unique().sort().str.join(" "))
    own = own.join(hidden, on="entity", how="left").fill_null("")
    distinct = own[["some", "hidden"]].unique()
    texts = [f"{read_mask(some) - read_mask(hidden)}{MIXED}" for some, hidden in distinct.rows()]
    return own.join(distinct.with_columns(mask=pl.Series(texts)), on=["some", "hidden"]).sort("entity")


def _rows(name: str, entities: Numbers, texts: pl.Series, records: Numbers | None = None) -> pl.DataFrame:
    rows = pl.DataFrame([numbered("entity", entities), texts.cast(pl.String).alias("value")]).with_columns(
        record=None if records is None else numbered("record", records),
        property=pl.lit(name),
        status=pl.lit("valid"),
        chosen=records is None,
    )
    return rows[changes.VALUES.names()].cast(changes.VALUES)
