"""The four stores, each of which follows the change log at its own offset and answers its own reads."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from clew.model.errors import ClewError
from clew.stores.batch import Batch
from clew.stores.columnar import ColumnarReader, ColumnarStore
from clew.stores.columnar.embedded import EmbeddedColumnar
from clew.stores.graph import GraphReader
from clew.stores.graph.embedded import EmbeddedGraph
from clew.stores.relational import RelationalReader
from clew.stores.relational.embedded import EmbeddedRelational
from clew.stores.search import SearchReader
from clew.stores.search.embedded import EmbeddedSearch
from clew.stores.store import MovedError, ReadableStore, Store

__all__ = ["Batch", "MovedError", "Snapshot", "Store", "Stores", "open_stores"]

Reader = TypeVar("Reader")


@dataclass(frozen=True)
class Snapshot:
    """A view of each store at one offset.

    A store that has moved or is damaged raises its error only if it is read, so it holds up no query that
    can do without it.
    """

    _relational: RelationalReader | ClewError
    _search: SearchReader | ClewError
    _graph: GraphReader | ClewError
    _columnar: ColumnarReader | ClewError

    @property
    def relational(self) -> RelationalReader:
        return _usable(self._relational)

    @property
    def search(self) -> SearchReader:
        return _usable(self._search)

    @property
    def graph(self) -> GraphReader:
        return _usable(self._graph)

    @property
    def columnar(self) -> ColumnarReader:
        return _usable(self._columnar)


@dataclass(frozen=True)
class Stores:
    relational: ReadableStore[RelationalReader]
    search: ReadableStore[SearchReader]
    graph: ReadableStore[GraphReader]
    columnar: ColumnarStore

    def __iter__(self) -> Iterator[Store]:
        return iter((self.relational, self.search, self.graph, self.columnar))

    @contextmanager
    def snapshot(self, offset: int) -> Iterator[Snapshot]:
        """Pins every store at once, so that writes during a slow query cannot make it start again."""
        with ExitStack() as views:

            def pin(store: ReadableStore[Reader]) -> Reader | ClewError:
                try:
                    return views.enter_context(store.reading(offset))
                except ClewError as error:
                    return error

            yield Snapshot(pin(self.relational), pin(self.search), pin(self.graph), pin(self.columnar))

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


def _usable(pinned: Reader | ClewError) -> Reader:
    if isinstance(pinned, ClewError):
        raise pinned
    return pinned
