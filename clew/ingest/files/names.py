"""Column names that are never empty, alike or personal, and never taken for anything but a name."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from itertools import chain

from clew.ingest.files import limits
from clew.ingest.files.labels import data_keys, personal_labels, seldom_recur
from clew.ingest.files.rejects import Reject
from clew.model.tables import LIST_MARK

# The keys that lead to a value, with None for each step into a list.
Route = tuple[str | None, ...]


class ColumnNames:
    """Hands out one table's names, each different from the others whatever their letter case."""

    def __init__(self, *, exported: bool = False) -> None:
        """`exported`: a record's own keys may be columns as a hub names them, list mark and all."""
        self._exported = exported
        self._taken: set[str] = set()
        self._by_route: dict[Route, str] = {}
        self._fields: defaultdict[Route, set[str]] = defaultdict(set)
        self._keyed_by_data: set[Route] = set()

    def fields_of(self, objects: Sequence[Iterable[str]], route: Route) -> list[str]:
        """The keys of the objects in one place that may name columns. The others are data.

        A key that is a field stays one, and a place that began with no field gains none.
        """
        if route in self._keyed_by_data:
            return []
        uses, fields = Counter(chain.from_iterable(objects)), self._fields[route]
        new = [key for key in uses if key not in fields]
        if new and not seldom_recur(uses, len(objects)):
            # A record's own fields may well be numbered, as the questions of a survey are.
            fields.update(set(new) - (data_keys(new) if route else personal_labels(new)))
            limits.check_columns(len(fields))
        if new and not fields:
            self._keyed_by_data.add(route)
        return [key for key in uses if key in fields]

    def of_route(self, route: Route) -> str:
        if route not in self._by_route:
            steps = (LIST_MARK if key is None else f".{_plain(key)}" for key in route)
            name = "".join(steps).removeprefix(".")
            if self._exported and len(route) == 1 and route[0]:
                name = _trimmed(route[0])
            self._by_route[route] = self.claim(name)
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


def header_names(header: Collection[str]) -> list[str]:
    """A column that is headed by someone, as in a pivot table, gets a number."""
    names, personal = ColumnNames(), personal_labels(header)
    return [names.claim("" if cell in personal else _plain(cell)) for cell in header]


def withheld_header(header: Sequence[str], line: int) -> list[Reject]:
    """The header as a row for the quarantine, if `header_names` leaves some of it out."""
    personal = personal_labels(header)
    numbers = ", ".join(str(number) for number, cell in enumerate(header, 1) if cell in personal)
    reason = f"The header names people, so these columns are numbered instead: {numbers}."
    return [Reject(line, reason, ",".join(header), list(header))] if personal else []


def _plain(key: str) -> str:
    """Only a column that came from a list may carry the list mark."""
    return _trimmed(key).replace(LIST_MARK, "()")


def _trimmed(key: str) -> str:
    return key.replace("\ufeff", "").replace("\x00", "").strip()
