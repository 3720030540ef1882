"""The peer for look-ups: Strawberry with its two caches, on one uvicorn worker, returning a constant."""

import socket

import strawberry
import uvicorn
from strawberry.asgi import GraphQL
from strawberry.extensions import ParserCache, ValidationCache


@strawberry.interface
class Entity:
    id: strawberry.ID
    type: str
    name: str | None
    version: int


@strawberry.type
class Person(Entity):
    given_name: str | None
    family_name: str | None
    birth_date: str | None
    email: str | None
    phone: str | None


JOHN = Person(
    id=strawberry.ID("k3x9d7m2q8vw"),
    type="Person",
    name="John Smith",
    version=1,
    given_name="John",
    family_name="Smith",
    birth_date="1970-01-31",
    email="john.smith@example.com",
    phone="+441134960000",
)


@strawberry.type
class Query:
    @strawberry.field
    def entity(self, id: strawberry.ID | None = None) -> Entity | None:
        return JOHN


if __name__ == "__main__":
    schema = strawberry.Schema(Query, types=[Person], extensions=[ParserCache, ValidationCache])
    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    print(f"http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
    config = uvicorn.Config(
        GraphQL(schema), loop="uvloop", http="httptools", log_level="warning", lifespan="off"
    )
    uvicorn.Server(config).run([listener])
