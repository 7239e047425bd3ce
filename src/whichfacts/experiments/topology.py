"""Topology: the facts near the problem, or those on its path to the outcome."""

from typing import Literal, Unpack

from inspect_ai import Task, task

from whichfacts.core import graph
from whichfacts.core.conditions import Condition
from whichfacts.core.context import Context
from whichfacts.core.corpus import Corpus
from whichfacts.core.errors import NotApplicable, one_of
from whichfacts.core.experiment import Experiment
from whichfacts.experiments.harness import (
    DEFAULT_DATA,
    Options,
    condition_task,
    explains_bad_input,
    step,
)

TOPOLOGIES = TWO_HOP, FULL_PATH = Condition.of("2hop"), Condition.of("full_path")

EXPERIMENT = Experiment("topology", "Which region of the graph helps?", lambda domain: TOPOLOGIES)


@step("2hop", of_triples=True)
def two_hop(context: Context, corpus: Corpus) -> Context:
    """The facts within two hops of the problem node, or of the question's entities."""
    if not (starts := graph.anchors(context.problem)):
        raise NotApplicable("the question names no node of its graph to count hops from")
    return context.showing(graph.within_hops(context.facts, starts, 2))


@step("full_path", of_triples=True)
def full_path(context: Context, corpus: Corpus) -> Context:
    """The path from the problem to its outcome, or between the question's entities."""
    role = corpus.domain.outcome_role
    outcomes = [fact.node for fact in context.facts if role and fact.role == role]
    if not (path := graph.on_paths(context.facts, [*graph.anchors(context.problem), *outcomes])):
        raise NotApplicable("no path leads to an outcome or joins two entities of the question")
    return context.showing(path)


@task
@explains_bad_input
def topology(
    *,
    condition: Literal["2hop", "full_path"] = "2hop",
    data: str = DEFAULT_DATA,
    **options: Unpack[Options],
) -> Task:
    """Which region of the graph is given."""
    chosen = Condition.of(one_of("condition", condition, TOPOLOGIES))
    return condition_task(EXPERIMENT.name, chosen, data, options)
