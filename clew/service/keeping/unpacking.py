"""The first half of a restore: a backup becomes a catalogue, all at once, which nobody else can open."""

import shutil
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from clew.hub import hosting
from clew.hub.catalogue import RESTORING, copying
from clew.hub.catalogue.copying import Item
from clew.hub.catalogue.embedded import FILE_NAME, EmbeddedCatalogue
from clew.hub.disk import reporting, write_durably
from clew.hub.folder import COPYING_FILE, OWN_NAMES, STAMP_FILE, write_stamp
from clew.hub.stamp import KEY_FILE, Stamp, has_master_key, master_keys, write_key
from clew.model.engines import Engines
from clew.model.errors import InputError
from clew.service import vouching
from clew.service.keeping.archives import Archive
from clew.service.lineage import pieces
from clew.service.storage import EPOCH_KEY

_NAMES = (STAMP_FILE, *OWN_NAMES, f"{FILE_NAME}-wal", f"{FILE_NAME}-shm", "mappings", pieces.FILE_NAME)
# What these say of stores is not true of any that the restored hub will find.
_OF_STORES = (vouching.KIND, "scrubbed")


def drop_unfinished(folder: Path) -> None:
    """Removes what a restore left that did not get to the end of its copying."""
    if not (folder / COPYING_FILE).exists():
        return
    with reporting("tidy", folder):
        for path in (folder / name for name in (*_NAMES, COPYING_FILE)):
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink(missing_ok=True)


def unpack(archive: Archive, folder: Path) -> None:
    """The hub gets the master key that is set for it, or else the backup's."""
    if taken := [name for name in _NAMES if (folder / name).exists()]:
        raise InputError(f"{folder} holds a hub's files: {', '.join(taken)}. Restore into an empty folder.")
    if not has_master_key(folder):
        write_key(folder / KEY_FILE, archive.master_key)
    key, keys = archive.root.key, master_keys(folder)
    master_key = archive.master_key if archive.master_key in keys else keys[0]
    if url := Engines.of(folder).database:
        write_stamp(folder, hosting.fill(url, key, master_key, _items(archive)), on_server=True)
        return
    write_durably(folder / COPYING_FILE, b"")
    try:
        with closing(EmbeddedCatalogue(folder, key, master_key)) as target, target.writing() as transaction:
            copying.fill(target, transaction, _items(archive))
        write_stamp(folder, Stamp.of(key, master_key))
    except BaseException:
        drop_unfinished(folder)
        raise
    with reporting("tidy", folder):
        (folder / COPYING_FILE).unlink()


def _items(archive: Archive) -> Iterator[Item]:
    yield Item("document", (RESTORING, archive.summary.id), b"")
    for item in archive.items:
        of_stores = item.kind == "document" and item.place[0] in _OF_STORES
        if not of_stores and (item.kind, item.place) != ("key", (EPOCH_KEY,)):
            yield item
