"""The change log: every version of every entity, in batches that the stores follow."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import polars as pl
from pydantic import TypeAdapter

from clew.hub.catalogue import Catalogue
from clew.hub.log import Draft, Log, Segments
from clew.model import changes
from clew.model.changes import ChangeBatch, Changes
from clew.model.documents import Document
from clew.model.vocabulary import Property

_FRAMES = {
    "entities": changes.ENTITIES,
    "records": changes.RECORDS,
    "values": changes.VALUES,
    "identifiers": changes.IDENTIFIERS,
    "edges": changes.EDGES,
}
KNOWN = pl.Schema(
    {
        **changes.ENTITIES,
        "offset": pl.UInt32(),  # of the batch that holds this version
        "born": pl.UInt32(),  # the journal offset that the entity's first version reflected
    }
)
LINKS = pl.Schema({"source": pl.String(), "id": pl.String(), "clue": pl.Int64(), "entity": pl.String()})


class Totals(Document):
    """The hub as one run of the resolver left it."""

    resolved: int = 0
    """The journal offset that it reflects."""
    records: dict[str, int] = {}
    """Live records by source."""
    entities: dict[str, int] = {}
    """Live entities by type."""


class BatchEntry(Document):
    segments: dict[str, Segments]
    properties: dict[str, dict[str, Property]]
    totals: Totals


@dataclass(frozen=True)
class Head:
    """Which record is in which entity, at the end of the log."""

    known: pl.DataFrame
    """The last version of every id ever given (KNOWN)."""
    links: pl.DataFrame
    """Every live record (LINKS)."""


class ChangeLog(Log[BatchEntry]):
    def __init__(self, folder: Path, catalogue: Catalogue) -> None:
        super().__init__("changes", folder, catalogue, TypeAdapter(BatchEntry))

    def totals(self) -> Totals:
        entries = self.entries()
        return entries[-1].entry.totals if entries else Totals()

    def batch(self, offset: int) -> ChangeBatch:
        logged = self.entries()[offset - 1]
        frames = {name: self._part(logged.entry, name) for name in _FRAMES}
        return ChangeBatch(offset, logged.recorded_at, Changes(**frames), logged.entry.properties)

    def batches(self, after: int, until: int) -> Iterator[ChangeBatch]:
        return (self.batch(offset) for offset in range(after + 1, until + 1))

    def head(self) -> Head:
        versions, links = [KNOWN.to_frame()], [LINKS.to_frame().with_columns(row=pl.lit(None, pl.UInt32))]
        rows = 0
        for logged in self.entries():
            entities, records = self._part(logged.entry, "entities"), self._part(logged.entry, "records")
            offset, born = pl.lit(logged.offset, pl.UInt32), pl.lit(logged.entry.totals.resolved, pl.UInt32)
            versions.append(entities.with_columns(offset=offset, born=born))
            owners = entities["id"].gather(records["entity"])
            links.append(records.select("source", "id", "clue", entity=owners, row=pl.col("entity") + rows))
            rows += entities.height
        known, linked = pl.concat(versions), pl.concat(links)
        if (known["version"] > 1).any():
            latest = known["id"].is_last_distinct()
            known = known.with_columns(pl.col("born").first().over("id")).filter(latest)
            linked = linked.filter(latest.gather(linked["row"]))
        return Head(known, linked.drop("row"))

    def _part(self, entry: BatchEntry, name: str) -> pl.DataFrame:
        return self.frame(entry.segments[name], _FRAMES[name])


def stage_batch(
    draft: Draft[BatchEntry], batch: Changes, properties: dict[str, dict[str, Property]], totals: Totals
) -> BatchEntry:
    segments = {name: draft.stage(getattr(batch, name)) for name in _FRAMES}
    return BatchEntry(segments=segments, properties=properties, totals=totals)
