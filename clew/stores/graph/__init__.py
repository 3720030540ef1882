"""The graph store: edges as entities state them, and the identifiers that their far ends are named by.

The two meet only when they are read, so an edge connects as soon as its far end arrives, and follows it
through merges and splits. Record ids can be far ends too; the relational store knows who holds those.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple, Protocol, TypeAlias

import polars as pl

Key: TypeAlias = tuple[str, str]
"""An identifier's name and its value, or a source's name and a record's id."""


class Holding(NamedTuple):
    """That an entity answers to a key."""

    entity: str
    entity_type: str
    source: str
    """Of the record that says so."""
    identifier: str
    value: str


class Link(NamedTuple):
    """An edge whose far end is still only a key."""

    entity: str
    entity_type: str
    source: str
    identifier: str
    value: str
    type: str
    properties: str | None
    """A JSON object of texts."""
    since: str | None
    until: str | None


class LinkKind(NamedTuple):
    """The links that have all this in common. A kind stays when its last link has gone."""

    entity_type: str
    source: str
    identifier: str
    type: str
    links: int


class KeyKind(NamedTuple):
    """That entities of a type have had keys of one name from a source."""

    entity_type: str
    source: str
    identifier: str
    of_records: bool
    """The keys are the source's record ids."""


class GraphReader(Protocol):
    """`as_of` is a time at which the hub knew something, or None for the present. No `types` means any."""

    def links_from(
        self, ids: Collection[str], types: Collection[str], as_of: datetime | None
    ) -> list[Link]: ...

    def every_link(self, types: Collection[str]) -> pl.DataFrame:
        """Those of the present, with the columns that a Holding has too."""

    def links_to(
        self, keys: Collection[Key], types: Collection[str], as_of: datetime | None
    ) -> list[Link]: ...

    def identifiers(self, ids: Collection[str], as_of: datetime | None) -> list[Holding]: ...

    def holders(self, keys: Collection[Key], as_of: datetime | None) -> list[Holding]: ...

    def history(self, ids: Collection[str]) -> list[tuple[datetime, Holding | Link]]:
        """The identifiers and links of every version of these entities, each with that version's time."""

    def link_kinds(self) -> list[LinkKind]: ...

    def key_kinds(self) -> list[KeyKind]: ...


class Passage(NamedTuple):
    """What a walk may pass along: a link of one of these kinds, to an entity's key of one of these."""

    links: Collection[LinkKind]
    keys: Collection[KeyKind]
    outward: bool
    inward: bool


class Walker(ABC):
    """A reader that can join links to their far ends by itself, record ids included, and go on from there."""

    @abstractmethod
    def spread(self, ids: Collection[str], passage: Passage, levels: int, most: int) -> dict[str, set[str]]:
        """By id, the entities that are one step away at present.

        It answers for each of `ids`, but may leave steps out once it has found more than `most` of theirs.
        It also answers, in full, for those of further levels while that is cheap, up to `levels` in all.
        """
