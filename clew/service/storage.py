"""Everything that an open hub keeps on disk."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from clew.hub.catalogue import Catalogue
from clew.hub.changelog import ChangeLog
from clew.hub.folder import open_catalogue
from clew.hub.journal import Journal
from clew.model.progress import Progress
from clew.stores import Stores, open_stores

if TYPE_CHECKING:
    from clew.hub.resolver import Resolver


@dataclass(frozen=True)
class Storage:
    folder: Path
    catalogue: Catalogue
    journal: Journal
    changes: ChangeLog
    stores: Stores
    progress: Progress

    @classmethod
    def open(cls, folder: Path, progress: Progress) -> "Storage":
        catalogue = open_catalogue(folder)
        stores = open_stores(folder / "stores", lambda name: catalogue.lasting_key(f"stores/{name}"))
        return cls(
            folder, catalogue, Journal(folder, catalogue), ChangeLog(folder, catalogue), stores, progress
        )

    @cached_property
    def epoch(self) -> str:
        """Cursors carry it, so that none is taken for a place in another history."""
        return self.catalogue.lasting_key("epoch")[:4].hex()

    @cached_property
    def resolver(self) -> "Resolver":
        """Made on first use, since it brings in the matcher, which most reads do without."""
        from clew.hub.memory_files import MemoryFiles
        from clew.hub.resolver import Resolver

        files = MemoryFiles(
            self.folder / "stores" / "matching", self.catalogue.lasting_key("stores/matching")
        )
        return Resolver(self.journal, self.changes, files, self.progress)

    def close(self) -> None:
        self.stores.close()
        self.catalogue.close()
