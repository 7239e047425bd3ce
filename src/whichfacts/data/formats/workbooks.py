"""Excel workbooks."""

import io
import re
import warnings
import zipfile
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import openpyxl
from openpyxl.utils import range_boundaries

from whichfacts.core.errors import InputError, unknown
from whichfacts.core.files import MAX_MARKUP_BYTES, Source, check_size
from whichfacts.core.items import Unreadable, phrase
from whichfacts.data.table import HEAD_ROWS, InputTable, ReadOptions, Row, filled, find_header

_MERGED = re.compile(r'mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')
# A formula that no spreadsheet program has calculated yet has no value, or an empty one.
_UNCALCULATED = re.compile(
    r'<c r="(\w+)"(?![^>]*t="str")[^>]*><f[^<]*(?:</f>)?(?:<v ?/>|<v></v>)?</c>'
)


def read(file: Source, options: ReadOptions) -> InputTable:
    """The wanted sheet, or else the one whose header has most expected names."""
    if file.data.startswith(b"\xd0\xcf"):
        raise InputError(f"{file.path} is an old or password-protected workbook. Save it as .xlsx.")
    with (
        file.parsed_as("a readable workbook", "Save it again as .xlsx or CSV."),
        warnings.catch_warnings(action="ignore"),  # about styles, which are not read
    ):
        return _read(file.data, file.path, options.expected, options.sheet)


def _read(data: bytes, path: Path, expected: Collection[str], wanted: str | None) -> InputTable:
    archive = zipfile.ZipFile(io.BytesIO(data))
    check_size(path, sum(entry.file_size for entry in archive.infolist()), MAX_MARKUP_BYTES)
    book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
    if wanted and wanted not in book.sheetnames:
        raise InputError(f"{path}: {unknown('sheet', wanted, book.sheetnames)}")
    sheets = [book[wanted]] if wanted else [s for s in book if s.sheet_state == "visible"]
    heads = {sheet: list(islice(_rows(sheet, "", ""), HEAD_ROWS)) for sheet in sheets}
    heads = {sheet: head for sheet, head in heads.items() if any(filled(v) for _, v in head)}
    if not heads:
        raise InputError(f"{path} is empty. It needs a header and at least one row.")
    headers = {sheet: find_header(head, expected) for sheet, head in heads.items()}
    names = {sheet: heads[sheet][header.index][1] for sheet, header in headers.items()}
    best = max(heads, key=lambda sheet: (headers[sheet].known, filled(names[sheet])))
    source = f"{path}, sheet {best.title}" if len(book.sheetnames) > 1 else str(path)
    notes = headers[best].notes(source, "row")
    others = [repr(sheet.title) for sheet in heads if sheet is not best]
    if others:
        notes += (f"Read {source}, and not {', '.join(others)}. Choose a sheet with `split`.",)
    columns = [phrase(name) for name in names[best]]
    markup = archive.read(best._worksheet_path).decode(errors="replace")
    body = islice(_rows(best, markup, source), headers[best].index + 1, None)
    rows = [
        (n, [*values, *[None] * (len(columns) - len(values))])
        for n, values in body
        if filled(values)
    ]
    return InputTable(source, columns, iter(rows), "row", notes)


def _rows(sheet: Any, markup: str, source: str) -> Iterator[Row]:
    """A sheet's rows. The streaming reader knows nothing of merged cells; its `markup` does."""
    uncalculated = set(_UNCALCULATED.findall(markup))
    spans = (range_boundaries(span) for span in _MERGED.findall(markup))
    last_row = {(top, left - 1): bottom for left, top, _, bottom in spans}
    merged: dict[int, tuple[int, Any]] = {}  # by column: where the span ends, and its value
    sheet.reset_dimensions()  # what a file declares is often wrong
    for number, cells in enumerate(sheet.iter_rows(), 1):
        values = [_value(cell, uncalculated, source) for cell in cells]
        for column, (bottom, value) in merged.items():
            if number <= bottom:
                values += [None] * (column + 1 - len(values))
                values[column] = value
        for column, value in enumerate(values):
            if (number, column) in last_row:
                merged[column] = (last_row[number, column], value)
        yield number, values


def _value(cell: Any, uncalculated: Collection[str], source: str) -> Any:
    place = getattr(cell, "coordinate", "")
    if place in uncalculated:
        cause = "a formula that was never calculated. Open the file in a spreadsheet and save it."
        return Unreadable(f"{source}, cell {place}: {cause}")
    if cell.data_type == "e" and cell.value != "#N/A":
        return Unreadable(f"{source}, cell {place}: the error {cell.value}. Correct or clear it.")
    if type(cell.value) in (int, float) and "%" in cell.number_format:
        return f"{cell.value * 100:.10g}%"
    return cell.value
