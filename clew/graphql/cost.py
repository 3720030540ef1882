"""Measures a query by its text alone: how deep and how wide it is, and how much it could ask for."""

from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

from graphql import (
    DocumentNode,
    FieldNode,
    FragmentDefinitionNode,
    FragmentSpreadNode,
    GraphQLField,
    GraphQLNamedType,
    GraphQLSchema,
    InlineFragmentNode,
    OperationDefinitionNode,
    OperationType,
    SelectionSetNode,
    get_named_type,
    value_from_ast_untyped,
)

from clew.model.errors import InputError

MOST_DEPTH = 15
MOST_ALIASES = 200
MOST_FIELDS = 10_000
# Validation compares each field with every other of its name at its place.
MOST_REPEATS = 100
MOST_COST = 2_500_000
# What it costs to look through the hub, and not only into it. One scan serves all the entities at a place.
SCAN = 10_000
_LOOK_UPS = ("entity", "entities", "__typename", "__schema", "__type")
_INNER_SCANS = ("facets", "neighbours", "ancestors", "descendants")
_SCANS_IN_FILTER = {"search": 1, "edges": 5}
_WITHIN_ENTITY = ("records", "values")
_MOST_LIGHT_FIELDS = 100


def check_shape(document: DocumentNode) -> None:
    """Comes before validation, which a query of the wrong shape could keep busy for minutes."""
    walk = _Walk(document)
    for definition in document.definitions:
        if isinstance(definition, OperationDefinitionNode | FragmentDefinitionNode):
            aliases = 0
            for depth, fields in walk.places([definition.selection_set]):
                aliases += sum(field.alias is not None for field in fields)
                if depth > MOST_DEPTH:
                    raise InputError(f"A query can have a depth of at most {MOST_DEPTH} levels.")
                if aliases > MOST_ALIASES:
                    raise InputError(f"A query can have at most {MOST_ALIASES} aliases.")
                if max(Counter(map(_key, fields)).values(), default=0) > MOST_REPEATS:
                    raise InputError(
                        f"A query can ask for one field at most {MOST_REPEATS} times in one place."
                    )


def is_light(document: DocumentNode, operation: OperationDefinitionNode) -> bool:
    places = list(_Walk(document).places([operation.selection_set]))
    roots, inner = places[0][1], [field for _, fields in places[1:] for field in fields]
    return (
        operation.operation is OperationType.QUERY
        and len(roots) + len(inner) <= _MOST_LIGHT_FIELDS
        and all(field.name.value in ("entity", "__typename") for field in roots)
        and all(field.selection_set is None or field.name.value in _WITHIN_ENTITY for field in inner)
        and not any(argument.name.value == "validAt" for field in roots for argument in field.arguments or ())
    )


def check(
    schema: GraphQLSchema,
    document: DocumentNode,
    operation: OperationDefinitionNode,
    variables: dict[str, Any],
) -> None:
    """A field costs 1, and what it holds as many times as its `first` says."""
    fragments = _fragments(document)

    @cache
    def of_fragment(name: str, at_root: bool) -> tuple[int, int]:
        fragment = fragments[name]
        return of_set(fragment.selection_set, schema.type_map[fragment.type_condition.name.value], at_root)

    def of_set(
        selections: SelectionSetNode, owner: GraphQLNamedType | None, at_root: bool
    ) -> tuple[int, int]:
        """The fields and the scans."""
        costs = []
        for part in selections.selections:
            if isinstance(part, FragmentSpreadNode):
                costs.append(of_fragment(part.name.value, at_root))
            elif isinstance(part, InlineFragmentNode):
                named = schema.type_map[part.type_condition.name.value] if part.type_condition else owner
                costs.append(of_set(part.selection_set, named, at_root))
            elif isinstance(part, FieldNode):
                name = part.name.value
                given = {
                    a.name.value: value_from_ast_untyped(a.value, variables) for a in part.arguments or ()
                }
                scan = name not in _LOOK_UPS if at_root else name in _INNER_SCANS
                costs.append((1, scan + _scans_in(given.get("where"))))
                if (declared := getattr(owner, "fields", {}).get(name)) and part.selection_set:
                    fields, scans = of_set(part.selection_set, get_named_type(declared.type), False)
                    costs.append((_length(given, declared) * fields, scans))
        return sum(fields for fields, _ in costs), sum(scans for _, scans in costs)

    fields, scans = of_set(operation.selection_set, schema.get_root_type(operation.operation), True)
    if (total := fields + scans * SCAN) > MOST_COST:
        raise InputError(
            f"The query costs {total:,}, and the most is {MOST_COST:,}. Lower `first`, or nest less."
        )


def _length(given: dict[str, Any], declared: GraphQLField) -> int:
    """A list without a stated length counts once here, and as it is read against the size of a response."""
    if isinstance(ids := given.get("ids"), list):
        return len(ids)
    sizes = (given.get("first"), declared.args["first"].default_value) if "first" in declared.args else ()
    return next((int(size) for size in sizes if isinstance(size, int | float) and 1 <= size < 2**31), 1)


def _scans_in(where: object) -> int:
    if isinstance(where, dict):
        return sum(_SCANS_IN_FILTER.get(name, 0) + _scans_in(part) for name, part in where.items())
    return sum(map(_scans_in, where)) if isinstance(where, list) else 0


class _Walk:
    def __init__(self, document: DocumentNode) -> None:
        self._fragments = _fragments(document)
        self._left = MOST_FIELDS

    def places(self, sets: list[SelectionSetNode], depth: int = 0) -> Iterator[tuple[int, list[FieldNode]]]:
        """Each place in the response, with its depth and all the fields that are asked for there."""
        fields = list(self._fields(sets, set()))
        yield depth, fields
        inner: dict[str, list[SelectionSetNode]] = {}
        for field in fields:
            if field.selection_set:
                inner.setdefault(_key(field), []).append(field.selection_set)
        for own in inner.values():
            yield from self.places(own, depth + 1)

    def _fields(self, sets: list[SelectionSetNode], spread: set[str]) -> Iterator[FieldNode]:
        for part in (part for selections in sets for part in selections.selections):
            self._left -= 1
            if self._left < 0:
                raise InputError(
                    f"A query can have at most {MOST_FIELDS:,} fields, with its fragments spelt out."
                )
            if isinstance(part, FieldNode):
                yield part
            elif isinstance(part, InlineFragmentNode):
                yield from self._fields([part.selection_set], spread)
            elif isinstance(part, FragmentSpreadNode) and (name := part.name.value) not in spread:
                spread.add(name)
                if fragment := self._fragments.get(name):
                    yield from self._fields([fragment.selection_set], spread)


def _fragments(document: DocumentNode) -> Mapping[str, FragmentDefinitionNode]:
    return {
        part.name.value: part for part in document.definitions if isinstance(part, FragmentDefinitionNode)
    }


def _key(field: FieldNode) -> str:
    return (field.alias or field.name).value
