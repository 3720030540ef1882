"""The hub's operations on the audit log."""

from itertools import islice

from clew.governance.access import Right
from clew.governance.gate import hides_source
from clew.hub.catalogue.audit import Audited
from clew.model.errors import InputError
from clew.service.audit.checking import audit_faults
from clew.service.opening import OpenHub


class Audit:
    def __init__(self, hub: OpenHub) -> None:
        self._hub = hub

    def entries(
        self,
        *,
        first: int | None = 100,
        before: int | None = None,
        who: str | None = None,
        action: str | None = None,
    ) -> list[Audited]:
        """Newest first, from below the number `before`. None that is about a hidden source is listed."""
        principal = self._hub.principal
        principal.require(Right.GOVERN)
        if any(number is not None and not 0 <= number < 2**62 for number in (first, before)):
            raise InputError("`first` and `before` are counts, from 0 up.")
        storage = self._hub.storage
        state, administers = storage.journal.state(), principal.may(Right.ADMINISTER)

        def listed(entry: Audited) -> bool:
            if who not in (None, entry.who) or action not in (None, entry.action):
                return False
            if entry.offset and entry.offset > len(state.entries):  # it may be a restriction
                return False
            if administers and entry.action == "restriction":  # they can list those anyway
                return True
            return not any(hides_source(principal, source, state) for source in entry.sources)

        return list(islice(filter(listed, storage.catalogue.audit.latest(before)), first))

    def check(self, digest: str | None = None) -> list[str]:
        """What is wrong with the log. With an entry's digest, also if it no longer has that entry."""
        self._hub.principal.require(Right.OWN)
        return audit_faults(self._hub.storage, digest and digest.strip().lower())
