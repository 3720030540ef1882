"""A hub's folder: its format stamp, its master key, and the catalogue that these open."""

import json
import os
from pathlib import Path

from clew.hub.catalogue import Catalogue
from clew.hub.disk import locked, reporting, write_durably
from clew.hub.encryption import KEY_BYTES, new_key, seal, unseal
from clew.model.errors import DamageError, InputError, NotFoundError

FORMAT = 3
"""Each format allows all that the earlier ones wrote, so only the stamp has to change.

Format 2 keeps small segments in the catalogue. Format 3 has batches, and clues with positions and times.
"""
STAMP_FILE = "hub.json"
KEY_FILE = "clew.key"
CATALOGUE_FILE = "catalogue.db"
_OWN_NAMES = (CATALOGUE_FILE, "journal", "changes", "stores")
_CATALOGUE_KEY = "The catalogue's key"


def is_hub(folder: Path) -> bool:
    return (folder / STAMP_FILE).exists()


def create_hub(folder: Path) -> None:
    """Makes a hub, unless the folder has one. The stamp comes last, so a cut-off attempt is redone."""
    with reporting("create", folder):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with locked(folder / "locks" / "create"):
        if is_hub(folder):
            return
        if taken := [name for name in _OWN_NAMES if (folder / name).exists()]:
            raise InputError(
                f"{folder} is no hub, and holds other files that a hub would overwrite: {', '.join(taken)}. "
                f"Give another --hub. If it was a hub, restore its {STAMP_FILE} from a copy."
            )
        if not any(map(os.environ.get, ("CLEW_KEY", "CLEW_KEY_FILE"))) and not (folder / KEY_FILE).exists():
            write_durably(folder / KEY_FILE, f"{new_key().hex()}\n".encode())
        _stamp(folder, seal(_master_key(folder), new_key(), _CATALOGUE_KEY))


def open_catalogue(folder: Path) -> Catalogue:
    if not is_hub(folder):
        raise NotFoundError(f"There is no hub in {folder}. Make one with `clew ingest FILE`, or give --hub.")
    stamped, wrapped = _read_stamp(folder / STAMP_FILE)
    master_key = _master_key(folder)
    try:
        key = unseal(master_key, wrapped, _CATALOGUE_KEY)
    except DamageError:
        raise InputError(
            f"The master key does not open the hub in {folder}. Check CLEW_KEY, CLEW_KEY_FILE and {KEY_FILE}."
        ) from None
    path = folder / CATALOGUE_FILE
    with locked(folder / "locks" / "create"):
        # The journal's folder shows that there has been a catalogue, which an empty one must not replace.
        if (folder / "journal").exists() and not (path.exists() and path.stat().st_size):
            raise DamageError(f"{path} is missing or empty. Restore the hub's folder from a copy.")
        if stamped < FORMAT:
            _stamp(folder, wrapped)
        catalogue = Catalogue(path, key, master_key)
        with reporting("create", folder / "journal"):
            (folder / "journal").mkdir(mode=0o700, exist_ok=True)
    return catalogue


def _stamp(folder: Path, wrapped: bytes) -> None:
    write_durably(
        folder / STAMP_FILE, json.dumps({"format": FORMAT, "catalogue_key": wrapped.hex()}).encode()
    )


def _read_stamp(path: Path) -> tuple[int, bytes]:
    """The format, and the catalogue's wrapped key."""
    try:
        with reporting("read", path):
            stamp = json.loads(path.read_bytes())
        if stamp["format"] > FORMAT:
            raise InputError(
                f"The hub in {path.parent} has format {stamp['format']}, and this Clew reads formats up to "
                f"{FORMAT}. Upgrade Clew."
            )
        return stamp["format"], bytes.fromhex(stamp["catalogue_key"])
    except (ValueError, KeyError, TypeError):
        raise DamageError(f"{path} is damaged. Restore it from a copy.") from None


def _master_key(folder: Path) -> bytes:
    origin, text = "CLEW_KEY", os.environ.get("CLEW_KEY")
    if not text:
        origin = os.environ.get("CLEW_KEY_FILE") or str(folder / KEY_FILE)
        try:
            text = Path(origin).read_text("latin-1")
        except OSError as error:
            raise InputError(
                f"The master key cannot be read from {origin}: {error.strerror}. "
                "Put the file back, or set CLEW_KEY or CLEW_KEY_FILE."
            ) from error
    try:
        key = bytes.fromhex(text)
    except ValueError:
        key = b""
    if len(key) != KEY_BYTES:
        raise InputError(f"{origin} must hold 64 hexadecimal digits, as `openssl rand -hex 32` prints.")
    return key
