"""Lets a withdrawal outlive its records. It passes to those that they were joined to, and to later ones that
are of the same person by the marks that a purge uses. A legacy names them by keyed hashes alone."""

import polars as pl

from clew.hub.changelog import ChangeLog
from clew.hub.consent.statements import STATEMENTS, clues_of, entered, mapped
from clew.hub.erasure.marks import FACTS, facts_of, marked_by, marks_of
from clew.hub.erasure.traces import BETWEEN, LEGACIES, digests
from clew.hub.journal import Journal
from clew.hub.state import JournalState
from clew.model.clues import ORIGIN
from clew.model.mapping import Mapping

_SAID = ["purpose", "mask", "at"]
_KIND = LEGACIES["kind"]


class Legacies:
    """Those that a state and the change log hold."""

    def __init__(self, journal: Journal, state: JournalState, log: ChangeLog) -> None:
        self._state, self._key = state, journal.hashing_key
        self._held = pl.concat([journal.legacies.of(state.bequests), log.legacies()])
        self.added = LEGACIES.to_frame()
        """What has to be committed."""

    def inherited(self, origins: pl.DataFrame) -> pl.DataFrame:
        """The withdrawals that have passed to these records (STATEMENTS)."""
        if (named := self._held.filter(kind="record")).is_empty() or origins.is_empty():
            return STATEMENTS.to_frame()
        found = _digests(self._key, origins).to_frame().with_row_index("record").join(named, on="digest")
        return found.with_columns(granted=False, expires=None)[STATEMENTS.names()].cast(STATEMENTS)

    def bequeath(self, gone: pl.DataFrame, links: pl.DataFrame, before: JournalState) -> None:
        """`gone` has records, each with any `entity` that it was last in, and `links` all that those held."""
        if gone.is_empty():
            return
        gone = gone.with_columns(pl.col("entity").fill_null(pl.format("{}:{}", "source", "id")))
        frames = (
            entered(self._state, gone),
            mapped(self._state, gone[ORIGIN.names()]),
            self.inherited(gone),
        )
        said = pl.concat(frame[STATEMENTS.names()] for frame in frames).filter(~pl.col("granted"))
        if said.is_empty():
            return
        said = said.select(*_SAID, entity=gone["entity"].gather(said["record"]))
        said = said.group_by("entity", "purpose", "mask").max()
        gone, links = (frame.join(said, on="entity", how="semi") for frame in (gone, links))
        heirs = pl.concat(frame[[*ORIGIN, "entity"]] for frame in (gone, links))
        named = heirs.select("entity", kind=pl.lit("record"), digest=_digests(self._key, heirs))
        subjects = gone.select(subject="entity", row=pl.lit(None, pl.String))
        marks = marks_of(
            self._key,
            self._facts(gone, before.mappings | self._state.mappings, latest=False),
            subjects,
            "subject",
            any_email=True,
        )
        marks = marks.filter(pl.col("kind") != "key").select(entity="subject", kind="kind", digest="digest")
        self._add(pl.concat(frame.cast({"kind": pl.String}) for frame in (named, marks)).join(said, "entity"))

    def recognise(self, new: pl.DataFrame) -> None:
        """Passes them on to those of these records that are of the same people."""
        if new.is_empty() or (marks := self._held.filter(pl.col("kind") != "record")).is_empty():
            return
        found = marked_by(self._key, self._facts(new, self._state.mappings, latest=True), marks)
        found = found.join(marks.filter(kind="mark"), on="digest")
        self._add(self.of(new, found))

    def of(self, origins: pl.DataFrame, said: pl.DataFrame) -> pl.DataFrame:
        """Withdrawals, each for its `record` of these, as legacies."""
        named = said.with_columns(kind=pl.lit("record"), digest=_digests(self._key, origins[said["record"]]))
        return named[LEGACIES.names()].cast(LEGACIES)

    def _add(self, rows: pl.DataFrame) -> None:
        rows = rows[LEGACIES.names()].cast(LEGACIES).unique()
        rows = rows.join(self._held, on=LEGACIES.names(), how="anti")
        self.added, self._held = self.added.vstack(rows), self._held.vstack(rows)

    def _facts(self, origins: pl.DataFrame, mappings: dict[str, Mapping], *, latest: bool) -> pl.DataFrame:
        """From every clue of the records, or from the one that each has in `origins`."""
        found = [FACTS.to_frame()]
        for source in origins["source"].unique():
            clues = clues_of(self._state, source, origins).filter(~pl.col("deleted"))
            if latest:
                clues = clues.filter(pl.col("clue") == origins["clue"].gather(clues["record"]))
            if not clues.is_empty():
                facts = facts_of(source, clues.drop("record"), mappings.get(source), self._state)
                found.append(facts.with_columns(record=clues["record"].gather(facts["record"])))
        return pl.concat(found)


def bequeathed(journal: Journal, log: ChangeLog, records: pl.DataFrame) -> pl.DataFrame:
    """What has to outlive a purge of these records' clues. Each has the `entity` that it was last in."""
    if not (state := journal.state()).outline.consented or records.is_empty():
        return LEGACIES.to_frame()
    legacies, gone = Legacies(journal, state, log), records[[*ORIGIN, "entity"]]
    links = log.head_of(*gone["entity"].drop_nulls().unique()).links
    legacies.bequeath(gone, links, state)
    return legacies.added


def legacy_of(key: bytes, origins: pl.DataFrame, purpose: str, mask: str, at: int) -> pl.DataFrame:
    """One withdrawal, for these records (LEGACIES)."""
    said = {
        "kind": pl.lit("record", _KIND),
        "purpose": pl.lit(purpose),
        "mask": pl.lit(mask),
        "at": pl.lit(at),
    }
    return _digests(key, origins).to_frame().with_columns(**said)[LEGACIES.names()].cast(LEGACIES)


def _digests(key: bytes, origins: pl.DataFrame) -> pl.Series:
    return digests(
        key, origins.select(pl.concat_str(pl.lit("record"), *ORIGIN, separator=BETWEEN)).to_series()
    )
