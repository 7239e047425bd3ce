"""`report.html`: a result as one page."""

from collections import defaultdict
from dataclasses import asdict

from whichfacts.report import browser
from whichfacts.report.exhibits import Section
from whichfacts.report.figures import CHART_HELPERS
from whichfacts.report.numerals import is_prose, overview
from whichfacts.report.page import render_page
from whichfacts.report.results import Result
from whichfacts.report.scales import plots
from whichfacts.report.wording import listed


def report_html(result: Result) -> str:
    """The answers first, then each analysis, the audit and every output."""
    questions = defaultdict(list)
    for summary in result.summaries:
        for answer in summary.answers:
            questions[answer.question].append((summary.model, answer))
    trials = result.trials
    served = {f"served as {s.model}": listed(s.replies) for s in result.served_models if s.replies}
    settings = {**trials.origin, **served, **trials.signature, "distance": result.distance}
    settings |= asdict(result.options)
    settings["contrasts"] = listed(f"{a} - {b}" for a, b in result.options.contrasts) or None
    return render_page(
        "report.html",
        assets=["report.css", "marks.css", "charts.css", "report.js"],
        result=result,
        overview=overview(trials),
        questions=questions,
        sections=[section for section in result.sections if _has_results(section)],
        lacking=[s for s in result.sections if s.missing and not _has_results(s)],
        settings={name: value for name, value in settings.items() if value is not None},
        catalogue=browser.catalogue(trials),
        problems=browser.records(trials),
        plots=plots,
        is_prose=is_prose,
        **CHART_HELPERS,
    )


def _has_results(section: Section) -> bool:
    return bool(section.findings or section.charts or section.tables or section.cases)
