"""Changes the master key.

The new key is on disk before anything depends on it, and one commit puts every other key under it. Wherever
this is cut short, the hub opens with the key's file as it is then, and running it again finishes it.
"""

from dataclasses import dataclass, replace
from pathlib import Path

from clew.hub.catalogue import Catalogue
from clew.hub.catalogue.audit import Deed
from clew.hub.catalogue.postgres import PostgresCatalogue
from clew.hub.disk import locked, reporting, sync_folder
from clew.hub.encryption import key_id, new_key
from clew.hub.folder import read_stamp, write_stamp
from clew.hub.stamp import KEY_FILE, Stamp, coming_file, key_file, read_key, write_key
from clew.model.errors import InputError, StorageError


@dataclass(frozen=True)
class Rotation:
    changed: bool
    """False if the hub had that key already, as after an attempt that was cut short."""
    key_id: str
    key_file: Path
    """Where the new key is."""
    retired_file: Path | None
    """Where the old key is, if the new one has taken its place. Otherwise the settings must be changed."""


def rotate(catalogue: Catalogue, folder: Path, new_key_file: Path | None, who: str) -> Rotation:
    current = key_file(folder)
    if new_key_file and current != folder / KEY_FILE:
        current = None  # which is the operator's to change
    if not (waiting := coming_file(current) if current else new_key_file):
        raise InputError(
            "CLEW_KEY gives the master key, and Clew cannot change that. Give --new-key-file, which is made "
            "unless it exists, and then set CLEW_KEY to what it holds."
        )
    with catalogue.lease("rotation"):
        catalogue.check_master_key()
        key = _kept(new_key_file or waiting)
        if current and new_key_file:
            if waiting.exists() and catalogue.master_key == read_key(waiting) != key:
                raise InputError("A change of the key was cut short. First run `clew key rotate` by itself.")
            write_key(waiting, key)
        if changed := key != catalogue.master_key:
            _stamp(catalogue, folder, key)
            told = f"from {key_id(catalogue.master_key)} to {key_id(key)}"
            catalogue.rewrap(key, Deed(who, "rotation", told))
        _stamp(catalogue, folder, None)
        try:
            catalogue.scrub(rotated=True)
        except StorageError as error:
            raise StorageError(
                f"The master key is now the one in {waiting}, but the old wrapped keys are not all gone. "
                f"{error} Run the same command again, with the new key."
            ) from error
        return Rotation(
            changed, key_id(key), current or waiting, current and _replace(current.resolve(), waiting)
        )


def _kept(path: Path) -> bytes:
    if not path.exists():
        write_key(path, new_key())
    return read_key(path)


def _stamp(catalogue: Catalogue, folder: Path, coming: bytes | None) -> None:
    """A folder's stamp cannot change in the catalogue's commit, so across that it is under both keys."""
    if isinstance(catalogue, PostgresCatalogue):
        stamp = catalogue.stamp()
    else:
        stamp = Stamp.of(catalogue.root.key, catalogue.master_key)
        if coming:
            with catalogue.writing() as transaction:
                catalogue.note_master_key(transaction, catalogue.master_key)
            stamp = replace(stamp, coming=Stamp.of(catalogue.root.key, coming).wrapped)
    with locked(folder / "locks" / "create"):
        held, on_server = read_stamp(folder)
        if held:
            write_stamp(folder, stamp, on_server=on_server)


def _replace(current: Path, waiting: Path) -> Path:
    """The old key is kept, since earlier backups open with no other."""
    old = read_key(current)
    write_key(retired := Path(f"{current}.retired-{key_id(old)}"), old)
    with reporting("replace", current):
        waiting.replace(current)
        sync_folder(current.parent)
    return retired
