"""A hub's folder: its format stamp, its master key, and the catalogue that these open, wherever it is."""

import json
from contextlib import closing, suppress
from pathlib import Path

from clew.hub import hosting
from clew.hub.catalogue import RESTORING, Catalogue, RotatedError
from clew.hub.catalogue.embedded import FILE_NAME, RETIRED, EmbeddedCatalogue
from clew.hub.disk import locked, reporting, write_durably
from clew.hub.stamp import AUDITED_FORMAT, FORMAT, Stamp
from clew.model.engines import Engines
from clew.model.errors import DamageError, InputError, NotFoundError
from clew.model.progress import Progress

STAMP_FILE = "hub.json"
OWN_NAMES = (FILE_NAME, "journal", "changes", "stores", "lineage.db")
COPYING_FILE = "clew-restore.unfinished"
"""It is there while a restore copies into the folder, and says that the hub's files may be deleted."""


def is_hub(folder: Path) -> bool:
    if (folder / STAMP_FILE).exists():
        return True
    return bool((url := Engines.of(folder).database) and hosting.holds_hub(url))


def create_hub(folder: Path) -> None:
    """Makes a hub, unless there is one. The stamp comes last, so a cut-off attempt is redone."""
    with reporting("create", folder):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with locked(folder / "locks" / "create"):
        if is_hub(folder):
            return
        _check_copied(folder)
        if taken := [name for name in OWN_NAMES if (folder / name).exists()]:
            raise InputError(
                f"{folder} is no hub, and holds other files that a hub would overwrite: {', '.join(taken)}. "
                f"Give another --hub. If it was a hub, restore its {STAMP_FILE} from a copy."
            )
        if url := Engines.of(folder).database:
            write_stamp(folder, hosting.create(url, Stamp.new(folder)), on_server=True)
        else:
            write_stamp(folder, Stamp.new(folder))


def open_catalogue(folder: Path, *, restoring: bool = False) -> Catalogue:
    """Only a restore may open a hub that it has not finished."""
    catalogue = _opened(folder)
    if not restoring and catalogue.documents(RESTORING):
        catalogue.close()
        raise _unfinished(folder)
    return catalogue


def _check_copied(folder: Path) -> None:
    if (folder / COPYING_FILE).exists():
        raise _unfinished(folder)


def _unfinished(folder: Path) -> InputError:
    return InputError(
        f"The restore of the hub in {folder} is not finished. Unless it is still running, "
        "run the same `clew restore` again."
    )


def _opened(folder: Path) -> Catalogue:
    url, (stamp, on_server) = Engines.of(folder).database, read_stamp(folder)
    if url and (on_server or not stamp):
        catalogue = hosting.open_catalogue(url, folder, stamp)
        if stamp and stamp.wrapped != (current := catalogue.stamp()).wrapped:
            with locked(folder / "locks" / "create"):  # the copy is under a master key that was changed
                write_stamp(folder, current, on_server=True)
        return catalogue
    _check_copied(folder)
    if not stamp:
        raise NotFoundError(f"There is no hub in {folder}. Make one with `clew ingest FILE`, or give --hub.")
    if on_server:
        raise InputError(f"The hub of {folder} is on PostgreSQL. Set CLEW_DATABASE_URL.")
    if url:
        raise InputError(
            f"{folder} holds an embedded hub, and a database is set too. Run `clew move` to take the hub "
            "there, or give another --hub."
        )
    return open_embedded(folder, stamp)


def open_embedded(folder: Path, stamp: Stamp) -> EmbeddedCatalogue:
    openings, path = stamp.openings(folder, str(folder)), folder / FILE_NAME
    with locked(folder / "locks" / "create"):
        # The journal's folder shows that there has been a catalogue, which an empty one must not replace.
        if (folder / "journal").exists() and not (path.exists() and path.stat().st_size):
            raise DamageError(f"{path} is missing or empty. Restore the hub's folder from a copy.")
        catalogue = _under_current_key(folder, openings)
        if stamp.format < AUDITED_FORMAT and not catalogue.documents(RETIRED):
            catalogue.begin_audit()
        if stamp.format < FORMAT:
            write_stamp(folder, stamp)
        with reporting("create", folder / "journal"):
            (folder / "journal").mkdir(mode=0o700, exist_ok=True)
    return catalogue


def _under_current_key(folder: Path, openings: list[tuple[bytes, bytes]]) -> EmbeddedCatalogue:
    for keys in openings:
        catalogue = EmbeddedCatalogue(folder, *keys)
        with suppress(RotatedError):
            catalogue.check_master_key()
            return catalogue
        catalogue.close()
    raise InputError(
        f"The master key is not the one that the hub in {folder} has now. If `clew key rotate` was cut "
        "short, give the other of its two keys, and run it again."
    )


def write_stamp(folder: Path, stamp: Stamp, *, on_server: bool = False) -> None:
    written = {"format": FORMAT, "catalogue_key": stamp.wrapped.hex(), "on_server": on_server}
    written |= {"coming": stamp.coming.hex()} if stamp.coming else {}
    write_durably(folder / STAMP_FILE, json.dumps(written).encode())


def read_stamp(folder: Path) -> tuple[Stamp | None, bool]:
    """The folder's stamp, and whether that is only a copy of the one on a server."""
    if not (path := folder / STAMP_FILE).exists():
        return None, False
    try:
        with reporting("read", path):
            written = json.loads(path.read_bytes())
        Stamp.check_format(written["format"], str(folder))
        wrapped = map(bytes.fromhex, (written["catalogue_key"], written.get("coming", "")))
        return Stamp(written["format"], *wrapped), written.get("on_server", False)
    except (ValueError, KeyError, TypeError):
        raise DamageError(f"{path} is damaged. Restore it from a copy.") from None


def move_hub(folder: Path, progress: Progress) -> None:
    """Takes an embedded hub's catalogue and logs to the database that is set."""
    url, (stamp, on_server) = Engines.of(folder).database, read_stamp(folder)
    if not url:
        raise InputError("Set CLEW_DATABASE_URL to the PostgreSQL database that the hub is to move to.")
    if not stamp:
        raise NotFoundError(f"There is no embedded hub in {folder}. Give --hub.")
    if not on_server:
        with closing(open_embedded(folder, stamp)) as source:
            if source.documents(RESTORING):
                raise _unfinished(folder)
            if stamp.coming:
                raise InputError("A change of the master key was cut short. Run `clew key rotate` again.")
            hosting.move(source, stamp, url, progress)
        write_stamp(folder, stamp, on_server=True)
