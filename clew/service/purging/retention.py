"""Rules that erase a source's records once they are old enough."""

from datetime import timedelta
from typing import Literal

import polars as pl

from clew.hub.entries import Undo
from clew.hub.records import clean_clues
from clew.hub.register import Register
from clew.hub.state import JournalState
from clew.hub.timeline import latest, microseconds, upserts
from clew.model.documents import Document
from clew.service.purging.scope import NAMES, Scope, Scopes
from clew.service.storage import Storage


class Rule(Document):
    source: str
    age: timedelta
    since: Literal["deleted", "changed"]
    """What a record's age counts from. With "deleted", a live record is never too old."""
    set_by: str


def rules(storage: Storage) -> Register[Rule]:
    return Register(storage.catalogue, "retention", Rule)


def expired(due: list[Rule], now: int, scopes: Scopes) -> Scope | None:
    """All that is too old at `now`, in microseconds, and under no legal hold."""
    found = [_too_old(scopes.state, rule, now - rule.age // timedelta(microseconds=1)) for rule in due]
    records = pl.concat(found).join(scopes.every_record, on=NAMES, how="left")
    records = records.join(scopes.holds(records), on=NAMES, how="anti")
    return scopes.covering("retention", records) if records.height else None


def _too_old(state: JournalState, rule: Rule, limit: int) -> pl.DataFrame:
    clues = state.clues(rule.source)
    live = upserts(latest(clues, state.clock))
    # A record has been gone since the last time that its clues speak of, were undone, or lost their id.
    undone = {logged.entry.offset: microseconds(logged.recorded_at) for logged in state.standing(Undo)}
    times = (
        *(name for name in ("position", "since", "until") if name in clues),
        pl.col("load").replace_strict(undone, default=None, return_dtype=pl.Int64),
        pl.col("position").shift(-1).over("id"),
    )
    ended = clues.with_columns(time=pl.max_horizontal(times)).group_by("id", "life").agg(pl.col("time").max())
    found = ended.join(live, on=["id", "life"], how="anti").filter(pl.col("time") < limit)[["id", "life"]]
    if rule.since == "changed" and live.height:
        origins = clean_clues([(rule.source, live)], state).origins
        found = found.vstack(origins.filter(pl.col("recency").dt.epoch("us") < limit)[["id", "life"]])
    return found.select(pl.repeat(rule.source, found.height, dtype=pl.String).alias("source"), "id", "life")
