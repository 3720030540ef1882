"""Which stores still hold what a purge has taken out of the change log.

Such a store has followed the purge, so its present is right. Its past is not read until it has been rebuilt.
"""

from pathlib import Path

from clew.hub.disk import reporting, write_durably
from clew.service.storage import Storage
from clew.stores import Store

_KIND = "scrubbed"


def scrubbed(storage: Storage, store: Store) -> int:
    """The journal offset of the last purge that the change log had been through when the store was built."""
    if store.server:
        return int(storage.catalogue.documents(_KIND, name := _name(store)).get(name, 0))
    with reporting("read", path := _note(storage, store)):
        return int(path.read_bytes()) if path.exists() else 0


def unscrubbed(storage: Storage) -> list[Store]:
    purged = storage.changes.totals().purged
    return [store for store in storage.stores if purged and scrubbed(storage, store) < purged]


def note_built(storage: Storage, store: Store, purged: int) -> None:
    if not purged:
        return
    if store.server:
        storage.catalogue.change_document(_KIND, _name(store), lambda _: b"%d" % purged)
    else:
        write_durably(_note(storage, store), b"%d" % purged)


def _name(store: Store) -> str:
    return f"{store.name} {store.server}"


def _note(storage: Storage, store: Store) -> Path:
    """Beside the store, since each machine of a hub on PostgreSQL can have one of its own."""
    return storage.folder / "stores" / f"{store.name}.purged"
