"""Writes a backup of a hub that is in use."""

import secrets
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from itertools import chain
from pathlib import Path

from clew.governance.ledger import Erasure
from clew.hub.catalogue import copying
from clew.hub.catalogue.audit import Deed
from clew.hub.disk import replacing, reporting
from clew.hub.encryption import key_id
from clew.model.errors import InputError, RedactedError
from clew.service.keeping import archives
from clew.service.lineage.recipients import dump_log
from clew.service.storage import Storage

ATTEMPTS = 8  # of which one purge can spoil three: by the journal, the change log and its needles
READS = "reads"
"""The kind of the document in which the read log travels, until a restore has put it in its place."""
WAIVED = "waived"
"""The kind of the document with the journal offset up to which a restore went without the ledger."""


@dataclass(frozen=True)
class Backup:
    id: str
    bytes: int
    key_id: str
    """That of the master key which opens it."""
    ledger: Path
    """The folder that its restore will ask for."""
    unledgered: int
    """The hub's purges that this ledger lacks, as when machines do not share one."""


def back_up(storage: Storage, path: Path, who: str) -> Backup:
    catalogue = storage.catalogue
    _check_place(path)
    with catalogue.lease("backup"):
        catalogue.check_master_key()
        unledgered = _unledgered(storage)
        summary = archives.Summary(
            id=f"b{secrets.token_hex(8)}",
            made_at=datetime.now(UTC),
            epoch=storage.epoch,
            bookmark=storage.ledger.bookmark(),
        )

        reads = copying.Item("document", (READS, ""), dump_log(storage))

        def attempt() -> int:
            with replacing(path, alone=True) as file:
                items = copying.items(catalogue, partial(storage.progress, "Backing up"))
                archives.write(file, catalogue.master_key, catalogue.root, summary, chain(items, [reads]))
                # Before the file has its name, so that there is no backup that the log does not know of.
                catalogue.record(Deed(who, "backup", summary.id))
                return file.tell()

        for _ in range(ATTEMPTS - 1):
            with suppress(RedactedError):
                size = attempt()
                break
        else:
            size = attempt()
    return Backup(summary.id, size, key_id(catalogue.master_key), storage.ledger.folder.parent, unledgered)


def _check_place(path: Path) -> None:
    """Only an earlier backup, or an empty file, is replaced."""
    with reporting("read", path):
        if path.is_file():
            with path.open("rb") as file:
                if file.read(len(archives.MAGIC)) in (archives.MAGIC, b""):
                    return
        if path.exists():
            raise InputError(f"{path} exists, and is no backup. Give the name of a new file.")
        if not path.parent.is_dir():
            raise InputError(f"There is no folder {path.parent}.")


def _unledgered(storage: Storage) -> int:
    waived = int(storage.catalogue.documents(WAIVED).get("", 0))
    purges = {logged.entry.id for logged in storage.journal.state().purges if logged.offset > waived}
    return len(purges.difference(item.id for item in storage.ledger.items() if isinstance(item, Erasure)))
