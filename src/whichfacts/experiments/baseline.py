"""The two conditions that every other is measured against."""

from typing import Literal, Unpack

from inspect_ai import Task, task

from whichfacts.core.conditions import FULL, NONE, Condition
from whichfacts.core.context import Context
from whichfacts.core.corpus import Corpus
from whichfacts.core.errors import one_of
from whichfacts.core.experiment import Experiment
from whichfacts.experiments.harness import (
    DEFAULT_DATA,
    Options,
    condition_task,
    explains_bad_input,
    step,
)

EXPERIMENT = Experiment("baseline", "Does the model use the graph?", lambda domain: [NONE, FULL])


@step("none")
def none(context: Context, corpus: Corpus) -> Context:
    """No graph."""
    return context.showing(())


@step("full")
def full(context: Context, corpus: Corpus) -> Context:
    """The whole graph."""
    return context


@task
@explains_bad_input
def baseline(
    *,
    condition: Literal["none", "full"] = "full",
    data: str = DEFAULT_DATA,
    **options: Unpack[Options],
) -> Task:
    """The two base conditions: no graph, and the full graph."""
    chosen = Condition.of(one_of("condition", condition, [NONE, FULL]))
    return condition_task(EXPERIMENT.name, chosen, data, options)
