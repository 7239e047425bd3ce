"""The selector for questions: chains of facts from their entities, or hops between passages."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from heapq import heappop, heappush, merge
from math import log
from statistics import median

import numpy as np

from whichfacts.core.encoders import DEFAULT_ENCODER, Encoder
from whichfacts.selectors.baselines import (
    Candidates,
    Selector,
    by_score,
    by_words_and_meaning,
    spelled_out,
)
from whichfacts.selectors.features import PASSAGE_WEIGHTS, RouteFeatures, passage_features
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


def by_kind(candidates: Candidates, of_triples: Selector, of_passages: Selector) -> Iterable[int]:
    """Each kind in the order of its own selector, in turns that give both as much of the budget."""
    triples = [index for index, fact in enumerate(candidates.facts) if not fact.is_passage]
    passages = [index for index, fact in enumerate(candidates.facts) if fact.is_passage]
    if not passages:
        return of_triples(candidates)

    def spending(rank: Selector, indices: list[int]) -> Iterator[tuple[int, int]]:
        spent = 0
        for place in rank(_only(candidates, indices)) if indices else ():
            yield spent, indices[place]
            cost = candidates.costs[indices[place]]
            if cost <= candidates.budget:
                spent += cost

    turns = merge(spending(of_triples, triples), spending(of_passages, passages))
    return (index for _, index in turns)


def _only(candidates: Candidates, indices: list[int]) -> Candidates:
    return replace(
        candidates,
        facts=[candidates.facts[index] for index in indices],
        costs=[candidates.costs[index] for index in indices],
        boosts=[candidates.boosts[index] for index in indices],
    )


def by_hops(candidates: Candidates, weights: Mapping[str, float] = PASSAGE_WEIGHTS) -> list[int]:
    """Passages by the weighted sum of their features. No model runs."""
    scores = passage_features(candidates) @ [weights[name] for name in PASSAGE_WEIGHTS]
    return by_score(scores.tolist())


def _chains(candidates: Candidates, model: str) -> Iterator[int]:
    """Where the question names no node, there is no chain, and each fact stands alone."""
    features = RouteFeatures(
        candidates.question, candidates.facts, candidates.entities, Encoder(model)
    )
    if not features.mentions:
        return iter(by_words_and_meaning(candidates, model))
    return along_routes(candidates, features, features.scores)


def along_routes(
    candidates: Candidates, features: RouteFeatures, score: Callable[[Sequence[Route]], Scores]
) -> Iterator[int]:
    """The chains of the best routes that fit whole, then what adjoins them, then the rest."""
    routes, scores = features.network.search(score)
    best = np.argsort(-scores, kind="stable")[:_BEST_ROUTES].tolist()
    chances = np.exp(scores[best] - scores.max(initial=-np.inf))
    worth = _shared_words(candidates, features)
    for number, chance in zip(best, (chances / chances.sum()).tolist(), strict=True):
        facts = routes[number].facts
        for index in facts:
            worth[index] += chance / len(facts) ** _SPREAD
    chains = [chain for number in best for _, chain in routes[number].chains]
    if features.doubt:  # the question may be about something else, so any fact can stand alone
        chains += [(index,) for index in range(len(worth))]
    # Under a token budget, a fact twice as long as most must be worth twice as much.
    dearness = np.maximum(np.array(candidates.costs) / median(candidates.costs), 1)
    return _connected(candidates, features, (worth / dearness).round(6).tolist(), chains)


def _connected(
    candidates: Candidates,
    features: RouteFeatures,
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
            for _, index, _ in features.network.exits[node]:
                offer((index,))

    for chain in chains:
        offer(chain)
    for entity in features.network.entities:
        reach(entity)
    while queue:
        new = [index for index in heappop(queue)[-1] if index not in kept]
        cost = sum(candidates.costs[index] for index in new)
        if cost <= room:
            room -= cost
            kept.update(new)
            for index in new:
                yield index
                reach(candidates.facts[index].subject)
                reach(candidates.facts[index].node)
    # What lies apart from the entities comes only if all that adjoins them is kept, or none fits.
    exits = (index for node in reached for _, index, _ in features.network.exits[node])
    if not kept or kept.issuperset(exits):
        yield from by_score(worth)


def _shared_words(candidates: Candidates, features: RouteFeatures) -> list[float]:
    """What each fact is worth for the rare words that it shares with the question.

    Between relations this only breaks ties, unless the entities are in doubt. A description can
    hold the answer by itself.
    """
    facts, echoes = candidates.facts, features.echoes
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
        * (features.doubt + (_DESCRIBED_WORDS if fact.description else _WORDS))
        for fact, total in zip(facts, sums, strict=True)
    ]
