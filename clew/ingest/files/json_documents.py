"""Finds the records in a JSON document, and decodes them one at a time with the line of each."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from clew.ingest.files import limits

# An array under one of these keys holds the records, whatever stands beside it.
_RECORD_KEYS = frozenset({"data", "records", "results", "rows", "value", "hits", "features"})
# An object with one of these keys is a record itself, and its short arrays are its own details.
_IDENTIFYING_KEY = re.compile(r"(?i:(.*[_ ])?id|.*name|e-?mail|title)|.*[a-z]I[dD]")
_MOST_DETAILS = 20

_SPACE = re.compile(r"[ \t\r\n]*")


def _keeping_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        limits.check_columns(len(pairs))
        members = {}
        for key, value in pairs:
            # Names are trimmed and then numbered, so a space makes this a column of its own.
            while key in members:
                key += " "
            members[key] = value
    return members


DECODER = json.JSONDecoder(
    object_pairs_hook=_keeping_repeats, parse_int=str, parse_float=str, parse_constant=str, strict=False
)


class Item(NamedTuple):
    line: int
    text: str
    value: Any


@dataclass(frozen=True)
class Records:
    items: Iterator[Item]
    name: str | None = None
    """Set where the document holds several lists of records."""
    notes: tuple[str, ...] = ()


class _Span(NamedTuple):
    start: int
    end: int
    value: Any


class _Array(NamedTuple):
    keys: tuple[str, ...]
    start: int
    length: int
    in_record: bool


def find_records(text: str) -> list[Records]:
    """The items of an array, of the arrays that an object wraps, or else the top-level objects themselves."""
    start = _skip_space(text, 0)
    if text.startswith("{", start):
        arrays, end = _arrays_in(text, start, ())
        if _skip_space(text, end) == len(text) and (wrapped := _holding_records(arrays)):
            return [_wrapped_records(text, array, named=len(wrapped) > 1) for array in wrapped]
    return [Records(_items(text, _top_level(text, start)))]


def _holding_records(arrays: list[_Array]) -> list[_Array]:
    arrays = [array for array in arrays if array.length or not array.in_record]
    usual = [array for array in arrays if array.keys[-1].lower() in _RECORD_KEYS]
    return usual or [array for array in arrays if array.length > (_MOST_DETAILS if array.in_record else 0)]


def _wrapped_records(text: str, array: _Array, named: bool) -> Records:
    name = ".".join(array.keys)
    note = f"Read the records under {name!r}, and passed over the rest of the object around them."
    return Records(_items(text, _Cursor(text, array.start).elements()), name if named else None, (note,))


def _top_level(text: str, start: int) -> Iterator[_Span]:
    """Several values may follow one another, as the pages of an API or the output of jq do."""
    cursor = _Cursor(text, start)
    if not text.startswith(("[", "{"), start):
        raise json.JSONDecodeError("Expecting an array or an object", text, start)
    while cursor.position < len(text):
        if cursor.is_at("["):
            yield from cursor.elements()
        else:
            yield cursor.value()


def _arrays_in(text: str, start: int, keys: tuple[str, ...]) -> tuple[list[_Array], int]:
    """The arrays of objects within an object, and where that object ends."""
    limits.check_depth(len(keys))
    cursor, identified = _Cursor(text, start), False
    arrays: list[_Array] = []
    for _ in cursor.between("{", "}"):
        key = cursor.key()
        if cursor.is_at("{"):
            inner, cursor.position = _arrays_in(text, cursor.position, (*keys, key))
            arrays += inner
        elif cursor.is_at("["):
            array_start = cursor.position
            objects = [isinstance(span.value, dict) for span in cursor.elements()]
            if any(objects) or not objects:
                arrays.append(_Array((*keys, key), array_start, len(objects), in_record=False))
        else:
            cursor.value()
            identified |= bool(_IDENTIFYING_KEY.fullmatch(key))
    return [array._replace(in_record=array.in_record or identified) for array in arrays], cursor.position


def _items(text: str, spans: Iterable[_Span]) -> Iterator[Item]:
    line_end = "\n" if "\n" in text else "\r"
    line, counted_to = 1, 0
    for start, end, value in spans:
        line += text.count(line_end, counted_to, start)
        counted_to = start
        yield Item(line, text[start:end], value)


def _skip_space(text: str, position: int) -> int:
    match = _SPACE.match(text, position)
    return match.end() if match else position


class _Cursor:
    """Steps through the outer arrays and objects, which `json` can only decode whole. It rests on a token."""

    def __init__(self, text: str, position: int) -> None:
        self._text = text
        self.position = position

    def is_at(self, mark: str) -> bool:
        return self._text.startswith(mark, self.position)

    def value(self) -> _Span:
        start = self.position
        value, end = DECODER.raw_decode(self._text, start)
        self.position = _skip_space(self._text, end)
        return _Span(start, end, value)

    def key(self) -> str:
        if not self.is_at('"'):
            raise json.JSONDecodeError("Expecting a key in double quotes", self._text, self.position)
        key: str = self.value().value
        self._take(":")
        return key

    def elements(self) -> Iterator[_Span]:
        for _ in self.between("[", "]"):
            yield self.value()

    def between(self, opening: str, closing: str) -> Iterator[None]:
        """Pauses at each member, for the caller to step over it."""
        self._take(opening)
        while not self.is_at(closing):
            yield
            if not self.is_at(closing):
                self._take(",")
        self._take(closing)

    def _take(self, mark: str) -> None:
        if not self.is_at(mark):
            raise json.JSONDecodeError(f"Expecting {mark!r}", self._text, self.position)
        self.position = _skip_space(self._text, self.position + 1)
