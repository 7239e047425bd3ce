"""Every selector by name, and what one keeps within a budget."""

import hashlib
import logging
from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from pathlib import Path

from whichfacts.core.conditions import Budget
from whichfacts.core.domain import Domain, Role
from whichfacts.core.errors import InputError
from whichfacts.core.facts import Fact, Problem
from whichfacts.core.files import user_path
from whichfacts.core.hashing import digest, rng_for
from whichfacts.core.plugins import Registry
from whichfacts.core.prompts import context_tokens
from whichfacts.selectors import baselines, paths
from whichfacts.selectors.baselines import Candidates, Selector
from whichfacts.selectors.learned import Learned, read_learned
from whichfacts.selectors.sentences import SentenceRanker

SELECTORS = Registry[Selector](
    "selector",
    {
        "paths": paths.paths,
        "sentences": SentenceRanker(),
        "order": baselines.order,
        "bm25": baselines.bm25,
        "dense": baselines.dense,
        "rerank": baselines.rerank,
        "semantic": baselines.semantic,
        "random": baselines.at_random,
        "degree": baselines.degree,
        "betweenness": baselines.betweenness,
        "pagerank": baselines.pagerank,
        "novelty": baselines.novelty,
    },
)
WITH_MODEL = ("paths", "dense", "rerank")

_ADVICE = "The selector `sentences` keeps parts of a text."

logger = logging.getLogger(__name__)


def pruned(
    problem: Problem, selector: str | Selector | None, budget: Budget, domain: Domain, style: str
) -> list[Fact]:
    """`kept`, with a warning where whole facts cannot be pruned to `budget`.

    Without a selector it is `paths`, or `sentences` if a passage is longer than the whole budget.
    """
    passages = [fact for fact in problem.facts if fact.is_passage]
    if selector is None:
        sizes = (context_tokens([fact], style) for fact in passages)
        too_long = budget.in_tokens and any(size > budget.size for size in sizes)
        selector = "sentences" if too_long else "paths"
    facts = kept(problem, selector, budget, domain, style)
    if problem.facts and not facts:
        logger.warning("Nothing is kept, as no fact fits in %s tokens. %s", budget.size, _ADVICE)
    elif len(problem.facts) == 1 and facts == passages and not budget.in_tokens:
        logger.warning("The context is one text, so k keeps all of it. %s", _ADVICE)
    return facts


def kept(
    problem: Problem, selector: str | Selector, budget: Budget, domain: Domain, style: str = "plain"
) -> list[Fact]:
    """What `selector` keeps within `budget`, in the graph's order. A passage may be shortened."""
    rank = selector_named(selector) if isinstance(selector, str) else selector
    if isinstance(rank, Learned) and rank.sentences and budget.in_tokens:
        rank = SentenceRanker(rank.sentences)
    if isinstance(rank, SentenceRanker):
        return rank.keep(problem.question, problem.facts, budget, style)
    return [problem.facts[index] for index in select(problem, selector, budget, domain, style)]


def select(
    problem: Problem,
    selector: str | Selector,
    budget: Budget,
    domain: Domain,
    style: str = "plain",
    seed: str | None = None,
) -> list[int]:
    """The indices of the whole facts that `selector` keeps within `budget`, in the graph's order.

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


def register_selector(name: str) -> Callable[[Selector], Selector]:
    """A decorator for a function from `Candidates` to indices into its facts, best first."""
    return SELECTORS.plug(name)


def selector_named(name: str) -> Selector:
    """The selector that `name` stands for: a registered name, `NAME=MODEL`, or a `.json` file."""
    if is_learned(name):
        return read_learned(name)
    selector: Callable[..., Iterable[int]] = SELECTORS[name.partition("=")[0]]
    model = model_in(name)
    return partial(selector, model=model) if model else selector


def checked_selector(name: object) -> str:
    """`name` as text, if it stands for a selector."""
    selector_named(str(name))
    return str(name)


def is_learned(name: str) -> bool:
    """Whether `name` is that of a learned selector's file."""
    return name.lower().endswith(".json")


def seen_by(selector: str, problems: Sequence[Problem]) -> list[Problem]:
    """The problems that a selector learned from. What it keeps of them proves nothing."""
    if not is_learned(selector):
        return []
    return read_learned(selector).seen_among(problems)


def model_in(name: str) -> str | None:
    """The model that `name` asks for, if any. A folder's path is made absolute."""
    kind, has_model, model = name.partition("=")
    if not has_model:
        return None
    if kind not in WITH_MODEL or not model:
        raise InputError(
            f"{name!r} is not a selector. Those that take a model, as in dense=mpnet, are "
            f"{', '.join(WITH_MODEL)}."
        )
    folder = user_path(model)
    return str(folder) if folder.is_dir() else model


def fingerprints(names: Iterable[str]) -> dict[str, str]:
    """A digest of the content of each selector that lives on disk, where a name says too little."""
    found = {}
    for name in names:
        if is_learned(name):
            found[name] = read_learned(name).fingerprint
            continue
        model = model_in(name)
        if model and Path(model).is_absolute():
            found[name] = _of_folder(Path(model))
    return found


@cache  # as its model is loaded once
def _of_folder(folder: Path) -> str:
    sums = []
    for path in sorted(filter(Path.is_file, folder.rglob("[!.]*"))):
        with path.open("rb") as file:
            sums.append(hashlib.file_digest(file, "sha256").hexdigest())
    return digest(sums)
