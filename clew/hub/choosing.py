"""Chooses an entity's value for one property from those that its records and stewards assert."""

from collections.abc import Sequence

import polars as pl

from clew.model.vocabulary import Property, ValueType, Vocabulary

_SHORT_NAME_LENGTH = 2  # "J" or "J."


def choose(
    asserted: pl.DataFrame,
    records: pl.DataFrame,
    declared: Property,
    vocabulary: Vocabulary,
    leaders: pl.Series | None,
) -> pl.Series:
    """Whether each row holds a chosen value.

    `asserted` has entity, record, value, key and status, sorted by entity and record. A steward's edit has
    no record, and no value if it clears the property. `records` has each record's source and recency, and
    `leaders` lists the records that gave the value of the property which this one follows.
    """
    entity, value, edited = pl.col("entity"), pl.col("value"), pl.col("record").is_null()
    usable = (pl.col("status") != "invalid") & value.is_not_null()
    # Most entities have one value, or several records that agree on it. Only the rest need ranking.
    disputed = asserted.filter((entity == entity.shift()) & value.ne_missing(value.shift()))["entity"]
    in_dispute = asserted["entity"].is_in(disputed.implode())
    rivals = asserted.with_row_index("row").filter(in_dispute).filter(usable | value.is_null())
    if rivals.is_empty():
        return asserted.select(usable.alias("chosen")).to_series()

    rivals = rivals.with_columns(
        records.select(pl.col("source", "recency").gather(rivals["record"])).get_columns(),
    ).with_columns(key=pl.coalesce("key", "value"), leads=pl.col("record").is_in(_listed(leaders)))
    ranked = rivals.sort(entity, edited, *_merits(declared, vocabulary), descending=True, nulls_last=True)
    if declared.many:
        best = ranked.filter(edited == edited.any().over(entity)).unique(["entity", "key"], keep="first")
    else:
        best = ranked.filter(entity.ne_missing(entity.shift()))
    rows = rivals.join(best, on=["entity", "value"], how="semi")["row"]
    return asserted.select((usable & ~in_dispute).alias("chosen")).to_series().scatter(rows, True)


def _merits(declared: Property, vocabulary: Vocabulary) -> list[pl.Expr]:
    """What makes a value better, weightiest first. More is better in each."""
    rules = {
        "priority": _trust(declared.priority or vocabulary.priority),
        "frequent": pl.len().over("entity", "key"),
        "recent": pl.col("recency"),
    }
    merits = [pl.col("status") == "valid", pl.col("leads")]
    if declared.type == ValueType.GIVEN_NAME:
        merits.append(pl.col("value").str.len_chars() > _SHORT_NAME_LENGTH)
    merits += [rules[rule] for rule in declared.choose or vocabulary.choose]
    # Last, the commonest spelling and then the first record, so that ties fall to one record throughout.
    return [*merits, pl.len().over("entity", "value"), -pl.col("row").cast(pl.Int64)]


def _trust(sources: Sequence[str]) -> pl.Expr:
    ranks = {source: len(sources) - rank for rank, source in enumerate(sources)}
    return pl.col("source").replace_strict(ranks, default=0, return_dtype=pl.Int32)


def _listed(records: pl.Series | None) -> pl.Series:
    return (pl.Series(dtype=pl.UInt32) if records is None else records).implode()
