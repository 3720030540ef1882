"""Keeps each store following the change log, rebuilds it from there, and checks it against both logs."""

import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent import futures
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext

import polars as pl

from clew.hub.disk import LockedError, locked
from clew.model.errors import ClewError, DamageError, StorageError
from clew.model.progress import Progress, unwatched
from clew.service.resolving import POLL_SECONDS
from clew.service.storage import Storage
from clew.stores import Batch, Store
from clew.stores.feed import Feed
from clew.stores.sqlite import REBUILD

# Each store starts when the one before has finished, or has had this many seconds. Small jobs then take
# turns, where side by side they would only fight over the interpreter's lock.
HEAD_START = 0.02


def catch_up(storage: Storage, stores: Iterable[Store], progress: Progress) -> None:
    """Brings the stores to the head of the change log, side by side."""
    for failure in follow(storage, stores, progress).values():
        raise failure


def rebuild(storage: Storage, stores: Sequence[Store], progress: Progress) -> None:
    """Builds each store again beside the one that answers queries, which it then replaces."""
    with storage.catalogue.lease("rebuild"), ExitStack() as locks, ExitStack() as successors:
        built = [successors.enter_context(store.successor()) for store in stores]
        for failure in follow(storage, built, progress, alone=True).values():
            raise failure
        for store in stores:
            locks.enter_context(_lock(storage, store))
        for failure in follow(storage, built, progress, alone=True).values():
            raise failure


def reach(storage: Storage, store: Store, offset: int) -> None:
    """Waits for whoever is writing to the store to get that far, or else takes it there."""
    while store.offset() < offset:
        try:
            for failure in follow(storage, [store], unwatched, wait=False).values():
                raise failure
        except LockedError:
            time.sleep(POLL_SECONDS)


def follow(
    storage: Storage,
    stores: Iterable[Store],
    progress: Progress,
    *,
    alone: bool = False,
    wait: bool = True,
    stop: threading.Event | None = None,
) -> dict[str, ClewError]:
    """As `catch_up`, but returns why each store that failed did so. `alone`: nobody else writes to them."""
    head = len(storage.changes.entries())
    offsets = {store: _offset(store) for store in stores}
    behind = [store for store, offset in offsets.items() if offset != head]
    if not behind:
        return {}
    feed = Feed(storage.changes.batch, {store.name: offsets[store] or 0 for store in behind})
    stopping = threading.Event()

    def bring(store: Store) -> None:
        with feed.serving(store.name), nullcontext() if alone else _lock(storage, store, wait=wait):
            with _mendable(store):
                start, end = store.offset(), len(storage.changes.entries())
                if start > end:
                    raise DamageError(f"The {store.name} store is ahead of the change log.")
            for offset in range(start + 1, end + 1):
                if stopping.is_set() or (stop and stop.is_set()):
                    return
                batch = feed.take(store.name, offset)
                with _mendable(store):
                    store.apply(batch)
                progress(f"Storing: {store.name}", (offset - start) / (end - start))

    with futures.ThreadPoolExecutor(len(behind)) as pool:
        try:
            followers = []
            for store in behind:
                followers.append(pool.submit(bring, store))
                futures.wait(followers[-1:], HEAD_START)
            failures = [follower.exception() for follower in followers]
        finally:
            stopping.set()  # so that an interrupt waits for one batch, and not for the whole load
    down = {}
    for store, failure in zip(behind, failures, strict=True):
        if isinstance(failure, ClewError):
            down[store.name] = failure
        elif failure:
            raise failure
    return down


def find_faults(storage: Storage, progress: Progress) -> list[str]:
    """Checks the catalogue and every segment, the change log against the journal, and then each store."""
    progress("Checking the logs", 0)
    storage.catalogue.check()
    faults = storage.journal.check() + storage.changes.check()
    if faults:
        return faults
    faults += _unresolved_records(storage)
    progress("Checking the logs", 1)

    with storage.catalogue.lease("verify"):
        for store in storage.stores:
            faults += _store_faults(storage, store, progress)
    return faults


def _offset(store: Store) -> int | None:
    try:
        return store.offset()
    except ClewError:  # which its follower will report, without holding up the others
        return None


def _unresolved_records(storage: Storage) -> list[str]:
    with storage.changes.draft():  # holds the resolver still
        links, resolved = storage.changes.head().links, storage.changes.totals().resolved
    state = storage.journal.state().at(resolved)
    faults = []
    for source in sorted({*state.sources, *links["source"].unique()}):
        journalled = state.records(source).select("id", "clue").sort("id")
        if not links.filter(pl.col("source") == source).select("id", "clue").sort("id").equals(journalled):
            faults.append(f"The change log does not hold the same records of {source} as the journal.")
    return faults


def _store_faults(storage: Storage, store: Store, progress: Progress) -> list[str]:
    """Compares a store with a replica that is built from the change log, up to the same offset."""
    try:
        with _lock(storage, store), _mendable(store):
            offset, digest = store.offset(), store.digest()
    except (DamageError, StorageError) as error:
        return [str(error)]
    if offset <= len(storage.changes.entries()):
        with store.replica() as replica:
            for batch in storage.changes.batches(0, offset):
                replica.apply(Batch.of(batch))
                progress(f"Checking: {store.name}", batch.offset / offset)
            if replica.digest() == digest:
                return []
    return [f"The {store.name} store differs from the change log. Run `clew rebuild {store.name}`."]


@contextmanager
def _mendable(store: Store) -> Iterator[None]:
    try:
        yield
    except DamageError as error:
        raise DamageError(f"{str(error).removesuffix(REBUILD)} Run `clew rebuild {store.name}`.") from error


def _lock(storage: Storage, store: Store, *, wait: bool = True) -> AbstractContextManager[object]:
    if store.server:
        return storage.catalogue.lease(store.name, wait=wait)
    return locked(storage.folder / "locks" / store.name, wait=wait)
