"""Search, each type's list, and aggregates."""

from collections.abc import Mapping
from typing import Annotated, Any

import strawberry
from strawberry import Parent

from clew.graphql.filters import Filters, as_filter
from clew.graphql.nodes import Node, Peers
from clew.graphql.orders import as_order, order_type
from clew.graphql.requests import Info, described, path_of
from clew.graphql.types import Entity
from clew.model.vocabulary import Vocabulary
from clew.service.planning.lists import Page

PAGE_SIZE, FACET_SIZE = 20, 10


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


@strawberry.type
class EntityFacetValue:
    value: str | None = described("Null stands for no value.")
    count: int


@strawberry.type(description="The commonest chosen values of one property.")
class EntityFacet:
    property: str
    values: list[EntityFacetValue]


def queries(
    vocabulary: Vocabulary, objects: Mapping[str, type], plurals: Mapping[str, str], filters: Filters
) -> dict[str, Any]:
    lists = {
        f"list_{name}": _list_field(
            name, plurals[name], filters.by_type[name], order_type(name, declared), objects[name]
        )
        for name, declared in vocabulary.types.items()
    }
    return {
        "search": _search_field(filters.any_type),
        "aggregate": _aggregate_field(filters.any_type),
        **lists,
    }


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
        "facets": strawberry.field(_facets, description="Counts by value, over all pages."),
    }
    return strawberry.type(type(f"{name}Connection", (), fields))


def _facets(
    parent: Parent[Page],
    info: Info,
    by: Annotated[list[str], strawberry.argument(description="Properties, or `type`.")],
    first: int = FACET_SIZE,
) -> list[EntityFacet]:
    return [
        EntityFacet(
            property=facet.property,
            values=[
                EntityFacetValue(value=g.keys[0], count=g.count) for g in info.context.counted(facet.groups)
            ],
        )
        for facet in info.context.planner.lists.facets(parent, by, first=first, path=path_of(info))
    ]


def _search_field(filter_type: Any) -> Any:
    def resolve(
        info: Info,
        text: str,
        type: str | None = None,
        where: object = None,
        first: int = PAGE_SIZE,
        after: str | None = None,
    ) -> Page:
        return info.context.planner.lists.search(
            text, type_name=type, where=as_filter(where), first=first, after=after, path=path_of(info)
        )

    resolve.__annotations__["where"] = filter_type | None
    return strawberry.field(
        resolve,
        graphql_type=_connection("Entity", Entity),
        description="The entities that have every word, best first. Forgives typos, accents and scripts.",
    )


def _list_field(name: str, plural: str, filter_type: Any, key_type: Any, node_type: type) -> Any:
    def resolve(
        info: Info,
        where: object = None,
        order_by: Any = None,
        first: int = PAGE_SIZE,
        after: str | None = None,
    ) -> Page:
        return info.context.planner.lists.select(
            name,
            where=as_filter(where),
            order=as_order(order_by),
            first=first,
            after=after,
            path=path_of(info),
        )

    resolve.__annotations__ |= {"where": filter_type | None, "order_by": list[key_type] | None}
    return strawberry.field(
        resolve,
        name=plural,
        graphql_type=_connection(name, node_type),
        description=f"The entities of type {name}, by `orderBy` and then by id.",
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
