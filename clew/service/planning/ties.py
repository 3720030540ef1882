"""The links and keys that a view shows. Edges and walks are made of nothing else."""

from collections import defaultdict
from collections.abc import Collection
from datetime import UTC, datetime
from functools import cached_property
from typing import TypeAlias, TypeVar

import polars as pl

from clew.model.consent import read_mask
from clew.model.filters import Direction
from clew.model.visibility import View
from clew.service.planning.consenting import source_masks
from clew.service.planning.reading import Reading, When
from clew.stores.graph import GraphReader, Holding, Key, KeyKind, Link, LinkKind, Passage, Walker
from clew.stores.relational import Entity

Stated = TypeVar("Stated", bound=Holding | Link | KeyKind | LinkKind)
Row = TypeVar("Row", Holding, Link)
Tie: TypeAlias = tuple[str | None, ...]
"""What an identifier or a link states, without who states it."""
_STATED = Link._fields.index("identifier")


class Ties:
    """No `types` means any. A store is only asked for keys of a name that it has something under."""

    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self.discreet = bool(reading.view.consent)
        """The stores' kinds count what consent hides, so a step is taken even if they make it needless."""

    def links_from(self, ids: Collection[str], types: Collection[str], when: When, path: str) -> list[Link]:
        links = self._reading.graph(path, lambda store: store.links_from(ids, types, when.known))
        return _holding_at(self._shown(links, when), when)

    def every_link(self, types: Collection[str], path: str) -> pl.DataFrame:
        links = self._reading.graph(path, lambda store: store.every_link(types))
        shown = [kind[:3] for kind in self.link_kinds(types)]
        kinds = pl.DataFrame(shown, dict.fromkeys(LinkKind._fields[:3], pl.String), orient="row")
        links = links.join(kinds, kinds.columns, how="semi")
        if not (consent := self._reading.view.consent):
            return links
        masks = source_masks(self._reading, consent, links[["entity", "source"]].unique())
        links = links.join(masks, ["entity", "source"])
        every = {kind[:3]: kind for kind in self.link_kinds(types)}
        classes = links[[*kinds.columns, "mask"]].unique()
        shows = [bool(visible([every[row[:3]]], consent.view(read_mask(row[3])))) for row in classes.rows()]
        return links.join(classes.filter(pl.Series(shows, dtype=pl.Boolean)), classes.columns, how="semi")

    def links_to(self, keys: Collection[Key], types: Collection[str], when: When, path: str) -> list[Link]:
        links = self._reading.graph(
            path, lambda store: store.links_to(keys, types, when.known) if keys else []
        )
        return _holding_at(self._shown(links, when), when)

    def identifiers(self, ids: Collection[str], when: When, path: str) -> list[Holding]:
        held = self._reading.graph(path, lambda store: store.identifiers(ids, when.known))
        return self._shown(held, when)

    def history(self, ids: Collection[str], path: str) -> dict[tuple[str, datetime], set[Tie]]:
        """By id and time, the identifiers and links that show of each version that has any."""
        view, found = self._reading.view, defaultdict(set)
        rows = self._reading.graph(path, lambda store: store.history(ids) if ids else [])
        stored = self._reading.relational(None, lambda store: store.history(ids)) if view.consent else {}
        versions = {
            (id, version.recorded_at): entity for id, own in stored.items() for version, entity in own
        }
        for time, row in rows:
            own = _view_of(row, versions.get((row.entity, time)), view)
            if visible([row], own) and (isinstance(row, Holding) or self.shows_placeholder(row.identifier)):
                found[row.entity, time].add(row[_STATED:])
        return dict(found)

    def targets(self, ids: Collection[str], types: Collection[str], when: When, path: str) -> list[Holding]:
        """The keys of these entities that a link could name."""
        named = {kind.identifier for kind in self.link_kinds(types)}
        found = []
        if self.discreet or named & self._names(of_records=False):
            found += self.identifiers(ids, when, path)
        if self.discreet or named & self._names(of_records=True):
            keys = self._reading.relational(path, lambda store: store.keys_of(ids, when.known))
            found += self._shown(keys, when)
        return [held for held in found if held.identifier in named]

    def holders(self, keys: Collection[Key], when: When, path: str) -> list[Holding]:
        identifiers, sources, found = self._names(of_records=False), self._names(of_records=True), []
        anyway = self.discreet and bool(keys)
        if (named := [key for key in keys if key[0] in identifiers]) or anyway:
            found += self._reading.graph(path, lambda store: store.holders(named, when.known))
        if (records := [key for key in keys if key[0] in sources]) or anyway:
            found += self._reading.relational(path, lambda store: store.answering(records, when.known))
        return self._shown(found, when)

    def spread(
        self,
        ids: Collection[str],
        types: Collection[str],
        direction: Direction | None,
        levels: int,
        most: int,
        path: str,
    ) -> dict[str, set[str]] | None:
        """As `Walker.spread`, or None if the store cannot. That takes each row to show by its kind alone."""

        def ask(store: GraphReader) -> dict[str, set[str]] | None:
            # The change log may have come to answer for the store.
            return store.spread(ids, passage, levels, most) if isinstance(store, Walker) else None

        if self._reading.view.consent or not self._reading.graph(
            None, lambda store: isinstance(store, Walker)
        ):
            return None
        passage = Passage(
            self.link_kinds(types),
            visible(self._key_kinds, self._reading.view),
            outward=direction is not Direction.IN,
            inward=direction is not Direction.OUT,
        )
        return self._reading.graph(path, ask)

    def link_kinds(self, types: Collection[str]) -> list[LinkKind]:
        return [kind for kind in self._link_kinds if not types or kind.type in types]

    def shows_placeholder(self, identifier: str) -> bool:
        """A key is as personal as whatever it may stand for, which is unknown until one has arrived."""
        view = self._reading.view
        if view.properties is None:
            return True
        types = {kind.entity_type for kind in self._key_kinds if kind.identifier == identifier}
        return bool(types) and all(map(view.shows_ties, types)) and identifier not in view.veiled_sources

    def _shown(self, rows: list[Row], when: When) -> list[Row]:
        view = self._reading.view
        rows = visible(rows, view.widest)
        if not view.consent:
            return rows
        ids = {row.entity for row in rows}
        entities = self._reading.relational(None, lambda store: store.entities(ids, when.known))
        return [row for row in rows if visible([row], _view_of(row, entities.get(row.entity), view))]

    def _names(self, *, of_records: bool) -> set[str]:
        kinds = visible(self._key_kinds, self._reading.view.widest)
        return {kind.identifier for kind in kinds if kind.of_records == of_records}

    @cached_property
    def _link_kinds(self) -> list[LinkKind]:
        return visible(self._reading.graph(None, lambda store: store.link_kinds()), self._reading.view.widest)

    @cached_property
    def _key_kinds(self) -> list[KeyKind]:
        hidden = self._reading.view.hidden_sources
        kinds = self._reading.graph(None, lambda store: store.key_kinds())
        return [kind for kind in kinds if kind.source not in hidden]


def visible(rows: list[Stated], view: View) -> list[Stated]:
    if view.whole:
        return rows
    return [
        row
        for row in rows
        if row.source not in view.hidden_sources
        and view.shows_ties(row.entity_type)
        and (
            row.identifier not in view.veiled_sources  # or an edge that it leads would confirm it
            if isinstance(row, Holding | KeyKind)
            else view.edges is None or (row.source, row.identifier) in view.edges
        )
    ]


def _view_of(row: Holding | Link, entity: Entity | None, view: View) -> View:
    """The stores keep a row's source but not its record, so all the entity's records of that source count."""
    if not (view.consent and entity):
        return view
    return view.consent.view(entity.coverage(view.consent.column).shared(row.source))


def _holding_at(links: list[Link], when: When) -> list[Link]:
    """A link holds from the start of its `since` to the end of its `until`: a day, a month or a year."""
    if when.valid is None:
        return links
    time = when.valid.astimezone(UTC).isoformat()
    return [
        link
        for link in links
        if (not link.since or link.since <= time)
        and (not link.until or time[: len(link.until)] <= link.until)
    ]
