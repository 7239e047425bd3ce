"""The files that a result is written to."""

from collections.abc import Sequence

from whichfacts.analysis.findings import Evidence
from whichfacts.analysis.ratings import Rating
from whichfacts.core.files import write_atomic
from whichfacts.report.figures import PANELS_ON_A_PAGE, figure_file
from whichfacts.report.html import report_html
from whichfacts.report.latex import table_latex
from whichfacts.report.results import Result, result_of, results_json
from whichfacts.report.scales import plots
from whichfacts.report.trials_csv import trials_csv

EXPORTS = ("pdf", "svg", "tex")


def write_results(evidence: Evidence, out: str, ratings: Sequence[Rating]) -> Result:
    """Write `report.html`, `results.json` and `trials.csv` into `out`."""
    write_atomic(f"{out}/trials.csv", trials_csv(evidence.trials))  # first: it needs no analysis
    result = result_of(evidence, ratings)
    write_atomic(f"{out}/results.json", results_json(result))
    write_atomic(f"{out}/report.html", report_html(result))
    return result


def export(result: Result, out: str, format_: str) -> str:
    """Write every table or every figure in one of `EXPORTS`, and return their folder."""
    if format_ == "tex":
        for table in (table for section in result.sections for table in section.tables):
            write_atomic(f"{out}/tables/{table.id}.tex", table_latex(table))
        return f"{out}/tables"
    firsts = (answer.chart for summary in result.summaries for answer in summary.answers)
    for chart in (
        *filter(None, firsts),
        *(c for section in result.sections for c in section.charts),
    ):
        drawn = plots(chart)
        for page, start in enumerate(range(0, len(drawn), PANELS_ON_A_PAGE), 1):
            name = f"{chart.id}-part-{page}" if page > 1 else chart.id
            figure = figure_file(drawn[start : start + PANELS_ON_A_PAGE], format_)
            write_atomic(f"{out}/figures/{name}.{format_}", figure)
    return f"{out}/figures"
