"""What must outlast a restore: erasures, their lifting, and revocations. Each is a sealed file of its own."""

import os
import secrets
import time
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal

from pydantic import ConfigDict, Field, TypeAdapter

from clew.hub.catalogue import Catalogue
from clew.hub.disk import reporting, write_durably
from clew.hub.encryption import seal, unseal
from clew.hub.entries import Lift, PurgeKind
from clew.model.documents import Document

_SUFFIX = ".sealed"


class Erasure(Document):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    kind: Literal["erasure"] = "erasure"
    id: str
    who: str
    position: int
    of: PurgeKind
    sources: tuple[str, ...]
    """Those that go wholly."""
    spared: tuple[str, ...]
    """The sources whose quarantine it leaves alone."""
    fates: bytes
    """As Arrow."""
    marks: bytes


class Revocation(Document):
    kind: Literal["revocation"] = "revocation"
    name: str
    """A token's id, or oidc:SUBJECT."""
    at: datetime


Item = Annotated[Erasure | Lift | Revocation, Field(discriminator="kind")]


def ledger_folder(hub_folder: Path) -> Path:
    return Path(os.environ.get("CLEW_LEDGER") or hub_folder / "ledger").expanduser()


class Ledger:
    """Hubs can share a folder, since each has a folder within it."""

    def __init__(self, folder: Path, catalogue: Catalogue) -> None:
        self._key = catalogue.derived_key("ledger")
        self.folder = folder / catalogue.derived_key("ledger's name")[:8].hex()

    def add(self, item: Erasure | Lift | Revocation) -> None:
        name = f"{time.time_ns():020}-{secrets.token_hex(4)}{_SUFFIX}"
        write_durably(self.folder / name, seal(self._key, item.model_dump_json().encode(), _label(name)))

    def items(self) -> Iterator[Erasure | Lift | Revocation]:
        """Oldest first."""
        adapter: TypeAdapter[Erasure | Lift | Revocation] = TypeAdapter(Item)
        for path in sorted(self.folder.glob(f"*{_SUFFIX}")):
            with reporting("read", path):
                sealed = path.read_bytes()
            yield adapter.validate_json(unseal(self._key, sealed, _label(path.name)))


def _label(name: str) -> str:
    return f"The ledger's file {name}"
