"""The features by which `paths` ranks a route or a passage. None is tied to any one graph."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import zip_longest

import numpy as np
import regex
from numpy.typing import NDArray

from whichfacts.core.encoders import Encoder
from whichfacts.core.facts import Fact
from whichfacts.core.graph import Echoes, mentions
from whichfacts.core.text import STOP_WORDS, contains, stem, stems, terms, words
from whichfacts.selectors.baselines import Candidates, bm25_scores, by_score, spelled_out, statement
from whichfacts.selectors.routes import Hop, Network, Route, Scores

ROUTE_WEIGHTS: Mapping[str, float] = {
    # The question's words, apart from the names of the route's entities.
    "covered": 1.8,  # that some step is like
    "in_order": 3.0,  # that the steps are like in turn, reading outward from the entity
    "weakest": 1.0,  # the likeness of the step that has least to do with any of them
    "in_ends": 1.7,  # that are in the names where it ends
    # Its entities.
    "named": 1.5,  # the words that name them
    "doubt": -0.7,  # that these words mean them
    "met": 1.6,  # how many it meets
    # Its shape.
    "two_hops": -3.3,
    "three_hops": -4.1,
    "hops_by_words": 2.6,  # a long question asks for a long route
    "backward": -1.0,  # steps from object to subject
    "reversed": -1.6,  # those of them whose relation could have been taken forward
    "turns": 0.3,  # along a relation and back, to find what shares something
    "crowded": -1.6,  # the logarithm of its chains, beyond a few
    "to_unnamed": -1.9,  # it ends at a node without a name
    "to_entity": -0.8,  # it ends at an entity of the question
}
"""What each feature adds to a route's log-odds, as `benchmarks/selection_weights.py` fitted it."""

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
"""What each feature adds to a passage's log-odds, as `benchmarks/passages.py` fitted it."""

ROUTE_VECTOR = np.array(list(ROUTE_WEIGHTS.values()))

_ROOT_LETTERS = 4
_SAME_ROOT = 0.7  # "writer" and "written", which have different stems
_PREFIX = 0.6  # for the "people.person" of "people.person.spouse"
_UNRELATED, _SYNONYMS = 0.1, 0.6  # cosines
_TELLING = frozenset({"who", "whom", "when", "where"})  # function words that say what is sought
_USUAL_WORDS, _MOST_WORDS = 7, 14
_LONGEST_NAME = 3
_FEW_CHAINS = 4
_LEADS = 4
_FEW_NAMES = 12
_NAME = regex.compile(r"\p{Lu}[\p{L}\p{N}+#]+(?:[ -]\p{Lu}[\p{L}\p{N}+#]+)*")
_QUALIFIER = regex.compile(r"\s*(?:\(.*\)|,.*)$")  # as in "Mercury (planet)" and "Paris, Texas"

Name = tuple[str, ...]


