"""Checks the audit log's chain, and that it tells of all that people have put in the journal."""

from clew.hub.catalogue.audit import UPGRADE, Audited
from clew.hub.deeds import is_deed
from clew.service.storage import Storage


def audit_faults(storage: Storage, digest: str | None = None) -> list[str]:
    """`digest` is that of an entry that must still be there."""
    # The journal first, so that the audit log is at least as recent.
    untold = {logged.offset for logged in storage.journal.entries() if is_deed(logged.entry)}
    wanted = {digest} - {None}

    def seen(entry: Audited) -> None:
        wanted.discard(entry.digest)
        if entry.offset:
            untold.difference_update(range(1 if entry.action == UPGRADE else entry.offset, entry.offset + 1))

    faults = storage.catalogue.audit.check(seen)
    if untold and not faults:
        faults.append(f"The audit log has lost its entry for offset {min(untold)} of the journal.")
    if wanted:
        faults.append("The audit log has no entry with that digest. It is of another hub, or has gone back.")
    return faults
