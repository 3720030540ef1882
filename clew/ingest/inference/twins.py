"""Keeps a key's lists and its single values together, though each shape has a column of its own."""

from collections import defaultdict
from collections.abc import Collection, Iterable

import polars as pl

from clew.model.mapping import Edge, Mapping
from clew.model.tables import LIST_MARK


def with_twins(mapping: Mapping, columns: Iterable[str]) -> Mapping:
    """The mapping, with each further column used as it uses the other shape of the same key."""
    read = mapping.columns_read()
    known = {_key(name): name for name in sorted(read - mapping.computed.keys(), reverse=True)}
    twins = {new: known[_key(new)] for new in columns if new not in read and _key(new) in known}
    twins = {new: old for new, old in twins.items() if LIST_MARK in new + old}
    if not twins:
        return mapping
    computed, identifiers, edges = dict(mapping.computed), dict(mapping.identifiers), list(mapping.edges)
    for new, old in twins.items():
        edges += [_twin_edge(edge, new, twins) for edge in mapping.edges if edge.column == old]
        # An identifier has one column. A list's column may hold single values too.
        either = f"{old.replace(LIST_MARK, '')} (any){LIST_MARK}"
        for name in (name for name, column in identifiers.items() if column in (old, either)):
            computed[either] = f"coalesce(nullif({_quoted(new)}, ''), {computed.get(either, _quoted(old))})"
            identifiers[name] = either
    # Naming the earlier column keeps it read, where an identifier no longer does.
    targets = {name: mapping.columns.get(old, ()) for new, old in twins.items() for name in (old, new)}
    return mapping.model_copy(
        update={
            "columns": mapping.columns | targets,
            "computed": computed,
            "identifiers": identifiers,
            "edges": tuple(edges),
        }
    )


def without_twins(rows: pl.DataFrame, settled: Collection[str | None]) -> pl.DataFrame:
    """Of the shapes of a key that is not settled, only the commonest, which inference judges for all."""
    shapes = defaultdict(list)
    for name in sorted(rows.columns):
        shapes[_key(name)].append(name)
    spare: set[str] = set()
    for names in shapes.values():
        if len(names) > 1 and LIST_MARK in "".join(names):
            judged = max(names, key=lambda name: (name in settled, (rows[name] != "").sum()))
            spare.update(name for name in names if name != judged and name not in settled)
    return pl.DataFrame([column for column in rows if column.name not in spare]) if spare else rows


def _twin_edge(edge: Edge, column: str, twins: dict[str, str]) -> Edge:
    """Where the key holds objects, the edge's other columns change their shape along with it."""
    parent = column.rpartition(".")[0]
    beside = {old: new for new, old in twins.items() if parent and new.startswith(f"{parent}.")}
    return edge.model_copy(
        update={
            "column": column,
            "properties": {name: beside.get(old, old) for name, old in edge.properties.items()},
            "since": edge.since and beside.get(edge.since, edge.since),
            "until": edge.until and beside.get(edge.until, edge.until),
        }
    )


def _key(column: str) -> str:
    return column.replace(LIST_MARK, "").casefold()


def _quoted(column: str) -> str:
    return '"{}"'.format(column.replace('"', '""'))
