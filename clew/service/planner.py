"""The read operations. Each goes to the store that suits it, in batches, and is recorded as a step."""

import base64
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from time import perf_counter
from typing import Literal, TypeAlias

from clew.model.errors import InputError
from clew.model.vocabulary import Property, ValueType, Vocabulary
from clew.service import edges
from clew.service.edges import Direction, Edge
from clew.stores import Snapshot
from clew.stores.columnar import Group
from clew.stores.columnar.filters import AllOf, AnyOf, Column, Comparison, Filter, Not, comparisons
from clew.stores.graph import Key
from clew.stores.relational import Entity, Origin, Version

StoreName = Literal["relational", "search", "graph", "columnar"]
# From a type and raw values by property, the source, id and probability of each likely record, best first.
Matcher: TypeAlias = Callable[[str, dict[str, str]], list[tuple[str, str, float]]]

MOST_IN_PAGE = 1000
MOST_GROUPS = 100_000
MOST_KEYS = 10
MOST_COMPARISONS = 500
MOST_RECORD_CHARACTERS = 20_000
TEXT_OPERATORS = ("contains", "startsWith")


@dataclass(frozen=True)
class Step:
    path: str
    store: StoreName
    ms: float


@dataclass(frozen=True)
class Page:
    ids: list[str]
    total: int
    has_more: bool
    end_cursor: str | None


@dataclass(frozen=True)
class Match:
    probability: float
    entity: Entity


