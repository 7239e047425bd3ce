"""Taking facts away: one by its position, all of a role, or those that give the answer."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Literal, get_args

from whichfacts.core import graph
from whichfacts.core.conditions import (
    ANY,
    FULL,
    Condition,
    ConditionPair,
    Experiment,
    Family,
    against_full,
)
from whichfacts.core.domain import Corpus, Domain
from whichfacts.core.errors import NotApplicable
from whichfacts.core.hashing import rng_for
from whichfacts.core.items import need_triples
from whichfacts.core.prompts import Context
from whichfacts.experiments.steps import step
from whichfacts.metrics import EDITS
from whichfacts.selectors.baselines import by_score

Position = Literal["bridge", "peripheral", "random"]

_BRIDGES, *_OTHERS = (Condition.of("knockout", position, ANY) for position in get_args(Position))


def _knockout_conditions(domain: Domain) -> Iterator[Condition]:
    yield from (Condition.of("knockout", *at) for at in product(get_args(Position), (1, 2, 3)))
    yield from (Condition.of("knockout_role", role) for role in domain.roles)


KNOCKOUT = Experiment(
    "knockout",
    "Which facts are missed when they are removed?",
    _knockout_conditions,
    (
        Family("roles", against_full(Condition.of("knockout_role", ANY)), EDITS),
        Family("positions", lambda ran: product([_BRIDGES], _OTHERS), ("d_sem", "trr", "ktc_ref")),
    ),
    metric="d_sem",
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
    indices = [i for i, fact in enumerate(context.facts) if fact.role == role]
    if not indices:
        roles = ", ".join(corpus.domain.roles) or "none"
        raise NotApplicable(f"the graph has no fact of role {role!r} (the domain's roles: {roles})")
    return context.without(indices)


def _heldout_conditions(domain: Domain) -> list[Condition]:
    withheld = Condition.of("heldout", domain.outcome_role or "outcome")
    return [withheld, withheld + Condition.of("keep", "semantic", 8)]


def _pairs(ran: Sequence[Condition]) -> list[ConditionPair]:
    return [(condition, FULL) for condition in ran if condition.steps[0].kind == "heldout"]


HELDOUT = Experiment(
    "heldout",
    "What is left without the outcome facts?",
    _heldout_conditions,
    (Family("heldout", _pairs, ("rfs", "rfs_ref", "mech_int")),),
    metric="mech_int",
)


@step("heldout")
def withheld(context: Context, corpus: Corpus, role: str) -> Context:
    """All but the facts of one role and the keywords that hang from them."""
    gone = {fact.kind for fact in context.facts if fact.role == role and fact.kind}
    rest = by_role(context, corpus, role).facts
    return context.showing(fact for fact in rest if fact.kind or fact.subject not in gone)
