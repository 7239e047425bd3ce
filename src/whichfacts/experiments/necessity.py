"""Necessity: entities without their relations, and relations without their entities."""

from dataclasses import replace
from typing import Literal, Unpack

from inspect_ai import Task, task

from whichfacts.core.conditions import FULL, NONE, Condition
from whichfacts.core.context import Context
from whichfacts.core.corpus import Corpus
from whichfacts.core.domain import ROOT
from whichfacts.core.errors import NotApplicable, one_of
from whichfacts.core.experiment import Experiment, Family, against_full
from whichfacts.core.facts import Fact
from whichfacts.experiments.harness import (
    DEFAULT_DATA,
    Options,
    condition_task,
    explains_bad_input,
    step,
)
from whichfacts.metrics import USAGE

VARIANTS = tuple(map(Condition.of, ("entity_only", "relation_skeleton", "targeted")))

EXPERIMENT = Experiment(
    "necessity",
    "Which half of a fact does the work?",
    lambda domain: VARIANTS,
    (Family("necessity", against_full(*VARIANTS), USAGE),),
)


@step("entity_only", of_triples=True)
def entity_only(context: Context, corpus: Corpus) -> Context:
    """The objects without subjects, labels or roles."""
    objects = (Fact("", "", fact.object, slot=fact.slot) for fact in context.facts)
    return replace(context.showing(objects), style="entity")


@step("relation_skeleton", of_triples=True)
def relation_skeleton(context: Context, corpus: Corpus) -> Context:
    """The labels, with a typed placeholder for every entity."""
    if not any(fact.relation for fact in context.facts):
        raise NotApplicable("the edges have descriptions but no relation labels")
    masks = {name: name for name in (ROOT, *(fact.kind for fact in context.problem.facts)) if name}
    reserved = len(masks)

    def mask(name: str) -> str:
        return masks.setdefault(name, f"[entity {len(masks) - reserved + 1}]")

    def masked(fact: Fact) -> Fact:
        subject = mask(fact.subject)
        from_field = fact.role and ROOT in context.problem.anchors
        object_ = f"[{fact.role}]" if from_field else mask(fact.object)
        return replace(fact, subject=subject, object=object_, description="", edit="masked")

    return context.showing(map(masked, context.facts))


@task
@explains_bad_input
def necessity(
    *,
    condition: Literal[
        "entity_only", "relation_skeleton", "targeted", "none", "full"
    ] = "entity_only",
    data: str = DEFAULT_DATA,
    **options: Unpack[Options],
) -> Task:
    """Which kind of information is needed: entities, relations or both (B.4)."""
    chosen = Condition.of(one_of("condition", condition, [*VARIANTS, NONE, FULL]))
    return condition_task(EXPERIMENT.name, chosen, data, options)
