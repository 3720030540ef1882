"""Copies withdrawals to the ledger, and takes from it those that a restored hub lacks."""

from collections.abc import Iterable
from typing import cast

import polars as pl

from clew.governance.ledger import Withdrawal, packed
from clew.hub.catalogue.audit import OWNER
from clew.hub.consent.legacies import legacy_of
from clew.hub.entries import Consent, Reinstate
from clew.hub.timeline import microseconds
from clew.model.clues import origin_frame
from clew.service.storage import Storage


def enter(storage: Storage, offset: int) -> None:
    logged = storage.journal.state().entries[offset - 1]
    said = cast(Consent, logged.entry)
    key, at = storage.journal.hashing_key, microseconds(logged.recorded_at)
    legacies = legacy_of(key, origin_frame(said.records), said.purpose, str(said.mask), at)
    storage.ledger.add(Withdrawal(id=said.id, legacies=packed(legacies)))


def reinstate(storage: Storage, withdrawals: Iterable[Withdrawal]) -> None:
    with storage.journal.draft() as draft:
        state = storage.journal.state()
        known = {logged.entry.id for logged in state.outline.withdrawals}
        known.update(*(logged.entry.ids for logged in state.standing(Reinstate)))
        if missing := [item for item in withdrawals if item.id not in known]:
            legacies = pl.concat(pl.read_ipc(item.legacies) for item in missing)
            ids, purposes = tuple(item.id for item in missing), tuple(legacies["purpose"].unique())
            draft.commit(Reinstate(who=OWNER, ids=ids, legacies=draft.stage(legacies), purposes=purposes))
