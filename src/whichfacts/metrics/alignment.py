"""Offline: whether a reply keeps, drops or contradicts each claim of a reference.

1. Words settle a claim that the reply repeats, or repeats with a "not" or another number.
2. Sentence vectors pair each other claim with the sentence that is most like it.
3. The entailment model reads the pairs that are alike, and those in which a sentence stands in a
   claim's place: "Shut it down" and "Work may carry on" have nothing else in common.
4. A claim that is neither entailed nor contradicted is kept as far as its words and vector are.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise
from math import sqrt

import numpy as np
from numpy.typing import NDArray

from whichfacts.core.claim import Claim, Claims
from whichfacts.core.encoders import DEFAULT_ENCODER, ENCODERS, load_model
from whichfacts.core.text import terms, vocabulary, words
from whichfacts.metrics import entailment
from whichfacts.metrics.claims import claims_of
from whichfacts.metrics.meaning.sameness import Sameness, compare_sentences, only_says_less
from whichfacts.metrics.meaning.tokens import word_set

NEEDS_A_JUDGE = "Offline, that takes English and an encoder. Add --judge MODEL."

_ALIKE = 0.55  # the cosine from which two sentences may be about the same thing
_NOTHING, _ALL = 0.2, 0.85  # the likeness at which none of a claim is kept, and all of it
_SURE = 0.99  # of a contradiction, as a false one costs a whole answer
_LONGEST_GAP = 2  # sentences in a row that are taken to stand in as many claims' places
_MOST_OF = 0.7  # of a claim's length, for a sentence to be more than a part of it
_NAME_WORDS = 4  # too few to tell a language by
_ENGLISH = word_set("the and that this with are which from it its not have has should would they")
_FUNCTION_WORDS = 0.06  # the least share of those in English prose

Pair = tuple[int, int]
"""The places of a claim and of a sentence."""


def compare_claims(
    question: str, reference: str, reply: str, names: tuple[str, ...] = (), *, neural: bool = True
) -> Claims:
    """Each claim of `reference`, as `reply` has it.

    Args:
        names: The graph's entities, of which one is never a rewording of another.
        neural: Whether the encoder and the entailment model may be used.
    """
    claims, sentences = claims_of(question, reference), claims_of(question, reply)
    if set(claims) == set(sentences):
        return tuple(Claim(claim, 1.0) for claim in claims)
    is_a_name = reply.isascii() and len(words(reply)) <= _NAME_WORDS
    english = _is_english(claims, neural) and (is_a_name or _is_english(sentences, neural))
    neural = neural and english and entailment.is_available()
    alignment = _Alignment(question, claims, sentences, names, english, neural)
    return tuple(map(alignment.claim, range(len(claims))))


def _is_english(sentences: Sequence[str], neural: bool) -> bool:
    """By its function words or, as a list has few, by the entailment model's vocabulary."""
    text = " ".join(sentences)
    said = list(filter(str.isalpha, words(text)))
    common = sum(word in _ENGLISH for word in said)
    if common >= _FUNCTION_WORDS * len(said):
        return True
    return neural and entailment.knows_the_words(text, rare_too=True)


