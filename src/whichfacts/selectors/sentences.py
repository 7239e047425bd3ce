"""The selector that keeps parts of passages. Triples and descriptions share its one ranking.

The first sentences that it takes are the likeliest evidence. After those, each adds the most words
from near the question's own, for its tokens. A sentence brings what it needs to be understood.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from heapq import heapify, heappop, heappush
from itertools import islice, pairwise

import numpy as np

from whichfacts.core.conditions import Budget
from whichfacts.core.facts import ESCAPES, Fact
from whichfacts.core.items import shortened
from whichfacts.core.prompts import context_tokens
from whichfacts.core.text import count_tokens, sentence_spans
from whichfacts.selectors.baselines import Candidates, by_score
from whichfacts.selectors.sentence_features import WEIGHTS, Array, SentenceFeatures

_LIKELIEST = 10
_TOKENS_FOR_EACH = 200  # a larger budget has one more of the likeliest for each such part
_THRIFT = 1.5  # the log-odds that a sentence must gain to be worth e times the tokens
_REPEAT = 2.0  # the log-odds that it loses if all its words are kept already
_SLACK = 3  # tokens added to each cost, so that no scrap is a bargain

_PRONOUN = re.compile(r"(?:He|She|It|They|His|Her|Its|Their)\b")
_REFERS_BACK = re.compile(r"(?:This|These|That|Those|Such|The (?:former|latter))\b")
_LIST_ITEM = re.compile(r"(?:[-*+•‣◦・]|\d{1,3}[.)])\s")
_TABLE_RULE = re.compile(r"[-|: ]+")


@dataclass(frozen=True)
class SentenceRanker:
    """The sentences that bear on the question, word for word and under their titles."""

    weights: Mapping[str, float] = field(default_factory=lambda: WEIGHTS)

    def __call__(self, candidates: Candidates) -> list[int]:
        """Where only whole facts will do, each goes by its best sentence."""
        features = features_of(candidates.question, tuple(candidates.facts))
        best = np.full(len(candidates.facts), -np.inf)
        np.maximum.at(best, features.owner, self._scores(features))
        return by_score(best.tolist())

    def keep(self, question: str, facts: Sequence[Fact], budget: Budget, style: str) -> list[Fact]:
        """The facts, in their order, with only the best sentences that fit `budget`."""
        if not facts:
            return []
        features = features_of(question, tuple(facts))
        choice = _Choice(features, budget, style)
        choice.take_likeliest(self._scores(features))
        choice.take_most_words()
        kept = choice.of(facts)
        while budget.in_tokens and context_tokens(kept, style) > budget.size:
            choice.taken.popitem()  # joining sentences can cost a token more than they did apart
            kept = choice.of(facts)
        return kept

    def _scores(self, features: SentenceFeatures) -> Array:
        return np.asarray(features.matrix(self.weights) @ [self.weights[name] for name in WEIGHTS])


@lru_cache(maxsize=64)  # a search tries several sizes on each problem
def features_of(question: str, facts: tuple[Fact, ...]) -> SentenceFeatures:
    return SentenceFeatures(question, facts)


class _Choice:
    """The sentences that have been taken so far, and what is left of the budget."""

    def __init__(self, features: SentenceFeatures, budget: Budget, style: str) -> None:
        self.features, self.room = features, budget.size
        self.owner: list[int] = features.owner.tolist()
        self.taken: dict[int, None] = {}
        self._news = [own - features.asked for own in features.terms]
        self._likeliest = max(_LIKELIEST, budget.size // _TOKENS_FOR_EACH)
        self._said: set[str] = set()
        self._opened: set[int] = set()
        self._costs, self._frames = [1] * len(self.owner), [0] * len(features.facts)
        if budget.in_tokens:
            priced = [_costs(fact, style) for fact in features.facts]
            self._frames = [frame for frame, _ in priced]
            self._costs = [cost for _, costs in priced for cost in costs]
        # A passage's title and tags are paid for once, however many of its sentences are taken.
        shares = (np.array(self._frames) / np.sqrt(features.sizes))[features.owner]
        self._prices = np.array(self._costs) + shares + _SLACK

    def take_likeliest(self, scores: Array) -> None:
        worth = (scores - _THRIFT * np.log(self._prices)).tolist()

        def value(index: int) -> float:
            own = self._news[index]
            repeated = len(own & self._said) / len(own) if own else 1
            return float(worth[index] - _REPEAT * repeated**4)

        for index in islice(self._best_first(value, worth), self._likeliest):
            self._take(index)

    def take_most_words(self) -> None:
        """A word is worth the chances of all the sentences that have it."""
        nearness, prices = self.features.nearness, self._prices.tolist()
        chances = np.exp(nearness - nearness.max()).tolist()
        worth: dict[str, float] = defaultdict(float)
        for chance, own in zip(chances, self._news, strict=True):
            for term in own:
                worth[term] += chance
        # Whole numbers add up to the same in any order, and a set's order differs between runs.
        points = {term: round(1e9 * own) for term, own in worth.items()}

        def value(index: int) -> float:
            return float(
                sum(map(points.__getitem__, self._news[index] - self._said)) / prices[index]
            )

        for index in self._best_first(value, list(map(value, range(len(prices))))):
            self._take(index)

    def _best_first(self, value: Callable[[int], float], at_most: list[float]) -> Iterator[int]:
        """Each time, the best sentence that fits. A value only falls as others are taken."""
        queue = [(-round(own, 9), index) for index, own in enumerate(at_most)]
        heapify(queue)
        while queue and self.room:
            promised, index = heappop(queue)
            if index in self.taken or self._cost([index]) > self.room:
                continue
            now = -round(value(index), 9)
            if queue and now > promised and now > queue[0][0]:
                heappush(queue, (now, index))
            else:
                yield index

    def _cost(self, indices: Sequence[int]) -> int:
        """Of some more sentences of one fact."""
        fact = self.owner[indices[0]]
        frame = 0 if fact in self._opened else self._frames[fact]
        return frame + sum(map(self._costs.__getitem__, indices))

    def _take(self, index: int) -> None:
        fact, place = self.owner[index], int(self.features.place[index])
        sentences, titled = (
            self.features.passages[fact].sentences,
            self.features.facts[fact].subject,
        )
        needed = (index - place + own for own in _needed_by(sentences, place, titled=bool(titled)))
        group = [index, *(own for own in needed if own not in self.taken)]
        if self._cost(group) > self.room:
            group = [index]
        self.room -= self._cost(group)
        self._opened.add(fact)
        self.taken |= dict.fromkeys(group)
        self._said.update(*(self._news[own] for own in group))

    def of(self, facts: Sequence[Fact]) -> list[Fact]:
        places = defaultdict(list)
        for index in sorted(self.taken):
            places[self.owner[index]].append(int(self.features.place[index]))
        return [shortened(facts[fact], own) for fact, own in places.items()]


def _needed_by(sentences: Sequence[str], place: int, *, titled: bool) -> list[int]:
    """A row needs its table's head, an item its list's lead-in, and a pronoun its noun."""
    sentence, first = sentences[place], place
    if "|" in sentence:
        while first and "|" in sentences[first - 1]:
            first -= 1
        has_rule = first + 1 < place and _TABLE_RULE.fullmatch(sentences[first + 1])
        if has_rule:
            return [first, first + 1]
    elif _LIST_ITEM.match(sentence):
        while first and _LIST_ITEM.match(sentences[first - 1]):
            first -= 1
        return [first - 1] if first and sentences[first - 1].endswith(":") else []
    elif _PRONOUN.match(sentence) and not titled:
        while first and _PRONOUN.match(sentences[first]):
            first -= 1
    elif _REFERS_BACK.match(sentence):
        first = max(place - 1, 0)
    return [first] if first < place else []


@lru_cache(maxsize=4096)
def _costs(fact: Fact, style: str) -> tuple[int, list[int]]:
    """The tokens of a fact's line apart from its text, and those of each sentence in it."""
    spans = sentence_spans(fact.description)
    if len(spans) < 2:
        return 0, [context_tokens([fact], style)]
    spell = next(
        (own for name, own in ESCAPES.items() if f"{{description{name}}}" in fact.form), str
    )
    starts = [0, *(stop for _, stop in spans)]
    costs = [count_tokens(spell(fact.description[a:b])) for a, b in pairwise(starts)]
    return context_tokens([replace(fact, description="x")], style) - 1, costs
