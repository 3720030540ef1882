"""Everything that an open hub keeps on disk."""

from dataclasses import dataclass
from pathlib import Path

from clew.hub.catalogue import Catalogue
from clew.hub.changelog import ChangeLog
from clew.hub.folder import open_catalogue
from clew.hub.journal import Journal
from clew.stores import Stores, open_stores


@dataclass(frozen=True)
class Storage:
    folder: Path
    catalogue: Catalogue
    journal: Journal
    changes: ChangeLog
    stores: Stores

    @classmethod
    def open(cls, folder: Path) -> "Storage":
        catalogue = open_catalogue(folder)
        stores = open_stores(folder / "stores", lambda name: catalogue.lasting_key(f"stores/{name}"))
        return cls(folder, catalogue, Journal(folder, catalogue), ChangeLog(folder, catalogue), stores)

    def close(self) -> None:
        self.stores.close()
        self.catalogue.close()
