"""Runs a subscription: a response for each event, made once for all who would get the same."""

import asyncio
import json
from collections.abc import AsyncGenerator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from graphql import FieldNode, FragmentDefinitionNode, OperationType, VariableNode, Visitor, visit

from clew.graphql.execution import UNAVAILABLE, execute, log, log_privately, refusal
from clew.graphql.operations import Operation
from clew.graphql.requests import Request
from clew.graphql.schema import Schema
from clew.graphql.serving import Schemas, prepare, respond
from clew.graphql.subscriptions import Asked, with_nodes
from clew.model.errors import ClewError, InputError
from clew.model.filters import Related, Search
from clew.service.events import Position, Selection
from clew.service.events.changes import Stretch
from clew.service.events.sight import Sight
from clew.service.events.watcher import STRETCH_CHANGES, Listener, Shared, Watcher
from clew.service.hub import Hub
from clew.service.lineage.recording import Sent
from clew.service.planning import Planner

Response = dict[str, Any]
_Told = tuple[Response, Sent]

# A subscriber is handed no more responses at once than hold this many objects, and at least one.
MOST_HELD_OBJECTS = 20_000
_OWN_PARTS = {"entity", "records", "values"}


async def subscribe(
    hub: Hub, query: str, variables: Mapping[str, Any], name: str | None, after: str | None
) -> AsyncGenerator[Response, None]:
    try:
        opened = await asyncio.to_thread(_open, hub, query, variables, name, after)
        if isinstance(opened, dict):
            yield opened
            return
        watcher = hub.part(Watcher)
        while True:
            for response, sent in await watcher.next(opened):
                hub.note_read(sent)
                yield dict(response)
                if "data" not in response:
                    return
    except InputError as error:
        yield refusal(error)
    except ClewError as error:
        log.error("%s", error)
        yield _failure(UNAVAILABLE, "UNAVAILABLE")
    except Exception as error:
        yield _failure(log_privately(error), "INTERNAL")


@dataclass(frozen=True)
class _Plan:
    """What a request comes to under one schema."""

    schema: Schema
    operation: Operation
    selection: Selection
    after: str | None
    shape: tuple[Operation, str]
    """Subscriptions of one shape give the same response to an event, whatever their filters."""
    light: bool


@dataclass(eq=False, kw_only=True)
class _Subscriber(Listener):
    hub: Hub
    query: str
    variables: Mapping[str, Any]
    plan: _Plan

    def take(self, planner: Planner, stretch: Stretch, shared: Shared) -> tuple[Sequence[_Told], Position]:
        if self.hub.part(Schemas).of(planner.vocabulary) is not self.plan.schema:
            plan = _planned(self.hub, planner, self.query, self.variables, self.plan.operation.name)
            if isinstance(plan, dict):  # the vocabulary has lost something that the request names
                return [(plan, ())], self.position
            self.plan = plan
        if (taken := shared.get(key := (self.plan.shape, self.plan.selection))) is None:
            try:
                taken = shared[key] = self._responses(planner, stretch, shared)
            except InputError as error:
                return [(refusal(error), ())], self.position
        responses, position = taken
        return responses, position

    def _responses(self, planner: Planner, stretch: Stretch, shared: Shared) -> tuple[list[_Told], Position]:
        selection = self.plan.selection
        events = (each for run in selection.runs(planner, stretch) for each in selection.events(planner, run))
        found = list(islice(events, STRETCH_CHANGES))
        keys = [(self.plan.shape, position, event.kind) for position, event in found]
        new = {key: event for key, (_, event) in zip(keys, found, strict=True) if key not in shared}
        roots = dict(zip(new, with_nodes(list(new.values())), strict=True))
        responses, objects = [], 0
        for key, (position, event) in zip(keys, found, strict=True):
            if key in roots:
                planner.reading.steps = []
                request = Request(self.hub, planner)
                response = execute(self.plan.operation, request, self.variables, roots[key])
                response["extensions"]["cursor"] = event.cursor
                shared[key] = (response, request.sent if response.get("data") else ()), request.objects
            told, size = shared[key]
            responses.append(told)
            if (objects := objects + size) > MOST_HELD_OBJECTS:
                return responses, position
        return responses, stretch.end if next(events, None) is None else found[-1][0]


def _open(
    hub: Hub, query: str, variables: Mapping[str, Any], name: str | None, after: str | None
) -> _Subscriber | Response:
    """A request that has one response and no more gives that."""

    def opened(planner: Planner) -> _Subscriber | Response:
        if isinstance(plan := _planned(hub, planner, query, variables, name), dict):
            return plan
        position = Position.of(plan.after if after is None else after, planner.reading)
        behind = position < Position(planner.reading.offset)
        return _Subscriber(
            hub=hub,
            position=position,
            light=plan.light,
            behind=behind,
            sight=Sight.of(planner.reading),
            by_edges=plan.selection.has(Related),
            query=query,
            variables=variables,
            plan=plan,
        )

    if prepare(hub, query, variables, name).kind is not OperationType.SUBSCRIPTION:
        return respond(hub, query, variables, name, at_least=0, wait=True)
    return hub.read(opened)


def _planned(
    hub: Hub, planner: Planner, query: str, variables: Mapping[str, Any], name: str | None
) -> _Plan | Response:
    schema = hub.part(Schemas).of(planner.vocabulary)
    try:
        operation = schema.operations.prepare(query, name)
        try:
            errors = execute(operation, Request(hub, planner), variables).get("errors")
        except Asked as asked:
            selection, uses = Selection.of(planner, asked.type_name, asked.where), _Uses.of(operation)
            shaping = {key: variables[key] for key in sorted(uses.variables & variables.keys())}
            light = uses.nested <= _OWN_PARTS and not selection.has(Search, Related)
            shape = operation, json.dumps(shaping, default=repr)
            return _Plan(schema, operation, selection, asked.after, shape, light)
        if not errors:
            raise InputError("A subscription must ask for one field.")
    except InputError as error:
        return refusal(error)
    return {"errors": errors, "extensions": {"plan": []}}


class _Uses(Visitor):
    """The variables that can shape a response, and the fields within an event that have fields."""

    def __init__(self) -> None:
        super().__init__()
        self.variables: set[str] = set()
        self.nested: set[str] = set()

    @classmethod
    def of(cls, operation: Operation) -> "_Uses":
        uses = cls()
        fragments = [
            part for part in operation.document.definitions if isinstance(part, FragmentDefinitionNode)
        ]
        for root in operation.node.selection_set.selections:
            visit(root.selection_set if isinstance(root, FieldNode) and root.selection_set else root, uses)
        for fragment in fragments:
            visit(fragment, uses)
        return uses

    def enter_variable(self, node: VariableNode, *_: object) -> None:
        self.variables.add(node.name.value)

    def enter_field(self, node: FieldNode, *_: object) -> None:
        if node.selection_set:
            self.nested.add(node.name.value)


def _failure(message: str, code: str) -> Response:
    return {"errors": [{"message": message, "extensions": {"code": code}}], "extensions": {"plan": []}}
