"""Steps that show some of the facts, unchanged and in the graph's order."""

from collections.abc import Collection
from dataclasses import replace
from math import ceil
from typing import Literal

from whichfacts.core import graph
from whichfacts.core.context import Context
from whichfacts.core.corpus import Corpus
from whichfacts.core.hashing import rng_for
from whichfacts.core.selectors import Budget, by_score, select
from whichfacts.errors import NotApplicable

TARGETED_FACTS = 8


def none(context: Context, corpus: Corpus) -> Context:
    """No graph."""
    return context.showing(())


def full(context: Context, corpus: Corpus) -> Context:
    """The whole graph."""
    return context


def keep(context: Context, corpus: Corpus, selector: str, budget: Budget) -> Context:
    """Sufficiency: only the selected facts."""
    return context.showing(context.facts[i] for i in selected(context, corpus, selector, budget))


def remove(context: Context, corpus: Corpus, selector: str, budget: Budget) -> Context:
    """Comprehensiveness: all but the selected facts."""
    return _without(context, selected(context, corpus, selector, budget))


def sparse(context: Context, corpus: Corpus) -> Context:
    """The most relevant quarter."""
    return keep(context, corpus, "semantic", Budget(ceil(len(context.facts) / 4)))


def medium(context: Context, corpus: Corpus) -> Context:
    """The most relevant half."""
    return keep(context, corpus, "semantic", Budget(ceil(len(context.facts) / 2)))


def targeted(context: Context, corpus: Corpus) -> Context:
    """The eight most relevant facts, as explicit sentences."""
    return replace(keep(context, corpus, "semantic", Budget(TARGETED_FACTS)), style="explicit")


def two_hop(context: Context, corpus: Corpus) -> Context:
    """The facts within two hops of the problem node, or of the question's entities."""
    if not (starts := graph.anchors(context.problem)):
        raise NotApplicable("the question names no node of its graph to count hops from")
    return context.showing(graph.within_hops(context.facts, starts, 2))


def full_path(context: Context, corpus: Corpus) -> Context:
    """The path from the problem to its outcome, or between the question's entities."""
    role = corpus.domain.outcome_role
    outcomes = [fact.node for fact in context.facts if role and fact.role == role]
    if not (path := graph.on_paths(context.facts, [*graph.anchors(context.problem), *outcomes])):
        raise NotApplicable("no path leads to an outcome or joins two entities of the question")
    return context.showing(path)


def knockout(
    context: Context, corpus: Corpus, position: Literal["bridge", "peripheral", "random"], pick: int
) -> Context:
    """All but one fact: the `pick`-th by highest or lowest edge betweenness, or by chance."""
    size = len(context.facts)
    if pick > size:
        raise NotApplicable(f"the graph has fewer than {pick} facts")
    # Shuffling first breaks the many ties between leaves by chance rather than by position.
    order = rng_for(context.problem.id, "knockout", position).sample(range(size), size)
    if position != "random":
        scores = graph.edge_betweenness(context.facts)
        sign = 1 if position == "bridge" else -1
        order = [order[i] for i in by_score([sign * scores[index] for index in order])]
    return _without(context, [order[pick - 1]])


def knockout_role(context: Context, corpus: Corpus, role: str) -> Context:
    """All but the facts of one role."""
    if not (indices := [i for i, fact in enumerate(context.facts) if fact.role == role]):
        roles = ", ".join(corpus.domain.roles) or "none"
        raise NotApplicable(f"the graph has no fact of role {role!r} (the domain's roles: {roles})")
    return _without(context, indices)


def heldout(context: Context, corpus: Corpus, role: str) -> Context:
    """All but the facts of one role and the keywords that hang from them."""
    gone = {fact.kind for fact in context.facts if fact.role == role and fact.kind}
    rest = knockout_role(context, corpus, role).facts
    return context.showing(fact for fact in rest if fact.kind or fact.subject not in gone)


def selected(context: Context, corpus: Corpus, selector: str, budget: Budget) -> list[int]:
    """The indices of the shown facts that `selector` picks."""
    problem = replace(context.problem, facts=context.facts)
    return select(problem, selector, budget, corpus.domain, context.style)


def _without(context: Context, indices: Collection[int]) -> Context:
    return context.showing(fact for i, fact in enumerate(context.facts) if i not in indices)
