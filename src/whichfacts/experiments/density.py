"""Density: how many of the facts are shown, and at what length."""

from dataclasses import replace
from math import ceil
from typing import Literal, Unpack

from inspect_ai import Task, task

from whichfacts.core.conditions import Budget, Condition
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
from whichfacts.experiments.topk import keep

DENSITIES = SPARSE, MEDIUM, DENSE = tuple(map(Condition.of, ("sparse", "medium", "dense")))

EXPERIMENT = Experiment("density", "How much of the graph is needed?", lambda domain: DENSITIES)


@step("sparse")
def sparse(context: Context, corpus: Corpus) -> Context:
    """The most relevant quarter."""
    return keep(context, corpus, "semantic", Budget(ceil(len(context.facts) / 4)))


@step("medium")
def medium(context: Context, corpus: Corpus) -> Context:
    """The most relevant half."""
    return keep(context, corpus, "semantic", Budget(ceil(len(context.facts) / 2)))


@step("dense", of_triples=True)
def dense(context: Context, corpus: Corpus) -> Context:
    """Every fact as an expanded sentence."""
    return replace(context, style="expanded")


@task
@explains_bad_input
def density(
    *,
    condition: Literal["sparse", "medium", "dense"] = "sparse",
    data: str = DEFAULT_DATA,
    **options: Unpack[Options],
) -> Task:
    """How much of the graph is given (Table 8)."""
    chosen = Condition.of(one_of("condition", condition, DENSITIES))
    return condition_task(EXPERIMENT.name, chosen, data, options)
