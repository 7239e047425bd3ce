"""Every section of the page, in its order. One that lacks its runs says how to make them."""

from collections.abc import Iterator, Sequence

from whichfacts.analysis.ratings import Rating
from whichfacts.analysis.study import Analysis
from whichfacts.report.blocks import Section
from whichfacts.report.sections import (
    budget,
    experiments,
    graph_use,
    outputs,
    robustness,
    scorecard,
)
from whichfacts.report.sections.paper_tables import paper_tables


def sections(analysis: Analysis, ratings: Sequence[Rating]) -> Iterator[Section]:
    """The paper's claims, what the verdicts rest on, what the user brought, the paper's study."""
    for_the_decision = [
        scorecard.claims(analysis),
        budget.budget(analysis),
        *budget.changes(analysis),
        *outputs.replay(analysis),
        graph_use.gold_answers(analysis),
        *experiments.of_the_user(analysis),
        *experiments.generic(analysis),
    ]
    of_the_paper = [
        graph_use.graph_use(analysis),
        budget.sufficiency(analysis),  # Figure 3
        budget.selectors(analysis),  # Tables 13 and 14
        graph_use.uptake(analysis),
        graph_use.knockouts(analysis),  # Figure 4, Tables 20 and 22
        *(fill(analysis) for fill in experiments.OF_THE_PAPER),  # Section 5.3, Table 2
        paper_tables(analysis),  # Tables 1, 6, 8, 9, 11 and 12
        experiments.structure(analysis),  # Table 4
        robustness.comparison(analysis),  # Table 10
        robustness.scaling(analysis),  # Figure 5, Tables 18 and 19
        robustness.sampling(analysis),  # Tables 15 to 17
        robustness.encoder(analysis),  # Table 21
        outputs.sizes(analysis),  # Tables 7 and 23 to 25
        outputs.cases(analysis),  # Table 5
        outputs.blind_rating(analysis, ratings),  # Table 3
    ]
    yield from (section.build() for section in for_the_decision)
    yield from (section.build(of_the_paper=True) for section in of_the_paper)
