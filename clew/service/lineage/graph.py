"""One graph of jobs and datasets: the hub's own, and those that others have told it of.

Loads, the resolver and streams are read from the hub as it is, so they follow an undo, a restriction or a
purge. Exports and outside jobs are stored, each as its last run.
"""

import hmac
from collections.abc import Callable, Collection, Iterable, Iterator
from datetime import UTC, datetime

from clew.hub.state import JournalState
from clew.hub.timeline import microseconds
from clew.model.errors import InputError, NotFoundError
from clew.model.visibility import View
from clew.service.lineage import jobs
from clew.service.lineage.jobs import Dataset, Job
from clew.service.lineage.pieces import Piece, Pieces
from clew.service.lineage.reporting import part_jobs
from clew.service.storage import Storage

OUTSIDE, EXPORTS = "jobs", "exports"
# On each of the two shelves. Past this, those that ran longest ago are forgotten.
MOST_JOBS = 2000
MOST_JOB_BYTES = 2**16
_ENDED = ("COMPLETE", "ABORT", "FAIL")


def keep_export(pieces: Pieces, job: Job) -> None:
    bare = {side: tuple(own.bare() for own in getattr(job, side)) for side in ("inputs", "outputs")}
    _keep(pieces, EXPORTS, job.model_copy(update=bare | {"state": "COMPLETE", "at": datetime.now(UTC)}))


def keep_outside(storage: Storage, pieces: Pieces, job: Job) -> None:
    with storage.catalogue.lease("lineage-graph"):
        for piece in pieces.read([OUTSIDE], [_name(pieces, job)]):
            job = _joined(Job.model_validate_json(piece.content), job)
        if len(job.model_dump_json(exclude_defaults=True).encode()) > MOST_JOB_BYTES:
            raise InputError(f"The names of one run's datasets can take at most {MOST_JOB_BYTES:,} bytes.")
        _keep(pieces, OUTSIDE, job)


def forget(pieces: Pieces, name: str) -> int:
    """Drops the stored jobs that have that name, or a dataset of that name."""
    found = {piece[:2] for piece, job in _stored(pieces) if name in {own.name for own in _with_datasets(job)}}
    _drop(pieces, found)
    return len(found)


def forget_where(pieces: Pieces, flagged: Callable[[list[str]], list[bool]]) -> None:
    """Drops those with a flagged name or namespace."""
    named = [
        (piece[:2], text)
        for piece, job in _stored(pieces)
        for own in _with_datasets(job)
        for text in (own.namespace, own.name)
    ]
    flags = flagged([text for _, text in named])
    _drop(pieces, {place for (place, _), flag in zip(named, flags, strict=True) if flag})


def every_job(storage: Storage, pieces: Pieces, view: View) -> list[Job]:
    state = storage.journal.state()
    sources = [source for source in state.sources if source not in view.hidden_sources]
    stored = sorted((job for _, job in _stored(pieces)), key=lambda job: (job.namespace, job.name))
    shown = ((job, _within(job, sources)) for job in stored)
    # The name of an export's file can tell of the source that it was made from.
    kept = (own for job, own in shown if own.inputs or not job.inputs or job.namespace != jobs.namespace())
    return [*_own(storage, state, sources), *kept]


def around(graph: list[Job], name: str) -> list[Job]:
    """The jobs upstream and downstream of the jobs and datasets of that name."""
    named = {number for number, job in enumerate(graph) if job.name == name}
    keys = {own.key for job in graph for own in (*job.inputs, *job.outputs) if own.name == name}
    if not (named or keys):
        raise NotFoundError(f"There is no job or dataset {name!r}. `clew jobs` lists them.")

    def reached(
        near: Callable[[Job], Iterable[Dataset]], far: Callable[[Job], Iterable[Dataset]]
    ) -> set[int]:
        leading: dict[tuple[str, str], set[int]] = {}
        for number, job in enumerate(graph):
            for dataset in near(job):
                leading.setdefault(dataset.key, set()).add(number)
        found, edge = set[int](), named.union(*(leading.get(key, ()) for key in keys))
        while edge:
            found |= edge
            edge = {n for at in edge for own in far(graph[at]) for n in leading.pop(own.key, ())} - found
        return found

    both = reached(lambda j: j.inputs, lambda j: j.outputs) | reached(lambda j: j.outputs, lambda j: j.inputs)
    return [graph[number] for number in sorted(both)]


def _own(storage: Storage, state: JournalState, sources: list[str]) -> Iterator[Job]:
    from clew.service.streams.provenance import stream_jobs

    for source in sources:
        parts = [part for (own, _, _), part in state.last_parts.items() if own == source]
        for job in part_jobs(part.entry for part in parts):
            yield job.model_copy(update={"state": "COMPLETE", "at": state.sources[source][-1].recorded_at})
    if sources:
        last = [{"state": "COMPLETE", "at": logged.recorded_at} for logged in storage.changes.entries()[-1:]]
        yield jobs.resolve_job(state, sources).model_copy(update=next(iter(last), None))
    yield from stream_jobs(storage, {name for source in sources for name in state.mappings[source].types})


def _within(job: Job, sources: Collection[str]) -> Job:
    """Without the hub's sources that are hidden or gone."""

    def shows(dataset: Dataset) -> bool:
        own = dataset.namespace == jobs.namespace() and dataset.name.startswith(jobs.SOURCES)
        return not own or dataset.name.removeprefix(jobs.SOURCES) in sources

    return job.model_copy(
        update={side: tuple(filter(shows, getattr(job, side))) for side in ("inputs", "outputs")}
    )


def _joined(held: Job, new: Job) -> Job:
    """The events of one run add up, in any order. A later run replaces whichever side it names."""
    earlier, later = sorted((held, new), key=lambda job: job.at or datetime.now(UTC))
    same = held.run is not None and held.run == new.run
    changes: dict[str, object] = {}
    for side in ("inputs", "outputs"):
        old, own = getattr(earlier, side), getattr(later, side)
        changes[side] = tuple(dict.fromkeys((*old, *own))) if same else own or old
    if later.state is None or (same and earlier.state in _ENDED and later.state not in _ENDED):
        changes["state"] = earlier.state
    return later.model_copy(update=changes)


def _keep(pieces: Pieces, shelf: str, job: Job) -> None:
    assert job.at
    name, content = _name(pieces, job), job.model_dump_json(exclude_defaults=True).encode()
    others = [other for other, _ in pieces.weights(shelf) if other != name]
    oldest = others[: max(len(others) + 1 - MOST_JOBS, 0)]
    pieces.write([Piece(shelf, name, microseconds(job.at), content)], [(shelf, other) for other in oldest])


def _stored(pieces: Pieces) -> Iterator[tuple[Piece, Job]]:
    return ((piece, Job.model_validate_json(piece.content)) for piece in pieces.read([EXPORTS, OUTSIDE]))


def _with_datasets(job: Job) -> tuple[Job | Dataset, ...]:
    return job, *job.inputs, *job.outputs


def _drop(pieces: Pieces, places: set[tuple[str, str]]) -> None:
    """It scrubs even for none, since a failed attempt or a job's earlier run can have left a name."""
    pieces.write((), places)
    pieces.scrub()


def _name(pieces: Pieces, job: Job) -> str:
    return hmac.digest(pieces.key, f"{job.namespace}\0{job.name}".encode(), "sha256")[:16].hex()
