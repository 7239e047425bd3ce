"""The selector for questions: chains of facts from their entities, or hops between passages.

The passage of a second hop shares few words with the question. It shares a name with the passage
of the first, and has the words of the question that the first one lacks. No model runs.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from heapq import heappop, heappush, merge
from math import log
from statistics import median
from typing import Any

import numpy as np
import regex

from whichfacts.core.encoders import DEFAULT_ENCODER, Encoder
from whichfacts.core.facts import Fact
from whichfacts.core.text import STOP_WORDS, contains, stem, terms, words
from whichfacts.selectors.baselines import (
    Candidates,
    Selector,
    bm25_scores,
    by_score,
    combined,
    spelled_out,
    statement,
)
from whichfacts.selectors.features import ROUTE_WEIGHTS, RouteFeatures
from whichfacts.selectors.routes import Route, Scores

_BEST_ROUTES = 32
_SPREAD = 0.25  # a route of n facts gives each of them its probability over n to this power
_WORDS, _DESCRIBED_WORDS = 0.02, 0.15  # the most that shared words are worth, beside a sure route
_WORDS_POWER = 3


def paths(candidates: Candidates, model: str = DEFAULT_ENCODER) -> Iterator[int]:
    """Whole chains of facts from the question's entities, the likeliest to answer it first.

    Passages are followed from one to the next by the names in them.
    """
    return iter(by_kind(candidates, partial(_chains, model=model), by_hops))


def _chains(candidates: Candidates, model: str) -> Iterator[int]:
    """Where the question names no node, there is no chain, and the baselines decide together."""
    reading = RouteFeatures(
        candidates.question, candidates.facts, candidates.entities, Encoder(model)
    )
    if not reading.mentions:
        return iter(combined(candidates, model))
    weights = np.array(list(ROUTE_WEIGHTS.values()))
    return along_routes(candidates, reading, lambda routes: reading.signs(routes) @ weights)


def along_routes(
    candidates: Candidates, reading: RouteFeatures, score: Callable[[Sequence[Route]], Scores]
) -> Iterator[int]:
    """The chains of the best routes that fit whole, then what adjoins them, then the rest."""
    routes, scores = reading.network.search(score)
    best = np.argsort(-scores, kind="stable")[:_BEST_ROUTES].tolist()
    chances = np.exp(scores[best] - scores.max(initial=-np.inf))
    worth = _shared_words(candidates, reading)
    for number, chance in zip(best, (chances / chances.sum()).tolist(), strict=True):
        facts = routes[number].facts
        for index in facts:
            worth[index] += chance / len(facts) ** _SPREAD
    chains = [chain for number in best for _, chain in routes[number].chains]
    if reading.doubt:  # the question may be about something else, so any fact can stand alone
        chains += [(index,) for index in range(len(worth))]
    # Under a token budget, a fact twice as long as most must be worth twice as much.
    dearness = np.maximum(np.array(candidates.costs) / median(candidates.costs), 1)
    return _connected(candidates, reading, (worth / dearness).round(6).tolist(), chains)


def _connected(
    candidates: Candidates,
    reading: RouteFeatures,
    worth: list[float],
    chains: list[tuple[int, ...]],
) -> Iterator[int]:
    """Each time, the chain or adjoining fact that fits and whose least fact is worth most."""
    queue: list[tuple[float, int, tuple[int, ...]]] = []
    kept: set[int] = set()
    reached: set[str] = set()
    room = candidates.budget

    def offer(chain: tuple[int, ...]) -> None:
        # Of chains that are worth the same, the longer goes first: half of one answers nothing.
        heappush(queue, (-min([worth[index] for index in chain]), -len(chain), chain))

    def reach(node: str) -> None:
        if node not in reached:
            reached.add(node)
            for _, index, _ in reading.network.exits[node]:
                offer((index,))

    for chain in chains:
        offer(chain)
    for entity in reading.network.entities:
        reach(entity)
    while queue:
        new = [index for index in heappop(queue)[-1] if index not in kept]
        if (cost := sum(candidates.costs[index] for index in new)) <= room:
            room -= cost
            kept.update(new)
            for index in new:
                yield index
                reach(candidates.facts[index].subject)
                reach(candidates.facts[index].node)
    # What lies apart from the entities comes only if all that adjoins them is kept, or none fits.
    exits = (index for node in reached for _, index, _ in reading.network.exits[node])
    if not kept or kept.issuperset(exits):
        yield from by_score(worth)


def _shared_words(candidates: Candidates, reading: RouteFeatures) -> list[float]:
    """What each fact is worth for the rare words that it shares with the question.

    Between relations this only breaks ties, unless the entities are in doubt. A description can
    hold the answer by itself.
    """
    facts, echoes = candidates.facts, reading.echoes
    shared = [
        echoes[f.subject]
        | echoes[spelled_out(f.relation)]
        | echoes[f.object]
        | echoes[f.description]
        for f in facts
    ]
    holders = Counter(place for own in shared for place in own)
    rarity = {place: log(1 + len(facts) / count) for place, count in holders.items()}
    sums = [sum(rarity[place] for place in own) for own in shared]
    most = max(sums) or 1
    return [
        (total / most) ** _WORDS_POWER
        * (reading.doubt + (_DESCRIBED_WORDS if fact.description else _WORDS))
        for fact, total in zip(facts, sums, strict=True)
    ]


PASSAGE_WEIGHTS: Mapping[str, float] = {
    # A passage and the question.
    "bm25": 0.1,
    "title_asked": 3.6,  # the question names its title
    # A passage and the leads, which are those that match the question best.
    "leads": 3.6,  # its own share as one
    "title_led_to": 2.4,  # a lead names its title
    "shared_name": 3.6,  # it shares a rare name with a lead
    "linked_rest": 1.8,  # it does either, and has words of the question that the lead lacks
}
"""What each sign adds to a passage's log-odds, as `benchmarks/passages.py` fitted it."""

