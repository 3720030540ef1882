"""What every kind of store does to follow the change log, whatever its engine."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Protocol, TypeVar

from clew.model.errors import ClewError
from clew.stores.batch import Batch

Reader_co = TypeVar("Reader_co", covariant=True)


class MovedError(ClewError):
    """A store is not at the offset that a query reads. Catch the stores up, and run the whole query again."""


@dataclass(frozen=True)
class Owner:
    """The hub whose store it is. A store on a server is stamped with the id, and refuses any other hub."""

    id: str
    key_for: Callable[[str], bytes]
    """The lasting key of that name."""


class Store(Protocol):
    """Any thread or process may read at any time. The caller sees to it that one writes at a time.

    On a server, a writer that has stalled can come back after another took over, and must then do no harm.
    A server that cannot be reached is a StorageError, within seconds.
    """

    name: str
    server: str | None
    """Its URL as it may be shown, or None if it is in the hub's folder."""

    def offset(self) -> int:
        """The last batch applied, or 0 if the store is new."""

    def apply(self, batch: Batch) -> None:
        """Commits the next batch together with its offset. One that is applied already changes nothing."""

    def digest(self) -> str:
        """A hash of all that is stored, equal for any two stores that applied the same batches."""

    def replica(self) -> AbstractContextManager["Store"]:
        """An empty store to compare digests with. Nothing of it outlasts the block."""

    def successor(self) -> AbstractContextManager["Store"]:
        """An empty store beside this one. If the block ends well, it takes this one's place, for everyone."""

    def clear(self) -> None:
        """Goes back to offset 0, even from damaged files."""

    def close(self) -> None: ...


class ReadableStore(Store, Protocol[Reader_co]):
    def reading(self, offset: int) -> AbstractContextManager[Reader_co]:
        """A view that later writes do not change. Raises MovedError if it cannot show that offset.

        An embedded store shows only the one that it is at. One on a server also shows those that it has
        passed lately, since other machines keep writing to it. Its view holds nothing open, so threads may
        share it, also after the block.
        """
