"""The graph without the facts that give the answer away."""

from collections.abc import Sequence
from typing import Unpack

from inspect_ai import Task, task

from whichfacts.core.conditions import FULL, Condition
from whichfacts.core.context import Context
from whichfacts.core.corpus import Corpus
from whichfacts.core.domain import Domain
from whichfacts.core.errors import whole_number
from whichfacts.core.experiment import Experiment, Family, Pair
from whichfacts.experiments.harness import (
    DEFAULT_DATA,
    Options,
    condition_task,
    explains_bad_input,
    step,
)
from whichfacts.experiments.knockout import by_role


def _conditions(domain: Domain) -> list[Condition]:
    withheld = Condition.of("heldout", domain.outcome_role or "outcome")
    return [withheld, withheld + Condition.of("keep", "semantic", 8)]


def _pairs(ran: Sequence[Condition]) -> list[Pair]:
    return [(condition, FULL) for condition in ran if condition.steps[0].kind == "heldout"]


EXPERIMENT = Experiment(
    "heldout",
    "What is left without the outcome facts?",
    _conditions,
    (Family("heldout", _pairs, ("rfs", "rfs_ref", "mech_int")),),
)


@step("heldout")
def withheld(context: Context, corpus: Corpus, role: str) -> Context:
    """All but the facts of one role and the keywords that hang from them."""
    gone = {fact.kind for fact in context.facts if fact.role == role and fact.kind}
    rest = by_role(context, corpus, role).facts
    return context.showing(fact for fact in rest if fact.kind or fact.subject not in gone)


@task
@explains_bad_input
def heldout(
    *,
    role: str = "outcome",
    k: int | None = None,
    data: str = DEFAULT_DATA,
    **options: Unpack[Options],
) -> Task:
    """Withhold a role, and the keywords that hang from it (Table 2)."""
    chosen = Condition.of("heldout", role)
    if k is not None:
        chosen += Condition.of("keep", "semantic", whole_number("k", k))
    return condition_task(EXPERIMENT.name, chosen, data, options)
