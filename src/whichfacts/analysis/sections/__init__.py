"""The analyses, in the order of the page. Each is a function from the evidence to a section."""

from collections.abc import Callable

from whichfacts.analysis.evidence import Evidence
from whichfacts.analysis.result import Section
from whichfacts.analysis.sections import data, facts, models, robustness, size, structure, use

SECTIONS: tuple[Callable[[Evidence], Section], ...] = (
    use.graph_use,
    size.budget,
    size.sufficiency,
    size.selectors,
    use.gold_answers,
    facts.kinds,
    facts.knockouts,
    facts.contradiction,
    facts.heldout,
    use.controls,
    use.necessity,
    use.renamed,
    use.distractors,
    structure.summary,
    structure.structure,
    models.comparison,
    models.scaling,
    robustness.sampling,
    robustness.encoder,
    data.sizes,
    data.cases,
)
