"""Streams in the hub's lineage: each is a job, and each delivery is a run of it and a read."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import polars as pl

from clew.model.errors import ClewError
from clew.service.lineage import jobs
from clew.service.lineage.jobs import Dataset, Job
from clew.service.lineage.recording import Sent
from clew.service.lineage.runs import Run
from clew.service.opening import OpenHub
from clew.service.storage import Storage
from clew.service.streams import allowed
from clew.service.streams.saved import FolderTarget, Shelf, Stream, TableTarget, TopicTarget, WebhookTarget

FILE_NAME = "entities.parquet"


@contextmanager
def delivering(hub: OpenHub, stream: Stream, sent: Sent | pl.DataFrame) -> Iterator[None]:
    """The hub acts as the stream. A failed attempt counts as a read, since the target may have got it."""

    def described() -> list[Job]:
        names = (
            sent.columns if isinstance(sent, pl.DataFrame) else sorted({n for _, own in sent for n in own})
        )
        types = hub.storage.changes.totals().entities
        return [_job(hub.storage, stream, types, dict.fromkeys(["id", "type", *names]), len(sent))]

    hub.note_read(sent)
    with Run(f"stream.{stream.name}") as run:
        run.start(described)
        yield
        run.complete(described)


def stream_jobs(storage: Storage, types: Collection[str]) -> Iterator[Job]:
    for stream in Shelf(storage).streams.all().values():
        state = "FAIL" if stream.error else "COMPLETE" if stream.delivered_at else None
        job = _job(storage, stream, types, (), None)
        yield job.model_copy(update={"state": state, "at": stream.delivered_at})


def _job(
    storage: Storage, stream: Stream, types: Iterable[str], columns: Iterable[str], rows: int | None
) -> Job:
    inputs = jobs.entity_datasets(storage.journal.state().vocabulary, [stream.type] if stream.type else types)
    output = jobs.copy_of(inputs, _target(stream, storage.folder), columns, rows)
    return jobs.own_job(f"stream.{stream.name}", inputs, [output])


def _target(stream: Stream, hub_folder: Path) -> Dataset:
    """By OpenLineage's naming conventions. It has no password, and no webhook's path, which can be one."""
    with suppress(ClewError):  # the operator's list no longer has it
        match target := stream.target:
            case WebhookTarget():
                return Dataset(namespace=_server(target.url), name=stream.name)
            case FolderTarget():
                return jobs.file_dataset(allowed.folder_path(target.folder, hub_folder) / FILE_NAME)
            case TableTarget():
                url = allowed.database_url(target.database, hub_folder)
                if (engine := url.get_backend_name()) == "postgresql":
                    server = f"postgres://{url.host}:{url.port or 5432}"
                    return Dataset(namespace=server, name=f"{url.database}.public.{target.table}")
                server = f"{engine}://{url.host or ''}{f':{url.port}' if url.port else ''}"
                return Dataset(namespace=server, name=f"{url.database}.{target.table}")
            case _:
                name = target.topic if isinstance(target, TopicTarget) else target.exchange
                return Dataset(namespace=_server(allowed.broker_url(target)), name=name)
    return jobs.own_dataset(f"streams/{stream.name}")


def _server(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme.replace('kafkas', 'kafka')}://{parts.netloc.rpartition('@')[2]}"
