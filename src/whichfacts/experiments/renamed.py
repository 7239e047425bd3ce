"""Reading against remembering: every entity under an invented name."""

from dataclasses import replace
from typing import Unpack

import regex
from inspect_ai import Task, task

from whichfacts.core.conditions import FULL, NONE, Condition
from whichfacts.core.context import Context
from whichfacts.core.corpus import Corpus
from whichfacts.core.domain import ROOT
from whichfacts.core.errors import NotApplicable
from whichfacts.core.experiment import Experiment, Family
from whichfacts.core.facts import Fact, Problem
from whichfacts.core.traces import PART
from whichfacts.experiments.aliases import renaming
from whichfacts.experiments.harness import (
    DEFAULT_DATA,
    Options,
    condition_task,
    explains_bad_input,
    step,
)
from whichfacts.metrics import GOLD

_DETAIL = regex.compile(r"(?<=\().+(?=\)$)")  # as in the relation "roles (The Matrix)"

RENAMED = Condition.of("renamed")
_PAIRS = (RENAMED, FULL), (RENAMED, RENAMED + NONE), (NONE, RENAMED + NONE)

EXPERIMENT = Experiment(
    "renamed",
    "Does the model read the graph, or remember it?",
    lambda domain: [RENAMED, RENAMED + NONE],
    (Family("renamed", lambda ran: _PAIRS, ("trr_ref", "ktc_ref", *GOLD)),),
)


@step("renamed")
def with_invented_names(context: Context, corpus: Corpus) -> Context:
    """Every entity under an invented name, in the facts, the question and the gold answers.

    A model that still answers well has read the graph, since it cannot remember these names.
    """
    problem = context.problem
    if ROOT in problem.anchors:
        raise NotApplicable("the facts are the fields of a table row, not named entities")
    facts = (*problem.facts, *context.facts)
    ends = {end for fact in facts for end in (fact.subject, fact.object)}
    aliases, rename = renaming(ends, problem, [fact.description for fact in facts])
    if not aliases:
        raise NotApplicable("the context has no named entities")

    def under_aliases(fact: Fact) -> Fact:
        if fact.edit == "masked":
            return fact
        form = (p if i % 2 else rename(p) for i, p in enumerate(PART.split(fact.form)))
        return replace(
            fact,
            subject=rename(fact.subject),
            relation=_DETAIL.sub(lambda match: aliases.get(match[0], match[0]), fact.relation),
            object=rename(fact.object),
            description=rename(fact.description),
            form="".join(form),
        )

    asked = Problem(
        problem.id,
        rename(problem.question),
        tuple(map(under_aliases, problem.facts)),
        tuple(map(rename, problem.answers)),
        tuple(map(rename, problem.anchors)),
        trace=problem.trace and problem.trace.reworded(rename),
    )
    return replace(
        context.showing(map(under_aliases, context.facts)), problem=asked, aliases=aliases
    )


@task
@explains_bad_input
def renamed(*, base: str = "full", data: str = DEFAULT_DATA, **options: Unpack[Options]) -> Task:
    """Give every entity an invented name, to tell reading the graph from remembering it."""
    chosen = RENAMED if base == "full" else RENAMED + Condition.parse(base)
    return condition_task(EXPERIMENT.name, chosen, data, options)
