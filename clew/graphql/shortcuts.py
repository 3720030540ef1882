"""Spares each field the work that Strawberry and graphql-core would repeat for it. No answer changes."""

from collections.abc import Callable
from operator import attrgetter
from typing import Any, TypeAlias

import strawberry
from graphql import (
    DocumentNode,
    GraphQLArgument,
    GraphQLField,
    GraphQLNonNull,
    GraphQLObjectType,
    GraphQLResolveInfo,
    GraphQLSchema,
    Visitor,
    get_named_type,
    get_nullable_type,
    is_enum_type,
    is_scalar_type,
    visit,
)
from graphql.execution import Executor
from graphql.execution.collect_fields import CollectedFields, FieldDetailsList, GroupedFieldSet
from graphql.pyutils import Path
from strawberry.schema.schema_converter import GraphQLCoreConverter
from strawberry.types.field import StrawberryField

from clew.graphql.sent import TELLERS

Leaf: TypeAlias = tuple[Callable[[Any], object], tuple[type, ...]]
"""Reads a field from its parent alone, with the types of the results that go into a response as they are."""

_DEFINITION = GraphQLCoreConverter.DEFINITION_BACKREF
_LEAVES = "leaves"
_AS_THEY_ARE = {"String": str, "ID": str, "Boolean": bool}


def shorten(schema: GraphQLSchema) -> None:
    """Finds the leaves of each type, and calls resolvers directly where no argument needs converting."""
    for owner in schema.type_map.values():
        if isinstance(owner, GraphQLObjectType) and _DEFINITION in owner.extensions:
            own = {name: f for name, f in owner.fields.items() if _is_simple(f.extensions[_DEFINITION])}
            owner.extensions[_LEAVES] = {name: leaf for name, field in own.items() if (leaf := _leaf(field))}
            for field in own.values():
                if field.extensions[_DEFINITION].base_resolver and all(map(_is_ready, field.args.values())):
                    field.resolve = _direct(field)


def executor_for(document: DocumentNode) -> type[Executor[Any]]:
    """One that remembers which fields the document selects, unless a directive lets that vary."""
    directives = _Directives()
    visit(document, directives)
    return _Quick if directives.found else type("Remembering", (_Remembering,), {"selected": {}})


class _Directives(Visitor):
    found = False

    def enter_directive(self, node: Any, *_: object) -> None:
        self.found |= node.name.value in ("skip", "include")


class _Quick(Executor[Any]):
    """For resolvers that never wait."""

    def execute_fields(
        self,
        parent_type: GraphQLObjectType,
        source_value: Any,
        path: Path | None,
        grouped_field_set: GroupedFieldSet,
        position_context: object,
    ) -> dict[str, Any]:
        leaves: dict[str, Leaf] = parent_type.extensions.get(_LEAVES, {})
        results = {}
        for key, details in grouped_field_set.items():
            leaf = leaves.get(details[0].node.name.value)
            if leaf and type(value := leaf[0](source_value)) in leaf[1]:
                results[key] = value
            else:
                own = Path(path, key, parent_type.name)
                results[key] = self.execute_field(parent_type, source_value, details, own, position_context)
        if tell := TELLERS.get(type(source_value)):
            self.context_value.sent += tell(source_value, grouped_field_set, results)
        return results


class _Remembering(_Quick):
    selected: dict[tuple[object, ...], CollectedFields]
    """By a type and the ids of a field's nodes, which live for as long as their document."""

    def collect_subfields(
        self, return_type: GraphQLObjectType, field_details_list: FieldDetailsList
    ) -> CollectedFields:
        key = (return_type, *[id(details.node) for details in field_details_list])
        if (found := self.selected.get(key)) is None:
            found = self.selected[key] = super().collect_subfields(return_type, field_details_list)
        return found


def _is_simple(declared: StrawberryField) -> bool:
    resolver = declared.base_resolver
    return not (
        declared.extensions
        or declared.is_subscription
        or (resolver and (resolver.is_async or resolver.self_parameter or resolver.root_parameter))
    )


def _is_ready(argument: GraphQLArgument) -> bool:
    """Whether graphql-core gives it just as the resolver takes it."""
    named = get_named_type(argument.type)
    ready = is_scalar_type(named) or (is_enum_type(named) and argument.default_value is None)
    return ready and not argument.extensions[_DEFINITION].is_maybe


def _leaf(field: GraphQLField) -> Leaf | None:
    declared: StrawberryField = field.extensions[_DEFINITION]
    resolver, kind = declared.base_resolver, _AS_THEY_ARE.get(str(get_nullable_type(field.type)))
    if (
        kind is None
        or field.args
        or (resolver and (resolver.info_parameter or not resolver.parent_parameter))
    ):
        return None
    read = _function(declared) if resolver else attrgetter(declared.python_name)
    return read, (kind,) if isinstance(field.type, GraphQLNonNull) else (kind, type(None))


def _direct(field: GraphQLField) -> Callable[..., object]:
    declared: StrawberryField = field.extensions[_DEFINITION]
    resolver, function = declared.base_resolver, _function(declared)
    assert resolver
    parent, info = (own and own.name for own in (resolver.parent_parameter, resolver.info_parameter))
    names = {name: argument.extensions[_DEFINITION].python_name for name, argument in field.args.items()}

    def resolve(source: object, raw: GraphQLResolveInfo[Any], /, **given: object) -> object:
        arguments = {names[name]: value for name, value in given.items()} if given else given
        if parent:
            arguments[parent] = source
        if info:
            arguments[info] = strawberry.Info(raw, declared)
        return function(**arguments)

    return resolve


def _function(declared: StrawberryField) -> Callable[..., object]:
    assert declared.base_resolver
    wrapped: Any = declared.base_resolver.wrapped_func
    function: Callable[..., object] = wrapped.__func__ if isinstance(wrapped, staticmethod) else wrapped
    return function
