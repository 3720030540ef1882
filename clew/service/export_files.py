"""Writes frames to a file, which appears whole or not at all, or encodes them in chunks for a stream."""

import io
from collections.abc import Callable, Iterable, Iterator
from datetime import date, datetime
from functools import partial
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import polars as pl

from clew.hub.disk import replacing, reporting
from clew.model.errors import InputError
from clew.service.typed_columns import as_written

_LIST_SEPARATOR = "; "
_PIECE_BYTES = 2_000_000

_XLSX_ROWS = 1_048_576
_XLSX_COLUMNS = 16_384
_XLSX_CELL_CHARACTERS = 32_767
_XLSX_EXACT_INTEGERS = 10**15
_XLSX_FIRST_DAY = date(1900, 3, 1)  # Spreadsheets have no earlier years, and count a 29 February in this one.

# A spreadsheet may evaluate a cell that starts like this, even in full-width signs or after spaces.
_FORMULA = r"^(?:[\t\r]|[\s\x00-\x1f]*[=+\-@＝＋－＠])"
# With no letters, but for an exponent or an extension, a signed value can name no function, cell or program.
_NUMBER = r"[+-][0-9 ().,/\p{Sc}-]*(?:[eE][+-]?[0-9]+|(?:x|ext\.?) ?[0-9]+)?"
_NUMBERS = rf"^ *{_NUMBER}(?:; (?:{_NUMBER}|[0-9 ().-]+))*$"

_Writer = Callable[[Iterable[pl.DataFrame], BinaryIO], None]
_Encoder = Callable[[Iterable[pl.DataFrame]], Iterator[bytes]]


def check_export_path(path: Path) -> None:
    if path.suffix.lower() not in _WRITERS:
        raise InputError(f"Cannot export to {path}: its name must end in one of {', '.join(_WRITERS)}.")
    check_place(path)


def check_place(path: Path) -> None:
    with reporting("write", path):
        if path.is_dir():
            raise InputError(f"Cannot export to {path}: it is a folder. Name a file.")
        if not path.parent.is_dir():
            raise InputError(f"Cannot export to {path}: the folder {path.parent} does not exist. Create it.")


def write_frames(frames: Iterable[pl.DataFrame], path: Path) -> int:
    """Takes one or more frames of one schema, and returns the number of rows written."""
    check_export_path(path)
    heights = []

    def counted() -> Iterator[pl.DataFrame]:
        for frame in frames:
            heights.append(frame.height)
            yield frame

    with replacing(path) as file:
        _WRITERS[path.suffix.lower()](counted(), file)
    return sum(heights)


def _pieces(frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """At least one for each frame, so that even an empty one gives its columns."""
    for frame in frames:
        rows = max(int(frame.height * _PIECE_BYTES / max(frame.estimated_size(), 1)), 1)
        yield from frame.iter_slices(rows) if frame.height > rows else [frame]


def _taken(buffer: io.BytesIO) -> bytes:
    content = buffer.getvalue()
    buffer.seek(0)
    buffer.truncate()
    return content


def _delimited(frames: Iterable[pl.DataFrame], separator: str) -> Iterator[bytes]:
    buffer = io.BytesIO()
    for number, frame in enumerate(_pieces(frames)):
        if number == 0:
            header = pl.DataFrame([frame.columns], orient="row")
            _defused(header).write_csv(buffer, separator=separator, include_header=False)
        texts = pl.DataFrame([as_written(column) for column in _lists_joined(frame)])
        _defused(texts).write_csv(buffer, separator=separator, include_header=False)
        yield _taken(buffer)


def _defused(frame: pl.DataFrame) -> pl.DataFrame:
    """Puts an apostrophe before each text that a spreadsheet would run."""
    risky = frame.select(pl.col(pl.String).str.contains(_FORMULA).any())
    text = pl.selectors.by_name([column.name for column in risky if column.item()]).as_expr()
    runs = text.str.contains(_FORMULA) & ~text.str.contains(_NUMBERS)
    return frame.with_columns(pl.when(runs).then("'" + text).otherwise(text).name.keep())


def _lists_joined(frame: pl.DataFrame) -> pl.DataFrame:
    lists = pl.col(pl.List(pl.String))
    return frame.with_columns(pl.when(lists.list.len() > 0).then(lists.list.join(_LIST_SEPARATOR)))


def _json_lines(frames: Iterable[pl.DataFrame]) -> Iterator[bytes]:
    buffer = io.BytesIO()
    for frame in _pieces(frames):
        columns = (as_written(column) if column.dtype == pl.Datetime else column for column in frame)
        pl.DataFrame(list(columns)).write_ndjson(buffer)
        yield _taken(buffer)


def _arrow(frames: Iterable[pl.DataFrame]) -> Iterator[bytes]:
    """The IPC stream format, in the types that every reader knows."""
    import pyarrow.ipc

    buffer = io.BytesIO()
    tables = (frame.to_arrow(compat_level=pl.CompatLevel.oldest()) for frame in _pieces(frames))
    first = next(tables)
    with pyarrow.ipc.new_stream(buffer, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table)
            yield _taken(buffer)
    yield _taken(buffer)


def _writing(encoder: _Encoder) -> _Writer:
    return lambda frames, file: file.writelines(encoder(frames))


def _write_parquet(frames: Iterable[pl.DataFrame], file: BinaryIO) -> None:
    import pyarrow.parquet

    tables = (frame.to_arrow(compat_level=pl.CompatLevel.oldest()) for frame in frames)
    first = next(tables)
    with pyarrow.parquet.ParquetWriter(file, first.schema, compression="zstd") as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)


