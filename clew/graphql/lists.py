"""Search, each type's list, and aggregates."""

from collections.abc import Mapping
from typing import Annotated, Any

import strawberry
from strawberry import Parent

from clew.graphql.filters import Filters, as_filter
from clew.graphql.nodes import Node, Peers
from clew.graphql.requests import Info, described, path_of
from clew.graphql.types import Entity
from clew.service.planning.lists import Page

PAGE_SIZE = 20


@strawberry.type
class PageInfo:
    has_next_page: bool
    end_cursor: str | None = described("Pass it as `after` to get the next page.")


@strawberry.type(description="The entities that share their values of the properties in `groupBy`.")
class AggregateGroup:
    keys: list[str | None] = described("Those values, in order. Null stands for no value.")
    count: int
    sum: float | None = described("Of the property named by `over`, as are mean, min and max.")
    mean: float | None
    min: float | None
    max: float | None


def queries(objects: Mapping[str, type], plurals: Mapping[str, str], filters: Filters) -> dict[str, Any]:
    search = strawberry.field(
        _search,
        graphql_type=_connection("Entity", Entity),
        description="The entities that have every word, best first. Forgives typos, accents and scripts.",
    )
    lists = {
        f"list_{name}": _list_field(name, plurals[name], filters.by_type[name], objects[name])
        for name in objects
    }
    return {"search": search, "aggregate": _aggregate_field(filters.any_type), **lists}


def _connection(name: str, node_type: Any) -> type:
    def total_count(parent: Parent[Page]) -> int:
        return parent.total

    def nodes(parent: Parent[Page], info: Info) -> list[Node]:
        peers = Peers(parent.ids)
        return [peers.node(entity_id, info) for entity_id in parent.ids]

    def page_info(parent: Parent[Page]) -> PageInfo:
        return PageInfo(has_next_page=parent.has_more, end_cursor=parent.end_cursor)

    fields = {
        "total_count": strawberry.field(total_count, description="How many there are, on all pages."),
        "nodes": strawberry.field(nodes, graphql_type=list[node_type]),
        "page_info": strawberry.field(page_info),
    }
    return strawberry.type(type(f"{name}Connection", (), fields))


def _search(
    info: Info, text: str, type: str | None = None, first: int = PAGE_SIZE, after: str | None = None
) -> Page:
    return info.context.planner.lists.search(
        text, type_name=type, first=first, after=after, path=path_of(info)
    )


def _list_field(name: str, plural: str, filter_type: Any, node_type: type) -> Any:
    def resolve(info: Info, where: object = None, first: int = PAGE_SIZE, after: str | None = None) -> Page:
        planner = info.context.planner
        return planner.lists.select(
            name, where=as_filter(where), first=first, after=after, path=path_of(info)
        )

    resolve.__annotations__["where"] = filter_type | None
    return strawberry.field(
        resolve,
        name=plural,
        graphql_type=_connection(name, node_type),
        description=f"The entities of type {name}, in the order of their ids.",
    )


def _aggregate_field(filter_type: Any) -> Any:
    def resolve(
        info: Info,
        type: str,
        group_by: list[str] | None = None,
        where: object = None,
        over: Annotated[str | None, strawberry.argument(description="A number property to sum up.")] = None,
        first: int | None = None,
    ) -> object:
        groups = info.context.planner.lists.aggregate(
            type, group_by=group_by or (), where=as_filter(where), over=over, first=first, path=path_of(info)
        )
        return info.context.counted(groups)

    resolve.__annotations__["where"] = filter_type | None
    return strawberry.field(
        resolve,
        graphql_type=list[AggregateGroup],
        description="Counts one type's entities by group, largest first.",
    )
