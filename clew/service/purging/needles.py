"""Finds a purge's subjects in text that no mapping reads: quarantined lines, dead letters, notes and reasons.

A needle is one or two phrases. A text mentions its subject if it has all of them, as whole words.
"""

import polars as pl

from clew.clean import fold
from clew.ingest.suppression import own_keys

NEEDLES = pl.Schema({"subject": pl.String(), "one": pl.String(), "other": pl.String()})
# A shorter id or code comes up by chance.
SHORTEST_ALONE = 6


def needles_of(facts: pl.DataFrame, subjects: pl.Series, *, anywhere: bool) -> pl.DataFrame:
    """`subjects` has that of each record. Unless they are wanted `anywhere`, only just these records are."""
    facts = facts.drop_nulls("value").with_columns(fold(pl.col("value"))).filter(pl.col("value") != "")

    def of(*roles: str) -> pl.DataFrame:
        return facts.filter(pl.col("role").is_in(roles))

    def both(ones: pl.DataFrame, others: pl.DataFrame) -> pl.DataFrame:
        joined = ones.join(others, on="record").filter(pl.col("value") != pl.col("value_right"))
        return joined.select("record", one="value", other="value_right")

    def alone(some: pl.DataFrame) -> pl.DataFrame:
        long = some.filter(pl.col("value").str.len_chars() >= SHORTEST_ALONE)
        return long.select("record", one="value", other="value")

    names = of("given", "family", "name")
    found = [both(of("id"), names), alone(of("id").join(names, on="record", how="anti"))]
    if anywhere:
        found += [
            both(of("given"), of("family")),
            both(names, of("email")),
            both(of("name"), of("code", "shared")),
            alone(own_keys(facts)),
            alone(of("identifier")),
        ]
    needles = pl.concat(found)
    return needles.select(subject=subjects.gather(needles["record"]), one="one", other="other").unique()


def source_needles(source: str, subject: str) -> pl.DataFrame:
    """For lines of JSON that were sent to it."""
    phrase = fold(pl.Series([f"source {source}"]))
    return pl.DataFrame([pl.Series([subject]), phrase, phrase], NEEDLES)


def mentions(texts: pl.Series, needles: pl.DataFrame) -> pl.DataFrame:
    """Each `row` of the texts that has a needle, with that needle."""
    if texts.is_empty() or needles.is_empty():
        return pl.Schema({"row": pl.UInt32(), **NEEDLES}).to_frame()
    phrases = " " + pl.concat([needles["one"], needles["other"]]).unique() + " "
    hits = (" " + fold(texts.fill_null("")) + " ").str.extract_many(phrases.to_list(), overlapping=True)
    found = hits.to_frame("one").with_row_index("row").explode("one").drop_nulls().unique()
    found = found.with_columns(pl.col("one").str.strip_chars())
    return found.join(needles, on="one").join(
        found, left_on=["row", "other"], right_on=["row", "one"], how="semi"
    )


def mentioning(texts: pl.Series, needles: pl.DataFrame) -> pl.Series:
    rows = pl.int_range(len(texts), dtype=pl.UInt32, eager=True)
    return rows.is_in(mentions(texts, needles)["row"].implode())
