"""From trials to the files of a report, and sheets for raters out of a folder and back in."""

import posixpath
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import fsspec

from whichfacts.analysis.model_runs import ReportOptions, named_pairs
from whichfacts.analysis.ratings import Rating
from whichfacts.analysis.study import Analysis
from whichfacts.core.errors import InputError, tell
from whichfacts.core.files import BUDGET_FILE, check_outputs, write_atomic
from whichfacts.core.trials import Trials
from whichfacts.rating.filled import (
    FilledSheet,
    read_filled,
    read_keys,
    read_ratings,
    save_key,
    save_ratings,
)
from whichfacts.rating.sheet import Sheet, draw_sheet, sheet_csv, sheet_xlsx
from whichfacts.report.blocks import Chart, Table
from whichfacts.report.charts import PANELS_ON_A_PAGE, figure_file, plots
from whichfacts.report.explanations import EXPLANATIONS
from whichfacts.report.html import report_html
from whichfacts.report.latex import table_latex
from whichfacts.report.result import Result, result_of, results_json, trials_csv
from whichfacts.runs.ship import shipments, write_budget

EXPORTS = ("pdf", "svg", "tex")
RESULT_FILES = ("trials.csv", "results.json", "report.html")


def write_results(analysis: Analysis, out: str, ratings: Sequence[Rating]) -> Result:
    """Write `report.html`, `results.json`, `trials.csv` and any `budget.json` into `out`."""
    filesystem, root = fsspec.url_to_fs(out)
    if filesystem.exists(f"{root}/{EXPLANATIONS}"):  # their page has the same name
        raise InputError(f"{out} holds explanations. Choose another --out.")
    check_outputs(f"{out}/{name}" for name in RESULT_FILES)
    write_atomic(f"{out}/trials.csv", trials_csv(analysis.trials))  # first: it needs no analysis
    shipped = shipments(analysis)
    for name, content, _ in shipped.values():
        write_budget(out, name, content)
    if not shipped and filesystem.exists(f"{root}/{BUDGET_FILE}"):
        tell(f"note: {out}/{BUDGET_FILE} is of earlier results, and is left as it was.")
    result = result_of(analysis, ratings, {model: own.code for model, own in shipped.items()})
    write_atomic(f"{out}/results.json", results_json(result))
    write_atomic(f"{out}/report.html", report_html(result))
    return result


def export(result: Result, out: str, format_: str) -> str:
    """Write every table or every figure in one of `EXPORTS`, and return their folder."""
    if format_ == "tex":
        tables = {_file_name(t): t for section in result.sections for t in section.tables}
        floats = {f"{name}.tex": table_latex(table, name) for name, table in tables.items()}
        return _write_all(f"{out}/tables", floats)
    figures = {}
    firsts = (answer.chart for summary in result.summaries for answer in summary.answers)
    for chart in (
        *filter(None, firsts),
        *(c for section in result.sections for c in section.charts),
    ):
        drawn = plots(chart)
        for page, start in enumerate(range(0, len(drawn), PANELS_ON_A_PAGE), 1):
            name = f"{_file_name(chart)}-part-{page}" if page > 1 else _file_name(chart)
            figure = figure_file(drawn[start : start + PANELS_ON_A_PAGE], format_)
            figures[f"{name}.{format_}"] = figure
    return _write_all(f"{out}/figures", figures)


def _file_name(exhibit: Table | Chart) -> str:
    """As in `table-9` and `figure-3`, for those that the paper numbers."""
    if exhibit.paper.startswith(("Table", "Figure")):
        return exhibit.paper.lower().replace(" ", "-")
    return exhibit.id


def _write_all(folder: str, files: Mapping[str, str | bytes]) -> str:
    check_outputs(f"{folder}/{name}" for name in files)
    for name, content in files.items():
        write_atomic(f"{folder}/{name}", content)
    return folder


