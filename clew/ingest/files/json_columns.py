"""Recognises a table that JSON holds by its columns, as pandas and many APIs write one."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from clew.ingest.files.labels import are_data

_ROW_KEYS = ("data", "rows", "values")
_LABEL = re.compile(r"\d|.@|^-")


def records_of_columns(document: dict[str, Any]) -> list[list[tuple[str, Any]]] | None:
    """Each record's keys and values, or None if the object is not such a table."""
    header = document.get("columns")
    rows = next((document[key] for key in _ROW_KEYS if key in document), None)
    if _is_list_of(header, str) and _is_list_of(rows, list):
        return _under(header, rows)
    columns = list(document.values())
    if _is_list_of(columns, list) and len({len(column) for column in columns}) == 1 and len(columns[0]) > 1:
        return _under(list(document), list(zip(*columns, strict=True)))
    if not _is_list_of(columns, dict) or any(column.keys() != columns[0].keys() for column in columns):
        return None
    labels = list(columns[0])
    if not labels or not are_labels(labels):
        return None
    rows = [[label, *(column[label] for column in columns)] for label in labels]
    return _under([label_name(labels, document), *document], rows)


def are_labels(keys: Sequence[str]) -> bool:
    """Whether keys look like the ids or names of records, rather than the names of fields."""
    return all(map(_LABEL.search, keys)) or are_data(keys)


def label_name(labels: Iterable[str], fields: Iterable[str]) -> str:
    """What to call the keys that records are filed under. A count from 0 will differ in the next export."""
    if all(label == str(number) for number, label in enumerate(labels)):
        return "index"
    return "key" if "id" in map(str.lower, fields) else "id"


def _is_list_of(value: Any, kind: type) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(item, kind) for item in value)


def _under(header: Any, rows: Any) -> list[list[tuple[str, Any]]] | None:
    if any(len(row) != len(header) for row in rows):
        return None
    return [list(zip(header, row, strict=True)) for row in rows]
