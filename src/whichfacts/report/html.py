"""`report.html`: a result as one page."""

from dataclasses import asdict

from whichfacts.report import browser
from whichfacts.report.figures import CHART_HELPERS
from whichfacts.report.glossary import Glossary
from whichfacts.report.numerals import is_prose, overview
from whichfacts.report.page import render_page
from whichfacts.report.results import Result
from whichfacts.report.scales import plots
from whichfacts.report.wording import listed, shareable


def report_html(result: Result) -> str:
    """Each model's verdict first, then what it rests on, every output, and the paper's tables."""
    trials, origin = result.trials, shareable(result.trials.origin)
    served = {f"served as {s.model}": listed(s.replies) for s in result.served_models if s.replies}
    settings = {**origin, **served, **trials.signature, "distance": result.distance}
    settings |= asdict(result.options)
    settings["contrasts"] = listed(f"{a} - {b}" for a, b in result.options.contrasts) or None
    shown = [section for section in result.sections if section.has_results]
    return render_page(
        "report.html",
        assets=["report.css", "marks.css", "charts.css", "charts.js", "report.js"],
        result=result,
        origin=origin,
        overview=overview(trials),
        sections=[section for section in shown if not section.of_the_paper],
        papers=[section for section in shown if section.of_the_paper],
        targets={"audit", *(section.id for section in shown)},
        lacking=[section for section in result.sections if section.missing],
        settings={name: value for name, value in settings.items() if value is not None},
        glossary=Glossary(),
        catalogue=browser.catalogue(trials),
        problems=browser.records(trials),
        plots=plots,
        is_prose=is_prose,
        **CHART_HELPERS,
    )
