"""Policies, and what they find."""

from types import SimpleNamespace
from typing import Annotated, Any

import strawberry

from clew.graphql.requests import Info, described
from clew.graphql.stewardship import HubWrite, Why, Written, field_of
from clew.model.policies import Action, Detector
from clew.service.planning.reading import MOST_IN_PAGE, check_range

strawberry.enum(Detector, name="HubDetector", description="What a policy looks for.")
strawberry.enum(Action, name="HubPolicyAction", description="What a policy does with what it finds.")


@strawberry.type(description="A policy in force. With no source or no column, it holds for all.")
class HubPolicy:
    detector: Detector
    action: Action
    source: str | None
    column: str | None
    set_by: str | None = described("Null for a default.")
    why: str


@strawberry.type(description="What one detector finds in one column. It never holds the value.")
class HubFinding:
    source: str
    column: str
    detector: Detector
    action: Action
    count: int = described("Of records.")
    suspected: bool = described("Only the column as a whole looks so, and nothing is masked for that.")
    in_ids: bool = described("The column gives the records their ids, which no mask covers.")
    records: list[str] = described('Their ids, or "clue N" where the id would tell too much.')


def _policies(info: Info) -> object:
    return info.context.hub.policies.standing()


def _findings(
    info: Info,
    source: str | None = None,
    load: Annotated[int | None, strawberry.argument(description="A load's offset, for its clues.")] = None,
    everything: Annotated[bool, strawberry.argument(description="Also detectors with no policy.")] = False,
    records: Annotated[int, strawberry.argument(description="How many to name in each finding.")] = 20,
) -> object:
    check_range("records", records, MOST_IN_PAGE)
    found = info.context.hub.policies.findings(source, load=load, everything=everything)
    return [
        SimpleNamespace(**row | {"detector": Detector(row["detector"]), "action": Action(row["action"])})
        for row in found.with_columns(found["records"].list.head(records)).iter_rows(named=True)
    ]


def _set(
    info: Info,
    detector: Detector,
    action: Action,
    source: str | None = None,
    column: str | None = None,
    why: Why = "",
) -> Written:
    offset = info.context.hub.policies.set(detector, action, source=source, column=column, why=why)
    return Written(info.context.wrote(offset))


def _remove(
    info: Info, detector: Detector, source: str | None = None, column: str | None = None, why: Why = ""
) -> Written:
    offset = info.context.hub.policies.remove(detector, source=source, column=column, why=why)
    return Written(info.context.wrote(offset))


def hub_fields() -> dict[str, Any]:
    return {
        "policies": field_of(_policies, list[HubPolicy], "Those in force, with the defaults."),
        "findings": field_of(_findings, list[HubFinding], "What the policies find in the live records."),
    }


def mutations() -> dict[str, Any]:
    return {
        "set_policy": field_of(_set, HubWrite | None, "Sets a policy, for past and future clues."),
        "remove_policy": field_of(
            _remove, HubWrite | None, "Lets a wider policy, or the default, hold again."
        ),
    }
