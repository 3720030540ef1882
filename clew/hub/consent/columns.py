"""Which columns speak of consent, under a journal's mappings."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from clew.model.mapping import ConsentColumn, Mapping


class MappedColumn(NamedTuple):
    column: ConsentColumn
    computed: dict[str, str]
    """That of its mapping."""
    current: bool
    """One that a later mapping has left out still withdraws, and no longer grants."""


def mapped_columns(
    earlier: Iterable[dict[str, Mapping]], current: dict[str, Mapping]
) -> dict[str, list[MappedColumn]]:
    """By source, from every standing set of mappings, oldest first."""
    found: dict[str, dict[tuple[str, str], list[MappedColumn]]] = defaultdict(dict)
    for mappings in (*earlier, current):
        for source in mappings.keys() & current.keys():
            uses = defaultdict(list)
            for own in mappings[source].consent:
                uses[own.column, own.purpose].append(
                    MappedColumn(own, mappings[source].computed, mappings is current)
                )
            found[source] |= uses
    return {
        source: [use for uses in own.values() for use in uses] for source, own in sorted(found.items()) if own
    }
