"""The analyses, in the order of the page. Each is a function from the evidence to a draft."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from whichfacts.analysis.ratings import Rating
from whichfacts.analysis.study import Analysis
from whichfacts.report.blocks import Section
from whichfacts.report.draft import SectionBuilder
from whichfacts.report.sections import budget, experiments, graph_use, outputs, robustness

OF_THE_PAPER: tuple[Callable[[Analysis], SectionBuilder], ...] = (
    graph_use.graph_use,
    budget.sufficiency,
    budget.selectors,
    graph_use.uptake,
    graph_use.knockouts,
    *experiments.OF_THE_PAPER,
    experiments.summary,
    experiments.structure,
    robustness.comparison,
    robustness.scaling,
    robustness.sampling,
    robustness.encoder,
    outputs.sizes,
    outputs.cases,
)
REPORTED = {
    *("baseline", "topk", "knockout", "sampling", "structure", *experiments.AXES),
    *(outline.id for outline in experiments.OF_THE_PAPER),
}
"""The experiments that have a section of their own. Any other gets the generic section."""


def _for_the_decision(analysis: Analysis) -> Iterator[SectionBuilder]:
    """What the verdicts rest on, and what the user brought. One that lacks its runs says so."""
    yield budget.budget(analysis)
    yield from budget.changes(analysis)
    yield from outputs.agreement(analysis)
    yield graph_use.gold_answers(analysis)
    yield from experiments.of_the_user(analysis)
    others = (e for e in analysis.trials.experiments if e.name not in REPORTED)
    yield from (experiments.generic(experiment)(analysis) for experiment in others)


def sections(analysis: Analysis, ratings: Sequence[Rating]) -> Iterator[Section]:
    """Every section, the paper's last."""
    yield from (draft.section() for draft in _for_the_decision(analysis))
    papers = *(build(analysis) for build in OF_THE_PAPER), outputs.blind_rating(analysis, ratings)
    yield from (replace(draft.section(), of_the_paper=True) for draft in papers)
