"""False facts: some objects replaced by another problem's."""

from dataclasses import replace
from itertools import product
from typing import Literal, Unpack, get_args

from inspect_ai import Task, task

from whichfacts.core.conditions import ANY, Budget, Condition
from whichfacts.core.context import Context
from whichfacts.core.corpus import Corpus
from whichfacts.core.errors import NotApplicable, whole_number
from whichfacts.core.experiment import Experiment, Family
from whichfacts.core.facts import Fact
from whichfacts.core.text import words
from whichfacts.experiments.controls import donor_graphs
from whichfacts.experiments.harness import (
    DEFAULT_DATA,
    Options,
    condition_task,
    explains_bad_input,
    step,
)
from whichfacts.selectors.ranking import select

Relevance = Literal["high", "low", "random"]

_HIGH, *_OTHERS = (Condition.of("contradiction", level, ANY) for level in get_args(Relevance))
_METRICS = "d_sem", "trr_ref", "adopted"

EXPERIMENT = Experiment(
    "contradiction",
    "Does the model adopt false facts?",
    lambda domain: [
        Condition.of("contradiction", r, n) for r in get_args(Relevance) for n in (1, 2, 4)
    ],
    (Family("contradiction", lambda ran: product([_HIGH], _OTHERS), _METRICS),),
)


@step("contradiction", of_triples=True)
def falsified(context: Context, corpus: Corpus, relevance: Relevance, n: int) -> Context:
    """`n` facts get the object that another problem has for the same relation or role."""
    size = len(context.facts)
    if n > size:
        raise NotApplicable(f"the graph has fewer than {n} facts")
    problem = replace(context.problem, facts=context.facts)
    selector = "random" if relevance == "random" else "semantic"
    budget = Budget(size - n if relevance == "low" else n)
    top = set(select(problem, selector, budget, corpus.domain, seed=problem.id))
    targets = set(range(size)) - top if relevance == "low" else top
    taken = {words(fact.object) for fact in context.problem.facts}
    facts = list(context.facts)
    for index in sorted(targets):
        donor = _stand_in(facts[index], context, corpus, taken)
        taken.add(words(donor.object))
        facts[index] = replace(
            facts[index], object=donor.object, description=donor.description, edit="false"
        )
    return context.showing(facts)


def _stand_in(fact: Fact, context: Context, corpus: Corpus, taken: set[tuple[str, ...]]) -> Fact:
    for attribute in ("relation", "role"):
        for facts in donor_graphs(context, corpus):
            for other in facts:
                alike = getattr(other, attribute) == getattr(fact, attribute)
                if alike and not other.is_passage and words(other.object) not in taken:
                    return other
    raise NotApplicable("no other problem has a different object of the same role")


@task
@explains_bad_input
def contradiction(
    *,
    relevance: Relevance = "high",
    k: int = 1,
    data: str = DEFAULT_DATA,
    **options: Unpack[Options],
) -> Task:
    """Give some facts another problem's object, and score how often it is adopted (5.3)."""
    chosen = Condition.of("contradiction", relevance, whole_number("k", k))
    return condition_task(EXPERIMENT.name, chosen, data, options)
