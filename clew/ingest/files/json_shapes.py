"""Learns the shape of a table's JSON records, and has Polars parse the ones that fit it.

Polars would round 0.10, keep one of two equal keys and fail a whole batch for one bad record, so it
gets only the records that two patterns show to be safe: one for the syntax, and one for the shape.
"""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import chain, pairwise
from typing import Any, NamedTuple

import polars as pl

from clew.ingest.files import limits
from clew.ingest.files.names import ColumnNames, Route

_GAP = r"[ \t\r\n]*"
_UNIT = r"\\u(?i:[0-9a-cef][0-9a-f]{3}|d[0-7][0-9a-f]{2})"
_SURROGATE_PAIR = r"\\u(?i:d[89ab][0-9a-f]{2})\\u(?i:d[c-f][0-9a-f]{2})"
_ESCAPE = rf'\\["\\/bfnrt]|{_UNIT}|{_SURROGATE_PAIR}'
_TEXT = rf'"(?:[^"\\\x00-\x1f]|{_ESCAPE})*"'
# Polars gives these back as they were typed. Any other number has to be put in quotes first.
_EXACT = r"true|false|null|0|-?[1-9][0-9]{0,17}"
_INEXACT = r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+(?:[eE][-+]?[0-9]+)?|[eE][-+]?[0-9]+)|-0|-?[1-9][0-9]{18,}"
_KEY = rf"{_TEXT}{_GAP}:{_GAP}"
_VALUE = rf"(?:\[{_GAP}|\{{{_GAP}{_KEY})*(?:{_TEXT}|{_EXACT}|\{{{_GAP}\}}|\[{_GAP}\]){_GAP}(?:[\]}}]{_GAP})*"
# Tokens and commas. That the brackets pair up, and that only objects have keys, is left to the shape.
_SYNTAX = rf"^{_GAP}{_VALUE}(?:,{_GAP}(?:{_KEY})?{_VALUE})*$"
_ANY_SCALAR = r'"(?:[^"\\]|\\.)*"|[-+.0-9a-zE]+'
_AFTER_VALUE = r"[ \t\r\n,]*"


_MOST_EXAMPLES = 1_000
# Polars keeps a few thousand states of a pattern, and one with more is 100 times as slow. A key takes
# one for each byte and about ten more, so this is 70 to 100 keys.
_MOST_STATES = 1_800
_STATES_OF_KEY = 10


class _Shape(NamedTuple):
    dtype: pl.DataType
    pattern: str
    states: int = 0


class Shapes:
    """What one table's ordinary records look like, as far as its examples show."""

    def __init__(self, names: ColumnNames) -> None:
        self._names = names
        self._examples: list[dict[str, Any]] = []
        self._schema = pl.Schema()
        self._pattern: str | None = None

    @property
    def known(self) -> bool:
        return self._pattern is not None

    def learn(self, records: Sequence[dict[str, Any]]) -> None:
        if records and len(self._examples) < _MOST_EXAMPLES:
            self._examples += records
            shape = self._of(self._examples, ())
            if isinstance(shape.dtype, pl.Struct) and shape.states <= _MOST_STATES:
                self._schema = pl.Schema(shape.dtype.to_schema())
                self._pattern = rf"^{_GAP}{shape.pattern}{_GAP}$"

    def parse(self, texts: pl.Series) -> tuple[pl.Series, pl.DataFrame]:
        """The positions of the texts that fit, and their members, with every scalar as text."""
        if self._pattern is None:
            return pl.Series(dtype=pl.UInt32), pl.DataFrame()
        fitting = texts.str.contains(self._pattern).arg_true()
        texts = texts.gather(fitting)
        sound = texts.str.contains(_SYNTAX)
        if len(others := (~sound).arg_true()):
            quoted = _numbers_quoted(texts.gather(others))
            texts.scatter(others, quoted)
            sound.scatter(others, quoted.str.contains(_SYNTAX))
        if not sound.any():
            return fitting.clear(), pl.DataFrame()
        # As an array, nested records are parsed twice as fast as they are as lines.
        content = b"[%b]" % texts.filter(sound).str.join(",").cast(pl.Binary).item()
        return fitting.filter(sound), pl.read_json(content, schema=self._schema)

    def _of(self, values: Sequence[Any], route: Route) -> _Shape:
        """The shape of the commonest kind among the values in one place."""
        limits.check_depth(len(route))
        objects = [value for value in values if type(value) is dict]
        lists = [value for value in values if type(value) is list]
        scalars = sum(isinstance(value, str | bool) for value in values)
        if len(lists) > max(scalars, len(objects)):
            item = self._of(list(chain.from_iterable(lists)), (*route, None))
            return _Shape(
                pl.List(item.dtype), rf"\[{_GAP}(?:(?:{item.pattern}|null){_AFTER_VALUE})*\]", item.states
            )
        fields = self._names.fields_of(objects, route) if len(objects) > scalars else []
        if not fields:
            return _Shape(pl.String(), _ANY_SCALAR)
        members = {key: self._of([each.get(key) for each in objects], (*route, key)) for key in fields}
        # With the keys in one order, none can come twice.
        patterns = (
            rf"(?:(?:{_spellings(key)}){_GAP}:{_GAP}(?:{members[key].pattern}|null){_AFTER_VALUE})?"
            for key in _in_order(fields, objects)
        )
        dtype = pl.Struct({key: member.dtype for key, member in members.items()})
        states = sum(len(json.dumps(key)) + _STATES_OF_KEY + member.states for key, member in members.items())
        return _Shape(dtype, rf"\{{{_GAP}{''.join(patterns)}\}}", states)


def _numbers_quoted(texts: pl.Series) -> pl.Series:
    """Where this strikes inside a text, it breaks the syntax, and so leaves that record to Python."""
    number = rf"([:,\[]{_GAP})({_INEXACT})({_GAP}[,\]}}])"
    # Neighbours in a list share a comma, so one pass takes every other one.
    return texts.str.replace_all(number, '$1"$2"$3').str.replace_all(number, '$1"$2"$3')


def _spellings(key: str) -> str:
    spelt = dict.fromkeys(json.dumps(key, ensure_ascii=escaped) for escaped in (True, False))
    return "|".join(map(pl.escape_regex, spelt))


def _in_order(fields: list[str], objects: Iterable[dict[str, Any]]) -> list[str]:
    """An order of the keys that every object follows, or else the commonest one."""
    known = set(fields)
    orders = Counter(tuple(key for key in each if key in known) for each in objects)
    sorter = TopologicalSorter[str](dict.fromkeys(fields, ()))
    for before, key in chain.from_iterable(map(pairwise, orders)):
        sorter.add(key, before)
    try:
        return list(sorter.static_order())
    except CycleError:
        return list(dict.fromkeys(key for order, _ in orders.most_common() for key in order))
