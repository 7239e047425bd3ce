"""The files that a result is written to."""

from collections.abc import Mapping, Sequence

import fsspec

from whichfacts.analysis.findings import Evidence
from whichfacts.analysis.ratings import Rating
from whichfacts.core.errors import InputError
from whichfacts.core.files import check_outputs, write_atomic
from whichfacts.report.explanation_files import EXPLANATIONS
from whichfacts.report.figures import PANELS_ON_A_PAGE, figure_file
from whichfacts.report.html import report_html
from whichfacts.report.latex import table_latex
from whichfacts.report.results import Result, result_of, results_json
from whichfacts.report.scales import plots
from whichfacts.report.trials_csv import trials_csv

EXPORTS = ("pdf", "svg", "tex")
RESULT_FILES = ("trials.csv", "results.json", "report.html")


def write_results(evidence: Evidence, out: str, ratings: Sequence[Rating]) -> Result:
    """Write `report.html`, `results.json` and `trials.csv` into `out`."""
    filesystem, root = fsspec.url_to_fs(out)
    if filesystem.exists(f"{root}/{EXPLANATIONS}"):  # their page has the same name
        raise InputError(f"{out} holds explanations. Choose another --out.")
    check_outputs(f"{out}/{name}" for name in RESULT_FILES)
    write_atomic(f"{out}/trials.csv", trials_csv(evidence.trials))  # first: it needs no analysis
    result = result_of(evidence, ratings)
    write_atomic(f"{out}/results.json", results_json(result))
    write_atomic(f"{out}/report.html", report_html(result))
    return result


def export(result: Result, out: str, format_: str) -> str:
    """Write every table or every figure in one of `EXPORTS`, and return their folder."""
    if format_ == "tex":
        tables = (table for section in result.sections for table in section.tables)
        return _write_all(f"{out}/tables", {f"{t.id}.tex": table_latex(t) for t in tables})
    figures = {}
    firsts = (answer.chart for summary in result.summaries for answer in summary.answers)
    for chart in (
        *filter(None, firsts),
        *(c for section in result.sections for c in section.charts),
    ):
        drawn = plots(chart)
        for page, start in enumerate(range(0, len(drawn), PANELS_ON_A_PAGE), 1):
            name = f"{chart.id}-part-{page}" if page > 1 else chart.id
            figure = figure_file(drawn[start : start + PANELS_ON_A_PAGE], format_)
            figures[f"{name}.{format_}"] = figure
    return _write_all(f"{out}/figures", figures)


def _write_all(folder: str, files: Mapping[str, str | bytes]) -> str:
    check_outputs(f"{folder}/{name}" for name in files)
    for name, content in files.items():
        write_atomic(f"{folder}/{name}", content)
    return folder
