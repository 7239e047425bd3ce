"""A sheet as the file that a rater gets. Nothing in it comes from the key."""

import csv
import io
from math import ceil

from openpyxl import Workbook
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
from openpyxl.styles import Alignment, Border, Font, PatternFill, Side
from openpyxl.worksheet.datavalidation import DataValidation

from whichfacts.analysis.ratings import COMMENT, CRITERIA, PREFERENCE
from whichfacts.core.spreadsheets import inert
from whichfacts.metrics.criteria import MEANINGS, SCALE
from whichfacts.rating.sheet import Sheet

QUESTIONS = (*CRITERIA, PREFERENCE, COMMENT)
HEADER = ("Item", "Example", "Part", "Text", *QUESTIONS)

INSTRUCTIONS = "\n".join(
    [
        "Each example has a problem, its evidence, and several answers in random order. "
        "Judge an answer by its content: do not guess what made it, and give no credit for length.",
        f"In each answer's row, score it {SCALE} on how far:",
        *(f"  {name}: {meaning}." for name, meaning in zip(CRITERIA, MEANINGS, strict=True)),
        f"In a row such as 'A vs B', put the better one's letter, or 'same', under {PREFERENCE}.",
        "Leave empty what you cannot judge. Do not change the Item column.",
    ]
)

_WIDTHS = (18, 10, 11, 90, *[13] * len(CRITERIA), 9, 30)
_LONGEST_CELL = 32_767
_TALLEST_ROW = 409


def sheet_csv(sheet: Sheet) -> bytes:
    """The sheet as CSV, with the mark by which Excel knows UTF-8."""
    file = io.StringIO()
    csv.writer(file).writerows(_lines(sheet))
    return file.getvalue().encode("utf-8-sig", errors="replace")


def sheet_xlsx(sheet: Sheet) -> bytes:
    """The sheet as a workbook in which the cells to fill are tinted and check what is typed."""
    book = Workbook()
    page = book.worksheets[0]
    page.title, page.freeze_panes = "Ratings", "A2"
    lines = _lines(sheet)
    for line in lines:
        page.append([value or None for value in line])
    top, bold = Alignment(wrap_text=True, vertical="top"), Font("Calibri", 11, bold=True)
    for number, (cells, line) in enumerate(zip(page.rows, lines, strict=True), 1):
        height = sum(ceil((len(text) + 1) / _WIDTHS[3]) for text in line[3].split("\n"))
        page.row_dimensions[number].height = min(15 * height + 6 + 15 * (number == 1), _TALLEST_ROW)
        for cell in cells:
            cell.alignment = top
            if cell.value:
                cell.data_type = "s"  # or "#N/A" would be an error value
            if number == 1 or line[2] == "Problem":
                cell.font, cell.fill = bold, PatternFill("solid", fgColor="E3E9F1")
    for cell, width in zip(page[1], _WIDTHS, strict=True):
        page.column_dimensions[cell.column_letter].width = width
    checks: dict[str, DataValidation] = {}
    tint, box = PatternFill("solid", fgColor="FFF8DC"), Border(*[Side("thin", "C8C8C8")] * 4)
    for row, cells in zip(sheet.rows, page.iter_rows(min_row=3, min_col=5), strict=True):
        scored = len(row.conditions) == 1
        choices = '"1,2,3,4,5"' if scored else f'"{row.part.replace(" vs ", ",")},same"'
        for cell in ([], cells[: len(CRITERIA)], [cells[len(CRITERIA)]])[len(row.conditions)]:
            if choices not in checks:
                checks[choices] = DataValidation("list", formula1=choices, showErrorMessage=True)
                page.add_data_validation(checks[choices])
            checks[choices].add(cell)
            cell.fill, cell.border = tint, box
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


def _lines(sheet: Sheet) -> list[tuple[str, ...]]:
    shown = [(item, str(row.example), row.part, row.text) for item, row in sheet.items.items()]
    blanks = ("",) * len(QUESTIONS)
    lines = [
        (*start, _fit(text), *blanks) for *start, text in [("", "", "How to", INSTRUCTIONS), *shown]
    ]
    return [HEADER, *lines]


def _fit(text: str) -> str:
    legal = ILLEGAL_CHARACTERS_RE.sub(" ", text).replace("\ufffe", "").replace("\uffff", "")
    return inert(legal.encode(errors="replace").decode())[:_LONGEST_CELL]
