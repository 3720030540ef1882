"""A GraphQL request, as every transport hands it to the hub."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass
from typing import Any

from graphql import OperationType

from clew.graphql.serving import prepare
from clew.model.errors import WouldWaitError
from clew.web.door import Caller, Door
from clew.web.refusals import RefusalError

Answer = dict[str, Any]


@dataclass(slots=True)
class Asked:
    door: Door
    caller: Caller
    query: str
    variables: dict[str, Any]
    name: str | None

    @classmethod
    def read(cls, door: Door, caller: Caller, given: object) -> "Asked":
        if not isinstance(given, dict) or not isinstance(given.get("query"), str):
            raise RefusalError(400, 'Give the GraphQL text as `query`, as in {"query": "{ __typename }"}.')
        for name in ("variables", "extensions"):
            if not isinstance(given.get(name), dict | None):
                raise RefusalError(400, f"`{name}` must be an object.")
        if not isinstance(operation_name := given.get("operationName"), str | None):
            raise RefusalError(400, "`operationName` must be a text.")
        return cls(door, caller, given["query"], given.get("variables") or {}, operation_name or None)

    async def kind(self) -> OperationType:
        """Raises InputError if the request is at fault."""
        arguments = self.caller.hub, self.query, self.variables, self.name
        try:
            return prepare(*arguments, wait=False).kind
        except WouldWaitError:
            return await self.door.for_queries.run(lambda: prepare(*arguments).kind)

    async def answer(self) -> Answer:
        """A look-up is answered on the event loop, since handing it to a thread would take longer."""
        hub = self.caller.hub
        try:
            return hub.query(self.query, self.variables, self.name, wait=False)
        except WouldWaitError:
            return await self.door.for_queries.run(lambda: hub.query(self.query, self.variables, self.name))

    async def events(self, after: str | None = None) -> AsyncGenerator[Answer, None]:
        """Raises UnauthenticatedError in place of the first event after the token has ended."""
        hub = self.caller.hub
        async with aclosing(hub.subscribe(self.query, self.variables, self.name, after=after)) as events:
            async for event in events:
                await self.door.confirm(self.caller)
                yield event
