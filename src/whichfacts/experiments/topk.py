"""Sufficiency and comprehensiveness: a selector's top facts, kept or removed."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import Literal, Unpack

from inspect_ai import Task, task

from whichfacts.core.conditions import Budget, Condition, Experiment
from whichfacts.core.domain import Corpus, Domain
from whichfacts.core.errors import one_of
from whichfacts.core.prompts import Context
from whichfacts.data.load import DEFAULT_DATA
from whichfacts.experiments.steps import step
from whichfacts.experiments.task import TaskOptions, condition_task, explains_bad_input
from whichfacts.selectors.select import SELECTORS, checked_selector, select

KS = (1, 2, 4, 8)
TOKEN_BUDGETS = [Budget(size, in_tokens=True) for size in (32, 64, 128)]
MAIN_SELECTORS = ("semantic", "novelty", "random")
SWEPT_SELECTORS = ("semantic", "random", "degree", "betweenness", "pagerank", "novelty")
"""A fixed list, so that a new built-in selector adds no request to a finished study."""


def _conditions(domain: Domain) -> Iterator[Condition]:
    by_facts = product(("keep", "remove"), [*SWEPT_SELECTORS, *SELECTORS.plugged], KS)
    by_tokens = product(["keep"], MAIN_SELECTORS, TOKEN_BUDGETS)
    return (Condition.of(*point) for point in (*by_facts, *by_tokens))


TOPK = Experiment("topk", "How small can the context be?", _conditions)


@step("keep")
def keep(context: Context, corpus: Corpus, selector: str, budget: Budget) -> Context:
    """Sufficiency: only the selected facts."""
    return context.showing(context.facts[i] for i in selected(context, corpus, selector, budget))


@step("remove")
def remove(context: Context, corpus: Corpus, selector: str, budget: Budget) -> Context:
    """Comprehensiveness: all but the selected facts."""
    return context.without(selected(context, corpus, selector, budget))


def selected(context: Context, corpus: Corpus, selector: str, budget: Budget) -> list[int]:
    """The indices of the shown facts that `selector` picks."""
    problem = replace(context.problem, facts=context.facts)
    return select(problem, selector, budget, corpus.domain, context.style)


@task
@explains_bad_input
def topk(
    *,
    k: int | None = None,
    selector: str = "semantic",
    mode: Literal["keep", "remove"] = "keep",
    tokens: int | None = None,
    data: str = DEFAULT_DATA,
    **options: Unpack[TaskOptions],
) -> Task:
    """Keep (sufficiency) or remove (comprehensiveness) the facts that a selector ranks first."""
    action = one_of("mode", mode, ["keep", "remove"])
    budget = Budget.of(4 if k is None and tokens is None else k, tokens)
    chosen = Condition.of(action, checked_selector(selector), budget)
    return condition_task(TOPK.name, chosen, data, options)
