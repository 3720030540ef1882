"""Notices a store that has outlived a part of the change log, as when the logs are put back from a copy.

Before a store on a server is taken further, the catalogue notes how far. That note goes back in time with the
logs, so a store beyond it holds another history, however far the change log has grown again.
"""

from clew.model.errors import DamageError
from clew.service.storage import Storage
from clew.stores import Store

KIND = "vouched"


def is_apart(storage: Storage, store: Store) -> bool:
    """Whether it could be left as it is when the logs are put back."""
    return store.server not in (None, storage.catalogue.place)


def vouched(storage: Storage) -> dict[str, int]:
    """By store, the offset up to which it holds this history, as far as it has come."""
    return {name: int(offset) for name, offset in storage.catalogue.documents(KIND).items()}


def checked_offset(storage: Storage, store: Store) -> int:
    offset = store.offset()
    if offset > (
        vouched(storage).get(store.name, 0) if is_apart(storage, store) else len(storage.changes.entries())
    ):
        raise DamageError(
            f"The {store.name} store is ahead of the change log, or holds changes that it has lost."
        )
    return offset


def vouch(storage: Storage, store: Store, offset: int) -> None:
    """For a store whose offset has been checked, or that has just been rebuilt."""
    if is_apart(storage, store):
        storage.catalogue.change_document(KIND, store.name, lambda held: b"%d" % max(int(held or 0), offset))
