"""The audit log."""

from datetime import datetime
from typing import Annotated, Any

import strawberry

from clew.governance.access import Right
from clew.graphql.requests import Info, described
from clew.graphql.stewardship import field_of
from clew.service.planning.reading import MOST_IN_PAGE, check_range


@strawberry.type(description="A load, a decision or an administrative act. It has no values and no reason.")
class HubAuditEntry:
    number: int
    recorded_at: datetime
    who: str
    action: str
    detail: str
    sources: list[str]
    offset: int | None = described("That of its entry in the journal.")
    digest: str = described("It stands for this entry and all before it.")


def _audit(
    info: Info,
    first: int = 100,
    before: Annotated[int | None, strawberry.argument(description="The last `number` of a page.")] = None,
    who: str | None = None,
    action: str | None = None,
) -> object:
    info.context.hub.principal.require(Right.GOVERN)  # before any advice on the arguments
    check_range("first", first, MOST_IN_PAGE)
    return info.context.hub.audit.entries(first=first, before=before, who=who, action=action)


def hub_fields() -> dict[str, Any]:
    return {"audit": field_of(_audit, list[HubAuditEntry], "The audit log, latest first.")}


def mutations() -> dict[str, Any]:
    return {}
