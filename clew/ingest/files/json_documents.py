"""Finds the records in a JSON document, and decodes them one at a time with the line of each."""

import json
import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from clew.ingest.files import limits
from clew.ingest.files.json_columns import is_label, label_name, records_of_columns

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


class _Collection(NamedTuple):
    """An array of objects, or an object that files them under their ids."""

    keys: tuple[str, ...]
    start: int
    length: int
    in_record: bool = False
    label: str | None = None
    """For an object, the column that takes its keys."""


class _Outline(NamedTuple):
    """What an object holds, without its values."""

    fields: list[str]
    identified: bool
    collections: list[_Collection]


def find_records(text: str) -> list[Records]:
    """The items of an array, the records that an object wraps, or else the top-level objects themselves."""
    start = _skip_space(text, 0)
    cursor = _Cursor(text, start)
    if cursor.is_at("{"):
        collections = _outline(cursor, ()).collections
        if cursor.position == len(text):
            if wrapped := _holding_records(collections):
                return [_wrapped_records(text, each, named=len(wrapped) > 1) for each in wrapped]
            if rows := records_of_columns(_Cursor(text, start).value().value):
                records = map(_keeping_repeats, rows)
                return [Records(Item(1, json.dumps(record), record) for record in records)]
    return [Records(_items(text, _top_level(text, start)))]


def _holding_records(found: list[_Collection]) -> list[_Collection]:
    found = [each for each in found if each.length or not each.in_record]
    usual = [each for each in found if each.keys and each.keys[-1].lower() in _RECORD_KEYS]
    return usual or [each for each in found if each.length > (_MOST_DETAILS if each.in_record else 0)]


def _wrapped_records(text: str, collection: _Collection, named: bool) -> Records:
    name, cursor = ".".join(collection.keys), _Cursor(text, collection.start)
    notes = []
    if collection.keys:
        notes.append(f"Read the records under {name!r}, and passed over the rest of the object around them.")
    if collection.label:
        notes.append(f"Read each key of the object as a record's {collection.label!r}.")
    spans = _labelled(cursor, collection.label) if collection.label else cursor.elements()
    return Records(_items(text, spans), name if named else None, tuple(notes))


def _labelled(cursor: "_Cursor", label: str) -> Iterator[_Span]:
    for _ in cursor.between("{", "}"):
        start, key = cursor.position, cursor.key()
        _, end, value = cursor.value()
        if isinstance(value, dict):
            value = _keeping_repeats([(label, key), *value.items()])
        yield _Span(start, end, value)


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


def _outline(cursor: "_Cursor", keys: tuple[str, ...]) -> _Outline:
    """Steps over the object that the cursor is at."""
    limits.check_depth(len(keys))
    start, identified, only_objects = cursor.position, False, True
    fields: list[str] = []
    members: list[_Outline] = []
    found: list[_Collection] = []
    for _ in cursor.between("{", "}"):
        key = cursor.key()
        fields.append(sys.intern(key))
        if cursor.is_at("{"):
            members.append(_outline(cursor, (*keys, key)))
            found += members[-1].collections
        elif cursor.is_at("["):
            array_start, only_objects = cursor.position, False
            objects = [isinstance(span.value, dict) for span in cursor.elements()]
            if any(objects) or not objects:
                found.append(_Collection((*keys, key), array_start, len(objects)))
        else:
            only_objects &= cursor.value().value is None
            identified |= bool(_IDENTIFYING_KEY.fullmatch(key))
    if members and only_objects and not identified and _are_records(fields, members):
        label = label_name(fields, {field for member in members for field in member.fields})
        found = [_Collection(keys, start, len(fields), label=label)]
    return _Outline(fields, identified, [c._replace(in_record=c.in_record or identified) for c in found])


def _are_records(keys: list[str], members: list[_Outline]) -> bool:
    """Whether objects are records under their ids, and not the parts of one record or of a wrapper."""
    if all(map(is_label, keys)):
        # A page or a year may stand over records of its own.
        return any(member.identified or not member.collections for member in members)
    named = sum(member.identified for member in members)
    (_, sharing), *_ = Counter(frozenset(member.fields) for member in members).most_common(1)
    return 2 * named > len(members) > 1 and (2 * sharing > len(members) or len(members) > _MOST_DETAILS)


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
