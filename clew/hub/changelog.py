"""The change log: every version of every entity, in batches that the stores follow."""

import threading
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import polars as pl
from pydantic import TypeAdapter

from clew.hub.catalogue import Catalogue
from clew.hub.log import Draft, Log, Segments
from clew.model import changes
from clew.model.changes import ChangeBatch, Changes
from clew.model.clues import ORIGIN, Origin, origin_hash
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
LINKS = pl.Schema({**ORIGIN, "clue": pl.Int64(), "entity": pl.String()})
_JOINED_ROWS = 10_000


class Totals(Document):
    """The hub as one run of the resolver left it."""

    resolved: int = 0
    """The journal offset that it reflects."""
    records: dict[str, int] = {}
    """Live records by source."""
    entities: dict[str, int] = {}
    """Live entities by type."""
    models: dict[str, int] = {}
    """By type, the journal offset of the model that its records were matched under."""


class BatchEntry(Document):
    segments: dict[str, Segments]
    properties: dict[str, dict[str, Property]]
    totals: Totals


@dataclass(frozen=True)
class Head:
    """Which record is in which entity at the end of the log, for all entities or for some."""

    known: pl.DataFrame
    """The last version of each id, live or not (KNOWN)."""
    links: pl.DataFrame
    """Their live records (LINKS)."""


class ChangeLog(Log[BatchEntry]):
    def __init__(self, folder: Path, catalogue: Catalogue) -> None:
        super().__init__("changes", folder, catalogue, TypeAdapter(BatchEntry))
        self._folded = 0
        self._versions = [_hashed_versions(KNOWN.to_frame())]
        self._links = [_hashed_links(pl.Schema({**LINKS, "offset": pl.UInt32()}).to_frame())]
        self._folding = threading.Lock()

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
        return _head(*self._history())

    def head_near(self, origins: pl.Series) -> Head:
        """The ids that hold these records, or are tied to one of them. Takes each one's `origin_hash`."""
        versions, links = self._history()
        named = pl.col("origin").is_in(origins.implode())
        owners = pl.concat(
            frame.select(pl.col("owner").filter(named))["owner"] for frame in (versions, links)
        )
        if owners.is_empty():
            return Head(KNOWN.to_frame(), LINKS.to_frame())
        ever = pl.col("owner").is_in(owners.implode())
        head = _head(versions.filter(ever), links.filter(ever))
        holders = head.links.filter(origin_hash().is_in(origins.implode()))["entity"]
        tied = origin_hash("founder_").is_in(origins.implode())
        known = head.known.filter(tied | pl.col("id").is_in(holders.implode()))
        return Head(known, head.links.filter(pl.col("entity").is_in(known["id"].implode())))

    def head_of(self, entity: str) -> Head:
        return _head(*(frame.filter(owner=pl.lit(entity).hash()) for frame in self._history()))

    def lives(self, source: str, record_id: str) -> list[Origin]:
        """Each record that has ever had that source and id."""
        links = self._history()[1].filter(id=record_id).filter(source=source)
        return [Origin(source, record_id, life) for life in links["life"].unique()]

    def _history(self) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Every version without its values, and every link of every version, with hashes to find them by."""
        with self._folding:
            for logged in self.entries()[self._folded :]:
                entities, records = self._part(logged.entry, "entities"), self._part(logged.entry, "records")
                offset, born = (
                    pl.lit(logged.offset, pl.UInt32),
                    pl.lit(logged.entry.totals.resolved, pl.UInt32),
                )
                links = records.select(*ORIGIN, "clue", entity=entities["id"].gather(records["entity"]))
                _extend(self._versions, _hashed_versions(entities.with_columns(offset=offset, born=born)))
                _extend(self._links, _hashed_links(links.with_columns(offset=offset)))
                self._folded = logged.offset
            return pl.concat(self._versions), pl.concat(self._links)

    def _part(self, entry: BatchEntry, name: str) -> pl.DataFrame:
        return self.frame(entry.segments[name], _FRAMES[name])


def _extend(frames: list[pl.DataFrame], frame: pl.DataFrame) -> None:
    """Small frames are joined up, since a scan has a fixed cost for each."""
    if frames[-1].height < _JOINED_ROWS:
        frame = pl.concat([frames.pop(), frame], rechunk=True)
    frames.append(frame)


def _hashed_versions(versions: pl.DataFrame) -> pl.DataFrame:
    return versions.with_columns(owner=pl.col("id").hash(), origin=origin_hash("founder_"))


def _hashed_links(links: pl.DataFrame) -> pl.DataFrame:
    return links.with_columns(owner=pl.col("entity").hash(), origin=origin_hash())


def _head(versions: pl.DataFrame, links: pl.DataFrame) -> Head:
    if (versions["version"] > 1).any():
        versions = versions.with_columns(pl.col("born").first().over("owner"))
        versions = versions.filter(pl.col("owner").is_last_distinct())
        links = links.join(versions, on=["owner", "offset"], how="semi", maintain_order="left")
    return Head(versions.select(KNOWN.names()), links.select(LINKS.names()))


def stage_batch(
    draft: Draft[BatchEntry], batch: Changes, properties: dict[str, dict[str, Property]], totals: Totals
) -> BatchEntry:
    segments = {name: draft.stage(getattr(batch, name)) for name in _FRAMES}
    return BatchEntry(segments=segments, properties=properties, totals=totals)
