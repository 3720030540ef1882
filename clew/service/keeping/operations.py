"""The hub's operations on backups and the master key. They are the owner's alone."""

from pathlib import Path

from clew.governance.access import Right
from clew.model.progress import Progress, unwatched
from clew.service.keeping import backing_up, restoring, rotating
from clew.service.keeping.backing_up import Backup
from clew.service.keeping.restoring import Restored
from clew.service.keeping.rotating import Rotation
from clew.service.opening import AnyPath, OpenHub


class Keeping:
    def __init__(self, hub: OpenHub) -> None:
        self._hub = hub

    def backup(self, file: AnyPath) -> Backup:
        """Writes one encrypted file, while the hub stays in use."""
        who = self._owner()
        return backing_up.back_up(self._hub.storage, _path(file).resolve(), who)

    def restore(
        self,
        file: AnyPath,
        *,
        key_file: AnyPath | None = None,
        ledger: AnyPath | None = None,
        without_ledger: bool = False,
        replace_stores: bool = False,
        progress: Progress = unwatched,
    ) -> Restored:
        """Makes this hub, which must not exist yet, from a backup and the ledger."""
        options = restoring.Options(
            _path(key_file) if key_file else None,
            _path(ledger) if ledger else None,
            without_ledger,
            replace_stores,
        )
        return restoring.restore(_path(file), self._hub.folder, options, self._owner(), progress)

    def rotate_key(self, new_key_file: AnyPath | None = None) -> Rotation:
        """Changes the master key: to a new one in its file, or to that in `new_key_file`, made if absent."""
        who, new = self._owner(), None if new_key_file is None else _path(new_key_file)
        return rotating.rotate(self._hub.storage.catalogue, self._hub.folder, new, who)

    def _owner(self) -> str:
        self._hub.principal.require(Right.OWN)
        return self._hub.principal.name


def _path(given: AnyPath) -> Path:
    return Path(given).expanduser().absolute()