class RouteFeatures:
    """A question, read against a problem's facts.

    Attributes:
        doubt: That of the surest mention: 0 if an entity is stated, or named in full.
        outward: For each mention, two orders in which to read the places of the words.
    """

    def __init__(
        self, question: str, facts: Sequence[Fact], stated: Sequence[str], encoder: Encoder | None
    ) -> None:
        nodes = dict.fromkeys(node for fact in facts for node in (fact.subject, fact.node))
        self.echoes = Echoes(question)
        self.mentions = mentions(question, nodes, stated, self.echoes)
        self._echoing = {node for node in nodes if self.echoes[node]}
        self.stated = bool(stated)
        self.network = Network(facts, [mention.node for mention in self.mentions])
        self.words, self.stems = words(question) or ("",), stems(question) or ("",)
        places = range(len(self.words))
        telling = [word in _TELLING or word not in STOP_WORDS for word in self.words]
        alike = _likeness(self.network.steps[::2], self.words, encoder) * telling
        # Both directions of a step read alike. The last row, of zeros, stands for no step.
        self._alike = np.vstack([alike.repeat(2, axis=0), np.zeros(len(places))])
        self._names = np.array([[i in m.places for i in places] for m in self.mentions])
        self._name_lengths = np.array([min(len(m.places), _LONGEST_NAME) for m in self.mentions])
        self._doubts = np.array([1 - mention.sureness for mention in self.mentions])
        self.doubt = float(self._doubts.min(initial=1))
        self.outward = np.array([_outward(m.places, len(places)) for m in self.mentions])

    @property
    def vocabulary(self) -> list[str]:
        """The words of the relations and descriptions, once for each that has them."""
        return [word for step in self.network.steps[::2] for word in wording(step)]

    def scores(self, routes: Sequence[Route]) -> Scores:
        """Each route's log-odds, by `ROUTE_WEIGHTS`."""
        return np.asarray(self.of(routes) @ ROUTE_VECTOR)

    def of(self, routes: Sequence[Route]) -> Scores:
        """A row per route, and a column for each of `ROUTE_WEIGHTS`."""
        entities = _padded([route.entities for route in routes])
        used = (entities[:, :, None] == np.arange(len(self.mentions))).any(axis=1)
        free = ~(used @ self._names)
        steps = _padded([route.steps for route in routes])
        meetings = _padded([route.meetings for route in routes])
        every = np.hstack([steps, meetings])
        alike = self._alike[every] * free[:, None]  # by route, step and word
        hops = np.array([route.hops for route in routes])
        length = free.sum(axis=1).clip(2, _MOST_WORDS)
        ends = [route.ends for route in routes]
        columns = {
            "covered": alike.max(axis=1).sum(axis=1),
            "in_order": self._in_order(entities[:, 0], alike[:, : steps.shape[1]]),
            "weakest": np.where(every >= 0, alike.max(axis=2), 1).min(axis=1),
            "in_ends": (self._echoed(ends) & free).sum(axis=1),
            "named": used @ self._name_lengths,
            "doubt": used @ self._doubts,
            "met": used.sum(axis=1) - 1,
            "two_hops": hops == 2,
            "three_hops": hops == 3,
            "hops_by_words": (hops - 1) * np.log(length / _USUAL_WORDS),
            "backward": ((steps > 0) & (steps % 2 == 1)).sum(axis=1),
            "reversed": np.append(self.network.ambiguous, False)[steps].sum(axis=1),
            "turns": (steps[:, 1:] == steps[:, :-1] ^ 1).sum(axis=1),
            "crowded": np.log(np.array([route.size for route in routes]) / _FEW_CHAINS).clip(min=0),
            "to_unnamed": list(map(self.network.unnamed.issuperset, ends)),
            "to_entity": list(map(set(self.network.entities).issuperset, ends)),
        }
        return np.array([columns[name] for name in ROUTE_WEIGHTS], dtype=np.float64).T

    def _in_order(self, starts: NDArray[np.int64], alike: Scores) -> Scores:
        """The best sum of likenesses when each step takes a word further out than the last did."""
        rows, orders = np.arange(len(starts))[:, None, None], self.outward[starts]
        best = np.zeros((len(starts), 2, len(self.words) + 1))
        for step in range(alike.shape[1]):
            taken = np.maximum(best[..., 1:], best[..., :-1] + alike[rows, step, orders])
            best[..., 1:] = np.maximum.accumulate(taken, axis=2)
        return np.asarray(best[..., -1].max(axis=1))

    def _echoed(self, ends: Sequence[set[str]]) -> NDArray[np.bool]:
        """For each route and word, whether the name of one of its ends has it."""
        echoed = np.zeros((len(ends), len(self.words)), dtype=bool)
        for row, own in enumerate(ends):
            for node in own & self._echoing:
                echoed[row, list(self.echoes[node])] = True
        return echoed