_LEADS = 4
_FEW_NAMES = 12
_NAME = regex.compile(r"\p{Lu}[\p{L}\p{N}+#]+(?:[ -]\p{Lu}[\p{L}\p{N}+#]+)*")
_QUALIFIER = regex.compile(r"\s*(?:\(.*\)|,.*)$")  # as in "Mercury (planet)" and "Paris, Texas"

Name = tuple[str, ...]


def by_hops(candidates: Candidates, weights: Mapping[str, float] = PASSAGE_WEIGHTS) -> list[int]:
    """Passages by the weighted sum of their signs."""
    return by_score(
        (passage_features(candidates) @ [weights[name] for name in PASSAGE_WEIGHTS]).tolist()
    )


def passage_features(candidates: Candidates) -> Scores:
    """A row per passage, and a column for each of `PASSAGE_WEIGHTS`."""
    facts, size = candidates.facts, len(candidates.facts)
    asked = sorted(terms(candidates.question))
    held = [terms(statement(fact)) for fact in facts]
    has = np.array([[term in own for term in asked] for own in held], dtype=float).reshape(size, -1)
    rarity = np.log((size + 1) / (has.sum(axis=0) + 0.5))
    titles = [_QUALIFIER.sub("", fact.subject) for fact in facts]
    bm25, found = (
        _standard(bm25_scores(candidates)),
        {name: np.zeros(size) for name in PASSAGE_WEIGHTS},
    )
    named = np.array([contains(candidates.question, title) for title in titles])
    own_words = _standard(has @ (1 / has.sum(axis=0).clip(min=1)))  # that few others have
    match = _standard(bm25 + named + own_words)
    found["bm25"] += bm25
    found["title_asked"] += named
    leads = by_score(match.tolist())[:_LEADS]
    names = [{name for name in _names(fact) if not set(name) <= set(asked)} for fact in facts]
    holders = Counter(name for own in names for name in own)
    for lead, share in zip(leads, np.exp(match[leads]) / np.exp(match[leads]).sum(), strict=True):
        onward = np.array([share * (not title or title != titles[lead]) for title in titles])
        onward[lead] = 0
        led_to = np.array([contains(facts[lead].description, title) for title in titles]) & ~named
        shared = np.array([_closeness(own, names[lead], holders) for own in names])
        rest = has @ (rarity * (1 - has[lead]))
        found["leads"][lead] = share
        found["title_led_to"] += onward * led_to
        found["shared_name"] += onward * shared
        found["linked_rest"] += onward * np.maximum(led_to, shared) * rest / (rest.max() or 1)
    return np.array(list(found.values())).T


def _closeness(one: set[Name], other: set[Name], holders: Counter[Name]) -> float:
    """From 0 to 1, by the rarest name that both have. Two long texts share one by chance."""
    if not (shared := one & other):
        return 0.0
    rarest = min(holders[name] for name in shared)
    return min(1, _FEW_NAMES**2 / (len(one) * len(other))) / max(rarest - 1, 1)


def _standard(scores: Sequence[float] | Scores) -> Scores:
    own = np.array(scores, dtype=np.float64)
    return np.asarray((own - own.mean()) / (own.std() or 1))


@lru_cache(maxsize=4096)
def _names(fact: Fact) -> frozenset[Name]:
    """The runs of capitalised words, as stems."""
    runs = _NAME.findall(f"{fact.subject}. {fact.description}")
    stemmed = (tuple(stem(w) for w in words(run) if w not in STOP_WORDS) for run in set(runs))
    return frozenset(filter(None, stemmed))


def by_kind(candidates: Candidates, of_triples: Selector, of_passages: Selector) -> Iterable[int]:
    """Each kind in the order of its own selector, in turns that give both as much of the budget."""
    kinds = [
        [i for i, f in enumerate(candidates.facts) if f.is_passage == kind]
        for kind in (False, True)
    ]
    if not kinds[1]:
        return of_triples(candidates)

    def spending(rank: Selector, indices: list[int]) -> Iterator[tuple[int, int]]:
        parts: dict[str, Any] = {
            n: [getattr(candidates, n)[i] for i in indices] for n in ("facts", "costs", "boosts")
        }
        spent = 0
        for place in rank(replace(candidates, **parts)) if indices else ():
            cost = candidates.costs[indices[place]]
            yield spent, indices[place]
            spent += cost if cost <= candidates.budget else 0

    return (index for _, index in merge(*map(spending, (of_triples, of_passages), kinds)))
