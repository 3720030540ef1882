"""Parts each line of a batch into its values, still as JSON, and what it says about them."""

import json
import re
from typing import Any

import polars as pl

from clew.ingest.files import limits
from clew.ingest.files.json_cursor import DECODER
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
        clue = DECODER.decode(text.removeprefix("\ufeff"))
    except json.JSONDecodeError as error:
        return refused(f"it is not valid JSON, at character {error.pos + 1}")
    except RecursionError:
        raise limits.too_deep() from None
    if not isinstance(clue, dict):
        return refused("it is not a JSON object: write one clue a line")
    # The key is not named, since data can stand in its place.
    if not clue.keys() <= {*KEYS}:
        return refused(f"it has a key twice, or one that is not {', '.join(KEYS)}")
    for key in _TEXTS:
        if not isinstance(value := clue.get(key), str | None) or (value and _SURROGATE.search(value)):
            return refused(f"`{key}` must be a text or a number")
    if not isinstance(clue.get("deleted"), bool | None):
        return refused("`deleted` must be true or false")
    if not isinstance(values := clue.get("values"), dict | None):
        return refused("`values` must be an object")
    return number, text, *map(clue.get, KEYS[:-1]), None if values is None else json.dumps(values)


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
