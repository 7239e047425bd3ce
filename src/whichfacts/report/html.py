"""`report.html`: a result as one page."""

from collections import defaultdict
from dataclasses import asdict

from whichfacts.analysis.result import Column, Result, Section
from whichfacts.report import browser
from whichfacts.report.numerals import has_interval, is_prose, overview, written
from whichfacts.report.page import render_page
from whichfacts.report.scales import plots


def report_html(result: Result) -> str:
    """The answers first, then each analysis, the audit and every output."""
    questions = defaultdict(list)
    for summary in result.summaries:
        for answer in summary.answers:
            questions[answer.question].append((summary.model, answer))
    trials = result.trials
    settings = {**trials.origin, **trials.signature, "distance": result.distance}
    return render_page(
        "report.html",
        assets=["report.css", "charts.css", "report.js"],
        result=result,
        overview=overview(trials),
        questions=questions,
        sections=[section for section in result.sections if _has_results(section)],
        lacking=[s for s in result.sections if s.missing and not _has_results(s)],
        settings={k: v for k, v in (settings | asdict(result.options)).items() if v is not None},
        catalogue=browser.catalogue(trials),
        problems=browser.records(trials),
        plots=plots,
        written=written,
        has_interval=has_interval,
        is_prose=is_prose,
        number=Column(""),
    )


def _has_results(section: Section) -> bool:
    return bool(section.findings or section.charts or section.tables or section.cases)
