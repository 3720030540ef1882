"""The relational store: every version of every entity, whole."""

from abc import abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import NamedTuple, Protocol

from clew.model.consent import Coverage, default_of
from clew.stores.graph import Holding, Key


class Origin(NamedTuple):
    source: str
    id: str


@dataclass(frozen=True)
class Value:
    property: str
    value: str
    chosen: bool
    valid: bool
    edited: bool
    """A steward entered it."""
    records: tuple[Origin, ...]


class StoredValues(Mapping[str, tuple[Value, ...]]):
    """Values that can tell the chosen ones without decoding the lineage of all."""

    @abstractmethod
    def chosen(self, property_name: str) -> list[str]: ...


@dataclass(frozen=True)
class Version:
    version: int
    change: str
    recorded_at: datetime
    merged_into: str | None


@dataclass(frozen=True)
class Entity:
    """One version of an entity."""

    id: str
    version: int
    type: str
    name: str | None
    live: bool
    merged_into: str | None
    founder: Origin
    founder_life: int
    records: Mapping[Origin, int]
    """Each with its life. A source that reuses an id starts another record, of a later life."""
    read_values: Callable[[], Mapping[str, tuple[Value, ...]]] = field(repr=False, compare=False)
    """Most queries show no values, which take longer to decode than all the rest."""
    restricted: frozenset[str] = field(default=frozenset(), compare=False)
    """The sources that had no say when its values were chosen."""
    read_coverage: Callable[[str], Coverage | None] | None = field(default=None, repr=False, compare=False)

    def coverage(self, column: str) -> Coverage:
        stated = self.read_coverage and self.read_coverage(column)
        return stated or Coverage.alike(default_of(column), self.records)

    @cached_property
    def values(self) -> Mapping[str, tuple[Value, ...]]:
        """By property, the chosen ones first."""
        return self.read_values()

    def chosen(self, property_name: str) -> list[str]:
        if isinstance(values := self.values, StoredValues):
            return values.chosen(property_name)
        return [value.value for value in values.get(property_name, ()) if value.chosen]


class RelationalReader(Protocol):
    """`as_of` is a time at which the hub knew something, or None for the present."""

    def entities(self, ids: Collection[str], as_of: datetime | None) -> dict[str, Entity]:
        """The latest version of each id that had one, even if that version merged it away or deleted it."""

    def holders(self, origins: Collection[Origin], as_of: datetime | None) -> dict[Origin, Entity]:
        """The live entity that held each record."""

    def last_holders(self, origins: Collection[Origin], as_of: datetime | None) -> dict[Origin, Entity]:
        """The last version that held each record, also if the record has gone since."""

    def history(self, ids: Collection[str]) -> dict[str, list[tuple[Version, Entity]]]:
        """Every version of each id, oldest first."""

    def scan(self, type_name: str | None) -> Iterator[list[Entity]]:
        """Every entity that is live now, a few thousand at a time."""

    def keys_of(self, ids: Collection[str], as_of: datetime | None) -> list[Holding]:
        """The records that lead an edge to these entities. One that has taken another's id leads none."""

    def answering(self, keys: Collection[Key], as_of: datetime | None) -> list[Holding]:
        """The same from the other side: for keys that are a source and a record's id."""
