"""The hub's operations on lineage: of values, of readers, and of jobs."""

from collections.abc import Sequence

from clew.governance.access import Right
from clew.governance.gate import view_of
from clew.hub.catalogue.audit import Deed
from clew.model.errors import ForbiddenError, NotFoundError
from clew.service.lineage import graph, jobs, values
from clew.service.lineage.incoming import read_event
from clew.service.lineage.jobs import Job
from clew.service.lineage.pieces import Pieces
from clew.service.lineage.recording import Recorder
from clew.service.lineage.values import Trace
from clew.service.opening import OpenHub
from clew.service.planning import Planner


class Lineage:
    def __init__(self, hub: OpenHub) -> None:
        self._hub = hub

    def trace(self, entity: str, property: str | None = None, *, planner: Planner | None = None) -> Trace:
        """Where each value of an entity (an id or SOURCE:ID) came from, why it was chosen, and who read it.

        A caller who is reading already passes their `planner`.
        """
        hub = self._hub

        def question(planner: Planner) -> Trace:
            return values.trace(hub.storage, hub.principal, planner, entity, property)

        hub.principal.require(Right.READ)
        found = question(planner) if planner else hub.read(question)
        names = ["records", *(value.property for value in found.values), *["name"] * bool(found.name)]
        hub.note_read([(found.id, tuple(names))])
        return found

    def jobs(self, around: str | None = None) -> Sequence[Job]:
        """The lineage graph, or what lies upstream and downstream of a job or dataset of that name."""
        hub = self._hub
        if not values.may_oversee(hub.principal):
            raise ForbiddenError(
                f"The role {hub.principal.role} may not see the lineage graph. "
                "That takes the role steward or privacy or admin."
            )
        found = graph.every_job(
            hub.storage, self._pieces, view_of(hub.principal, hub.storage.journal.state())
        )
        return found if around is None else graph.around(found, around)

    def receive(self, event: bytes) -> None:
        """Adds an OpenLineage event, as JSON, to the graph. The hub's own jobs are there already."""
        self._hub.principal.require(Right.LOAD)
        if (job := read_event(event)) and job.namespace != jobs.namespace():
            graph.keep_outside(self._hub.storage, self._pieces, job)

    def forget(self, name: str) -> int:
        """Drops the exports and outside jobs that have that name, or a dataset of it. Returns how many."""
        self._hub.principal.require(Right.GOVERN)
        if not (count := graph.forget(self._pieces, name)):
            raise NotFoundError(f"No export or outside job has the name {name!r}, or a dataset of that name.")
        self._hub.storage.catalogue.record(
            Deed(self._hub.principal.name, "lineage", f"jobs forgotten: {count}")
        )
        return count

    @property
    def _pieces(self) -> Pieces:
        return self._hub.part(Recorder).pieces
