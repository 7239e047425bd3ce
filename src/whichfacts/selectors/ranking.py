"""Every selector by name, and how far down its ranking a budget goes."""

from collections.abc import Callable

from whichfacts.core.conditions import Budget
from whichfacts.core.domain import Domain, Role
from whichfacts.core.errors import InputError
from whichfacts.core.facts import Problem
from whichfacts.core.hashing import rng_for
from whichfacts.core.plugins import Registry
from whichfacts.core.prompts import context_tokens
from whichfacts.selectors import novelty, semantic, structural
from whichfacts.selectors.candidates import Candidates, Selector

SELECTORS = Registry[Selector](
    "selector",
    {
        "semantic": semantic.semantic,
        "random": structural.at_random,
        "degree": structural.degree,
        "betweenness": structural.betweenness,
        "pagerank": structural.pagerank,
        "novelty": novelty.novelty,
    },
)


def register_selector(name: str) -> Callable[[Selector], Selector]:
    """A decorator for a function from `Candidates` to indices into its facts, best first."""
    return SELECTORS.plug(name)


def select(
    problem: Problem,
    selector: str,
    budget: Budget,
    domain: Domain,
    style: str = "plain",
    seed: str | None = None,
) -> list[int]:
    """The indices of the facts that `selector` keeps within `budget`, in the graph's order.

    A fact too long for what is left of a token budget is passed over for the next that fits.

    Args:
        seed: What the selector's chance depends on; by default the question.
    """
    rank, facts = SELECTORS[selector], problem.facts
    costs = [context_tokens([fact], style) if budget.in_tokens else 1 for fact in facts]
    boosts = [domain.roles.get(fact.role, Role()).boost for fact in facts]
    rng = rng_for(problem.question if seed is None else seed, "select")
    candidates = Candidates(problem.question, facts, budget.size, costs, boosts, rng)
    kept: set[int] = set()
    left = budget.size
    for index in rank(candidates) if facts else ():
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
