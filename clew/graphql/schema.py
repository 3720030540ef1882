"""Builds the schema of a vocabulary: for each of its types an object, a filter and a list."""

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from typing import Annotated, Any

import strawberry
from graphql import Undefined
from strawberry import Parent
from strawberry.extensions import (
    AddValidationRules,
    MaxAliasesLimiter,
    MaxTokensLimiter,
    ParserCache,
    QueryDepthLimiter,
    ValidationCache,
)
from strawberry.schema.config import StrawberryConfig

from clew.graphql.filters import as_filter, filter_input
from clew.graphql.nodes import Info, MatchedNode, Node, Peers, path_of
from clew.graphql.types import AggregateGroup, Entity, EntityMatch, PageInfo, Properties, RawRecord
from clew.model.errors import InputError
from clew.model.vocabulary import EntityType, Property, ValueType, Vocabulary
from clew.service.planner import Page
from clew.stores.relational import Origin

PAGE_SIZE = 20
MATCHES = 10
MOST_DEPTH = 15
MOST_ALIASES = 200
MOST_TOKENS = 20_000
BUILT_IN_FIELDS = ("entity", "search", "aggregate", "match")
BUILT_IN_TYPES = (
    *("Query", "Mutation", "Subscription", "String", "Int", "Float", "Boolean", "ID", "DateTime"),
    *("Entity", "EntityRecord", "EntityValue", "EntityVersion", "EntityEdge", "EntityConnection"),
    *("EdgeDirection", "EdgePlaceholder", "EdgeProperties", "PageInfo", "AggregateGroup"),
    *("EntityFilter", "TextFilter", "NumberFilter", "EntityMatch", "RawRecord"),
)


class Schema(strawberry.Schema):
    def process_errors(self, errors: object, execution_context: object = None) -> None:
        """Logs nothing, where Strawberry would log each error with the query and the values in it."""


def build_schema(vocabulary: Vocabulary) -> Schema:
    """Raises InputError if the name of a type or of its list is taken."""
    plurals = _plurals(vocabulary)
    objects = {name: _object(name, declared) for name, declared in vocabulary.types.items()}
    fields = {
        "entity": strawberry.field(
            _entity,
            graphql_type=Entity | None,
            description="One entity, by `id`, or by `source` and `sourceId`.",
        ),
        "search": strawberry.field(
            _search,
            graphql_type=_connection("Entity", Entity),
            description="The entities that have every word, best first. Forgives typos, accents and scripts.",
        ),
        "aggregate": _aggregate_field(vocabulary),
        "match": strawberry.field(
            _match,
            graphql_type=list[EntityMatch],
            description="The entities that a record may belong to, likeliest first. Nothing is stored.",
        ),
    }
    for name, declared in vocabulary.types.items():
        fields[f"list_{name}"] = _list_field(name, plurals[name], declared, objects[name])
    # One instance each: they make the validation rules, by which the cache of validations is keyed.
    limits = [
        QueryDepthLimiter(MOST_DEPTH).validation_rules,
        MaxAliasesLimiter(MOST_ALIASES).validation_rules,
    ]
    return Schema(
        strawberry.type(type("Query", (), fields)),
        types=objects.values(),
        extensions=[
            lambda: MaxTokensLimiter(MOST_TOKENS),
            lambda: AddValidationRules([rule for rules in limits for rule in rules]),
            ParserCache,
            ValidationCache,
        ],
        config=StrawberryConfig(
            scalar_map={
                Properties: strawberry.scalar(name="EdgeProperties", description="An object of texts."),
                RawRecord: strawberry.scalar(
                    name="RawRecord", description="An object with a text or a number for each property."
                ),
            }
        ),
    )


def _plurals(vocabulary: Vocabulary) -> dict[str, str]:
    """The name of each type's list, once it is known that no name in the schema is used twice."""
    types = dict.fromkeys(BUILT_IN_TYPES, "a built-in type")
    fields = dict.fromkeys(BUILT_IN_FIELDS, "a built-in query")
    plurals = {}
    for name, declared in vocabulary.types.items():
        for needed in (name, f"{name}Filter", f"{name}Connection"):
            if needed in types:
                raise InputError(
                    f"The type {name} needs the name {needed} in GraphQL, which belongs to {types[needed]}. "
                    "Rename the type in the vocabulary."
                )
            types[needed] = f"the type {name}"
        plurals[name] = plural = declared.plural or _plural(name)
        if plural in fields:
            raise InputError(
                f"The list of {name} would be `{plural}` in GraphQL, which belongs to {fields[plural]}. "
                "Give the type another `plural` in the vocabulary."
            )
        fields[plural] = f"the type {name}"
    return plurals


def _plural(type_name: str) -> str:
    word = re.sub("^[A-Z]+?(?=[A-Z][a-z]|[^A-Z]|$)", lambda start: start[0].lower(), type_name)
    if re.search("[^aeiou]y$", word):
        return f"{word[:-1]}ies"
    return f"{word}es" if word.endswith(("s", "x", "z", "ch", "sh")) else f"{word}s"


