"""Gives each group of records its lasting id, and says what happened to every id."""

import os
from dataclasses import dataclass

import numpy as np
import polars as pl

from clew.hub.changelog import Head
from clew.model.changes import CHANGE, ENTITIES
from clew.model.clues import ORIGIN, origin_hash

ID_LENGTH = 12
# Crockford's base 32, in which no two signs look alike.
_SIGNS = np.frombuffer(b"0123456789abcdefghjkmnpqrstvwxyz", np.uint8)
_FOUNDER = [f"founder_{name}" for name in ORIGIN]
_LAST = [f"last_{name}" for name in ORIGIN]
_HEIR = [f"heir_{name}" for name in ORIGIN]


@dataclass(frozen=True)
class Identities:
    groups: pl.DataFrame
    """A row per group: `group`, the columns of its next version other than the name, and `regrouped`,
    which is false if it has the very clues that it had."""
    retired: pl.DataFrame
    """The last version of each entity that was merged away or deleted (ENTITIES)."""


def identify(members: pl.DataFrame, head: Head) -> Identities:
    """`members` has the origin, clue, type and group of each record that is new or still in `head`."""
    before = head.links.select(origin=origin_hash(), was="entity", was_clue="clue")
    members = members.with_columns(origin=origin_hash()).join(before, on="origin", how="left")
    sizes = head.links.group_by(id="entity").len("size")
    claims = _claims(members, head.known).join(sizes, on="id", how="left")
    winners = _winners(claims)
    groups = (
        members.group_by("group")
        .agg(
            pl.col("type", *ORIGIN).first().name.prefix("first_"),
            records=pl.len(),
            same_clues=(pl.col("clue") == pl.col("was_clue")).sum(),
            carried=pl.col("was").count(),
        )
        .join(
            winners.select("group", "id", "version", "live", "size", "type", *_FOUNDER),
            on="group",
            how="left",
        )
    )
    moves = members.drop_nulls("was").join(winners.select("group", now="id"), on="group", how="left")
    moves = moves.filter(pl.col("was").ne_missing(pl.col("now")))
    gained = pl.col("group").is_in(moves["group"].implode())
    lost = pl.col("id").is_in(moves["was"].implode())
    was_live = pl.col("live").fill_null(False)
    unaltered = (pl.col("same_clues") == pl.col("records")) & (pl.col("size") == pl.col("records"))
    change = (
        pl.when(~was_live)
        .then(pl.when(pl.col("carried") > 0).then(pl.lit("split")).otherwise(pl.lit("created")))
        .when(gained)
        .then(pl.lit("merged"))
        .when(lost)
        .then(pl.lit("split"))
        .otherwise(pl.lit("updated"))
    )
    nameless = groups["id"].is_null().arg_true()
    ids = groups["id"].clone().scatter(nameless, _new_ids(len(nameless), head.known["id"]))
    return Identities(
        groups.select(
            "group",
            id=ids,
            version=pl.col("version").fill_null(0) + 1,
            change=change.cast(CHANGE),
            type=pl.col("first_type").cast(pl.String),
            live=True,
            merged_into=pl.lit(None, pl.String),
            **{f"founder_{name}": pl.coalesce(f"founder_{name}", f"first_{name}") for name in ORIGIN},
            regrouped=~(was_live & unaltered & ~gained),
        ),
        _retired(head, claims, winners),
    )


def _claims(members: pl.DataFrame, known: pl.DataFrame) -> pl.DataFrame:
    """Each id, with the group that it would go to: the one that holds its founding record.

    Where that record is gone, a live id stays with most of the entity's other records, and has
    one of them as its `heir`.
    """
    places = members.select("group", "was", pl.col(*ORIGIN).name.prefix("heir_"))
    founders = known.with_columns(origin=origin_hash("founder_"))
    founded = founders.join(members.select("origin", "group"), on="origin").drop("origin")
    orphans = known.filter("live").join(founded, on="id", how="anti")
    heirs = (
        orphans.join(places, left_on="id", right_on="was")
        .sort(pl.len().over("id", "group"), *_HEIR, descending=[True, False, False, False])
        .filter(pl.col("id").is_first_distinct())
    )
    return pl.concat([founded, heirs], how="diagonal")


def _winners(claims: pl.DataFrame) -> pl.DataFrame:
    """The id that each claimed group takes: the oldest live one, or else the one last retired."""
    seniority = pl.when("live").then(-pl.col("born").cast(pl.Int64)).otherwise("offset")
    contested = pl.col("group").is_duplicated()
    ranked = claims.filter(contested).sort(
        "live", seniority, pl.col("size").fill_null(0), "id", descending=True
    )
    return pl.concat([claims.filter(~contested), ranked.filter(pl.col("group").is_first_distinct())])


def _retired(head: Head, claims: pl.DataFrame, winners: pl.DataFrame) -> pl.DataFrame:
    """An id that retires without its founder is tied to another of its last records, which can revive it."""
    losers = head.known.filter("live").join(winners, on="id", how="anti")
    successors = claims.select("id", "group", *_HEIR).join(
        winners.select("group", successor="id"), on="group"
    )
    held = head.links.select(pl.col(*ORIGIN).name.prefix("last_"), id="entity").join(losers, on="id")
    held = held.sort(origin_hash("last_") != origin_hash("founder_"), *_LAST).unique("id", keep="first")
    losers = held.join(successors, on="id", how="left")
    tied = (
        pl.when(pl.col("successor").is_null()).then(last).otherwise(pl.coalesce(heir, founder)).alias(founder)
        for last, heir, founder in zip(_LAST, _HEIR, _FOUNDER, strict=True)
    )
    change = pl.when(pl.col("successor").is_null()).then(pl.lit("deleted")).otherwise(pl.lit("merged"))
    return losers.with_columns(
        *tied,
        version=pl.col("version") + 1,
        change=change.cast(CHANGE),
        name=pl.lit(None, pl.String),
        live=False,
        merged_into="successor",
    ).select(ENTITIES.names())


def _new_ids(count: int, taken: pl.Series) -> pl.Series:
    """Random ids that start with a letter, so that no spreadsheet takes one for a number."""
    while True:
        draws = np.frombuffer(os.urandom(count * ID_LENGTH), np.uint8).reshape(count, ID_LENGTH) % 32
        draws[:, 0] |= 16
        ids = pl.Series("id", _SIGNS[draws].view(f"S{ID_LENGTH}").ravel(), pl.Binary).cast(pl.String)
        if ids.n_unique() == count and not taken.is_in(ids.implode()).any():
            return ids
