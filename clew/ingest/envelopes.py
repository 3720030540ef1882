"""Parts each line of a batch into its values, still as JSON, and what it says about them."""

import json
import re
from collections.abc import Iterator
from typing import Any

import polars as pl

from clew.ingest.files import limits
from clew.ingest.files.json_cursor import keeping_repeats
from clew.ingest.files.rejects import Reject

_TEXTS = ("source", "id", "type", "position", "observedAt", "validFrom", "validTo")
KEYS = (*_TEXTS, "deleted", "values")
_SCHEMA = pl.Schema({**dict.fromkeys(_TEXTS, pl.String()), "deleted": pl.Boolean(), "values": pl.String()})
_LINES = pl.Schema({"line": pl.UInt32(), "text": pl.String(), **_SCHEMA})
# Compiling the patterns takes as long as Python does for this many lines.
_FEW_LINES = 200

_GAP = r"[ \t\r\n]*"
# With no brace or colon-led quote in these, a line can be cut without being parsed.
_SCALAR = r'"[^"\\{}\x00-\x1f]*"|0|[1-9][0-9]{0,17}|null'
_MEMBER = rf'(?:"(?:{"|".join(_TEXTS)})"{_GAP}:{_GAP}(?:{_SCALAR})|"deleted"{_GAP}:{_GAP}(?:true|false|null))'
_MORE = rf"(?:{_GAP},{_GAP}{_MEMBER})*{_GAP}\}}{_GAP}$"
_UPSERT = rf'^{_GAP}\{{{_GAP}(?:{_MEMBER}{_GAP},{_GAP})*"values"{_GAP}:{_GAP}\{{.*\}}{_MORE}'
_DELETE = rf"^{_GAP}\{{{_GAP}{_MEMBER}{_MORE}"
_SURROGATE = re.compile("[\ud800-\udfff]")
_BETWEEN = re.compile(r"[ \t\r\n,]*")
_SPELLINGS = {key.lower(): key for key in KEYS}


class _NoNumber(str):
    """NaN or Infinity. Python writes a data frame's missing id so, and those rows are not one record."""


_DECODER = json.JSONDecoder(
    object_pairs_hook=keeping_repeats, parse_int=str, parse_float=str, parse_constant=_NoNumber, strict=False
)


def objects(text: str) -> Iterator[str]:
    """Each object of an array, or of several in a row, whatever their lines. Raises JSONDecodeError."""
    at, end = len(text) - len(text.lstrip()), len(text.rstrip())
    listed = text[at] == "["
    if closed := listed and text[end - 1] == "]":
        end -= 1
    at += listed
    while (start := at + len(_BETWEEN.match(text, at, end)[0])) < end:  # type: ignore[index]
        try:
            clue, at = _DECODER.raw_decode(text, start)
        except RecursionError:
            raise limits.too_deep() from None
        if not isinstance(clue, dict):
            raise json.JSONDecodeError("Expecting an object", text, start)
        yield text[start:at]
    if listed and not closed:
        raise json.JSONDecodeError("Expecting ]", text, end)


def opened(lines: pl.DataFrame) -> tuple[pl.DataFrame, list[Reject]]:
    """Takes `line` and `text`, and adds a column for each of `KEYS`. `values` may yet prove unsound."""
    usual = _cut(lines) if lines.height > _FEW_LINES else None
    others = lines if usual is None else lines.join(usual, on="line", how="anti", maintain_order="left")
    decoded = [open_line(*line) for line in others.iter_rows()]
    sound = pl.DataFrame([line for line in decoded if not isinstance(line, Reject)], _LINES, orient="row")
    rejects = [line for line in decoded if isinstance(line, Reject)]
    return sound if usual is None else usual.vstack(sound).sort("line"), rejects


def open_line(number: int, text: str) -> tuple[Any, ...] | Reject:
    def refused(reason: str) -> Reject:
        return Reject(number, reason, text.rstrip("\r\n"), [])

    try:
        clue = _DECODER.decode(text.removeprefix("\ufeff"))
    except json.JSONDecodeError as error:
        return refused(f"it is not valid JSON, at character {error.pos + 1}")
    except RecursionError:
        raise limits.too_deep() from None
    if not isinstance(clue, dict):
        return refused("it is not a JSON object: write one clue a line")
    if not clue.keys() <= {*KEYS}:
        return refused(_wrong_key(next(key for key in clue if key not in KEYS)))
    for key in _TEXTS:
        if (value := clue.get(key)) is not None and (type(value) is not str or _SURROGATE.search(value)):
            return refused(f"`{key}` must be a text or a number")
    if not isinstance(clue.get("deleted"), bool | None):
        return refused("`deleted` must be true or false")
    if not isinstance(values := clue.get("values"), dict | None):
        return refused("`values` must be an object")
    return number, text, *map(clue.get, KEYS[:-1]), None if values is None else json.dumps(values)


def _wrong_key(key: str) -> str:
    """Only a clue's own keys are named, since data can stand in the place of one."""
    if meant := _SPELLINGS.get(re.sub("[-_ ]", "", key).lower()):
        return f"write `{meant}` once, and spelt just so"
    return f"it has a key that is not {', '.join(KEYS)}: put the record's own under `values`"


def _cut(lines: pl.DataFrame) -> pl.DataFrame:
    """The lines that are plainly written."""
    text, rest = pl.col("text"), pl.col("pieces").struct[2]
    tail = rest.str.extract(r"\}([^}]*\}[^}]*)$")
    cut = (
        lines.filter(text.str.contains(f"{_UPSERT}|{_DELETE}"))
        .with_columns(pieces=text.str.splitn("{", 3))
        .with_columns(tail=tail)
        .select(
            "line",
            "text",
            values="{" + rest.str.strip_suffix(pl.col("tail")),
            said=pl.coalesce(pl.format("{{{}null{}", pl.col("pieces").struct[1], "tail"), text),
        )
    )
    if cut.is_empty():
        return _LINES.to_frame()
    members = pl.read_json(b"[%b]" % cut["said"].str.join(",").cast(pl.Binary).item(), schema=_SCHEMA)
    # Polars would keep one of two equal keys.
    once = cut.select(
        pl.all_horizontal(pl.col("said").str.count_matches(f'"{k}"', literal=True) < 2 for k in KEYS)
    )
    return cut.hstack(members.drop("values"))[_LINES.names()].filter(once.to_series())
