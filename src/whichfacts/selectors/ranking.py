"""Every selector by name, and how far down its ranking a budget goes."""

from collections.abc import Callable, Iterable
from functools import partial

from whichfacts.core.conditions import Budget
from whichfacts.core.domain import Domain, Role
from whichfacts.core.errors import InputError
from whichfacts.core.facts import Problem
from whichfacts.core.hashing import rng_for
from whichfacts.core.plugins import Registry
from whichfacts.core.prompts import context_tokens
from whichfacts.selectors import novelty, paths, retrieval, semantic, structural
from whichfacts.selectors.candidates import Candidates, Selector
from whichfacts.selectors.learned import read_learned
from whichfacts.selectors.names import is_learned, model_in

SELECTORS = Registry[Selector](
    "selector",
    {
        "paths": paths.paths,
        "order": retrieval.order,
        "bm25": retrieval.bm25,
        "dense": retrieval.dense,
        "rerank": retrieval.rerank,
        "semantic": semantic.semantic,
        "random": structural.at_random,
        "degree": structural.degree,
        "betweenness": structural.betweenness,
        "pagerank": structural.pagerank,
        "novelty": novelty.novelty,
    },
    yielding=("paths", "order", "bm25", "dense", "rerank"),
)


def register_selector(name: str) -> Callable[[Selector], Selector]:
    """A decorator for a function from `Candidates` to indices into its facts, best first."""
    return SELECTORS.plug(name)


def selector_named(name: str) -> Selector:
    """The selector that `name` stands for: a registered name, `NAME=MODEL`, or a `.json` file."""
    if is_learned(name):
        return read_learned(name)
    selector: Callable[..., Iterable[int]] = SELECTORS[name.partition("=")[0]]
    return partial(selector, model=model) if (model := model_in(name)) else selector


def checked_selector(name: object) -> str:
    """`name` as text, if it stands for a selector."""
    selector_named(str(name))
    return str(name)


def select(
    problem: Problem,
    selector: str | Selector,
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
    return sorted(ranked(problem, selector, budget, domain, style, seed))


def ranked(
    problem: Problem,
    selector: str | Selector,
    budget: Budget,
    domain: Domain,
    style: str = "plain",
    seed: str | None = None,
) -> list[int]:
    """What `select` keeps, best first."""
    rank = selector_named(selector) if isinstance(selector, str) else selector
    facts = problem.facts
    costs = [context_tokens([fact], style) if budget.in_tokens else 1 for fact in facts]
    boosts = [domain.roles.get(fact.role, Role()).boost for fact in facts]
    rng = rng_for(problem.question if seed is None else seed, "select")
    candidates = Candidates(
        problem.question, facts, budget.size, costs, boosts, rng, problem.anchors
    )
    kept: dict[int, None] = {}
    left = budget.size
    for index in rank(candidates) if facts else ():
        if index not in range(len(facts)):
            raise InputError(
                f"Selector {selector!r} gave {index!r}. It must give indices into the facts, "
                f"here 0 to {len(facts) - 1}."
            )
        if index not in kept and costs[index] <= left:
            kept[int(index)] = None
            left -= costs[index]
        if not left:
            break
    return list(kept)
