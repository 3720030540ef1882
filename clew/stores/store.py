"""What every kind of store does to follow the change log, whatever its engine."""

from contextlib import AbstractContextManager
from typing import Protocol, TypeVar

from clew.model.errors import ClewError
from clew.stores.batch import Batch

Reader_co = TypeVar("Reader_co", covariant=True)


class MovedError(ClewError):
    """A store is not at the offset that a query reads. Catch the stores up, and run the whole query again."""


class Store(Protocol):
    """Any thread or process may read at any time. The caller sees to it that one writes at a time."""

    name: str

    def offset(self) -> int:
        """The last batch applied, or 0 if the store is new."""

    def apply(self, batch: Batch) -> None:
        """Commits the next batch together with its offset. One that is applied already changes nothing."""

    def digest(self) -> str:
        """A hash of all that is stored, equal for any two stores that applied the same batches."""

    def clear(self) -> None:
        """Goes back to offset 0, even from damaged files."""

    def close(self) -> None: ...


class ReadableStore(Store, Protocol[Reader_co]):
    def reading(self, offset: int) -> AbstractContextManager[Reader_co]:
        """A view that later writes do not change. Raises MovedError unless the store is at the offset."""
