"""Ontology: the same objects under coarser or richer relation labels."""

from dataclasses import replace
from typing import Literal, Unpack

from inspect_ai import Task, task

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

ONTOLOGIES = T1, T3 = Condition.of("t1"), Condition.of("t3")

EXPERIMENT = Experiment("ontology", "Do finer labels help?", lambda domain: ONTOLOGIES)


@step("t1", of_triples=True)
def coarse(context: Context, corpus: Corpus) -> Context:
    """The T1 ontology: a few broad labels."""
    return _relabelled(context, corpus, "coarse")


@step("t3", of_triples=True)
def rich(context: Context, corpus: Corpus) -> Context:
    """The T3 ontology: labels that name a fact's part in the multi-hop chain."""
    return _relabelled(context, corpus, "rich")


def _relabelled(context: Context, corpus: Corpus, ontology: str) -> Context:
    labels = {relation.label: getattr(relation, ontology) for relation in corpus.domain.relations}
    if not any(labels.get(fact.relation) for fact in context.problem.facts):
        raise NotApplicable(f"the {corpus.domain.name} domain has no {ontology} relation labels")
    return context.showing(
        replace(fact, relation=labels.get(fact.relation) or fact.relation) for fact in context.facts
    )


@task
@explains_bad_input
def ontology(
    *, condition: Literal["t1", "t3"] = "t1", data: str = DEFAULT_DATA, **options: Unpack[Options]
) -> Task:
    """How finely the relations are labelled; the objects are those of the full graph."""
    chosen = Condition.of(one_of("condition", condition, ONTOLOGIES))
    return condition_task(EXPERIMENT.name, chosen, data, options)
