"""An object type for each type of the vocabulary, and the fields that look one entity up."""

import math
from contextlib import suppress
from typing import Annotated, Any

import strawberry
from strawberry import Parent
from strawberry.types import get_object_definition

from clew.graphql import walks
from clew.graphql.nodes import Node, Peers
from clew.graphql.requests import AsOf, Info, ValidAt, path_of
from clew.graphql.types import Entity
from clew.model.errors import InputError
from clew.model.vocabulary import EntityType, Property, ValueType, Vocabulary
from clew.service.planning.edges import Identifier
from clew.service.planning.reading import MOST_IN_PAGE, When, check_range
from clew.stores.relational import Origin

_OF_EVERY_ENTITY = {field.python_name for field in get_object_definition(Entity, strict=True).fields}


def objects(vocabulary: Vocabulary) -> dict[str, type]:
    return {name: _object(name, declared) for name, declared in vocabulary.types.items()}


def queries() -> dict[str, Any]:
    return {
        "entity": strawberry.field(
            _entity,
            graphql_type=Entity | None,
            description="One entity: by `id`, by `source` and `sourceId`, or by `identifier` and `value`.",
        ),
        "entities": strawberry.field(
            _entities,
            graphql_type=list[Entity | None],
            description="The entity that each id leads to, or null, in the same order.",
        ),
        **walks.queries(),
    }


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
        name=f"_{name}" if name in _OF_EVERY_ENTITY else name,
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


def _entity(
    info: Info,
    id: strawberry.ID | None = None,
    source: str | None = None,
    source_id: str | None = None,
    identifier: Annotated[str | None, strawberry.argument(description="Its name, or a source's.")] = None,
    value: str | None = None,
    type: Annotated[str | None, strawberry.argument(description="Where types share an identifier.")] = None,
    as_of: AsOf = None,
    valid_at: ValidAt = None,
) -> Node | None:
    planner, when, path = info.context.planner, When.of(as_of, valid_at), path_of(info)
    match id, source, source_id, identifier, value, type:
        case str(id), None, None, None, None, None:
            found = planner.entities.by_id(id, when=when, path=path)
        case None, str(source), str(source_id), None, None, None:
            found = planner.entities.by_origin(Origin(source, source_id), when=when, path=path)
        case None, None, None, str(identifier), str(value), _:
            key = Identifier(identifier, value.strip())
            found = planner.graph.by_identifier(key, type_name=type, when=when, path=path)
        case _:
            raise InputError(
                "Name the entity either by `id`, by both `source` and `sourceId`, "
                "or by both `identifier` and `value`, which alone can have a `type`."
            )
    return Peers.nodes([found], when)[0] if found else None


def _entities(
    info: Info, ids: list[strawberry.ID], as_of: AsOf = None, valid_at: ValidAt = None
) -> list[Node | None]:
    check_range("The number of ids", len(ids), MOST_IN_PAGE)
    when = When.of(as_of, valid_at)
    found = info.context.planner.entities.by_ids(info.context.counted(ids), when=when, path=path_of(info))
    nodes = dict(zip(found, Peers.nodes(found.values(), when), strict=True))
    return [nodes.get(id) for id in ids]
