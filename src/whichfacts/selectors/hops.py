"""Passages for a question: those that match it, and those that the best of them lead to.

The passage of a second hop shares few words with the question. It shares a name with the passage
of the first, and has the words of the question that the first one lacks.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from heapq import merge

import numpy as np
import regex

from whichfacts.core.facts import Fact
from whichfacts.core.text import STOP_WORDS, contains, stem, terms, words
from whichfacts.selectors.candidates import Candidates, Selector, by_score
from whichfacts.selectors.retrieval import bm25_scores, dense_scores, rerank_scores, statement
from whichfacts.selectors.routes import Scores

WEIGHTS: Mapping[str, float] = {
    # A passage and the question.
    "bm25": 1,
    "title_asked": 1,  # the question names its title
    "own_words": 1,  # it has words of the question that few others have
    "dense": 1,
    "rerank": 1,
    # A passage and the leads, which are those that match the question best.
    "title_led_to": 1,  # a lead names its title
    "names_lead": 1,  # it names a lead's title
    "shared_name": 1,  # it shares a rare name with a lead
    "rest": 1,  # it has words of the question that a lead lacks
    "linked_rest": 1,  # both at once
    "alike": -1,  # it has the same words of the question as a lead, so it adds nothing
}
"""What each sign adds to a passage's log-odds, as `benchmarks/passages.py` fitted it."""

_LEADS = 4
_SHARPNESS = 1.5  # of the leads' shares, for each standard deviation of their match
_NAME = regex.compile(r"\p{Lu}[\p{L}\p{N}]+(?:[ -]\p{Lu}[\p{L}\p{N}]+)*")
_QUALIFIER = regex.compile(r"\s*(?:\(.*\)|,.*)$")  # as in "Mercury (planet)" and "Paris, Texas"


def by_hops(candidates: Candidates, weights: Mapping[str, float], encoder: str | None) -> list[int]:
    """Passages by the weighted sum of their signs."""
    return by_score((signs(candidates, encoder) @ [weights[name] for name in WEIGHTS]).tolist())


def signs(candidates: Candidates, encoder: str | None) -> Scores:
    """A row per passage, and a column for each of `WEIGHTS`. Without an encoder, no model runs."""
    facts, size = candidates.facts, len(candidates.facts)
    asked = sorted(terms(candidates.question))
    held = [terms(statement(fact)) for fact in facts]
    has = np.array([[term in own for term in asked] for own in held], dtype=float).reshape(size, -1)
    rarity = np.log((size + 1) / (has.sum(axis=0) + 0.5))
    titles = [_QUALIFIER.sub("", fact.subject) for fact in facts]
    found = {
        "bm25": _standard(bm25_scores(candidates)),
        "title_asked": np.array([contains(candidates.question, title) for title in titles], float),
        "own_words": _standard(has @ (1 / has.sum(axis=0).clip(min=1))),
        "dense": _standard(dense_scores(candidates, encoder) if encoder else [0] * size),
        "rerank": _standard(rerank_scores(candidates) if encoder else [0] * size),
    }
    match = _standard(np.sum(list(found.values()), axis=0))
    leads = by_score(match.tolist())[:_LEADS]
    shares = np.exp(_SHARPNESS * match[leads])
    names = [{n for n in _names(f) if not set(n) <= set(asked)} for f in facts]
    holders = Counter(name for own in names for name in own)
    for lead, share in zip(leads, shares / shares.sum(), strict=True):
        others = np.array([not title or title != titles[lead] for title in titles])
        others[lead] = False
        text = facts[lead].description
        led_to = np.array([contains(text, title) for title in titles]) & ~found[
            "title_asked"
        ].astype(bool)
        rarest = [min((holders[n] for n in own & names[lead]), default=size) for own in names]
        shared = np.array([1 / max(count - 1, 1) if count < size else 0 for count in rarest])
        rest = has @ (rarity * (1 - has[lead]))
        rest /= rest.max() or 1
        links = {
            "title_led_to": led_to,
            "names_lead": np.array([contains(fact.description, titles[lead]) for fact in facts]),
            "shared_name": shared,
            "rest": rest,
            "linked_rest": np.maximum(led_to, shared) * rest,
            "alike": has @ (rarity * has[lead]) / (rarity @ has[lead] or 1),
        }
        for name, link in links.items():
            found[name] = found.get(name, 0) + share * link * others
    return np.array([found[name] for name in WEIGHTS]).T


def _standard(scores: Sequence[float] | Scores) -> Scores:
    own = np.array(scores, dtype=np.float64)
    return (own - own.mean()) / (own.std() or 1)


@lru_cache(maxsize=4096)
def _names(fact: Fact) -> frozenset[tuple[str, ...]]:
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
        parts = {
            n: [getattr(candidates, n)[i] for i in indices] for n in ("facts", "costs", "boosts")
        }
        spent = 0
        for place in rank(replace(candidates, **parts)) if indices else ():
            cost = candidates.costs[indices[place]]
            yield spent, indices[place]
            spent += cost if cost <= candidates.budget else 0

    return (index for _, index in merge(*map(spending, (of_triples, of_passages), kinds)))
