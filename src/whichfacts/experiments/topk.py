"""Sufficiency and comprehensiveness: a selector's top facts, kept or removed."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

from whichfacts.core.conditions import Budget, Condition, Experiment
from whichfacts.core.domain import Corpus, Domain
from whichfacts.core.facts import Fact
from whichfacts.core.prompts import Context
from whichfacts.experiments.steps import step
from whichfacts.selectors.select import SELECTORS, WITH_MODEL, kept

KS = (1, 2, 4, 8)
TOKEN_BUDGETS = [Budget(size, in_tokens=True) for size in (32, 64, 128)]
MAIN_SELECTORS = ("semantic", "novelty", "random")


def _conditions(domain: Domain) -> Iterator[Condition]:
    swept = [name for name in SELECTORS if name not in (*WITH_MODEL, "sentences")]
    by_facts = product(("keep", "remove"), swept, KS)
    by_tokens = product(["keep"], MAIN_SELECTORS, TOKEN_BUDGETS)
    return (Condition.of(*point) for point in (*by_facts, *by_tokens))


TOPK = Experiment("topk", "How small can the context be?", _conditions, metric="d_sem")


@step("keep")
def keep(context: Context, corpus: Corpus, selector: str, budget: Budget) -> Context:
    """Sufficiency: only the selected facts."""
    chosen = _chosen(context, corpus, selector, budget)
    return context.showing(replace(fact, slot=context.facts[fact.slot].slot) for fact in chosen)


@step("remove")
def remove(context: Context, corpus: Corpus, selector: str, budget: Budget) -> Context:
    """Comprehensiveness: all but the selected facts, or those with a selected sentence."""
    return context.without({fact.slot for fact in _chosen(context, corpus, selector, budget)})


def _chosen(context: Context, corpus: Corpus, selector: str, budget: Budget) -> list[Fact]:
    """What `selector` keeps of the shown facts, with its place among those as each one's slot."""
    problem = replace(context.problem, facts=context.facts)
    return kept(problem, selector, budget, corpus.domain, context.style)
