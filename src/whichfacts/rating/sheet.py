"""A blind sheet: problems drawn at random, outputs under shuffled letters, and its files."""

import csv
import io
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from math import ceil
from string import ascii_uppercase

from whichfacts.analysis.ratings import COMMENT, CRITERIA, PREFERENCE, by_context
from whichfacts.core import upgrade
from whichfacts.core.errors import InputError, unknown
from whichfacts.core.facts import Problem
from whichfacts.core.files import inert
from whichfacts.core.hashing import digest, rng_for
from whichfacts.core.prompts import plain
from whichfacts.core.trials import Trials
from whichfacts.metrics.catalogue import MEANINGS, SCALE
from whichfacts.report.charts import NOT_IN_XML

MOST_CONDITIONS = 8
FACTS_IN_A_ROW = 8  # a spreadsheet's row can only be so tall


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


@dataclass(frozen=True)
class SheetRow:
    """A row of a sheet. The rater sees `example`, `part` and `text`; the rest is the key.

    Attributes:
        part: `Problem`, `Analysis`, a letter, or two letters as in `A vs B`.
        conditions: Those of the letters in `part`.
        outputs: As in `Rating`.
    """

    example: int
    part: str
    text: str
    model: str
    problem: str
    replicate: int
    conditions: tuple[str, ...]
    outputs: str

    @property
    def questions(self) -> tuple[str, ...]:
        """The scores of one output, or the preference between two."""
        return {1: CRITERIA, 2: (PREFERENCE,)}.get(len(self.conditions), ())


@dataclass(frozen=True)
class Sheet:
    """The rows of a sheet, each under a code that names the format, the sheet and the row."""

    rows: tuple[SheetRow, ...]

    @cached_property
    def id(self) -> str:
        """Identifies the sheet together with its key."""
        return digest([vars(row) for row in self.rows])[:8]

    @property
    def items(self) -> dict[str, SheetRow]:
        """The rows, by their codes."""
        start = f"v{upgrade.RATINGS.version}-{self.id}"
        return {f"{start}-{n:03}": row for n, row in enumerate(self.rows, 1)}


def draw_sheet(
    trials: Trials,
    *,
    problems: int,
    conditions: Sequence[str] = (),
    models: Sequence[str] = (),
    seed: int = 0,
) -> Sheet:
    """An example for each model and each of up to `problems` problems, all in random order.

    A problem can be drawn when every model has an `ok` output for it in every condition.
    """
    table = trials.table
    run = list(table["condition"].unique())
    top = "targeted" if "targeted" in run and "keep:semantic:8" not in run else "keep:semantic:8"
    conditions = sorted(
        _among("condition", conditions or ("none", top, "full"), run), key=by_context
    )
    if not 2 <= len(conditions) <= MOST_CONDITIONS:
        raise InputError(
            f"Give --condition from 2 to {MOST_CONDITIONS} times, each a different one."
        )
    studied = list(table["model"].unique())
    models = _among("model", models or studied, studied)
    usable = table[(table["status"] == "ok") & table["condition"].isin(conditions)]
    outputs: dict[tuple[str, str, int], dict[str, str]] = defaultdict(dict)
    for t in usable.to_dict("records"):
        outputs[t["model"], t["problem"], int(t["replicate"])][t["condition"]] = t["output"]
    first: dict[tuple[str, str], int] = {}
    for model, problem, replicate in sorted(outputs):
        if len(outputs[model, problem, replicate]) == len(conditions):
            first.setdefault((model, problem), replicate)
    ids = [id_ for id_ in sorted(trials.problems) if all((m, id_) in first for m in models)]
    if not ids:
        raise InputError(
            f"No problem has a usable output in each of {', '.join(conditions)} from each of "
            f"{', '.join(models)}. Choose others with --condition or --model."
        )
    rng = rng_for("rating", seed, conditions, ids)
    examples = [(m, id_) for id_ in rng.sample(ids, min(problems, len(ids))) for m in models]
    rng.shuffle(examples)
    rows: list[SheetRow] = []
    for number, (model, id_) in enumerate(examples, 1):
        replicate = first[model, id_]
        texts = outputs[model, id_, replicate]
        shuffled = {c: texts[c] for c in rng.sample(conditions, len(conditions))}
        for part, text, about in _parts(trials.problems[id_], shuffled):
            rated = digest([texts[condition] for condition in sorted(about, key=by_context)[::-1]])
            rows.append(SheetRow(number, part, text, model, id_, replicate, about, rated))
    return Sheet(tuple(rows))


