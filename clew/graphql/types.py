"""The types that every schema has, whatever its vocabulary.

These classes describe the schema. The objects behind them are the planner's, which have the same attributes.
"""

from datetime import datetime
from typing import Annotated, Any

import strawberry
from strawberry import Parent

from clew.graphql import walks
from clew.graphql.nodes import Node, ResolvedEdge, ResolvedValue, ResolvedVersion, window, with_lineage
from clew.graphql.requests import Info, described, resolved
from clew.graphql.scalars import Properties
from clew.model.filters import Direction
from clew.model.vocabulary import GENERAL_TYPE

strawberry.enum(
    Direction, name="EdgeDirection", description="OUT if this entity states the edge, IN if the other does."
)


@strawberry.type(description="What one source holds on an entity.")
class EntityRecord:
    source: str
    id: str = described("Its id in that source.")


@strawberry.type(description="A value of a property, with where it came from.")
class EntityValue:
    property: str
    value: str
    chosen: bool = described("The entity shows this value, and not a rival.")
    valid: bool = described("False if it cannot be what its property holds. It is then shown as typed.")
    edited: bool = described("A steward entered it.")
    records: list[EntityRecord] = described("The records that state it.")

    @resolved("The version that brought it, with when the hub learnt of it.", "EntityVersion | None")
    @staticmethod
    def added_in(parent: Parent[ResolvedValue], info: Info) -> object:
        entity, peers = parent.node
        return peers.origins(entity.id, info).get((parent.property, parent.value))


@strawberry.type(description="How the chosen values of a property changed.")
class EntityChoice:
    property: str
    before: list[str]
    after: list[str]


@strawberry.type(description="One change to an entity, with its differences from the version before.")
class EntityVersion:
    version: int
    change: str = described("created, updated, merged, split, deleted or erased.")
    recorded_at: datetime = described("When the hub learnt of it.")
    merged_into: strawberry.ID | None = described("The entity that took this one's place, if one did.")

    @resolved("The values that it did not have before.", list[EntityValue])
    @staticmethod
    def added(parent: Parent[ResolvedVersion], info: Info) -> object:
        return info.context.counted(with_lineage(parent.revision.added, parent.node))

    @resolved("The values that it no longer has, as they were.", list[EntityValue])
    @staticmethod
    def removed(parent: Parent[ResolvedVersion], info: Info) -> object:
        return info.context.counted(with_lineage(parent.revision.removed, parent.previous))

    @resolved("The properties for which other values are chosen.", list[EntityChoice])
    @staticmethod
    def chosen(parent: Parent[ResolvedVersion], info: Info) -> object:
        choices = parent.revision.chosen
        if node := parent.node or parent.previous:
            info.context.sent.append((node.entity.id, tuple(choice.property for choice in choices)))
        return info.context.counted(choices)

    @resolved("The records that it did not have before.", list[EntityRecord])
    @staticmethod
    def joined(parent: Parent[ResolvedVersion], info: Info) -> object:
        return info.context.counted(parent.revision.joined)

    @resolved("The records that it no longer has.", list[EntityRecord])
    @staticmethod
    def left(parent: Parent[ResolvedVersion], info: Info) -> object:
        return info.context.counted(parent.revision.left)

    @resolved("The entity as it was then. Null if this version ended it.", "Entity | None")
    @staticmethod
    def entity(parent: Parent[ResolvedVersion]) -> Node | None:
        return parent.node


@strawberry.type(description="A key that records share on purpose, such as a customer number.")
class EntityIdentifier:
    identifier: str = described("Its name in the mappings.")
    value: str


@strawberry.type(description="The name of a far end that has not arrived, or has been deleted.")
class EdgePlaceholder:
    identifier: str = described("An identifier's name, or a source's.")
    value: str = described("The identifier's value, or a record's id in the source.")


@strawberry.type(description="A relation between two entities.")
class EntityEdge:
    type: str
    direction: Direction
    since: str | None = described("When it began to hold, in ISO 8601.")
    until: str | None = described("When it ceased to hold, in ISO 8601.")
    placeholder: EdgePlaceholder | None = described("Stands in for `node` while that is null.")

    @resolved("The edge's own properties.")
    @staticmethod
    def properties(parent: Parent[ResolvedEdge]) -> Properties:
        return Properties(dict(parent.properties))

    @resolved("The far end.", "Entity | None")
    @staticmethod
    def node(parent: Parent[ResolvedEdge], info: Info) -> Node | None:
        return None if parent.node is None else parent.far_ends.node(parent.node, info)


@strawberry.interface(
    description="The records that are the same thing, with a chosen value for each property."
)
class Entity:
    @staticmethod
    def resolve_type(node: Node, info: Any, _: object) -> str:
        """An old version can have a type that the vocabulary has since lost."""
        return node.entity.type if node.entity.type in info.context.planner.vocabulary.types else GENERAL_TYPE

    @resolved("Stable: after a merge, it leads to the entity that took over.")
    @staticmethod
    def id(parent: Parent[Node]) -> strawberry.ID:
        return strawberry.ID(parent.entity.id)

    @resolved("The name of its type in the vocabulary.")
    @staticmethod
    def type(parent: Parent[Node]) -> str:
        return parent.entity.type

    @resolved("The name to display.")
    @staticmethod
    def name(parent: Parent[Node]) -> str | None:
        return parent.entity.name

    @resolved("Counts its changes, from 1.")
    @staticmethod
    def version(parent: Parent[Node], info: Info) -> int:
        return parent.peers.version(parent.entity, info)

    @resolved("What each source holds on it.", list[EntityRecord])
    @staticmethod
    def records(parent: Parent[Node], info: Info) -> object:
        return info.context.counted(list(parent.entity.records))

    @resolved("Every value, chosen or not.", list[EntityValue])
    @staticmethod
    def values(
        parent: Parent[Node],
        info: Info,
        property: Annotated[str | None, strawberry.argument(description="Only this property's.")] = None,
    ) -> object:
        stated = sorted(parent.entity.values.items())
        values = (value for name, rivals in stated if property in (None, name) for value in rivals)
        return info.context.counted(with_lineage(values, parent))

    @resolved("The keys that it can be looked up by, besides its records' ids.", list[EntityIdentifier])
    @staticmethod
    def identifiers(parent: Parent[Node], info: Info) -> object:
        return info.context.counted(parent.peers.identifiers(parent.entity.id, info))

    @resolved("Its versions up to this one, oldest first.", list[EntityVersion])
    @staticmethod
    def history(parent: Parent[Node], info: Info, first: int | None = None, skip: int = 0) -> object:
        return info.context.counted(parent.peers.history(parent.entity.id, info)[window(first, skip)])

    @resolved("Its edges, outgoing ones first.", list[EntityEdge])
    @staticmethod
    def edges(
        parent: Parent[Node],
        info: Info,
        type: str | None = None,
        direction: Direction | None = None,
        first: int | None = None,
        skip: int = 0,
    ) -> object:
        found = parent.peers.edges(parent.entity.id, info, type, direction, window(first, skip))
        return info.context.counted(found)

    neighbours = walks.neighbours_field()
    ancestors = walks.hierarchy_field(Direction.OUT, "Those above it: what its edges lead to, and so on.")
    descendants = walks.hierarchy_field(Direction.IN, "Those below it: whose edges lead to it, and so on.")
