"""Passages for a question: those that match it, and those that the best of them lead to.

The passage of a second hop shares few words with the question. It shares a name with the passage
of the first, and has the words of the question that the first one lacks. No model runs.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from heapq import merge
from typing import Any

import numpy as np
import regex

from whichfacts.core.facts import Fact
from whichfacts.core.text import STOP_WORDS, contains, stem, terms, words
from whichfacts.selectors.candidates import Candidates, Selector, by_score
from whichfacts.selectors.retrieval import bm25_scores, statement
from whichfacts.selectors.routes import Scores

WEIGHTS: Mapping[str, float] = {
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


def by_hops(candidates: Candidates, weights: Mapping[str, float] = WEIGHTS) -> list[int]:
    """Passages by the weighted sum of their signs."""
    return by_score((signs(candidates) @ [weights[name] for name in WEIGHTS]).tolist())


def signs(candidates: Candidates) -> Scores:
    """A row per passage, and a column for each of `WEIGHTS`."""
    facts, size = candidates.facts, len(candidates.facts)
    asked = sorted(terms(candidates.question))
    held = [terms(statement(fact)) for fact in facts]
    has = np.array([[term in own for term in asked] for own in held], dtype=float).reshape(size, -1)
    rarity = np.log((size + 1) / (has.sum(axis=0) + 0.5))
    titles = [_QUALIFIER.sub("", fact.subject) for fact in facts]
    bm25, found = _standard(bm25_scores(candidates)), {name: np.zeros(size) for name in WEIGHTS}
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