@dataclass
class _Alignment:
    """The sentences of a reply beside the claims of a reference."""

    question: str
    claims: Sequence[str]
    sentences: Sequence[str]
    names: tuple[str, ...]
    english: bool
    neural: bool

    def claim(self, place: int) -> Claim:
        text = self.claims[place]
        own = [pair for pair in self._by_words if pair[0] == place]
        for pair in own:
            if self._by_words[pair] == "different" or pair in self._contradictions:
                return Claim(text, 0.0, True, self.sentences[pair[1]])
        if any(self._by_words[pair] == "same" or self._entails(pair) for pair in own):
            return Claim(text, 1.0)
        if self.neural or not self._says_something_new:
            return Claim(text, self._share_kept(place))
        return Claim(text, self._share_kept(place) if self.english else None, None)

    # Which sentence goes with which claim.

    @cached_property
    def _likeness(self) -> NDArray[np.float64]:
        """The cosine of each claim with each sentence, by their terms if there is no encoder."""
        if self.neural:
            sides = (_vectors(self.question, tuple(own)) for own in (self.claims, self.sentences))
            return np.asarray(next(sides) @ next(sides).T, dtype=float)
        overlaps = [[_overlap(claim, other) for other in self.sentences] for claim in self.claims]
        return np.array(overlaps)

    @cached_property
    def _nearest_claim(self) -> list[int]:
        """For each sentence, the claim that it is about if it is about any."""
        places = {claim: place for place, claim in enumerate(self.claims)}
        likeliest = self._likeness.argmax(axis=0).tolist()
        return [places.get(*own) for own in zip(self.sentences, likeliest, strict=True)]

    @cached_property
    def _alike(self) -> list[Pair]:
        """Each claim with its nearest sentence, and each sentence with its nearest claim."""
        by_claim = enumerate(self._likeness.argmax(axis=1).tolist())
        by_sentence = ((claim, j) for j, claim in enumerate(self._nearest_claim))
        repeated = ((i, j) for j, i in enumerate(self._nearest_claim) if self._repeats((i, j)))
        alike = (pair for pair in (*by_claim, *by_sentence) if self._likeness[pair] >= _ALIKE)
        return list(dict.fromkeys([*repeated, *alike]))

    @cached_property
    def _in_place(self) -> set[Pair]:
        """Where the reply mostly follows the reference: the pairs that have the same place."""
        nearest = self._likeness.argmax(axis=1)
        anchors = sorted(
            (i, j) for i, j in self._alike if self._nearest_claim[j] == i and nearest[i] == j
        )
        if 2 * len(anchors) < max(len(self.claims), len(self.sentences), 3):
            return set()
        claims = set(range(len(self.claims))) - {i for i, _ in anchors}
        sentences = set(range(len(self.sentences))) - {j for _, j in anchors}
        if len(claims) == len(sentences) == 1:
            return {*anchors, (claims.pop(), sentences.pop())}
        ends = [(-1, -1), *anchors, (len(self.claims), len(self.sentences))]
        between = (pair for gap in pairwise(ends) for pair in _filling(*gap))
        return {*anchors, *((i, j) for i, j in between if j in sentences)}

    def _repeats(self, pair: Pair) -> bool:
        return self.claims[pair[0]] == self.sentences[pair[1]]

    def _is_about(self, pair: Pair) -> bool:
        """Whether the sentence can contradict the claim: it is not about another one."""
        return self._nearest_claim[pair[1]] == pair[0] or pair in self._in_place

    # What each sentence does to its claim.

    @cached_property
    def _by_words(self) -> dict[Pair, Sameness]:
        found: dict[Pair, Sameness] = {}
        for pair in dict.fromkeys([*self._alike, *sorted(self._in_place)]):
            if self._repeats(pair):
                found[pair] = "same"
            elif self.sentences[pair[1]] not in self.claims:
                outcome = compare_sentences(*self._texts(pair), self.names)
                of_another = outcome == "different" and not self._is_about(pair)
                found[pair] = "unsure" if of_another else outcome
        return found

    @cached_property
    def _open(self) -> list[Pair]:
        """The pairs that words cannot settle, less those whose sentence is a part of the claim."""
        unsure = (pair for pair, outcome in self._by_words.items() if outcome == "unsure")
        return [pair for pair in unsure if not only_says_less(*self._texts(pair))]

    @cached_property
    def _says_something_new(self) -> bool:
        """Whether any sentence has words of its own, with which it could contradict a claim."""
        settled = {j for i, j in self._by_words.keys() - set(self._open)}
        return len(settled) < len(self.sentences)

    @cached_property
    def _forth(self) -> dict[Pair, entailment.Chances]:
        """With the sentence as the premise."""
        pairs = self._open if self.neural else []
        found = entailment.chances([(self.sentences[j], self.claims[i]) for i, j in pairs])
        return dict(zip(pairs, found, strict=True))

    @cached_property
    def _back(self) -> dict[Pair, entailment.Chances]:
        """With the claim as the premise, where that can change the outcome."""
        pairs = [
            pair
            for pair, forth in self._forth.items()
            if self._is_about(pair) and not forth.entails
            if forth.contradicts or pair in self._in_place
        ]
        return dict(zip(pairs, entailment.chances([*map(self._texts, pairs)]), strict=True))

    @cached_property
    def _contradictions(self) -> set[Pair]:
        """The model finds unrelated sentences contradictory, but seldom both ways or in place."""
        found = set()
        for pair, back in self._back.items():
            forth = self._forth[pair]
            if max(forth.contradiction, back.contradiction) < _SURE:
                continue
            if (forth.contradicts and back.contradicts) or pair in self._in_place:
                found.add(pair)
        return found

    def _entails(self, pair: Pair) -> bool:
        """Whether the sentence implies the claim, or follows from it and leaves little out."""
        if pair in self._back and self._back[pair].entails:
            claim, sentence = (len(words(text)) for text in self._texts(pair))
            return sentence >= _MOST_OF * claim
        return pair in self._forth and self._forth[pair].entails

    def _texts(self, pair: Pair) -> tuple[str, str]:
        return self.claims[pair[0]], self.sentences[pair[1]]

    # How much is left of the other claims.

    def _share_kept(self, place: int) -> float:
        """By its words anywhere in the reply, and its likeness to any sentence that is new."""
        claim = self.claims[place]
        own = terms(claim) - terms(self.question) or terms(claim)
        weights = {term: 1 / self._claims_with[term] for term in sorted(own)}
        found = sum(weight for term, weight in weights.items() if term in self._vocabulary)
        recall = found / sum(weights.values()) if weights else 0.0
        pairs = [pair for pair in self._by_words if pair[0] == place]
        if pairs and all(only_says_less(*self._texts(pair)) for pair in pairs):
            return recall
        new = [j for j, sentence in enumerate(self.sentences) if sentence not in self.claims]
        likeness = (recall + self._likeness[place, new].max(initial=0)) / 2
        return float(np.clip((likeness - _NOTHING) / (_ALL - _NOTHING), 0, 1))

    @cached_property
    def _claims_with(self) -> Counter[str]:
        """A term that many claims have says little about any of them."""
        return Counter(term for claim in self.claims for term in terms(claim))

    @cached_property
    def _vocabulary(self) -> frozenset[str]:
        return vocabulary(" ".join(self.sentences))


def _filling(before: Pair, after: Pair) -> Iterator[Pair]:
    """The claims and sentences between two pairs, in pairs, if they are few and equally many."""
    claims, sentences = (range(before[side] + 1, after[side]) for side in (0, 1))
    if len(claims) == len(sentences) <= _LONGEST_GAP:
        yield from zip(claims, sentences, strict=True)


def _overlap(one: str, other: str) -> float:
    return len(terms(one) & terms(other)) / sqrt(len(terms(one)) * len(terms(other)) or 1)


@lru_cache(maxsize=128)  # a reference meets the reply of every condition
def _vectors(question: str, sentences: tuple[str, ...]) -> NDArray[np.float32]:
    """Unit vectors without the question's direction, in which all sentences of a reply agree."""
    model = load_model(ENCODERS[DEFAULT_ENCODER])
    with entailment.one_at_a_time:
        encoded = model.encode(
            [question, *sentences], batch_size=8, normalize_embeddings=True, show_progress_bar=False
        )
    topic, vectors = encoded[0], encoded[1:]
    if question:
        vectors = vectors - np.outer(vectors @ topic, topic)
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.asarray(vectors / np.maximum(lengths, 1e-6), dtype=np.float32)
