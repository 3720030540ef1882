"""The columnar store on a shared volume or S3: encrypted Parquet segments that any machine loads."""

import hashlib
import logging
import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import cache, partial

from clew.model.engines import shown
from clew.model.errors import ClewError, DamageError
from clew.stores.batch import Batch
from clew.stores.columnar import ColumnarReader, compaction, queries, segments
from clew.stores.columnar.manifests import FORMAT, Manifest, Manifests, Version
from clew.stores.columnar.objects import Memory, Objects, objects_at
from clew.stores.columnar.segments import Segment
from clew.stores.columnar.table import Table
from clew.stores.sqlite import REBUILD
from clew.stores.store import MovedError, Owner

# For how long an offset can still be read after the store has passed it.
KEPT_SECONDS = 120.0
SWEEP_SECONDS = 30.0

log = logging.getLogger(__name__)


class _Segments:
    """Follows the change log on any kind of objects."""

    name = "columnar"
    server: str | None

    def __init__(self, objects: Objects, owner: Owner, server: str) -> None:
        self.server, self._objects, self._owner = server, objects, owner
        self._manifests = Manifests(objects, owner, server)
        self._lock = threading.Lock()
        self._table = Table()
        self._small: dict[Segment, bytes] = {}
        """Those that this process wrote, and will soon compact."""

    def offset(self) -> int:
        return self._manifests.head().offset

    def apply(self, batch: Batch) -> None:
        head = self._manifests.head()
        if batch.offset > head.offset + 1:
            raise MovedError(f"The {self.name} store is at {head.offset}, too early for {batch.offset}.")
        if batch.offset <= head.offset:
            return
        if not head.offset:
            self._manifests.claim()
        try:
            self._append(self._manifest(head), batch)
        except MovedError:
            if self.offset() < batch.offset:  # otherwise this writer stalled, and another has done its work
                raise
        self._written()

    @contextmanager
    def reading(self, offset: int) -> Iterator[ColumnarReader]:
        head = self._manifests.head()
        if offset > head.offset:
            raise MovedError(f"The {self.name} store is at offset {head.offset}, and the query at {offset}.")
        manifest = self._manifest(head._replace(offset=offset))
        yield queries.TableReader(cache(partial(self._loaded, manifest)))

    def digest(self) -> str:
        manifest = self._manifest(self._manifests.head())
        parquets = [self._parquet(manifest, segment) for segment in manifest.segments]
        parts = str(manifest.version.offset).encode(), *segments.digested(manifest.ids, parquets)
        return hashlib.sha256(b"".join(parts)).hexdigest()

    @contextmanager
    def replica(self) -> Iterator["_Segments"]:
        with closing(_Segments(Memory(), self._owner, "memory")) as other:
            yield other

    @contextmanager
    def successor(self) -> Iterator["_Segments"]:
        """It is built in memory, where queries hold the whole table anyway."""
        self._manifests.claim()
        with self.replica() as built:
            yield built
            draft = built._manifest(built._manifests.head())
            manifest = replace(
                draft, version=draft.version._replace(generation=self._manifests.next_generation())
            )
            for segment in manifest.segments:
                self._manifests.keep(manifest, segment, built._parquet(draft, segment))
            self._manifests.commit(manifest)
        self._written()

    def clear(self) -> None:
        empty = Manifest(Version(FORMAT, self._manifests.next_generation(), 0))
        self._manifests.commit(empty)
        self._manifests.drop_before(empty)
        self._forget()

    def close(self) -> None:
        self._forget()
        self._objects.close()

    def _written(self) -> None:
        self._manifests.sweep(0)

    def _forget(self) -> None:
        with self._lock:
            self._table, self._small = Table(), {}

    def _append(self, old: Manifest, batch: Batch) -> None:
        ids, small = old.ids + compaction.created(batch), self._small
        kept, table = compaction.next_segment(
            old.segments, batch, ids, lambda segment: small.get(segment) or self._parquet(old, segment)
        )
        segment, parquet = Segment(secrets.token_hex(8), batch.offset, len(table)), segments.to_parquet(table)
        new = Manifest(old.version._replace(offset=batch.offset), ids, (*old.segments[:kept], segment))
        self._manifests.keep(new, segment, parquet)
        self._manifests.commit(new)
        self._small = {
            each: content
            for each, content in (small | {segment: parquet}).items()
            if each in new.segments and each.rows < compaction.FULL_ROWS
        }

    def _loaded(self, manifest: Manifest) -> Table:
        """Only segments that are new to this process are fetched."""
        with self._lock:
            self._table = self._table.moved_to(list(manifest.segments), partial(self._parquet, manifest))
            return self._table

    def _manifest(self, version: Version) -> Manifest:
        if (manifest := self._manifests.read(version)) is None:
            raise self._missing(version)
        return manifest

    def _parquet(self, manifest: Manifest, segment: Segment) -> bytes:
        if (parquet := self._manifests.parquet(manifest, segment)) is None:
            raise self._missing(manifest.version)
        return parquet

    def _missing(self, version: Version) -> ClewError:
        if self._manifests.head() == version:
            return DamageError(f"{self.server} is damaged: a segment is missing.{REBUILD}")
        return MovedError(f"The {self.name} store no longer has offset {version.offset}.")


class SharedColumnar(_Segments):
    """What has been replaced is deleted as writing goes on, and by a timer once it has stopped."""

    def __init__(self, url: str, owner: Owner) -> None:
        super().__init__(objects_at(url), owner, shown(url))
        self._timing = threading.Lock()
        self._timer: threading.Timer | None = None
        self._sweep_at = 0.0
        self._swept: Version | None = None

    def offset(self) -> int:
        head = self._manifests.head()
        if head.offset and head != self._swept:  # whoever wrote it may have ended since
            self._sweep_later()
        return head.offset

    def close(self) -> None:
        with self._timing:
            if self._timer:
                self._timer.cancel()
            self._timer = None
        super().close()

    def drop_replaced(self) -> None:
        """At once, though queries may still want it."""
        self._manifests.drop_before(self._manifest(self._manifests.head()))

    def _written(self) -> None:
        if time.monotonic() >= self._sweep_at:
            self._sweep()
        self._sweep_later()

    def _sweep(self) -> bool:
        """True if there is more to delete later. A failure must not fail the write that it follows."""
        self._sweep_at = time.monotonic() + SWEEP_SECONDS
        try:
            self._swept = self._manifests.sweep(KEPT_SECONDS)
            return self._swept != (head := self._manifests.head()) and bool(head.offset)
        except ClewError as error:
            log.warning("Replaced segments cannot be deleted yet. %s", error)
            return False

    def _sweep_later(self) -> None:
        with self._timing:
            if self._timer is None:
                self._start_timer()

    def _start_timer(self) -> None:
        self._timer = threading.Timer(SWEEP_SECONDS, self._ring)
        self._timer.daemon = True
        self._timer.start()

    def _ring(self) -> None:
        again = time.monotonic() < self._sweep_at or self._sweep()
        with self._timing:
            if self._timer is threading.current_thread():  # otherwise the store has been closed
                self._timer = None
                if again:
                    self._start_timer()
