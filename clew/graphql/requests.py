"""What every resolver has at hand: the request, and short ways to declare a field."""

from collections.abc import Callable, Sized
from contextlib import ExitStack
from datetime import datetime
from typing import Annotated, Any, TypeAlias, TypeVar

import strawberry

from clew.service.hub import Hub
from clew.service.planning import Planner
from clew.service.planning.reading import Step
from clew.service.planning.walks import Effort

# Lists nest, so a short query can ask for more than any memory holds.
MOST_OBJECTS = 250_000

Items = TypeVar("Items", bound=Sized)


class TooLargeError(BaseException):
    """Ends a query at once. GraphQL would catch an Exception, and go on to the next field."""


class Request(ExitStack):
    """A query comes with its planner. A mutation gets a new one after each write, if it reads at all."""

    def __init__(self, hub: Hub, planner: Planner | None = None) -> None:
        super().__init__()
        self.hub = hub
        """As the caller may use it."""
        self.offset = planner.reading.resolved if planner else 0
        self.steps: list[Step] = planner.reading.steps if planner else []
        self.objects, self.effort = 0, Effort()
        self.sent: list[tuple[str, tuple[str, ...]]] = []
        """The entities in the response, with their properties, for the read log."""
        self._planner = planner

    @property
    def planner(self) -> Planner:
        if self._planner is None:
            self._planner = self.enter_context(self.hub.reading(at_least=self.offset))
            self._planner.reading.steps = self.steps
        return self._planner

    def wrote(self, offset: int) -> int:
        self.close()
        self._planner, self.offset = None, offset
        return offset

    def counted(self, items: Items) -> Items:
        self.objects += len(items)
        if self.objects > MOST_OBJECTS:
            raise TooLargeError
        return items


Info: TypeAlias = strawberry.Info[Request, None]
AsOf: TypeAlias = Annotated[
    datetime | None, strawberry.argument(description="As the hub knew it then. In UTC, if it names no zone.")
]
ValidAt: TypeAlias = Annotated[
    datetime | None, strawberry.argument(description="As it held then, whenever the hub learnt of it.")
]


def path_of(info: Info) -> str:
    """The field's place in the response, without positions in lists: one step serves them all."""
    if (path := info.path).prev is None:
        return str(path.key)
    return ".".join(key for key in path.as_list() if isinstance(key, str))


def described(description: str) -> Any:
    return strawberry.field(description=description)


def resolved(description: str, graphql_type: object = None) -> Callable[[Any], Any]:
    """Makes a function a field, whose type in the schema can differ from that of the objects it returns."""
    return lambda resolver: strawberry.field(resolver, description=description, graphql_type=graphql_type)