class Planner:
    """Serves one request. Each operation takes the `path` under which its steps are recorded."""

    def __init__(self, stores: Snapshot, vocabulary: Vocabulary, matcher: Matcher) -> None:
        self._stores = stores
        self._matcher = matcher
        self.vocabulary = vocabulary
        self.steps: list[Step] = []

    def entity(self, entity_id: str, *, as_of: datetime | None = None, path: str = "") -> Entity | None:
        """The live entity that an id leads to, however old the id is."""
        seen: set[str] = set()
        next_id: str | None = entity_id
        while next_id and next_id not in seen:
            seen.add(next_id)
            found = self.entities([next_id], as_of=as_of, path=path).get(next_id)
            if found is None or found.live:
                return found
            heir = self.entity_of(found.founder, as_of=as_of, path=path)
            if heir and heir.records[found.founder] == found.founder_life:  # or it is someone else's id now
                return heir
            next_id = found.merged_into
        return None

    def entity_of(self, origin: Origin, *, as_of: datetime | None = None, path: str = "") -> Entity | None:
        """The entity that holds a record."""
        with self._step(path, "relational"):
            return self._stores.relational.holders([origin], _aware(as_of)).get(origin)

    def entities(
        self, ids: Collection[str], *, as_of: datetime | None = None, path: str = ""
    ) -> dict[str, Entity]:
        with self._step(path, "relational"):
            return self._stores.relational.entities(ids, _aware(as_of))

    def history(self, entities: Collection[Entity], *, path: str = "") -> dict[str, list[Version]]:
        """The versions of each entity, up to the one that is given."""
        with self._step(path, "relational"):
            found = self._stores.relational.history([entity.id for entity in entities])
        return {entity.id: found[entity.id][: entity.version] for entity in entities}

    def edges(
        self,
        entities: Collection[Entity],
        *,
        type_name: str | None = None,
        direction: Direction | None = None,
        as_of: datetime | None = None,
        path: str = "",
    ) -> dict[str, list[Edge]]:
        """The edges of each entity that has any, by its id."""
        if type_name is not None and type_name not in self.vocabulary.edges:
            known = ", ".join(self.vocabulary.edges)
            raise InputError(f"There is no edge type {type_name!r}. The edge types are {known}.")
        found = []
        if direction is not Direction.IN:
            found += self._outgoing(entities, type_name, _aware(as_of), path)
        if direction is not Direction.OUT:
            found += self._incoming(entities, type_name, _aware(as_of), path)
        return edges.by_entity(found)

    def search(
        self, text: str, *, type_name: str | None = None, first: int, after: str | None = None, path: str = ""
    ) -> Page:
        _check_range("first", first, MOST_IN_PAGE)
        kind = None if type_name is None else self.vocabulary.type_named(type_name)
        rank = _position("rank", after)
        if rank is not None and not (rank.isdecimal() and len(rank) < 19):
            raise _bad_cursor()
        with self._step(path, "search"):
            found = self._stores.search.search(text, kind, first + 1, None if rank is None else int(rank))
        hits = found.hits[:first]
        end = _cursor("rank", hits[-1].rank) if hits else None
        return Page([hit.id for hit in hits], found.total, len(found.hits) > first, end)

    def match(self, type_name: str, record: Mapping[str, str], *, first: int, path: str = "") -> list[Match]:
        """The entities that a record may belong to, each as likely as the closest of its own records."""
        _check_range("first", first, MOST_IN_PAGE)
        size = sum(map(len, record.values()))
        _check_range("The number of characters in a record", size, MOST_RECORD_CHARACTERS)
        type_name = self.vocabulary.type_named(type_name)
        for name in record:
            self._property(type_name, name)
        likely = self._matcher(type_name, dict(record))
        with self._step(path, "relational"):
            holders = self._stores.relational.holders([Origin(source, id) for source, id, _ in likely], None)
        best: dict[str, Match] = {}
        for source, id, probability in likely:
            if entity := holders.get(Origin(source, id)):  # the matcher can be ahead of this query's offset
                best.setdefault(entity.id, Match(probability, entity))
        return list(best.values())[:first]

    def select(
        self,
        type_name: str,
        *,
        where: Filter | None = None,
        first: int,
        after: str | None = None,
        path: str = "",
    ) -> Page:
        """Entities of one type, in the order of their ids, so that writes between pages repeat none."""
        _check_range("first", first, MOST_IN_PAGE)
        condition, last_id = self._condition(type_name, where), _position("id", after)
        with self._step(path, "columnar"):
            found = self._stores.columnar.select(condition, first + 1, last_id)
        ids = found.ids[:first]
        return Page(ids, found.total, len(found.ids) > first, _cursor("id", ids[-1]) if ids else None)

    def aggregate(
        self,
        type_name: str,
        *,
        group_by: Sequence[str] = (),
        where: Filter | None = None,
        over: str | None = None,
        first: int | None = None,
        path: str = "",
    ) -> list[Group]:
        """Counts by group, largest first, with the sum, mean and extremes of the property `over`."""
        _check_range("The number of properties to group by", len(group_by), MOST_KEYS)
        _check_range("first", first or 0, MOST_GROUPS)
        type_name = self.vocabulary.type_named(type_name)
        keys = [self._column(type_name, name) for name in group_by]
        measured = None if over is None else self._column(type_name, over)
        if measured and not measured.numeric:
            raise InputError(f"{type_name}.{over} is not a number, so it has no sum or mean.")
        condition = self._condition(type_name, where)
        with self._step(path, "columnar"):
            limit = MOST_GROUPS + 1 if first is None else first
            groups = self._stores.columnar.aggregate(condition, keys, measured, limit)
        if len(groups) > MOST_GROUPS:
            raise InputError(f"There are over {MOST_GROUPS:,} groups. Ask for the largest with `first`.")
        return groups

    def _outgoing(
        self, entities: Collection[Entity], type_name: str | None, as_of: datetime | None, path: str
    ) -> list[tuple[str, Edge]]:
        with self._step(path, "graph"):
            stated = self._stores.graph.links_from([entity.id for entity in entities], as_of)
            links = [link for link in stated if type_name in (None, link.type)]
            holders = self._stores.graph.holders({link.to for link in links}, as_of)
        if links:
            with self._step(path, "relational"):
                records = self._stores.relational.holders({Origin(*link.to) for link in links}, as_of)
            holders += [
                (entity.id, Key(*origin)) for origin, entity in records.items() if origin in _known_as(entity)
            ]
        return edges.outgoing(links, holders)

    def _incoming(
        self, entities: Collection[Entity], type_name: str | None, as_of: datetime | None, path: str
    ) -> list[tuple[str, Edge]]:
        with self._step(path, "graph"):
            holders = self._stores.graph.identifiers([entity.id for entity in entities], as_of)
            holders += [(entity.id, Key(*origin)) for entity in entities for origin in _known_as(entity)]
            links = self._stores.graph.links_to({key for _, key in holders}, as_of)
        return edges.incoming((link for link in links if type_name in (None, link.type)), holders)

    def _property(self, type_name: str, name: str) -> Property:
        properties = self.vocabulary.entity_type(type_name).properties
        if name not in properties:
            raise InputError(f"{type_name} has no property {name!r}. It has {', '.join(properties)}.")
        return properties[name]

    def _column(self, type_name: str, name: str) -> Column:
        if name in ("id", "type", "name"):
            return Column(name)
        return Column(name, numeric=self._property(type_name, name).type is ValueType.NUMBER)

    def _condition(self, type_name: str, where: Filter | None) -> Filter:
        of_type = Comparison(Column("type"), "eq", type_name)
        if where is None:
            return of_type
        _check_range("The number of comparisons", sum(1 for _ in comparisons(where)), MOST_COMPARISONS)
        return AllOf((of_type, self._typed(type_name, where)))

    def _typed(self, type_name: str, where: Filter) -> Filter:
        """The filter with its properties checked, and its operands as numbers where those hold numbers."""
        if isinstance(where, Not):
            return Not(self._typed(type_name, where.part))
        if isinstance(where, AllOf | AnyOf):
            return type(where)(tuple(self._typed(type_name, part) for part in where.parts))
        column, operand = self._column(type_name, where.column.name), where.operand
        if not column.numeric or where.operator in ("isNull", *TEXT_OPERATORS):
            return Comparison(Column(column.name), where.operator, operand)
        try:
            operand = tuple(map(float, operand)) if isinstance(operand, tuple) else float(operand)
        except ValueError:
            raise InputError(f"{type_name}.{column.name} can only be compared with a number.") from None
        return Comparison(column, where.operator, operand)

    @contextmanager
    def _step(self, path: str, store: StoreName) -> Iterator[None]:
        start = perf_counter()
        yield
        self.steps.append(Step(path, store, round((perf_counter() - start) * 1000, 3)))


def _known_as(entity: Entity) -> set[Origin]:
    """The records that edges lead to. One that has taken over another's id does not take its edges."""
    return {origin for origin, life in entity.records.items() if not life}


def _aware(time: datetime | None) -> datetime | None:
    return time.replace(tzinfo=UTC) if time and time.tzinfo is None else time


def _check_range(what: str, number: int, most: int) -> None:
    if not 0 <= number <= most:
        raise InputError(f"{what} must be between 0 and {most:,}, and is {number:,}.")


def _cursor(kind: str, position: object) -> str:
    return base64.urlsafe_b64encode(f"{kind}:{position}".encode()).decode()


def _position(kind: str, cursor: str | None) -> str | None:
    if cursor is None:
        return None
    try:
        found, _, position = base64.urlsafe_b64decode(cursor).decode().partition(":")
    except ValueError:
        raise _bad_cursor() from None
    if found != kind:
        raise _bad_cursor()
    return position


def _bad_cursor() -> InputError:
    return InputError("`after` is not a cursor of this list. Pass the `endCursor` of the page before.")