def _parts(problem: Problem, outputs: dict[str, str]) -> Iterator[tuple[str, str, tuple[str, ...]]]:
    """Every output stands under the same evidence, and every pair is asked about alike."""
    yield "Problem", problem.question, ()
    facts = [f"{fact.slot + 1}. {plain(fact)}" for fact in problem.facts]
    for start in range(0, len(facts), FACTS_IN_A_ROW):
        yield "Evidence", "\n".join(facts[start : start + FACTS_IN_A_ROW]), ()
    letters = dict(zip(ascii_uppercase, outputs, strict=False))
    for letter, condition in letters.items():
        yield letter, outputs[condition].strip(), (condition,)
    for a, b in combinations(letters, 2):
        yield f"{a} vs {b}", f"Which is better: {a}, {b}, or same?", (letters[a], letters[b])


def _among(what: str, wanted: Sequence[str], present: Sequence[str]) -> list[str]:
    for name in wanted:
        if name not in present:
            raise InputError(f"{unknown(what, name, present)} Name those to rate with --{what}.")
    return sorted(set(wanted))


def sheet_csv(sheet: Sheet) -> bytes:
    """The sheet as CSV, with the mark by which Excel knows UTF-8."""
    file = io.StringIO()
    csv.writer(file).writerows(_lines(sheet))
    return file.getvalue().encode("utf-8-sig", errors="replace")


def sheet_xlsx(sheet: Sheet) -> bytes:
    """The sheet as a workbook in which the cells to fill are tinted and check what is typed."""
    # Slow to import, and every report imports this module.
    from openpyxl import Workbook
    from openpyxl.styles import Alignment, Border, Font, PatternFill, Side
    from openpyxl.worksheet.datavalidation import DataValidation

    book = Workbook()
    page = book.worksheets[0]
    page.title, page.freeze_panes = "Ratings", "A2"
    lines = _lines(sheet)
    for line in lines:
        page.append([value or None for value in line])
    top, bold = Alignment(wrap_text=True, vertical="top"), Font("Calibri", 11, bold=True)
    for number, (cells, line) in enumerate(zip(page.rows, lines, strict=True), 1):
        height = sum(ceil((len(text) + 1) / _WIDTHS[3]) for text in line[3].split("\n"))
        if number == 1:  # its headings wrap
            height += 1
        page.row_dimensions[number].height = min(15 * height + 6, _TALLEST_ROW)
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
    for row, cells in zip(sheet.rows, page.iter_rows(min_row=3), strict=True):
        scored = row.questions == CRITERIA
        choices = '"1,2,3,4,5"' if scored else f'"{row.part.replace(" vs ", ",")},same"'
        for cell in (cells[HEADER.index(question)] for question in row.questions):
            if choices not in checks:
                checks[choices] = DataValidation("list", formula1=choices, showErrorMessage=True)
                page.add_data_validation(checks[choices])
            checks[choices].add(cell)
            cell.fill, cell.border = tint, box
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


def _lines(sheet: Sheet) -> list[tuple[str, ...]]:
    shown = [("", "", "How to", INSTRUCTIONS)]
    shown += [(item, str(row.example), row.part, row.text) for item, row in sheet.items.items()]
    blanks = ("",) * len(QUESTIONS)
    return [HEADER, *((*start, _fit(text), *blanks) for *start, text in shown)]


def _fit(text: str) -> str:
    return inert(NOT_IN_XML.sub(" ", text))[:_LONGEST_CELL]