@lru_cache(maxsize=16_384)
def wording(step: Hop) -> dict[str, float]:
    """The content words of a step, and how much each counts."""
    whole = words(f"{spelled_out(step.relation)} {step.description}")
    own = words(f"{spelled_out(step.relation.rpartition('.')[2])} {step.description}")
    content = [word for word in whole if word not in STOP_WORDS] or whole or [""]
    return {word: 1.0 if word in own else _PREFIX for word in content}


def _likeness(steps: Sequence[Hop], asked: Sequence[str], encoder: Encoder | None) -> Scores:
    """A row per step and a column per word. Without an encoder, only spelling counts.

    Within a step, a word counts the less the more steps have it, as "has" or "film" may.
    """
    wordings = [wording(step) for step in steps]
    numbers: dict[str, int] = {}
    rows = [numbers.setdefault(word, len(numbers)) for own in wordings for word in own]
    alike = _by_spelling(list(numbers), asked)
    if encoder:
        cosines = encoder.word_vectors(list(numbers)) @ encoder.word_vectors(asked).T
        alike = np.maximum(alike, np.clip((cosines - _UNRELATED) / (_SYNONYMS - _UNRELATED), 0, 1))
    holders = Counter([word for own in wordings for word in own if own[word] == 1])
    weights = np.array([own[word] / max(holders[word], 1) for own in wordings for word in own])
    sizes = list(map(len, wordings))
    starts = np.cumsum([0, *sizes[:-1]])
    weights /= np.maximum.reduceat(weights, starts).repeat(sizes)
    return np.maximum.reduceat(alike[rows] * weights[:, None], starts)


def _by_spelling(known: Sequence[str], asked: Sequence[str]) -> Scores:
    stems = [np.array([stem(word) for word in some]) for some in (known, asked)]
    roots = [np.array([word[:_ROOT_LETTERS] for word in some]) for some in (known, asked)]
    return np.where(stems[0][:, None] == stems[1], 1, _SAME_ROOT * (roots[0][:, None] == roots[1]))


def _outward(name: frozenset[int], words: int) -> tuple[list[int], list[int]]:
    """The two orders in which to read away from a name: left side first, and right side first."""
    start = min(name, default=words)
    left, right = list(range(start))[::-1], list(range(start, words))
    return left + right, right + left


def _padded(rows: Sequence[tuple[int, ...]]) -> NDArray[np.int64]:
    """`rows` as an array, the shorter ones filled up with -1."""
    columns = list(zip_longest(*rows, fillvalue=-1))
    return np.array(columns, dtype=np.int64).reshape(len(columns), len(rows)).T


def passage_features(candidates: Candidates) -> Scores:
    """A row per passage, and a column for each of `PASSAGE_WEIGHTS`.

    The passage of a second hop shares few words with the question. It shares a name with the
    passage of the first, and has the words of the question that the first one lacks.
    """
    facts, size = candidates.facts, len(candidates.facts)
    asked = sorted(terms(candidates.question))
    held = [terms(statement(fact)) for fact in facts]
    has = np.array([[term in own for term in asked] for own in held], dtype=float).reshape(size, -1)
    rarity = np.log((size + 1) / (has.sum(axis=0) + 0.5))
    titles = [_QUALIFIER.sub("", fact.subject) for fact in facts]
    bm25 = _standard(bm25_scores(candidates))
    named = np.array([contains(candidates.question, title) for title in titles])
    own_words = _standard(has @ (1 / has.sum(axis=0).clip(min=1)))  # that few others have
    match = _standard(bm25 + named + own_words)
    found = {name: np.zeros(size) for name in PASSAGE_WEIGHTS}
    found["bm25"] += bm25
    found["title_asked"] += named
    leads = by_score(match.tolist())[:_LEADS]
    names = [{name for name in _names(fact) if not set(name) <= set(asked)} for fact in facts]
    holders = Counter(name for own in names for name in own)
    for lead, share in zip(leads, np.exp(match[leads]) / np.exp(match[leads]).sum(), strict=True):
        onward = np.array(
            [0 if title and title == titles[lead] else share for title in titles], float
        )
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
    shared = one & other
    if not shared:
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
