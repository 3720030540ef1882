"""The four stores, each of which follows the change log at its own offset and answers its own reads."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar

from clew.model.engines import importing
from clew.model.errors import ClewError
from clew.stores.batch import Batch
from clew.stores.columnar import ColumnarReader
from clew.stores.columnar.embedded import EmbeddedColumnar
from clew.stores.graph import GraphReader
from clew.stores.graph.embedded import EmbeddedGraph
from clew.stores.relational import RelationalReader
from clew.stores.relational.embedded import EmbeddedRelational
from clew.stores.search import SearchReader
from clew.stores.search.embedded import EmbeddedSearch
from clew.stores.store import MovedError, Owner, ReadableStore, Store

__all__ = ["Batch", "MovedError", "Owner", "Snapshot", "Store", "Stores", "on_server", "open_stores"]

Reader = TypeVar("Reader")
Opening = Callable[[ReadableStore[Any], int], AbstractContextManager[Any]]
"""Stands for a store's `reading`."""

# By store, its module, which is named as its extra is, and its class.
# Each takes a URL and an Owner, and connects only when it is used.
_ON_SERVERS = {
    "relational": ("postgres", "PostgresRelational"),
    "search": ("elasticsearch", "ServerSearch"),
    "graph": ("neo4j", "Neo4jGraph"),
    "columnar": ("shared", "SharedColumnar"),
}


class Snapshot(ExitStack):
    """A view of each store at one offset, which is pinned when it is first read.

    A store that has moved or is down raises its error only if it is read, so it holds up no query that can do
    without it.
    """

    def __init__(
        self, stores: "Stores", offset: int, down: Mapping[str, ClewError], opening: Opening
    ) -> None:
        super().__init__()
        self._stores, self._offset, self._opening = stores, offset, opening
        self._pinned: dict[str, Any] = dict(down)

    @property
    def relational(self) -> RelationalReader:
        return self._reader(self._stores.relational)

    @property
    def search(self) -> SearchReader:
        return self._reader(self._stores.search)

    @property
    def graph(self) -> GraphReader:
        return self._reader(self._stores.graph)

    @property
    def columnar(self) -> ColumnarReader:
        return self._reader(self._stores.columnar)

    def pin(self) -> bool:
        """Pins the embedded ones now, so that no later write moves one. False if one has moved already."""
        stores = self._stores
        every: list[ReadableStore[object]] = [stores.relational, stores.search, stores.graph, stores.columnar]
        return not any(isinstance(self._view(store), MovedError) for store in every if not store.server)

    def _reader(self, store: ReadableStore[Reader]) -> Reader:
        if isinstance(view := self._view(store), ClewError):
            raise view
        return view

    def _view(self, store: ReadableStore[Reader]) -> Reader | ClewError:
        if store.name not in self._pinned:
            try:
                self._pinned[store.name] = self.enter_context(self._opening(store, self._offset))
            except ClewError as error:
                self._pinned[store.name] = error
        view: Reader | ClewError = self._pinned[store.name]
        return view


@dataclass(frozen=True)
class Stores:
    relational: ReadableStore[RelationalReader]
    search: ReadableStore[SearchReader]
    graph: ReadableStore[GraphReader]
    columnar: ReadableStore[ColumnarReader]

    def __iter__(self) -> Iterator[Store]:
        return iter((self.relational, self.search, self.graph, self.columnar))

    def snapshot(
        self, offset: int, down: Mapping[str, ClewError] | None = None, opening: Opening | None = None
    ) -> Snapshot:
        """`down` has the failure of each store that could not be brought to the offset."""
        return Snapshot(self, offset, down or {}, opening or (lambda store, offset: store.reading(offset)))

    def close(self) -> None:
        for store in self:
            store.close()


def open_stores(folder: Path, key_for: Callable[[str], bytes]) -> Stores:
    """The embedded stores in a folder. `key_for` gives the key for a store's name. Nothing is opened yet."""
    return Stores(
        EmbeddedRelational(folder, key_for),
        EmbeddedSearch(folder, key_for),
        EmbeddedGraph(folder, key_for),
        EmbeddedColumnar(folder, key_for),
    )


def on_server(name: str, url: str, owner: Owner) -> Any:
    """The store of that name, on the server at that URL."""
    module, kind = _ON_SERVERS[name]
    with importing(module if name != "search" else url.partition("+")[0]):
        return getattr(import_module(f"clew.stores.{name}.{module}"), kind)(url, owner)
