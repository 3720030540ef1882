"""Copies withdrawals to the ledger, and takes from it those that a restored hub lacks."""

import logging
from collections.abc import Iterable
from typing import cast

import polars as pl

from clew.governance.ledger import Withdrawal, packed
from clew.hub.catalogue.audit import OWNER
from clew.hub.consent.legacies import legacy_of
from clew.hub.entries import Consent, Reinstate
from clew.hub.log import Logged
from clew.hub.state import JournalState
from clew.hub.timeline import microseconds
from clew.model.clues import origin_frame
from clew.model.errors import StorageError
from clew.service.storage import Storage

log = logging.getLogger(__name__)


def enter(storage: Storage, offset: int) -> None:
    logged = storage.journal.state().entries[offset - 1]
    said = cast(Consent, logged.entry)
    key, at = storage.journal.hashing_key, microseconds(logged.recorded_at)
    legacies = legacy_of(key, origin_frame(said.records), said.purpose, str(said.mask), at)
    storage.ledger.add(Withdrawal(id=said.id, legacies=packed(legacies)))


def enter_stated(storage: Storage, state: JournalState, legacies: pl.DataFrame) -> None:
    """Those from sources' columns. A ledger that is out of reach must not keep them from taking effect."""
    try:
        storage.ledger.add(
            Withdrawal(id=_id_of(state.entries[state.last_act - 1]), legacies=packed(legacies))
        )
    except StorageError as error:
        log.error("A restore would miss withdrawals from a source until it is loaded again. %s", error)


def reinstate(storage: Storage, withdrawals: Iterable[Withdrawal]) -> None:
    with storage.journal.draft() as draft:
        state = storage.journal.state()
        known = {logged.entry.id for logged in state.outline.withdrawals}
        known.update(map(_id_of, state.entries))
        known.update(*(logged.entry.ids for logged in state.standing(Reinstate)))
        if missing := [item for item in withdrawals if item.id not in known]:
            legacies = pl.concat(pl.read_ipc(item.legacies) for item in missing)
            ids, purposes = tuple(item.id for item in missing), tuple(legacies["purpose"].unique())
            draft.commit(Reinstate(who=OWNER, ids=ids, legacies=draft.stage(legacies), purposes=purposes))


def _id_of(logged: Logged[object]) -> str:
    """A restored hub gives later offsets anew, but not at the same time."""
    return f"{logged.offset}@{microseconds(logged.recorded_at)}"
