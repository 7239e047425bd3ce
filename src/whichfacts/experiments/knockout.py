"""Knockouts: one fact removed by its position, or every fact of a role."""

from collections.abc import Iterator
from itertools import product
from typing import Literal, Unpack, get_args

from inspect_ai import Task, task

from whichfacts.core import graph
from whichfacts.core.conditions import ANY, Condition
from whichfacts.core.context import Context
from whichfacts.core.corpus import Corpus
from whichfacts.core.domain import Domain
from whichfacts.core.errors import NotApplicable, whole_number
from whichfacts.core.experiment import Experiment, Family, against_full
from whichfacts.core.hashing import rng_for
from whichfacts.core.passages import need_triples
from whichfacts.experiments.harness import (
    DEFAULT_DATA,
    Options,
    condition_task,
    explains_bad_input,
    step,
)
from whichfacts.metrics import EDITS
from whichfacts.selectors.candidates import by_score

Position = Literal["bridge", "peripheral", "random"]

_BRIDGES, *_OTHERS = (Condition.of("knockout", position, ANY) for position in get_args(Position))


def _conditions(domain: Domain) -> Iterator[Condition]:
    yield from (Condition.of("knockout", *at) for at in product(get_args(Position), (1, 2, 3)))
    yield from (Condition.of("knockout_role", role) for role in domain.roles)


EXPERIMENT = Experiment(
    "knockout",
    "Which facts are missed when they are removed?",
    _conditions,
    (
        Family("roles", against_full(Condition.of("knockout_role", ANY)), EDITS),
        Family("positions", lambda ran: product([_BRIDGES], _OTHERS), ("d_sem", "trr", "ktc_ref")),
    ),
)


@step("knockout")
def by_position(context: Context, corpus: Corpus, position: Position, pick: int) -> Context:
    """All but one fact: the `pick`-th by highest or lowest edge betweenness, or by chance."""
    size = len(context.facts)
    if pick > size:
        raise NotApplicable(f"the graph has fewer than {pick} facts")
    # Shuffling first breaks the many ties between leaves by chance rather than by position.
    order = rng_for(context.problem.id, "knockout", position).sample(range(size), size)
    if position != "random":
        need_triples(context.facts, f"knockout:{position}")
        scores = graph.edge_betweenness(context.facts)
        sign = 1 if position == "bridge" else -1
        order = [order[i] for i in by_score([sign * scores[index] for index in order])]
    return context.without([order[pick - 1]])


@step("knockout_role")
def by_role(context: Context, corpus: Corpus, role: str) -> Context:
    """All but the facts of one role."""
    if not (indices := [i for i, fact in enumerate(context.facts) if fact.role == role]):
        roles = ", ".join(corpus.domain.roles) or "none"
        raise NotApplicable(f"the graph has no fact of role {role!r} (the domain's roles: {roles})")
    return context.without(indices)


@task
@explains_bad_input
def knockout(
    *,
    condition: Position = "bridge",
    pick: int = 1,
    role: str | None = None,
    data: str = DEFAULT_DATA,
    **options: Unpack[Options],
) -> Task:
    """Remove one fact by its position in the graph, or every fact of a role (Appendix F)."""
    single = Condition.of("knockout", condition, whole_number("pick", pick))
    chosen = Condition.of("knockout_role", role) if role else single
    return condition_task(EXPERIMENT.name, chosen, data, options)