def _write_xlsx(frames: Iterable[pl.DataFrame], file: BinaryIO) -> None:
    import xlsxwriter

    table = _gathered_for_xlsx(frames)
    # Otherwise xlsxwriter leaves the cells in temporary files, where they are not encrypted.
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True, "use_zip64": True}) as workbook:
        sheet = workbook.add_worksheet()
        sheet.freeze_panes(1, 0)
        bold = workbook.add_format({"bold": True})
        days = workbook.add_format({"num_format": "yyyy-mm-dd"})
        moments = workbook.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"})
        for position, column in enumerate(table.get_columns()):
            sheet.write_string(0, position, column.name, bold)
            if column.dtype.is_temporal():
                sheet.set_column(position, position, 20)  # A date too wide for its column shows as ####.
            for row, (value, text) in enumerate(zip(column, as_written(column), strict=True), 1):
                if isinstance(value, int | float) and abs(value) < _XLSX_EXACT_INTEGERS:
                    sheet.write_number(row, position, value)
                elif isinstance(value, date) and _fits_xlsx(value):
                    sheet.write_datetime(row, position, value, moments if type(value) is datetime else days)
                elif value is not None:
                    sheet.write_string(row, position, str(text))
    file.write(content.getbuffer())


def _fits_xlsx(value: date) -> bool:
    """A cell has no time zone, and rounds fractions of a second."""
    if isinstance(value, datetime):
        return value.tzinfo is None and not value.microsecond and value.date() >= _XLSX_FIRST_DAY
    return value >= _XLSX_FIRST_DAY


def _gathered_for_xlsx(frames: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """Refuses what a sheet cannot hold, which xlsxwriter would cut short without a word."""
    gathered, rows = [], 1
    for frame in map(_lists_joined, frames):
        rows += frame.height
        if rows > _XLSX_ROWS:
            raise _too_large_for_xlsx(f"{_XLSX_ROWS - 1:,} rows under its header")
        if frame.width > _XLSX_COLUMNS:
            raise _too_large_for_xlsx(f"{_XLSX_COLUMNS:,} columns")
        longest = frame.select(pl.col(pl.String).str.len_chars().max())
        for column in longest.get_columns():
            if (column.item() or 0) > _XLSX_CELL_CHARACTERS:
                raise _too_large_for_xlsx(
                    f"{_XLSX_CELL_CHARACTERS:,} characters in a cell of {column.name!r}"
                )
        gathered.append(frame)
    return pl.concat(gathered)


def _too_large_for_xlsx(limit: str) -> InputError:
    return InputError(f"An xlsx sheet cannot hold more than {limit}. Export to .csv or .parquet instead.")


ENCODERS: dict[str, _Encoder] = {
    "csv": partial(_delimited, separator=","),
    "tsv": partial(_delimited, separator="\t"),
    "jsonl": _json_lines,
    "arrow": _arrow,
}
"""Each takes one or more frames of one schema, and holds only a few megabytes of its output at a time."""
_WRITERS: dict[str, _Writer] = {
    ".csv": _writing(ENCODERS["csv"]),
    ".tsv": _writing(ENCODERS["tsv"]),
    ".parquet": _write_parquet,
    ".jsonl": _writing(_json_lines),
    ".ndjson": _writing(_json_lines),
    ".xlsx": _write_xlsx,
}
