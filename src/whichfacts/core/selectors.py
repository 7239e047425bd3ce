"""Selectors rank a problem's facts; a budget says how far down the ranking to go."""

import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import networkx as nx

from whichfacts.core.domain import Domain, Role
from whichfacts.core.facts import Fact, Problem
from whichfacts.core.graph import as_graph, edge_betweenness
from whichfacts.core.hashing import rng_for
from whichfacts.core.prompts import context_tokens
from whichfacts.core.text import terms, words
from whichfacts.errors import InputError, unknown, whole_number


@dataclass(frozen=True)
class Budget:
    """A number of facts (written `4`) or of context tokens (written `64t`)."""

    size: int
    in_tokens: bool = False

    @classmethod
    def of(cls, k: object = None, tokens: object = None) -> Self:
        """The budget that a user gave as either `k` or `tokens`."""
        if (k is None) == (tokens is None):
            raise InputError("Give the budget either as k (facts) or as tokens.")
        if tokens is None:
            return cls(whole_number("k", k))
        return cls(whole_number("tokens", tokens), in_tokens=True)

    @classmethod
    def parse(cls, text: str) -> Self:
        """The budget that `str` wrote."""
        return cls.of(tokens=text[:-1]) if text.endswith("t") else cls.of(k=text)

    def __str__(self) -> str:
        return f"{self.size}t" if self.in_tokens else str(self.size)


@dataclass(frozen=True)
class Candidates:
    """What a selector is given.

    Attributes:
        budget: The facts or tokens that may be kept. It is enforced after the ranking.
        costs: What each fact takes from the budget: 1, or its tokens.
        boosts: The weight that the domain gives each fact's role.
        rng: Seeded by the problem. A selector that uses no other stays reproducible.
    """

    question: str
    facts: Sequence[Fact]
    budget: int
    costs: Sequence[int]
    boosts: Sequence[float]
    rng: random.Random


Selector = Callable[[Candidates], Iterable[int]]
"""Gives indices into `facts`, best first."""


def by_score(scores: Sequence[float]) -> list[int]:
    """Indices from the highest score down. Ties, float noise included, keep the graph's order."""
    return sorted(range(len(scores)), key=lambda index: -round(scores[index], 9))


def semantic(candidates: Candidates) -> list[int]:
    """The paper's ranker (B.2): the share of the object's words in the question, boosted."""
    asked = set(words(candidates.question))
    objects = [set(words(fact.content)) for fact in candidates.facts]
    shares = [len(own & asked) / len(own) if own else 0.0 for own in objects]
    return by_score([s * boost for s, boost in zip(shares, candidates.boosts, strict=True)])


def at_random(candidates: Candidates) -> list[int]:
    """One random order per problem, so that a larger budget extends a smaller one."""
    return candidates.rng.sample(range(len(candidates.facts)), len(candidates.facts))


def degree(candidates: Candidates) -> list[int]:
    """The summed degree of a fact's two ends."""
    graph = as_graph(candidates.facts)
    return by_score([graph.degree(f.subject) + graph.degree(f.node) for f in candidates.facts])


def betweenness(candidates: Candidates) -> list[int]:
    """A fact's edge betweenness."""
    return by_score(edge_betweenness(candidates.facts))


def pagerank(candidates: Candidates) -> list[int]:
    """The summed PageRank of a fact's two ends."""
    rank = nx.pagerank(nx.DiGraph(as_graph(candidates.facts)), max_iter=1000)
    return by_score([rank[fact.subject] + rank[fact.node] for fact in candidates.facts])


def novelty(candidates: Candidates) -> Iterator[int]:
    """Greedily, the fact that fits and adds most terms not in the question or the chosen.

    The gain is not divided by the cost: that fills a token budget with keywords and leaves no room
    for the one long clause that an answer is built on.
    """
    seen = set(terms(candidates.question))
    left = {index: terms(fact.content) for index, fact in enumerate(candidates.facts)}
    room = candidates.budget
    while fitting := [index for index in left if candidates.costs[index] <= room]:
        best = max(fitting, key=lambda index: len(left[index] - seen))
        seen |= left.pop(best)
        room -= candidates.costs[best]
        yield best


SELECTORS: dict[str, Selector] = {
    "semantic": semantic,
    "random": at_random,
    "degree": degree,
    "betweenness": betweenness,
    "pagerank": pagerank,
    "novelty": novelty,
}


def known_selector(name: str) -> str:
    """`name`, if a selector is registered under it."""
    if name not in SELECTORS:
        raise unknown("selector", name, SELECTORS)
    return name


def select(
    problem: Problem, selector: str, budget: Budget, domain: Domain, style: str = "plain"
) -> list[int]:
    """The indices of the facts that `selector` keeps within `budget`, in the graph's order.

    A fact too long for what is left of a token budget is passed over for the next that fits.
    """
    facts = problem.facts
    costs = [context_tokens([fact], style) if budget.in_tokens else 1 for fact in facts]
    boosts = [domain.roles.get(fact.role, Role()).boost for fact in facts]
    rng = rng_for(problem.id, "select")
    candidates = Candidates(problem.question, facts, budget.size, costs, boosts, rng)
    kept: set[int] = set()
    left = budget.size
    for index in SELECTORS[known_selector(selector)](candidates) if facts else ():
        if index not in range(len(facts)):
            raise InputError(
                f"Selector {selector!r} gave {index!r}. It must give indices into the facts, "
                f"here 0 to {len(facts) - 1}."
            )
        if index not in kept and costs[index] <= left:
            kept.add(int(index))
            left -= costs[index]
        if not left:
            break
    return sorted(kept)
