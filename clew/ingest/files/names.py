"""Column names that are never empty, never alike and never taken for anything but a name."""

from collections.abc import Iterable

from clew.ingest.files import limits
from clew.model.tables import LIST_MARK

# The keys that lead to a value, with None for each step into a list.
Route = tuple[str | None, ...]


class ColumnNames:
    """Hands out one table's names, each different from the others whatever their letter case."""

    def __init__(self) -> None:
        self._taken: set[str] = set()
        self._by_route: dict[Route, str] = {}

    def of_route(self, route: Route) -> str:
        if route not in self._by_route:
            steps = (LIST_MARK if key is None else f".{_plain(key)}" for key in route)
            self._by_route[route] = self.claim("".join(steps).removeprefix("."))
        return self._by_route[route]

    def claim(self, wanted: str) -> str:
        limits.check_columns(len(self._taken) + 1)
        limits.check_name(wanted)
        wanted = wanted or f"column_{len(self._taken) + 1}"
        # Polars would take these for patterns that select other columns.
        if wanted == "*" or (wanted.startswith("^") and wanted.endswith("$")):
            wanted = f"({wanted})"
        name, number = wanted, 1
        while name.casefold() in self._taken:
            number += 1
            name = f"{wanted}_{number}"
        self._taken.add(name.casefold())
        return name


def header_names(header: Iterable[str]) -> list[str]:
    names = ColumnNames()
    return [names.claim(_plain(cell)) for cell in header]


def _plain(key: str) -> str:
    """Only a column that came from a list may carry the list mark."""
    return key.replace("\ufeff", "").replace("\x00", "").strip().replace(LIST_MARK, "()")