def write_report(
    trials: Trials,
    out: str | Path,
    *,
    max_loss: float | None = None,
    margin: float | None = None,
    alpha: float = ReportOptions.alpha,
    seed: int = ReportOptions.seed,
    contrasts: Iterable[Sequence[str]] = (),
) -> Result:
    """Analyse `trials`, and write `report.html`, `results.json` and `trials.csv` into `out`.

    The result's attributes are the keys of `results.json`, such as `budgets` and `audit`.

    Args:
        out: A folder or a URL. Blind ratings that were imported into it are included.
        max_loss: The most points that a budget may lose: 5, or what a search was run under.
        margin: Instead, the recovery that a study's budget must be shown to exceed.
        alpha: The error rate of tests; intervals cover `1 - alpha`.
        seed: Of the resampling.
        contrasts: Pairs of conditions `(a, b)` to test, as the family `requested`.

    Raises:
        InputError: A condition of `contrasts` was not run. Nothing is written then.
    """
    out = str(out).rstrip("/")
    options = ReportOptions(max_loss, margin, alpha, seed, contrasts=named_pairs(contrasts))
    return write_results(Analysis(trials, options), out, read_ratings(out))


def report_logs(
    log_dirs: Sequence[str], out: str | None, options: ReportOptions
) -> tuple[Result, str]:
    """Report on the logs and ratings under `log_dirs`, into `out` or else beside the first.

    Returns:
        The result, and the folder that it was written to.
    """
    from whichfacts.runs.read_logs import read_trials  # only reading logs needs Inspect

    trials = read_trials(*log_dirs)
    if not out:
        out = (posixpath.dirname(log_dirs[0]) or ".") if _is_file(log_dirs[0]) else log_dirs[0]
    if _is_file(out := out.rstrip("/")):
        raise InputError(f"{out} is a file. Give --out a folder, into which report.html will go.")
    return write_results(Analysis(trials, options), out, read_ratings(*log_dirs)), out


def _is_file(location: str) -> bool:
    filesystem, path = fsspec.url_to_fs(location)
    return bool(filesystem.isfile(path))


WRITERS = {".xlsx": sheet_xlsx, ".csv": sheet_csv}


def export_sheet(
    log_dir: str,
    out: str | None,
    problems: int,
    conditions: Sequence[str],
    models: Sequence[str],
    seed: int,
) -> tuple[Sheet, str, str]:
    """Draw a sheet and write it. Returns it, with where it and its key are."""
    from whichfacts.runs.read_logs import read_trials  # importing a sheet has no need of Inspect

    write = WRITERS.get(Path(out or "sheet.xlsx").suffix.lower())
    if write is None:
        raise InputError(f"--out {out} must be a file whose name ends in .xlsx or .csv.")
    trials = read_trials(log_dir)
    sheet = draw_sheet(trials, problems=problems, conditions=conditions, models=models, seed=seed)
    out = out or f"sheet-{sheet.id}.xlsx"
    filesystem, location = fsspec.url_to_fs(out)
    if filesystem.exists(location):
        raise InputError(f"{out} exists, and may hold ratings. Name another file with --out.")
    key = save_key(log_dir, sheet)
    write_atomic(out, write(sheet))
    return sheet, out, key


def import_sheets(
    log_dir: str, paths: Sequence[Path], rater: str | None, tab: str | None, correct: bool
) -> tuple[dict[Path, FilledSheet], int]:
    """Store the ratings of all sheets, or of none. Returns what each held, and how many are new.

    Args:
        rater: Who filled them in; by default the `tab`, or else each file's name.
        correct: Let changed answers supersede a rater's earlier ones.
    """
    if not (key := read_keys(log_dir)):
        raise InputError(
            f"{log_dir} holds no rating key. Name the folder of logs that was given to "
            "`whichfacts rate export` first, then the sheets."
        )
    filled = {path: read_filled(path, key, rater or tab or path.stem, tab) for path in paths}
    ratings = [rating for sheet in filled.values() for rating in sheet.ratings]
    return filled, save_ratings(log_dir, ratings, correct=correct)


def twins(sheets: Iterable[FilledSheet]) -> list[tuple[str, str]]:
    """The pairs of raters who gave the same answers throughout."""
    given = {s.ratings[0].rater: {replace(r, rater="") for r in s.ratings} for s in sheets}
    return [(one, other) for one, other in combinations(given, 2) if given[one] == given[other]]
