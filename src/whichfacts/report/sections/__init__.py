"""The analyses, in the order of the page. Each is a function from the evidence to a draft."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from whichfacts.analysis.findings import Evidence
from whichfacts.analysis.ratings import Rating
from whichfacts.report.composing import Draft
from whichfacts.report.exhibits import Section
from whichfacts.report.sections import (
    changes,
    data,
    kinds,
    models,
    outlines,
    raters,
    replays,
    robustness,
    size,
    styles,
    use,
)

OF_THE_PAPER: tuple[Callable[[Evidence], Draft], ...] = (
    use.graph_use,
    size.sufficiency,
    size.selectors,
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
"""The experiments that have a section of their own. Any other gets the generic section."""


def _for_the_decision(evidence: Evidence) -> Iterator[Draft]:
    """What the verdicts rest on, and what the user brought. One that lacks its runs says so."""
    yield size.budget(evidence)
    yield from changes.changes(evidence)
    yield from replays.agreement(evidence)
    yield use.gold_answers(evidence)
    yield from outlines.of_the_user(evidence)
    others = (e for e in evidence.trials.experiments if e.name not in REPORTED)
    yield from (outlines.generic(experiment)(evidence) for experiment in others)


def sections(evidence: Evidence, ratings: Sequence[Rating]) -> Iterator[Section]:
    """Every section, the paper's last."""
    yield from (draft.section() for draft in _for_the_decision(evidence))
    papers = *(build(evidence) for build in OF_THE_PAPER), raters.blind_rating(evidence, ratings)
    yield from (replace(draft.section(), of_the_paper=True) for draft in papers)
