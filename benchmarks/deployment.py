"""A hub on real servers, with a process and a folder for each worker, as if each had its own machine."""

import os
import secrets
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from pkgutil import resolve_name
from urllib.parse import urlencode

import psutil

from benchmarks.processes import ROOT, CommandError, clew
from clew import Hub
from clew.model.errors import StorageError
from tests.servers.fixtures import SERVERS
from tests.servers.s3 import s3_url
from tests.servers.server import Space

NEEDED = ("postgres", "rabbitmq", "opensearch", "neo4j", "s3")
PATIENCE_SECONDS = 180


@contextmanager
def started(
    heap_mb: int, names: Sequence[str] = NEEDED, *, quick: bool = False
) -> Iterator[dict[str, Space]]:
    with ExitStack() as stack:
        servers = {
            name: stack.enter_context(resolve_name(SERVERS[name])(heap_mb=heap_mb, quick=quick))
            for name in names
        }
        for server in servers.values():
            server.reused = False
        yield {name: stack.enter_context(server.space()) for name, server in servers.items()}


def urls_of(spaces: Mapping[str, Space]) -> dict[str, str]:
    """By their keys in clew.toml."""
    search = spaces["opensearch"]
    return {
        "database_url": spaces["postgres"].url,
        "queue_url": spaces["rabbitmq"].url,
        "search_url": f"opensearch+{search.url}/{search.name}?{urlencode({'ca_file': search.ca_file})}",
        "graph_url": spaces["neo4j"].url,
        "columnar_url": s3_url(spaces["s3"]),
    }


def configure(folder: Path, urls: Mapping[str, str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "clew.toml").write_text("".join(f'{key} = "{url}"\n' for key, url in urls.items()))


def until(condition: Callable[[], object], what: str, seconds: float = PATIENCE_SECONDS) -> None:
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(StorageError):
            if condition():
                return
        time.sleep(0.1)
    raise CommandError(f"Waited in vain for {what}.")


class Deployment(ExitStack):
    def __init__(self, spaces: Mapping[str, Space], scratch: Path, lease_seconds: int = 20) -> None:
        super().__init__()
        self.spaces, self.scratch, self.urls = spaces, scratch, urls_of(spaces)
        self._settings = os.environ | {"CLEW_LEASE_SECONDS": str(lease_seconds)}
        self._key = secrets.token_hex(32)
        self.hub = self.enter_context(Hub(self._folder("owner")))
        self.workers: dict[str, subprocess.Popen[bytes]] = {}
        self._begun: dict[str, int] = {}  # where the log of each one's last start begins
        self.callback(self._kill_all)

    def start(self, name: str) -> None:
        """The name is the worker's roles, with + between, and then anything after a space."""
        command = clew("worker", *name.partition(" ")[0].split("+"), "--hub", self._folder(name))
        with self._log(name).open("ab") as log:
            self._begun[name] = log.tell()
            self.workers[name] = subprocess.Popen(
                command, cwd=ROOT, env=self._settings, stdout=log, stderr=log
            )

    def kill(self, name: str) -> None:
        self.check()
        with self.workers.pop(name) as worker:
            worker.kill()

    def check(self) -> None:
        for name, worker in self.workers.items():
            if worker.poll() is not None:
                raise CommandError(f"The worker {name} ended by itself:\n{self._log(name).read_text()}")

    def drain(self) -> None:
        """Ends the workers as an operator would, and checks what they have logged."""
        until(self._all_working, "the workers to start")
        for worker in self.workers.values():
            worker.send_signal(signal.SIGTERM)
        for name in list(self.workers):
            status, said = self.workers[name].wait(PATIENCE_SECONDS), self._log(name).read_text()
            secret = any(space.server.password in said for space in self.spaces.values())
            if status or secret or 'File "' in said:
                raise CommandError(f"The worker {name} ended with status {status}, and logged:\n{said}")
            del self.workers[name]

    def cpu_seconds(self) -> dict[str, float]:
        """What each worker and each server has used so far."""
        groups = {f"{name} worker": [psutil.Process(worker.pid)] for name, worker in self.workers.items()}
        groups |= {name: space.server.processes() for name, space in self.spaces.items()}
        used = dict.fromkeys(groups, 0.0)
        for name, processes in groups.items():
            for process in processes:
                with suppress(psutil.NoSuchProcess):
                    used[name] += sum(process.cpu_times()[:4])
        return used

    def stored(self) -> int:
        """The journal offset that every store reflects."""
        offset = min(store.offset() for store in self.hub.storage.stores)
        return self.hub.storage.changes.entries()[offset - 1].entry.totals.resolved if offset else 0

    def _all_working(self) -> bool:
        self.check()
        return all(
            b"Working as" in self._log(name).read_bytes()[self._begun[name] :] for name in self.workers
        )

    def _folder(self, name: str) -> Path:
        configure(folder := self.scratch / name, self.urls)
        (folder / "clew.key").write_text(self._key)
        return folder

    def _log(self, name: str) -> Path:
        return self.scratch / f"{name}.log"

    def _kill_all(self) -> None:
        for worker in self.workers.values():
            with worker:
                worker.kill()
