"""The features by which `sentences` ranks a sentence. None needs a model, a title or a label.

A first round looks at each sentence and its passage beside the question. The best few are the
leads, and a second round finds what they lead to: the next hop shares few words with the question.
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import regex
from numpy.typing import NDArray

from whichfacts.core.facts import Fact
from whichfacts.core.text import STOP_WORDS, ideographs, split_sentences, stems, terms, words
from whichfacts.selectors.baselines import spelled_out

Array = NDArray[np.float64]
Terms = frozenset[str]

OWN_WEIGHTS: Mapping[str, float] = {
    # The sentence, with its title.
    "asked": 1.9,  # the question's words, the rarer the better
    "beyond_first": 1.9,  # those of them that its passage does not open with
    "answer_kind": 1.5,  # it has a year for "when", or a number for "how many"
    "fragment": -1.1,
    "late": -0.8,  # the logarithm of its place
    "late_in_definition": -0.8,  # the same, in a passage that opens with its own name
    # Its passage.
    "passage_asked": 1.6,
    "passage_words": -2.5,  # the question's words, however common
    "passage_phrases": 1.4,  # pairs of them
    "name_asked": 2.9,  # the question has all the words of its name
    "compared": 0.8,  # the question names it and another passage
    "passage_size": -0.9,
    "retriever_rank": 0.6,  # as far as the retriever's order agrees with the words
    "triple": -3.4,
}
LINK_WEIGHTS: Mapping[str, float] = {
    "named_by_lead": 4.0,
    "names_lead": 2.8,
    "passage_names_lead": 2.3,
    "shares_name": 2.2,  # its passage has a rare name that a lead has
    "leads_on": 1.3,  # it is a lead, and shares one with a passage that has the question's rest
    "rest": 5.7,  # the question's words that a lead lacks
    "named_beside_lead": 0.8,  # the question names both passages
}
WEIGHTS = {**OWN_WEIGHTS, **LINK_WEIGHTS}
"""What each feature adds to a sentence's log-odds, as `benchmarks/sentences.py` fitted it."""

_LEADS = 8
_FEW_TERMS = 3
_LATEST, _LARGEST = 8, 10  # sentences, beyond which a place and a size say no more

_QUALIFIER = re.compile(r"\s*\([^()]*\)$|, .*")  # as in "Mercury (planet)" and "Paris, Texas"
_CAPITALISED = regex.compile(r"(?<!^)\b\p{Lu}[\w-]*|[\p{Lo}ー]+")
_OPENING_NAME = regex.compile(
    r"\W{0,2}((?:[\p{Lu}\d][^\s,(]{0,40},? (?:(?:of|the|and|de|in|a|for|to|on|&) ){0,2}){1,9})"
)
_ANSWER_KINDS = {
    re.compile(r"(?i)\b(?:when|year|date|first,|born first|older|younger|earlier)\b"): re.compile(
        r"\b(?:1\d|20)\d\d"
    ),
    re.compile(r"(?i)\bhow (?:many|much|long|far|old)\b"): re.compile(r"\d"),
}


class Passage(NamedTuple):
    """A fact as sentences. A triple without a description is one.

    Attributes:
        name: What other passages would call it: its title, or else the name that it opens with.
    """

    sentences: list[str]
    terms: list[Terms]
    title: Terms
    name: str


@lru_cache(maxsize=4096)  # a retriever returns the same chunks again and again
def as_passage(fact: Fact) -> Passage:
    subject = fact.subject.replace("_", " ")
    title = subject
    if not fact.is_passage:
        title = f"{subject} {spelled_out(fact.relation)} {fact.object.replace('_', ' ')}"
    sentences = split_sentences(fact.description) or [title]
    name = _QUALIFIER.sub("", subject) or _opening_name(sentences[0])
    return Passage(sentences, list(map(_terms, sentences)), _terms(title or name), name)


def _opening_name(sentence: str) -> str:
    opening = _OPENING_NAME.match(sentence)
    return opening[1] if opening and not STOP_WORDS.issuperset(words(opening[1])) else ""


def _terms(text: str) -> Terms:
    return terms(text) if text.isascii() else terms(text).union(ideographs(text))


