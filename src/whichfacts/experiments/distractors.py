"""Irrelevant facts among the real ones, as a retriever returns them."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Unpack

from inspect_ai import Task, task

from whichfacts.core.conditions import ANY, Condition
from whichfacts.core.context import Context
from whichfacts.core.corpus import Corpus
from whichfacts.core.domain import ROOT
from whichfacts.core.errors import NotApplicable, whole_number
from whichfacts.core.experiment import Experiment, Family, against_full
from whichfacts.core.facts import Fact
from whichfacts.core.hashing import rng_for
from whichfacts.core.text import contains, words
from whichfacts.experiments.harness import (
    DEFAULT_DATA,
    Options,
    condition_task,
    explains_bad_input,
    step,
)
from whichfacts.metrics import EDITS

EXPERIMENT = Experiment(
    "distractors",
    "What do irrelevant facts cost?",
    lambda domain: [Condition.of("distractors", n) for n in (4, 16, 64)],
    (Family("distractors", against_full(Condition.of("distractors", ANY)), EDITS),),
)


@step("distractors")
def scattered(context: Context, corpus: Corpus, n: int) -> Context:
    """The facts, with `n` unrelated ones of other problems scattered among them.

    A larger `n` keeps the distractors of a smaller one, in their places.
    """
    added = list(islice(_unrelated(context, corpus), n))
    if len(added) < n:
        raise NotApplicable(f"the other problems have fewer than {n} facts unrelated to this one")
    rng = rng_for(context.problem.id, "distractors")
    first = max([len(context.problem.facts), *(fact.slot + 1 for fact in context.facts)])
    placed = [(float(index), fact) for index, fact in enumerate(context.facts)]
    for slot, fact in enumerate(added, first):
        place = rng.uniform(-1, len(context.facts))
        placed.append((place, replace(fact, edit="irrelevant", slot=slot)))
    return context.showing(fact for _, fact in sorted(placed, key=lambda entry: entry[0]))


def _unrelated(context: Context, corpus: Corpus) -> Iterator[Fact]:
    """Other problems' facts that touch no node of this graph and hold none of its answers."""
    problem = context.problem
    own = {words(end) for fact in problem.facts for end in (fact.subject, fact.object)}
    seen = set(context.facts)
    for donor in corpus.donors(problem.id):
        for fact in donor.facts:
            if ROOT in donor.anchors:
                # Said of "the problem", another row's field would be false, not irrelevant.
                owner = "" if fact.subject == ROOT else f"{fact.subject} of "
                fact = replace(fact, subject=f"{owner}another problem", kind="")
            touches = words(fact.subject) in own or words(fact.object) in own
            said = f"{fact.subject} {fact.object} {fact.description}"
            if not (touches or fact in seen or any(contains(said, a) for a in problem.answers)):
                seen.add(fact)
                yield fact


@task
@explains_bad_input
def distractors(*, n: int = 16, data: str = DEFAULT_DATA, **options: Unpack[Options]) -> Task:
    """Scatter irrelevant facts among the real ones."""
    chosen = Condition.of("distractors", whole_number("n", n))
    return condition_task(EXPERIMENT.name, chosen, data, options)
