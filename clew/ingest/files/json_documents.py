"""Finds the records in a JSON document, and cuts out the text of each, with its line."""

import json
import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from clew.ingest.files import limits
from clew.ingest.files.json_columns import are_labels, label_name, records_of_columns
from clew.ingest.files.json_cursor import Cursor, Run, Span, keeping_repeats
from clew.ingest.files.labels import Wording, are_data, stand_in, wording

# An array under one of these keys holds the records, whatever stands beside it.
_RECORD_KEYS = frozenset({"data", "records", "results", "rows", "value", "hits", "features"})
# An object with one of these keys is a record itself, and its short arrays are its own details.
_IDENTIFYING_KEY = re.compile(r"(?i:(.*[_ ])?id|.*name|e-?mail|title)|.*[a-z]I[dD]")
_MOST_DETAILS = 20

BATCH_ITEMS = 20_000
# Where each item starts, as a line and as a character of the document, and its JSON.
_ITEMS = pl.Schema({"line": pl.UInt32(), "start": pl.Int64(), "text": pl.String()})


@dataclass(frozen=True)
class Records:
    items: Iterator[pl.DataFrame]
    name: str | None = None
    """Set where the document holds several lists of records."""
    notes: tuple[str, ...] = ()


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
    cursor = Cursor(text)
    if cursor.is_at("{"):
        collections = _outline(cursor, ()).collections
        if cursor.position == len(text):
            if wrapped := _holding_records(collections):
                return [_wrapped_records(text, each, named=len(wrapped) > 1) for each in wrapped]
            if rows := records_of_columns(Cursor(text).value().value):
                spans = (Span(0, json.dumps(record), record) for record in map(keeping_repeats, rows))
                return [Records(_items(text, spans))]
    return [Records(_items(text, Cursor(text).top_level()))]


def _holding_records(found: list[_Collection]) -> list[_Collection]:
    found = [each for each in found if each.length or not each.in_record]
    usual = [each for each in found if each.keys and each.keys[-1].lower() in _RECORD_KEYS]
    return usual or [each for each in found if each.length > (_MOST_DETAILS if each.in_record else 0)]


def _wrapped_records(text: str, collection: _Collection, named: bool) -> Records:
    name = ".".join(stand_in(key) if wording(key) is Wording.PERSONAL else key for key in collection.keys)
    cursor = Cursor(text, collection.start)
    notes = []
    if collection.keys:
        notes.append(f"Read the records under {name!r}, and passed over the rest of the object around them.")
    if collection.label:
        notes.append(f"Read each key of the object as a record's {collection.label!r}.")
    spans = _labelled(cursor, collection.label) if collection.label else cursor.elements()
    return Records(_items(text, spans), name if named else None, tuple(notes))


def _labelled(cursor: Cursor, label: str) -> Iterator[Span]:
    for _ in cursor.between("{", "}"):
        start, key = cursor.position, cursor.key()
        value = cursor.value().value
        record = keeping_repeats(
            [(label, key), *(value.items() if type(value) is dict else [("value", value)])]
        )
        yield Span(start, json.dumps(None if value is None else record), record)


def _outline(cursor: Cursor, keys: tuple[str, ...]) -> _Outline:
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
            length, has_objects = 0, False
            for span in cursor.elements():
                length += len(span.texts) if isinstance(span, Run) else 1
                has_objects |= isinstance(span, Run) or isinstance(span.value, dict)
            if has_objects or not length:
                found.append(_Collection((*keys, key), array_start, length))
        else:
            only_objects &= cursor.value().value is None
            identified |= bool(_IDENTIFYING_KEY.fullmatch(key))
    if members and only_objects:
        keyed = not identified and _are_records(fields, members)
    else:
        keyed = not identified and bool(found or not keys) and are_data(fields)
    if keyed:
        label = label_name(fields, {field for member in members for field in member.fields})
        found = [_Collection(keys, start, len(fields), label=label)]
    return _Outline(fields, identified, [c._replace(in_record=c.in_record or identified) for c in found])


def _are_records(keys: list[str], members: list[_Outline]) -> bool:
    """Whether objects are records under their ids, and not the parts of one record or of a wrapper."""
    if are_labels(keys):
        # A page or a year may stand over records of its own.
        return any(member.identified or not member.collections for member in members) or are_data(keys)
    named = sum(member.identified for member in members)
    (_, sharing), *_ = Counter(frozenset(member.fields) for member in members).most_common(1)
    if 2 * named > len(members) > 1:
        return 2 * sharing > len(members) or len(members) > _MOST_DETAILS
    # Alike objects under words that are no headers, such as user names, and not columns of labelled cells.
    if sharing < max(2, len(members) / 2) or any(each.collections for each in members):
        return False
    worded = {wording(key) for key in keys[:_MOST_DETAILS]}
    return not worded & {Wording.HEADER, Wording.LIKE_HEADER} and not are_labels(members[0].fields)


def _items(text: str, spans: Iterable[Span | Run]) -> Iterator[pl.DataFrame]:
    line_end = "\n" if "\n" in text else "\r"
    line, counted_to = 1, 0
    spans = iter(spans)
    while True:
        runs, singles, count = [], [], 0
        for span in spans:
            line += text.count(line_end, counted_to, span.start)
            counted_to = span.start
            if isinstance(span, Run):
                runs.append(_items_of_run(span, line, line_end))
                count += len(span.texts)
            else:
                singles.append((line, span.start, span.text))
            if count + len(singles) >= BATCH_ITEMS:
                break
        if not runs and not singles:
            return
        yield pl.concat([pl.DataFrame(singles, _ITEMS, orient="row"), *runs]).sort(
            "start", maintain_order=True
        )


def _items_of_run(run: Run, line: int, line_end: str) -> pl.DataFrame:
    def before(sizes: pl.Series) -> pl.Series:
        return sizes.cast(pl.Int64).cum_sum() - sizes

    lines = before(run.texts.str.count_matches(line_end, literal=True)) + line
    starts = before(run.texts.str.len_chars()) + run.start
    texts = run.texts.str.strip_chars_end(", \t\r\n")
    return pl.DataFrame({"line": lines, "start": starts, "text": texts}, _ITEMS)
