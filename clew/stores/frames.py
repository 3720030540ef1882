"""The reshaping of a batch's frames that several stores need."""

import polars as pl


def joined_by_entity(texts: pl.DataFrame, count: int, separator: str) -> pl.Series:
    """From rows of `entity` and `text`, one text for each of a batch's entities: "" where it has none."""
    joined = texts.group_by("entity").agg("text").with_columns(pl.col("text").list.join(separator))
    return spread(joined["entity"], joined["text"], count).fill_null("")


def spread(entities: pl.Series, values: pl.Series, count: int) -> pl.Series:
    """Puts each value in the row of its entity, among `count` rows that are otherwise null."""
    rows = pl.repeat(None, count, dtype=pl.UInt32, eager=True)
    return values.gather(rows.scatter(entities, pl.int_range(values.len(), dtype=pl.UInt32, eager=True)))


def with_ids(rows: pl.DataFrame, entities: pl.DataFrame) -> pl.DataFrame:
    """Replaces the row numbers in `entity` by ids."""
    return rows.with_columns(entity=entities["id"].gather(rows["entity"]))


def repeats() -> pl.Expr:
    """Whether a row of values says what the row before it said, as an entity's records mostly do."""
    same = (pl.col(name).eq_missing(pl.col(name).shift()) for name in ("entity", "property", "value"))
    return pl.all_horizontal(same)
