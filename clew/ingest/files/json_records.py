"""Reads JSON and JSON Lines, keeping numbers as they were typed. Python decodes only unusual records."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import polars as pl

from clew.ingest.files import limits
from clew.ingest.files.content import split_lines
from clew.ingest.files.json_cursor import DECODER
from clew.ingest.files.json_documents import BATCH_ITEMS, find_records
from clew.ingest.files.json_shapes import Shapes
from clew.ingest.files.names import ColumnNames
from clew.ingest.files.nesting import Leaf, column_leaves, flat_rows, object_leaves
from clew.ingest.files.rejects import Reject, rejects_frame
from clew.model.errors import InputError
from clew.model.tables import Batch, Table

_EXAMPLES = 100  # A batch with more unusual records than this teaches their shape.
_SCALARS = (str, bool)  # Numbers are decoded as text.

_OBJECT_THEN_MORE = re.compile(r"\s*\{[^\r\n]*\}[ \t]*[\r\n]\s*\{")
_OBJECT_OVER_LINES = re.compile(r"\s*\{[ \t]*[\r\n]\s*\"")
_UNFINISHED_TOKEN = re.compile(r"(t|tru?|f|fa|fals?|n|nul?|-|\.|[eE][-+]?|\\?u[0-9a-fA-F]{0,4})?\s*")
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")
_VALUE = re.compile(r'"((?:[^"\\]|\\.)*+)(?:"(\s*:)?|$)|([^\s"{}\[\],:]+)')


class _Item(NamedTuple):
    line: int
    text: str
    value: Any


# Takes a row of a frame of items.
_Decoder = Callable[..., _Item | Reject]


def read_json(text: str, named_as_lines: bool) -> Iterator[Table]:
    if _holds_lines(text, named_as_lines):
        yield Table(_batches(_line_items(split_lines(text)), _decode_line))
        return
    with _explaining():
        found = find_records(text)
    for records in found:
        yield Table(
            _batches(records.items, partial(_decode_item, text)), sheet=records.name, notes=records.notes
        )


def read_objects(items: pl.DataFrame, names: ColumnNames) -> Iterator[Batch]:
    """Takes each object's `line` and `text`."""
    reader = _Reader(partial(_decode_line, last=False), names)
    with _explaining():
        yield from map(reader.batch, items.iter_slices(BATCH_ITEMS))


def _holds_lines(text: str, named_as_lines: bool) -> bool:
    """Either kind of file is often given the other's extension."""
    if not named_as_lines:
        return bool(_OBJECT_THEN_MORE.match(text))
    is_array = text[:1_000].lstrip().startswith("[") and text[-1_000:].rstrip().endswith("]")
    return not (is_array or _OBJECT_OVER_LINES.match(text))


def _line_items(lines: pl.Series) -> Iterator[pl.DataFrame]:
    numbered = lines.to_frame("text").with_row_index("line", 1)
    for items in numbered.iter_slices(BATCH_ITEMS):
        yield items.filter(pl.col("text").str.contains(r"\S"))


def _decode_line(number: int, line: str, last: bool = True) -> _Item | Reject:
    """`last`: a line without an end is where the text was cut off."""
    text = line.rstrip("\r\n")
    try:
        return _Item(number, text, DECODER.decode(text.removeprefix("\ufeff")))
    except json.JSONDecodeError as error:
        if last and text == line and text.lstrip().startswith("{") and _ends_early(error):
            raise _truncated(number) from None
        return _reject(number, f"Not valid JSON, at character {error.pos + 1}.", text)


def _decode_item(document: str, line: int, start: int, text: str) -> _Item:
    try:
        return _Item(line, text, DECODER.decode(text))
    except json.JSONDecodeError as error:
        raise json.JSONDecodeError(error.msg, document, start + error.pos) from None


def _batches(pieces: Iterable[pl.DataFrame], decode: _Decoder) -> Iterator[Batch]:
    reader, empty = _Reader(decode, ColumnNames()), True
    with _explaining():
        for items in pieces:
            if items.height:
                yield reader.batch(items)
                empty = False
    if empty:
        raise InputError("it is empty: its list holds no records. Check that the export finished.")


class _Reader:
    """Reads one table's batches of items: with Polars where they fit the shape of earlier ones."""

    def __init__(self, decode: _Decoder, names: ColumnNames) -> None:
        self._decode = decode
        self._names = names
        self._shapes = Shapes(self._names)

    def batch(self, items: pl.DataFrame) -> Batch:
        items = items.with_row_index("place")
        if items.height <= _EXAMPLES and not self._shapes.known:
            records, rejects = self._decoded(items)
            lines = pl.Series("line", [item.line for item in records.values()], items["line"].dtype)
            return _batch(self._flat(records), lines, rejects)
        usual, leaves = self._parsed(items)
        if items.height - len(usual) > _EXAMPLES:
            examples = _without(items, usual).head(_EXAMPLES)
            self._shapes.learn([item.value for item in self._decoded(examples)[0].values()])
            # The examples stay with Python, which makes columns in the order that their keys come in.
            usual, leaves = self._parsed(_without(items, examples["place"]))
        records, rejects = self._decoded(_without(items, usual))
        rows = pl.concat([self._flat(records), flat_rows(leaves, self._names)], how="diagonal")
        places = pl.concat([pl.Series(usual.name, list(records), dtype=pl.UInt32), usual])
        rows = rows if places.is_sorted() else rows[places.arg_sort()]
        return _batch(rows, items["line"].gather(places.sort()), rejects)

    def _flat(self, records: dict[int, _Item]) -> pl.DataFrame:
        values = [item.value for item in records.values()]
        return flat_rows(object_leaves(values, (), self._names) if values else (), self._names)

    def _parsed(self, items: pl.DataFrame) -> tuple[pl.Series, list[Leaf]]:
        """The places of the items that fit the shape and hold a value, and those values."""
        fitting, members = self._shapes.parse(items["text"])
        leaves = [leaf for each in members for leaf in column_leaves(each, (each.name,), self._names)]
        filled = pl.repeat(False, len(fitting), eager=True)
        for _, leaf in leaves:
            filled |= leaf.is_not_null()
        places = items["place"].gather(fitting).filter(filled)
        return places, [(route, leaf.filter(filled)) for route, leaf in leaves if leaf.count()]

    def _decoded(self, items: pl.DataFrame) -> tuple[dict[int, _Item], list[Reject]]:
        """The records by their places, and the other items."""
        checked = {place: _checked(self._decode(*item)) for place, *item in items.iter_rows()}
        records = {place: item for place, item in checked.items() if isinstance(item, _Item)}
        return records, [item for item in checked.values() if isinstance(item, Reject)]


def _batch(rows: pl.DataFrame, lines: pl.Series, rejects: list[Reject]) -> Batch:
    limits.check_cells(rows, lines)
    return Batch(rows, lines, rejects_frame(rejects))


def _without(items: pl.DataFrame, places: pl.Series) -> pl.DataFrame:
    return items.filter(pl.repeat(True, items.height, eager=True).scatter(places, False))


def _checked(item: _Item | Reject) -> _Item | Reject:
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
