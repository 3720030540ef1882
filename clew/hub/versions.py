"""Every version in the change log, without its values, and the records that it held."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from clew.hub.postings import Postings, packed, rows_of
from clew.hub.rows import GrowingFrame, Numbers, numbered, spanned, taken
from clew.model import changes
from clew.model.clues import FOUNDER, ORIGIN, Origin, name_hashes, origin_frame, origin_hashes

KNOWN = pl.Schema(
    {
        **changes.ENTITIES,
        "offset": pl.UInt32(),  # of the batch that holds this version
        "born": pl.UInt32(),  # the journal offset that the entity's first version reflected
        "size": pl.UInt32(),  # how many records it holds
        "link": pl.UInt32(),  # where those are among all versions' links
    }
)
LINKS = pl.Schema({**ORIGIN, "clue": pl.Int64(), "entity": pl.String()})
_LOOKUP_COST = 20  # of one record, in links that are read in bulk


@dataclass(frozen=True)
class Head:
    """Which record is in which entity at the end of the log, for all entities or for some."""

    known: pl.DataFrame
    """The last version of each id, live or not (KNOWN)."""
    links: pl.DataFrame
    """Their live records, in the same order (LINKS)."""

    @property
    def holders(self) -> Numbers:
        """The row of `known` for each link."""
        return np.arange(self.known.height).repeat(self.known["size"].to_numpy())


class Versions:
    def __init__(self) -> None:
        self._versions = GrowingFrame(KNOWN.to_frame())
        self._links = GrowingFrame(LINKS.to_frame())
        # These lead to rows of versions. Only a question about a few entities brings them up to date.
        self._by_id, self._by_record = Postings(), Postings()
        self._filed = 0

    def add(self, entities: pl.DataFrame, records: pl.DataFrame, offset: int, resolved: int) -> None:
        """Takes the frames of the next batch."""
        holders = records["entity"].to_numpy()
        size = np.bincount(holders, minlength=entities.height)
        columns = {
            "offset": np.full(entities.height, offset),
            "born": np.full(entities.height, resolved),
            "size": size,
            "link": size.cumsum() - size + self._links.whole.height,
        }
        self._versions.add(entities.hstack([numbered(name, column) for name, column in columns.items()]))
        self._links.add(records[[*ORIGIN, "clue"]].hstack([taken(entities["id"], holders).alias("entity")]))

    def head(self) -> Head:
        return self._head(_last(self._versions.whole))

    def every(self) -> Head:
        """With every version, oldest first, where a head has just the last."""
        return self._head(self._versions.whole)

    def of(self, ids: pl.Series) -> Head:
        self._file()
        return self._head(self._last_of(ids).filter(pl.col("id").is_in(ids.implode())))

    def near(self, origins: pl.DataFrame) -> Head:
        ever = self._ever_with(origins)
        if ever.is_empty():
            return self._head(ever)
        head, wanted = self._head(self._last_of(ever["id"])), origin_hashes(origins).to_numpy()
        near = np.isin(origin_hashes(head.known, FOUNDER).to_numpy(), wanted)
        near[head.holders[np.isin(origin_hashes(head.links).to_numpy(), wanted)]] = True
        return head if near.all() else self._head(taken(head.known, near.nonzero()[0]))

    def ever_with(self, origins: pl.DataFrame) -> Head:
        """As `every`, of which it may leave out the versions that held none of these records."""
        few = origins.height * _LOOKUP_COST < self._links.whole.height
        return self._head(self._ever_with(origins)) if few else self.every()

    def lives(self, source: str, record_id: str) -> list[Origin]:
        links = self._head(self._ever_with(origin_frame([Origin(source, record_id)]))).links
        lives = links.filter(source=source, id=record_id)["life"].unique()
        return [Origin(source, record_id, life) for life in lives]

    def _ever_with(self, names: pl.DataFrame) -> pl.DataFrame:
        """The versions that held or were tied to a record with such a source and id, and rarely others."""
        self._file()
        rows = rows_of(self._by_record.find(name_hashes(names).to_numpy()))
        return taken(self._versions.whole, np.unique(rows))

    def _last_of(self, ids: pl.Series) -> pl.DataFrame:
        """The last version of each id, and rarely of another."""
        rows = rows_of(self._by_id.find(ids.hash().to_numpy()))
        return _last(taken(self._versions.whole, np.sort(rows)))

    def _head(self, known: pl.DataFrame) -> Head:
        links = self._links.whole
        first, size = (known[name].to_numpy().astype(np.int64) for name in ("link", "size"))
        return Head(known, links if size.sum() == links.height else taken(links, spanned(first, size)))

    def _file(self) -> None:
        if self._filed == self._versions.whole.height:
            return
        new = self._head(self._versions.whole[self._filed :])
        rows = np.arange(new.known.height) + self._filed
        held = packed(name_hashes(new.links).to_numpy(), rows[new.holders])
        self._by_record.add(np.append(held, packed(name_hashes(new.known, FOUNDER).to_numpy(), rows)))
        self._by_id.add(packed(new.known["id"].hash().to_numpy(), rows))
        self._filed += len(rows)


def _last(versions: pl.DataFrame) -> pl.DataFrame:
    if (versions["version"].to_numpy() == 1).all():
        return versions
    return versions.with_columns(pl.col("born").first().over("id")).filter(pl.col("id").is_last_distinct())
