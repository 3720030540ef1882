"""Tells an OpenLineage backend of the hub's runs, if one is set. Nothing waits for it, or fails with it."""

import atexit
import logging
import os
import threading
import uuid
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Self

from clew.hub.disk import LockedError

if TYPE_CHECKING:
    from clew.service.lineage.jobs import Job

# A run that begins while this many events wait is not reported.
MOST_WAITING = 1000
# How long a process that is ending waits for the backend, once the client has been loaded.
LAST_SECONDS = 2.0
_LOADING_SECONDS = 20.0

Describe = Callable[[], Iterable["Job"]]

log = logging.getLogger(__name__)


def is_configured() -> bool:
    """Whether the client would find any settings. This takes no import of it."""
    if os.environ.get("OPENLINEAGE_DISABLED", "").strip().lower() == "true":
        return False
    if os.environ.get("OPENLINEAGE_URL") or os.environ.get("OPENLINEAGE_CONFIG"):
        return True
    if any(name.startswith("OPENLINEAGE__TRANSPORT") for name in os.environ):
        return True
    with suppress(OSError, RuntimeError):  # a folder that cannot be read, or a user without a home
        return (
            Path("openlineage.yml").is_file() or Path("~/.openlineage/openlineage.yml").expanduser().is_file()
        )
    return False


class Run:
    """A block of work, which can be a run of several jobs. They are described only if someone listens.

    If it fails before `start`, that is a failure of the job `name`. A lease that is taken makes it no run.
    """

    def __init__(self, name: str, *, real: bool = True) -> None:
        self._name, self._began = name, datetime.now(UTC)
        self._heard = real and is_configured() and _outbox.has_room()
        self._started: dict[str, Job] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        if kind and self._heard and (self._started or not issubclass(kind, LockedError)):
            from clew.service.lineage.jobs import own_job

            jobs = list(self._started.values()) or [own_job(self._name)]
            self._end(lambda: jobs, "FAIL", kind.__name__)  # whose message can quote a value

    def start(self, describe: Describe) -> None:
        for job in self._described(describe):
            if job.name not in self._started:
                stamp = {"state": "START", "at": self._began, "run": str(uuid.uuid4())}
                self._started[job.name] = job.model_copy(update=stamp)
                _outbox.put(self._started[job.name], None)

    def complete(self, describe: Describe) -> None:
        """It starts those that have not been started."""
        self._end(describe, "COMPLETE", None)

    def _end(self, describe: Describe, state: str, error: str | None) -> None:
        jobs = {job.name: job for job in self._described(describe)}
        self.start(jobs.values)
        for name, started in self._started.items():
            stamp = {"state": state, "at": datetime.now(UTC), "run": started.run}
            _outbox.put(jobs.get(name, started).model_copy(update=stamp), error)
        self._heard, self._started = False, {}

    def _described(self, describe: Describe) -> list["Job"]:
        try:
            return list(describe()) if self._heard else []
        except Exception as error:
            log.warning(
                "A run of %s cannot be described to OpenLineage: %s.", self._name, type(error).__name__
            )
            return []


class _Outbox:
    """One for the process, as the client's settings are. Its thread ends when nothing is left to send."""

    def __init__(self) -> None:
        self._waiting: deque[tuple[Job, str | None]] = deque()
        self._turn = threading.Lock()
        self._thread: threading.Thread | None = None
        self._given_up: threading.Thread | None = None
        self._loaded = threading.Event()
        self._complaint: str | None = None

    def has_room(self) -> bool:
        if full := len(self._waiting) >= MOST_WAITING:
            self._complain("it takes them too slowly")
        return not full

    def put(self, job: "Job", error: str | None) -> None:
        with self._turn:
            self._waiting.append((job, error))
            if self._thread is None:
                self._thread = threading.Thread(target=self._send, name="clew-openlineage", daemon=True)
                self._thread.start()

    def drain(self, seconds: float) -> None:
        if (thread := self._thread) and thread is not self._given_up:
            self._loaded.wait(_LOADING_SECONDS)
            thread.join(seconds)
            if thread.is_alive():
                self._given_up = thread
                self._complain("it has not answered in time")

    def _send(self) -> None:
        while True:
            try:
                from clew.service.lineage.emitting import Emitter

                with closing(Emitter()) as emitter:
                    self._loaded.set()
                    while self._waiting:
                        try:
                            emitter.emit(*self._waiting.popleft())
                            self._complaint = None
                        except Exception as error:  # whose message can quote the backend's key
                            self._complain(f"sending failed with {type(error).__name__}")
            except Exception as error:
                self._complain(f"its client failed with {type(error).__name__}. Check its settings")
                self._waiting.clear()
                self._loaded.set()
            with self._turn:
                if not self._waiting:
                    self._thread = None
                    return

    def _complain(self, reason: str) -> None:
        if reason != self._complaint:
            log.warning("Events for the OpenLineage backend are lost: %s.", reason)
        self._complaint = reason


_outbox = _Outbox()


@atexit.register
def drain(seconds: float = LAST_SECONDS) -> None:
    """Gives the events that wait so long to be sent."""
    _outbox.drain(seconds)
