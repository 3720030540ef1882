"""Reads JSON and JSON Lines, keeping numbers as they were typed."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

import polars as pl

from clew.ingest.files import limits
from clew.ingest.files.content import split_lines
from clew.ingest.files.json_documents import DECODER, Item, find_records
from clew.ingest.files.names import ColumnNames
from clew.ingest.files.nesting import flat_rows, object_leaves
from clew.ingest.files.rejects import Reject, rejects_frame
from clew.model.errors import InputError
from clew.model.tables import Batch, Table

_BATCH_ROWS = 20_000
_SCALARS = (str, bool)  # Numbers are decoded as text.

_OBJECT_THEN_MORE = re.compile(r"\s*\{[^\r\n]*\}[ \t]*[\r\n]\s*\{")
_OBJECT_OVER_LINES = re.compile(r"\s*\{[ \t]*[\r\n]\s*\"")
_UNFINISHED_TOKEN = re.compile(r"(t|tru?|f|fa|fals?|n|nul?|-|\.|[eE][-+]?|\\?u[0-9a-fA-F]{0,4})?\s*")
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")
_VALUE = re.compile(r'"((?:[^"\\]|\\.)*+)(?:"(\s*:)?|$)|([^\s"{}\[\],:]+)')


def read_json(text: str, named_as_lines: bool) -> Iterator[Table]:
    if _holds_lines(text, named_as_lines):
        yield Table(_batches(_line_items(split_lines(text))))
        return
    with _explaining():
        found = find_records(text)
    for records in found:
        yield Table(_batches(records.items), sheet=records.name, notes=records.notes)


def _holds_lines(text: str, named_as_lines: bool) -> bool:
    """Either kind of file is often given the other's extension."""
    if not named_as_lines:
        return bool(_OBJECT_THEN_MORE.match(text))
    is_array = text[:1_000].lstrip().startswith("[") and text[-1_000:].rstrip().endswith("]")
    return not (is_array or _OBJECT_OVER_LINES.match(text))


def _line_items(lines: pl.Series) -> Iterator[Item | Reject]:
    for start in range(0, len(lines), _BATCH_ROWS):
        for number, line in enumerate(lines.slice(start, _BATCH_ROWS).to_list(), start + 1):
            if line.isspace():
                continue
            text = line.rstrip("\r\n")
            try:
                yield Item(number, text, DECODER.decode(text.removeprefix("\ufeff")))
            except json.JSONDecodeError as error:
                if text == line and text.lstrip().startswith("{") and _ends_early(error):
                    raise _truncated(number) from None
                yield _reject(number, f"Not valid JSON, at character {error.pos + 1}.", text)


def _batches(items: Iterable[Item | Reject]) -> Iterator[Batch]:
    names, checked, empty = ColumnNames(), map(_checked, items), True
    with _explaining():
        while chunk := list(islice(checked, _BATCH_ROWS)):
            records = [each for each in chunk if isinstance(each, Item)]
            rejects = [each for each in chunk if isinstance(each, Reject)]
            rows = flat_rows(object_leaves([each.value for each in records]) if records else (), names)
            lines = pl.Series("line", [each.line for each in records], dtype=pl.UInt32)
            limits.check_cells(rows, lines)
            yield Batch(rows, lines, rejects_frame(rejects))
            empty = False
    if empty:
        raise InputError("it is empty: its list holds no records. Check that the export finished.")


def _checked(item: Item | Reject) -> Item | Reject:
    if isinstance(item, Reject):
        return item
    if not isinstance(item.value, dict):
        return _reject(item.line, "Not a JSON object.", item.text)
    if not _holds_values(item.value):
        return _reject(item.line, "The object holds no values.", item.text)
    if _SURROGATE_ESCAPE.search(item.text):
        try:
            json.dumps(item.value, ensure_ascii=False).encode()
        except UnicodeEncodeError:
            return _reject(item.line, "A \\u escape stands for only half of a character.", item.text)
    return item


def _holds_values(container: dict[str, Any] | list[Any]) -> bool:
    for value in container.values() if isinstance(container, dict) else container:
        if isinstance(value, _SCALARS) or (value and _holds_values(value)):
            return True
    return False


def _reject(line: int, reason: str, text: str) -> Reject:
    values = [quoted or bare for quoted, is_key, bare in _VALUE.findall(text) if not is_key]
    return Reject(line, reason, text, values)


def _ends_early(error: json.JSONDecodeError) -> bool:
    return error.msg.startswith("Unterminated") or bool(_UNFINISHED_TOKEN.fullmatch(error.doc, error.pos))


def _truncated(line: int) -> InputError:
    return InputError(f"it is truncated: the JSON stops short on line {line}. Copy or export it again.")


@contextmanager
def _explaining() -> Iterator[None]:
    try:
        yield
    except json.JSONDecodeError as error:
        if _ends_early(error):
            raise _truncated(error.lineno) from None
        raise InputError(
            f"it is not valid JSON at line {error.lineno}, column {error.colno}: "
            f"{error.msg[0].lower()}{error.msg[1:]}. Correct it there, or export it again."
        ) from None
    except RecursionError:
        raise limits.too_deep() from None
