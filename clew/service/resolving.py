"""Who resolves: the worker that leads, if there is one, and otherwise whoever needs the entities."""

import time

from clew.hub.disk import LockedError
from clew.service.storage import Storage

LEADER = "resolver"
"""The lease of the one process that then holds the matching index."""
POLL_SECONDS = 0.005


def resolve(storage: Storage, offset: int, *, wait: bool) -> None:
    """Brings the entities to that journal offset or beyond. Raises LockedError if it would have to `wait`."""
    while storage.changes.totals().resolved < offset:
        try:
            with storage.catalogue.lease(LEADER, wait=False):
                pass
        except LockedError:
            if not wait:
                raise
            time.sleep(POLL_SECONDS)
        else:
            return storage.resolver.resolve(wait=wait)
    return None
