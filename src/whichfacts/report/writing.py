"""The files that a result is written to."""

from collections.abc import Sequence

from whichfacts.analysis.findings import Evidence
from whichfacts.analysis.ratings import Rating
from whichfacts.core.files import write_atomic
from whichfacts.report.figures import figure_file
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
    for chart in (chart for section in result.sections for chart in section.charts):
        if drawn := plots(chart):
            write_atomic(f"{out}/figures/{chart.id}.{format_}", figure_file(drawn, format_))
    return f"{out}/figures"
