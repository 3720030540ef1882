"""Tells from each object of a response which entity and properties it gives away, for the read log."""

from collections.abc import Callable
from typing import Any

from graphql.execution.collect_fields import GroupedFieldSet

from clew.graphql.nodes import Node, ResolvedValue
from clew.service.events import Event
from clew.service.lineage.recording import Sent

# These hold no property, or lead to objects that tell their own.
_SILENT = frozenset(
    {"id", "type", "version", "values", "history", "neighbours", "ancestors", "descendants", "__typename"}
)


def _of_entity(node: Node, fields: GroupedFieldSet, results: dict[str, Any]) -> Sent:
    """A field that came back empty, as a hidden one does, gave nothing away."""
    names = [
        name.removeprefix("_")
        for key, result in results.items()
        if (result or result == 0) and (name := fields[key][0].node.name.value) not in _SILENT
    ]
    return ((node.entity.id, tuple(names)),)


def _of_value(value: ResolvedValue, *_: object) -> Sent:
    return ((value.node.entity.id, (value.property,)),)


def _of_event(event: Event[Node], *_: object) -> Sent:
    return ((event.id, ()),)


TELLERS: dict[type, Callable[[Any, GroupedFieldSet, dict[str, Any]], Sent]] = {
    Node: _of_entity,
    ResolvedValue: _of_value,
    Event: _of_event,
}
