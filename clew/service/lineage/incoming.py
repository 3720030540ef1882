"""Reads an OpenLineage event from outside. Only names, a state and a time are taken from it, and no facet."""

import re
from datetime import UTC, datetime
from typing import Annotated, Literal
from uuid import UUID

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from clew.model.errors import InputError
from clew.service.lineage.jobs import Dataset, Job

MOST_BYTES = 2**20
MOST_DATASETS = 200
MOST_CHARACTERS = 1000


def _printable(text: str) -> str:
    if not text.isprintable():
        raise ValueError("it has a control character")
    return text


def _without_password(namespace: str) -> str:
    return re.sub(r"(?<=://)[^/:@]*:[^/]*@", "", namespace)


_Name = Annotated[str, Field(min_length=1, max_length=MOST_CHARACTERS), AfterValidator(_printable)]


class _Strict(BaseModel):
    model_config = ConfigDict(strict=True)


class _Named(_Strict):
    namespace: Annotated[_Name, AfterValidator(_without_password)]
    name: _Name


class _Run(_Strict):
    id: UUID = Field(alias="runId")


class _Event(_Strict):
    time: datetime = Field(alias="eventTime")
    producer: str
    state: Literal["START", "RUNNING", "COMPLETE", "ABORT", "FAIL", "OTHER"] | None = Field(
        None, alias="eventType"
    )
    run: _Run | None = None
    job: _Named | None = None
    dataset: _Named | None = None
    inputs: Annotated[list[_Named], Field(max_length=MOST_DATASETS)] | None = None
    outputs: Annotated[list[_Named], Field(max_length=MOST_DATASETS)] | None = None


def read_event(body: bytes) -> Job | None:
    """None for an event about a dataset alone, which joins nothing up."""
    if len(body) > MOST_BYTES:
        raise InputError(f"An OpenLineage event can take at most {MOST_BYTES:,} bytes.")
    try:
        event = _Event.model_validate_json(body)
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"])) or "top level"
        raise InputError(f"That is no OpenLineage event. {place}: {fault['msg']}.") from None
    if event.job is None:
        if event.dataset is None or event.run:
            raise InputError(
                "That is no OpenLineage event. It needs a `job`, or else a `dataset` and no `run`."
            )
        return None
    time = event.time if event.time.tzinfo else event.time.replace(tzinfo=UTC)
    # A clock that runs ahead must not put a run beyond the reach of later ones.
    time = max(min(time, datetime.now(UTC)), datetime.fromtimestamp(0, UTC)).astimezone(UTC)
    return Job(
        **event.job.model_dump(),
        inputs=tuple(Dataset(**own.model_dump()) for own in event.inputs or ()),
        outputs=tuple(Dataset(**own.model_dump()) for own in event.outputs or ()),
        state=None if event.state == "OTHER" else event.state,
        at=time,
        run=str(event.run.id) if event.run else None,
    )
