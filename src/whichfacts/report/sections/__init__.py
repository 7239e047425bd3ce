"""The analyses, in the order of the page. Each is a function from the evidence to a draft."""

from collections.abc import Callable, Iterator

from whichfacts.analysis.findings import Evidence
from whichfacts.report.composing import Draft
from whichfacts.report.sections import (
    data,
    kinds,
    models,
    outlines,
    robustness,
    searches,
    size,
    styles,
    use,
)

SECTIONS: tuple[Callable[[Evidence], Draft], ...] = (
    use.graph_use,
    size.budget,
    size.sufficiency,
    size.selectors,
    use.gold_answers,
    kinds.uptake,
    kinds.knockouts,
    *outlines.OF_THE_PAPER,
    styles.summary,
    styles.structure,
    models.comparison,
    models.scaling,
    robustness.sampling,
    robustness.encoder,
    data.sizes,
    data.cases,
)
REPORTED = {
    *("baseline", "topk", "knockout", "sampling", "structure", *styles.AXES),
    *(outline.id for outline in outlines.OF_THE_PAPER),
}
"""The experiments that `SECTIONS` cover. Any other gets the generic section."""


def drafts(evidence: Evidence) -> Iterator[Draft]:
    """A search, what the user brought, and every analysis. One that lacks its runs says so."""
    yield from searches.budget_search(evidence)
    yield from outlines.of_the_user(evidence)
    others = (e for e in evidence.trials.experiments if e.name not in REPORTED)
    yield from (outlines.generic(experiment)(evidence) for experiment in others)
    yield from (build(evidence) for build in SECTIONS)
