"""An object type for each type of the vocabulary, and the fields that look one entity up."""

import math
from contextlib import suppress
from datetime import datetime
from typing import Annotated, Any

import strawberry
from strawberry import Parent

from clew.graphql.nodes import Node, Peers
from clew.graphql.requests import Info, path_of
from clew.graphql.types import Entity
from clew.model.errors import InputError
from clew.model.vocabulary import EntityType, Property, ValueType, Vocabulary
from clew.service.planning.reading import When
from clew.stores.relational import Origin


def objects(vocabulary: Vocabulary) -> dict[str, type]:
    return {name: _object(name, declared) for name, declared in vocabulary.types.items()}


def queries() -> dict[str, Any]:
    description = "One entity, by `id`, or by `source` and `sourceId`."
    return {"entity": strawberry.field(_entity, graphql_type=Entity | None, description=description)}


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
    entities, when = info.context.planner.entities, When.of(as_of)
    if id is not None and source is None and source_id is None:
        found = entities.by_id(id, when=when, path=path_of(info))
    elif id is None and source is not None and source_id is not None:
        found = entities.by_origin(Origin(source, source_id), when=when, path=path_of(info))
    else:
        raise InputError("Name the entity either by `id`, or by both `source` and `sourceId`.")
    return Peers.nodes([found], when)[0] if found else None
