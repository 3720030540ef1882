"""Restores the zeros that an xlsx cell shows but does not store, as in the postcode 01234."""

import re
import warnings
import zipfile
from collections import defaultdict
from contextlib import closing
from typing import BinaryIO

_STYLES = "xl/styles.xml"
# Digit places and the punctuation between them, as in `00000` and `000\-00\-0000`.
_PADDING_FORMAT = r"00(?:\\?[- ]?0)*"


def padded_numbers(file: BinaryIO, sheet: str) -> dict[int, dict[int, str]] | None:
    """The text of each such cell, by row and then column, both from 1. None if the formats are unreadable."""
    if not _declares_padding(file):
        return {}
    try:
        return _read_padded(file, sheet)
    except (KeyError, SyntaxError, TypeError, ValueError):
        # openpyxl refuses the styles of many workbooks whose values are sound.
        return None


def _read_padded(file: BinaryIO, sheet: str) -> dict[int, dict[int, str]]:
    # calamine tells nothing of formats. openpyxl does, at a tenth of the speed, so it runs only where needed.
    import openpyxl

    padded: defaultdict[int, dict[int, str]] = defaultdict(dict)
    with (
        warnings.catch_warnings(action="ignore"),
        closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as workbook,
    ):
        if sheet not in {worksheet.title for worksheet in workbook.worksheets}:
            return {}
        workbook[sheet].reset_dimensions()
        for row in workbook[sheet].iter_rows():
            for cell in row:
                is_count = type(cell.value) in {int, float} and cell.value >= 0 and cell.value % 1 == 0
                if is_count and re.fullmatch(_PADDING_FORMAT, cell.number_format):
                    padded[cell.row][cell.column] = _shown(int(cell.value), cell.number_format)
    return padded


def _declares_padding(file: BinaryIO) -> bool:
    if not zipfile.is_zipfile(file):
        return False
    with zipfile.ZipFile(file) as archive:
        styles = archive.read(_STYLES) if _STYLES in archive.namelist() else b""
    return re.search(f'formatCode="{_PADDING_FORMAT}"'.encode(), styles) is not None


def _shown(number: int, number_format: str) -> str:
    places = number_format.count("0")
    digits = str(number).zfill(places)
    # Digits beyond the format's places stand at its left.
    return digits[:-places] + number_format.replace("\\", "").replace("0", "{}").format(*digits[-places:])
