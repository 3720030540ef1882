"""Reads every sheet of an Excel or OpenDocument workbook."""

import re
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from typing import Any, BinaryIO

import polars as pl
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError, PasswordError

from clew.ingest.files import limits
from clew.ingest.files.content import size_of
from clew.ingest.files.grids import Grid
from clew.ingest.files.headers import SAMPLE_ROWS, Row, find_start
from clew.ingest.files.labels import personal_labels, stand_in
from clew.ingest.files.names import ColumnNames
from clew.ingest.files.number_formats import padded_numbers
from clew.ingest.files.texts import objects_as_text
from clew.model.errors import InputError
from clew.model.tables import Batch, Table

# Given a stream, calamine reports an encrypted xlsx only as a format that it does not know.
_ENCRYPTED_PART = "EncryptedPackage".encode("utf-16-le")
_NO_FORMATS = "Could not read the number formats, so numbers lack any leading zeros that the sheet shows."
_GUIDE_NAME = re.compile(
    r"[\W\d_]*(read[ _-]?me( first)?|notes?|instructions?|about|info(rmation)?|cover( sheet)?|intro(duction)?"
    r"|help|hinweise|anleitung|lies ?mich|lisez[ -]moi|l[eé]ame|instrucciones|leia-me|leggimi)\W*",
    re.IGNORECASE,
)

_SheetRow = tuple[int, list[Any]]


def read_workbook(file: BinaryIO, header: bool | None) -> Iterator[Table]:
    with _explaining(file):
        _check_expansion(file)
        workbook = CalamineWorkbook.from_filelike(file)
        guides = [name for name in workbook.sheet_names if _is_guide(workbook, name)]
        notes = tuple(f"Passed over the sheet {name!r}, which holds notes and no table." for name in guides)
        found = False
        for table in _tables(
            file, workbook, [name for name in workbook.sheet_names if name not in guides], header
        ):
            yield table if found else replace(table, notes=(*notes, *table.notes))
            found = True
        if not found:
            yield from _tables(file, workbook, guides, header)


def _tables(
    file: BinaryIO, workbook: CalamineWorkbook, names: Sequence[str], header: bool | None
) -> Iterator[Table]:
    personal = personal_labels(names)
    for name in names:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
        limits.check_columns(sheet.width)
        padded = padded_numbers(file, name)
        notes = (_NO_FORMATS,) if padded is None else ()
        if table := _table(name, _rows(sheet, padded or {}), notes, header):
            yield _with_name_as_value(table, name) if name in personal else table


def _with_name_as_value(table: Table, name: str) -> Table:
    """A sheet's name becomes part of its source's, which is not encrypted."""

    def named(batch: Batch) -> Batch:
        names = ColumnNames()
        *_, column = map(names.claim, [*batch.rows.columns, "sheet"])
        return replace(batch, rows=batch.rows.with_columns(pl.lit(name).alias(column)))

    note = "The sheet is named after someone, so it goes by a code, and its name is in the column `sheet`."
    return Table(map(named, table.batches), stand_in(name), (*table.notes, note))


def _is_guide(workbook: CalamineWorkbook, name: str) -> bool:
    """Whether a sheet explains the others. Its name is not enough, since Notes may be a table of notes."""
    if not _GUIDE_NAME.fullmatch(name):
        return False
    sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
    filled = [len(cells) - cells.count("") for _, cells in islice(_rows(sheet, {}), SAMPLE_ROWS)]
    return 0 < len(filled) < SAMPLE_ROWS and max(filled) <= 2 and filled.count(2) <= len(filled) // 2


def _check_expansion(file: BinaryIO) -> None:
    if zipfile.is_zipfile(file):
        with zipfile.ZipFile(file) as archive:
            limits.check_expansion(size_of(file), sum(member.file_size for member in archive.infolist()))
    file.seek(0)


def _rows(sheet: CalamineSheet, padded: Mapping[int, Mapping[int, str]]) -> Iterator[_SheetRow]:
    """The rows that hold anything, under their numbers, from the first column that is in use."""
    if sheet.start is None:
        return
    first_column = sheet.start[1] + 1
    rows: Iterator[list[Any]] = sheet.iter_rows(preserve_errors=True)
    for number, cells in enumerate(rows, 1):
        if cells.count("") < len(cells):
            for column, text in padded.get(number, {}).items():
                cells[column - first_column] = text
            yield number, cells


def _table(
    name: str, sheet_rows: Iterator[_SheetRow], notes: tuple[str, ...], header: bool | None
) -> Table | None:
    first_rows = list(islice(sheet_rows, SAMPLE_ROWS))
    texts = zip(*_text_columns(first_rows), strict=True)
    rows = (Row(number, cells) for (number, _), cells in zip(first_rows, texts, strict=True))
    sample = [row for row in rows if row.filled]
    if not sample:
        return None
    start = find_start(sample, header)
    grid = Grid.of(sample, start, width=len(sample[0].cells))
    first_line = sample[start.titles].line + start.has_header
    body = [row for row in first_rows if row[0] >= first_line]
    return Table(_batches(grid, body, sheet_rows), sheet=name, notes=(*notes, *grid.notes))


def _batches(grid: Grid, chunk: list[_SheetRow], other_rows: Iterator[_SheetRow]) -> Iterator[Batch]:
    size = limits.batch_rows(len(grid.names))
    chunk += islice(other_rows, size - len(chunk))
    is_last = False
    while not is_last:
        columns = _text_columns(chunk) or [pl.Series(dtype=pl.String)] * len(grid.names)
        lines = pl.Series("line", [number for number, _ in chunk], dtype=pl.UInt32)
        chunk = list(islice(other_rows, size))
        is_last = not chunk
        yield grid.batch(columns, lines, (), is_last)


def _text_columns(rows: Sequence[_SheetRow]) -> list[pl.Series]:
    columns = zip(*(cells for _, cells in rows), strict=True)
    return [
        objects_as_text([cell.value if type(cell) is CellError else cell for cell in column])
        for column in columns
    ]


@contextmanager
def _explaining(file: BinaryIO) -> Iterator[None]:
    try:
        yield
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
        file.seek(0)
        if isinstance(error, PasswordError) or _ENCRYPTED_PART in file.read():
            raise InputError("the workbook is encrypted. Save a copy without its password.") from None
        if "limit exceeded" in str(error):
            raise InputError(
                "a sheet spans more than 100 million cells. Delete the stray cells far from its table."
            ) from None
        raise InputError(
            "it is a truncated or damaged workbook, or an archive of another kind. "
            "Copy or save it again, or unpack it."
        ) from None
