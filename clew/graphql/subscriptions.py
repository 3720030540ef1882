"""The fields that give events: a subscription for each type and for all, and a page for those who poll."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any

import strawberry
from strawberry import Parent

from clew.graphql.filters import Filters, as_filter
from clew.graphql.nodes import Node, Peers
from clew.graphql.requests import Info, described
from clew.graphql.types import Entity as EntityInterface
from clew.model.filters import Filter
from clew.service.events import Event, Kind, Page, Position, Selection, read_page
from clew.service.planning.reading import When
from clew.stores.relational import Entity

EVENT_SUFFIX = "ChangeEvent"
After = Annotated[
    str | None,
    strawberry.argument(
        description='A cursor, or "start" for the first change ever. By default, the present.'
    ),
]

strawberry.enum(Kind, name="ChangeKind", description="What happened. LEFT: it no longer passes the filter.")


@dataclass
class Asked(BaseException):
    """A subscription that is run without an event raises this, to tell what its arguments came to."""

    type_name: str | None
    where: Filter | None
    after: str | None


@strawberry.interface(name=EVENT_SUFFIX, description="One change to one entity.")
class AnyEvent:
    kind: Kind
    id: strawberry.ID = described("The entity's.")
    type: str = described("The name of the entity's type.")
    merged_into: strawberry.ID | None = described("If the id was merged away, the entity that took over.")
    recorded_at: datetime = described("When the hub learnt of it.")
    cursor: str = described("Pass it as `after` to go on from the next event.")


def _event_type(name: str, entity: Any) -> type:
    members = {
        "__annotations__": {"entity": entity | None},
        "entity": described("As the change left it. Null if it is no longer in the filtered list."),
        "is_type_of": staticmethod(lambda event, info: True),  # no field has the interface as its type
    }
    made = type(f"{name}{EVENT_SUFFIX}", (AnyEvent,), members)
    return strawberry.type(made, description=f"A change to one {name}.")


EntityEvent = _event_type("Entity", EntityInterface)


@strawberry.type(description="Events in the order of the change log.")
class ChangePage:
    events: list[AnyEvent] = strawberry.field(graphql_type=list[EntityEvent])  # type: ignore[valid-type]
    cursor: str = described("Where the next page starts.")
    has_more: bool = described("The log goes on. Even an empty page can have more.")


def fields(objects: Mapping[str, type], filters: Filters, names: Mapping[str, str]) -> dict[str, Any]:
    """`names` has the name of each type's subscription."""

    def changes(
        event: Parent[object], type: str | None = None, where: object = None, after: After = None
    ) -> object:
        if event is None:
            raise Asked(type, as_filter(where), after)
        return event

    description = "Changes to entities of one type or of any that pass the filter, or did until then."
    return {"changes": _filtered(changes, filters.any_type, EntityEvent, description)} | {
        f"changes_{name}": _of_type(name, objects[name], filters.by_type[name], names[name])
        for name in objects
    }


def hub_fields(filters: Filters) -> dict[str, Any]:
    def changes(
        info: Info, type: str | None = None, where: object = None, after: After = None, first: int = 100
    ) -> Page[Node]:
        planner = info.context.planner
        page = read_page(planner, Selection.of(planner, type, as_filter(where)), after, first)
        return Page(with_nodes(info.context.counted(page.events)), page.cursor, page.has_more)

    description = "The moment that this query sees. Changes `after` it are those that the query lacks."
    return {
        "cursor": strawberry.field(_cursor, description=description),
        "changes": _filtered(changes, filters.any_type, ChangePage, "What the subscription `changes` gives."),
    }


def with_nodes(events: Sequence[Event[Entity]]) -> list[Event[Node]]:
    """Each entity leads to its edges and neighbours as they were at the time of its event."""
    by_time = defaultdict(list)
    for event in events:
        if event.entity:
            by_time[event.recorded_at].append(event.entity)
    nodes = {
        (time, node.entity.id): node
        for time, entities in by_time.items()
        for node in Peers.nodes(entities, When(time))
    }
    return [event.showing(nodes.get((event.recorded_at, event.id))) for event in events]


def _of_type(type_name: str, entity: type, filter_type: type, name: str) -> Any:
    def changes(event: Parent[object], where: object = None, after: After = None) -> object:
        if event is None:
            raise Asked(type_name, as_filter(where), after)
        return event

    description = f"Changes to each {type_name} that passes the filter, or did until then."
    return _filtered(changes, filter_type, _event_type(type_name, entity), description, name)


def _filtered(
    resolver: Any, filter_type: Any, returns: type, description: str, name: str | None = None
) -> Any:
    resolver.__annotations__["where"] = filter_type | None
    return strawberry.field(resolver, name=name, graphql_type=returns, description=description)


def _cursor(info: Info) -> str:
    reading = info.context.planner.reading
    return Position(reading.offset).cursor(reading)