def _object(name: str, declared: EntityType) -> type:
    # Attributes are prefixed, so that a property can be called anything without meeting Python's names.
    fields: dict[str, object] = {
        f"property_{key}": _property_field(key, stated)
        for key, stated in declared.properties.items()
        if key != "name"
    }
    fields["is_type_of"] = staticmethod(lambda node, info: Entity.resolve_type(node, info, None) == name)
    return strawberry.type(type(name, (Entity,), fields), description=declared.description or None)


def _property_field(name: str, declared: Property) -> Any:
    numeric = declared.type is ValueType.NUMBER

    def resolve(parent: Parent[Node]) -> object:
        texts = parent.entity.chosen(name)
        values: list[Any] = _numbers(texts) if numeric else texts
        return None if not values else values if declared.many else values[0]

    scalar: Any = float if numeric else str
    return strawberry.field(
        resolve,
        name=name,
        graphql_type=(list[scalar] if declared.many else scalar) | None,
        description=declared.description or None,
    )


def _numbers(texts: list[str]) -> list[float]:
    """An old version can hold a text from before its property was a number. `values` still shows it."""
    numbers = []
    for text in texts:
        with suppress(ValueError):
            numbers.append(float(text))
    return list(filter(math.isfinite, numbers))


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


def _entity(
    info: Info,
    id: strawberry.ID | None = None,
    source: str | None = None,
    source_id: str | None = None,
    as_of: Annotated[
        datetime | None,
        strawberry.argument(description="As the hub knew it then. In UTC, if it names no zone."),
    ] = None,
) -> Node | None:
    planner = info.context.planner
    if id is not None and source is None and source_id is None:
        found = planner.entity(id, as_of=as_of, path=path_of(info))
    elif id is None and source is not None and source_id is not None:
        found = planner.entity_of(Origin(source, source_id), as_of=as_of, path=path_of(info))
    else:
        raise InputError("Name the entity either by `id`, or by both `source` and `sourceId`.")
    return Peers.nodes([found], as_of)[0] if found else None


def _search(
    info: Info, text: str, type: str | None = None, first: int = PAGE_SIZE, after: str | None = None
) -> Page:
    return info.context.planner.search(text, type_name=type, first=first, after=after, path=path_of(info))


def _match(info: Info, type: str, record: RawRecord, first: int = MATCHES) -> list[MatchedNode]:
    found = info.context.planner.match(type, _texts(record), first=first, path=path_of(info))
    nodes = Peers.nodes(info.context.counted([match.entity for match in found]))
    return [MatchedNode(match.probability, node) for match, node in zip(found, nodes, strict=True)]


def _texts(record: object) -> dict[str, str]:
    if not isinstance(record, dict):
        raise InputError('`record` must be an object, such as { email: "ann@example.com" }.')
    # A variable that was not given stands in the object as Undefined.
    given = {name: value for name, value in record.items() if value not in (None, Undefined)}
    for name, value in given.items():
        if type(value) not in (str, int, float):
            raise InputError(f"`record.{name}` must be a text or a number.")
    return {name: str(value) for name, value in given.items()}


def _list_field(name: str, plural: str, declared: EntityType, node_type: type) -> Any:
    def resolve(info: Info, where: object = None, first: int = PAGE_SIZE, after: str | None = None) -> Page:
        planner = info.context.planner
        return planner.select(name, where=as_filter(where), first=first, after=after, path=path_of(info))

    description = f"Tests of the chosen values of a {name}, all of which must pass."
    resolve.__annotations__["where"] = filter_input(f"{name}Filter", description, declared.properties) | None
    return strawberry.field(
        resolve,
        name=plural,
        graphql_type=_connection(name, node_type),
        description=f"The entities of type {name}, in the order of their ids.",
    )


def _aggregate_field(vocabulary: Vocabulary) -> Any:
    def resolve(
        info: Info,
        type: str,
        group_by: list[str] | None = None,
        where: object = None,
        over: Annotated[str | None, strawberry.argument(description="A number property to sum up.")] = None,
        first: int | None = None,
    ) -> object:
        groups = info.context.planner.aggregate(
            type, group_by=group_by or (), where=as_filter(where), over=over, first=first, path=path_of(info)
        )
        return info.context.counted(groups)

    description = "Tests of chosen values, all of which must pass. It offers the properties of every type."
    resolve.__annotations__["where"] = (
        filter_input("EntityFilter", description, _every_property(vocabulary)) | None
    )
    return strawberry.field(
        resolve,
        graphql_type=list[AggregateGroup],
        description="Counts one type's entities by group, largest first.",
    )


def _every_property(vocabulary: Vocabulary) -> Mapping[str, Property]:
    """Where types disagree a property is a text, which the planner reads as a number if it has to."""
    merged: dict[str, Property] = {}
    for declared in vocabulary.types.values():
        for name, stated in declared.properties.items():
            if name not in merged or stated.type is not ValueType.NUMBER:
                merged[name] = stated
    return merged