class SentenceFeatures:
    """A question, read against all the sentences of its facts.

    Attributes:
        owner, place: For each sentence, the index of its fact, and its own within that.
    """

    def __init__(self, question: str, facts: Sequence[Fact]) -> None:
        self.question, self.facts, self.asked = question, facts, _terms(question)
        self.passages = list(map(as_passage, facts))
        self.sentences = [own for passage in self.passages for own in passage.sentences]
        self.terms = [own for passage in self.passages for own in passage.terms]
        self.sizes = np.array([len(passage.sentences) for passage in self.passages])
        self._starts = np.cumsum(self.sizes) - self.sizes
        self.owner = np.repeat(np.arange(len(facts)), self.sizes)
        self.place = np.arange(len(self.sentences)) - self._starts[self.owner]
        self._names = [_terms(passage.name) for passage in self.passages]

        # A column for each of the question's terms that any fact has.
        asked = sorted(self.asked)
        in_text = _holding(self.terms, asked)
        in_title = _holding([passage.title for passage in self.passages], asked)
        present = in_text.any(axis=0) | in_title.any(axis=0)
        self._in_text, in_title = in_text[:, present], in_title[:, present]
        self._in_sentence = np.maximum(self._in_text, in_title[self.owner])
        self._in_passage = self._best(self._in_sentence)
        self._rarity, self._passage_rarity = _rarity(self._in_sentence), _rarity(self._in_passage)

    def matrix(self, weights: Mapping[str, float] = WEIGHTS) -> Array:
        """A row per sentence, and a column for each of `WEIGHTS`. `weights` choose the leads."""
        own = np.column_stack([self._own[name] for name in OWN_WEIGHTS])
        links = self._links(own @ [weights[name] for name in OWN_WEIGHTS])
        return np.column_stack([own, *(links[name] for name in LINK_WEIGHTS)])

    @cached_property
    def nearness(self) -> Array:
        """How much of the question is in each sentence, beside it and in its passage; up to 11."""
        match, is_first = _relative(self._in_text @ self._rarity), self.place == 0
        before = np.roll(match, 1) * ~is_first
        after = np.roll(match * ~is_first, -1)
        own = self._own
        return np.asarray(6 * own["asked"] + 2 * (before + after) + own["passage_asked"])

    @cached_property
    def _own(self) -> dict[str, Array]:
        owner, late = self.owner, np.log1p(self.place.clip(max=_LATEST))
        opening = self._in_sentence[self._starts][owner]
        passage_asked = self._in_passage @ self._passage_rarity
        defines = [bool(n & p.terms[0]) for p, n in zip(self.passages, self._names, strict=True)]
        names_asked = [bool(name) and name <= self.asked for name in self._names]
        compared = len({p.name for p, n in zip(self.passages, self._named, strict=True) if n}) > 1
        return {
            "asked": _relative(self._in_sentence @ self._rarity),
            "beyond_first": np.sqrt((self._in_text * (1 - opening)) @ self._rarity),
            "answer_kind": self._of_the_kind_asked(),
            "fragment": np.array([len(own) < _FEW_TERMS for own in self.terms], dtype=float),
            "late": late,
            "late_in_definition": late * np.array(defines)[owner],
            "passage_asked": _relative(passage_asked)[owner],
            "passage_words": _relative(self._in_passage.sum(axis=1))[owner],
            "passage_phrases": self._phrases()[owner],
            "name_asked": np.array(names_asked, dtype=float)[owner],
            "compared": self._named[owner] * compared,
            "passage_size": np.log(self.sizes.clip(max=_LARGEST))[owner],
            "retriever_rank": self._trusted_rank(passage_asked)[owner],
            "triple": np.array([not fact.is_passage for fact in self.facts], dtype=float)[owner],
        }

    def _of_the_kind_asked(self) -> Array:
        found = np.zeros(len(self.sentences))
        for asks, answers in _ANSWER_KINDS.items():
            if asks.search(self.question):
                found[[bool(answers.search(own)) for own in self.sentences]] = 1
        return found

    def _phrases(self) -> Array:
        """For each passage, the pairs of words in a row that it shares with the question."""
        pairs = {pair for pair in pairwise(stems(self.question)) if not self.asked.isdisjoint(pair)}
        shared: list[set[tuple[str, str]]] = [set() for _ in self.passages]
        for index in np.flatnonzero(self._in_text.any(axis=1)).tolist():
            shared[self.owner[index]] |= pairs.intersection(pairwise(stems(self.sentences[index])))
        holders = Counter(pair for own in shared for pair in own)
        return _relative(np.array([sum(1 / holders[p] for p in sorted(own)) for own in shared]))

    @cached_property
    def _named(self) -> Array:
        """For each passage, whether the question has its name, and not as part of a longer one."""
        question = f" {' '.join(stems(self.question))} "
        phrases = [f" {' '.join(stems(passage.name))} " for passage in self.passages]
        said = {phrase for phrase in phrases if phrase.strip() and phrase in question}
        longest = {own for own in said if not any(own in other for other in said - {own})}
        return np.array([phrase in longest for phrase in phrases], dtype=float)

    def _trusted_rank(self, match: Array) -> Array:
        """Each section is a ranking of its own. One that was shuffled counts for nothing."""
        seen, ranks = Counter[tuple[str, ...]](), []
        for fact in self.facts:
            ranks.append(seen[fact.sections])
            seen[fact.sections] += 1
        earliness = -np.log1p(ranks)
        if min(earliness.std(), match.std()) < 1e-9:
            return np.zeros(len(match))
        return np.asarray(earliness * max(np.corrcoef(earliness, match)[0, 1], 0))

    def _links(self, scores: Array) -> dict[str, Array]:
        """Each is worked out with a row per lead, and averaged by the leads' chances."""
        owner, leads = self.owner, np.argsort(-scores.round(9), kind="stable")[:_LEADS]
        chances = np.exp(scores[leads] - scores.max())
        chances /= chances.sum()
        homes = owner[leads]
        lead_names = [self._names[home] for home in homes]
        # The same title, or the same chunk, is no step onward.
        onward = np.array([[not own or own != name for own in self._names] for name in lead_names])
        onward[np.arange(len(leads)), homes] = False

        # A column for each term of a lead or of its name.
        vocabulary = sorted(frozenset[str]().union(*(self.terms[i] for i in leads), *lead_names))
        in_text, in_name = _holding(self.terms, vocabulary), _holding(self._names, vocabulary)
        unasked = np.array([term not in self.asked for term in vocabulary])
        name_size = np.array([len(name) or 1 for name in self._names])

        said = in_text[leads] @ in_name.T / name_size
        said_anew = (in_text[leads] * unasked * (1 - in_name[homes])) @ in_name.T > 0
        named = said**2 * said_anew * onward

        naming = in_name[homes] @ in_text.T / name_size[homes, None]
        naming *= (in_name[homes] * unasked) @ in_text.T > 0
        naming *= onward[:, owner]

        capitalised = (" ".join(_CAPITALISED.findall(self.sentences[i])) for i in leads)
        mentions = [_terms(own) | name for own, name in zip(capitalised, lead_names, strict=True)]
        others = (np.maximum(self._best(in_text), in_name).sum(axis=0) - 1).clip(min=1)
        shared = np.tanh((_holding(mentions, vocabulary) * unasked / others) @ in_text.T)
        shared = self._best(shared.T).T * onward

        lacking = (1 - self._in_passage[homes]) * self._passage_rarity
        completing = _relative(lacking @ self._in_passage.T)
        leads_on = np.zeros(len(owner))
        leads_on[leads] = (shared * completing).max(axis=1)

        rest = ((1 - self._in_sentence[leads]) * self._rarity) @ self._in_sentence.T
        beside = onward * self._named[homes, None] * self._named
        return {
            "named_by_lead": np.sqrt(chances @ named)[owner],
            "names_lead": np.sqrt(chances @ naming**2),
            "passage_names_lead": np.sqrt(chances @ (self._best(naming.T).T == 1))[owner],
            "shares_name": (chances @ shared)[owner],
            "leads_on": leads_on,
            "rest": chances @ rest,
            "named_beside_lead": (chances @ beside)[owner],
        }

    def _best(self, by_sentence: Array) -> Array:
        """For each passage, the most that any of its sentences has."""
        return np.maximum.reduceat(by_sentence, self._starts)


def _holding(holders: Sequence[Terms], vocabulary: Sequence[str]) -> Array:
    """A row per holder, with a 1 for each term of `vocabulary` that it has."""
    columns = {term: column for column, term in enumerate(vocabulary)}
    wanted, width = frozenset(vocabulary), len(vocabulary)
    cells = [row * width + columns[t] for row, own in enumerate(holders) for t in own & wanted]
    found = np.zeros((len(holders), width))
    found.flat[cells] = 1
    return found


def _rarity(holding: Array) -> Array:
    """The inverse document frequency of each column, as a share of all."""
    rarity = np.log((len(holding) + 1) / (holding.sum(axis=0) + 0.5))
    return np.asarray(rarity / (rarity.sum() or 1))


def _relative(values: Array) -> Array:
    """As shares of the largest, in each row."""
    return np.asarray(values / values.max(axis=-1, keepdims=True).clip(min=1e-9))
