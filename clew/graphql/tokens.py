"""The hub's tokens."""

from datetime import datetime
from typing import Annotated, Any

import strawberry

from clew.graphql.requests import Info, described
from clew.model.durations import read_duration


@strawberry.type(description="A bearer token, without its secret.")
class HubToken:
    id: strawberry.ID
    name: str = described("What the log calls its holder. Several tokens can have one name.")
    role: str
    purpose: str | None
    state: str = described("valid, expired or revoked.")
    created_by: str
    created_at: datetime
    expires_at: datetime


def _tokens(info: Info) -> object:
    return info.context.hub.tokens.list()


def _create(
    info: Info,
    name: str,
    role: Annotated[str, strawberry.argument(description="reader, ingest, steward, privacy or admin.")],
    purpose: str | None = None,
    expires: Annotated[str, strawberry.argument(description="As in 30m, 12h, 30d or 8w.")] = "90d",
) -> str | None:
    return info.context.hub.tokens.create(name, role, purpose, read_duration(expires))


def _revoke(info: Info, name: str) -> int | None:
    return info.context.hub.tokens.revoke(name)


def hub_fields() -> dict[str, Any]:
    return {"tokens": strawberry.field(_tokens, graphql_type=list[HubToken])}


def mutations() -> dict[str, Any]:
    return {
        "create_token": strawberry.field(_create, description="A new token, which cannot be shown again."),
        "revoke_token": strawberry.field(
            _revoke, description="Takes a name, an id or oidc:SUBJECT, and returns how many tokens it ends."
        ),
    }
