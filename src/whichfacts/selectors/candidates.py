"""What a selector is: a function from the candidates to their indices, best first."""

import random
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from whichfacts.core.facts import Fact


@dataclass(frozen=True)
class Candidates:
    """What a selector is given.

    Attributes:
        budget: The facts or tokens that may be kept. It is enforced after the ranking.
        costs: What each fact takes from the budget: 1, or its tokens.
        boosts: The weight that the domain gives each fact's role.
        rng: Seeded by the question. A selector that uses no other stays reproducible.
        entities: The nodes that the question is about, where they were stated.
    """

    question: str
    facts: Sequence[Fact]
    budget: int
    costs: Sequence[int]
    boosts: Sequence[float]
    rng: random.Random
    entities: Sequence[str] = ()


Selector = Callable[[Candidates], Iterable[int]]


def by_score(scores: Sequence[float]) -> list[int]:
    """Indices from the highest score down. Ties, float noise included, keep the graph's order."""
    return sorted(range(len(scores)), key=lambda index: -round(scores[index], 9))
