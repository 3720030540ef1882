"""The graph store: edges as entities state them, and the identifiers that their far ends are named by.

The two meet only when they are read, so an edge connects as soon as its far end arrives, and follows it
through merges and splits. Record ids can be far ends too; the relational store knows who holds those.
"""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple, Protocol


class Key(NamedTuple):
    identifier: str
    """An identifier's name, or a source's."""
    value: str


@dataclass(frozen=True)
class Link:
    """An edge whose far end is still only a name."""

    entity: str
    type: str
    to: Key
    properties: str | None
    """A JSON object of texts."""
    since: str | None
    until: str | None


class GraphReader(Protocol):
    """`as_of` is a time at which the hub knew something, or None for the present."""

    def links_from(self, ids: Collection[str], as_of: datetime | None) -> list[Link]: ...

    def links_to(self, keys: Collection[Key], as_of: datetime | None) -> list[Link]: ...

    def identifiers(self, ids: Collection[str], as_of: datetime | None) -> list[tuple[str, Key]]:
        """The identifiers of these entities, each with its entity's id."""

    def holders(self, keys: Collection[Key], as_of: datetime | None) -> list[tuple[str, Key]]:
        """The ids of the entities that have these identifiers, each with its identifier."""
