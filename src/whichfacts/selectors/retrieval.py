"""The baselines that retrieval pipelines use. Each judges one fact at a time."""

import re
from collections import Counter
from functools import lru_cache
from math import log
from statistics import fmean

import numpy as np

from whichfacts.core.encoders import DEFAULT_ENCODER, DEFAULT_RERANKER, Encoder, relevance
from whichfacts.core.facts import Fact
from whichfacts.core.text import STOP_WORDS, ideographs, stem, words
from whichfacts.selectors.candidates import Candidates, by_score

_K1, _B = 1.5, 0.75
_JOINTS = re.compile(r"[_/]|(?<=[a-z]{2})\.(?=[a-z])|(?<=[a-z])(?=[A-Z][a-z])")


@lru_cache(maxsize=16_384)
def spelled_out(name: str) -> str:
    """`place_of_birth`, `place.of.birth` or `placeOfBirth` as separate words."""
    return _JOINTS.sub(" ", name)


def statement(fact: Fact) -> str:
    """All that a fact says, as text to search."""
    triple = f"{fact.subject} {spelled_out(fact.relation)} {fact.object}"
    return " ".join(f"{triple} {fact.description}".replace("_", " ").split())


def order(candidates: Candidates) -> range:
    """As the retriever gave them."""
    return range(len(candidates.facts))


def bm25(candidates: Candidates) -> list[int]:
    """Words shared with the question, the rarer among the candidates the better."""
    return by_score(bm25_scores(candidates))


def bm25_scores(candidates: Candidates) -> list[float]:
    """Each fact's BM25 score, as Lucene defines it, over the stems of content words."""
    asked = _content(candidates.question)
    documents = [_content(statement(fact)) for fact in candidates.facts]
    if not any(documents):
        return [0.0] * len(documents)
    holders = Counter(term for own in documents for term in asked if term in own)
    idf = {term: log((len(documents) + 1) / (count + 0.5)) for term, count in holders.items()}
    mean_length = fmean(own.total() for own in documents)

    def score(own: Counter[str]) -> float:
        saturation = _K1 * (1 - _B + _B * own.total() / mean_length)
        return sum(asked[t] * idf[t] * own[t] / (own[t] + saturation) for t in idf if t in own)

    return list(map(score, documents))


def _content(text: str) -> Counter[str]:
    return Counter(
        [stem(word) for word in words(text) if word not in STOP_WORDS] + ideographs(text)
    )


def dense(candidates: Candidates, model: str = DEFAULT_ENCODER) -> list[int]:
    """Closeness to the question, for a sentence encoder."""
    return by_score(dense_scores(candidates, model))


def dense_scores(candidates: Candidates, model: str = DEFAULT_ENCODER) -> list[float]:
    """Each fact's cosine with the question."""
    texts = list(map(statement, candidates.facts))
    return Encoder(model).closeness(candidates.question.replace("_", " "), texts)


def rerank(candidates: Candidates, model: str = DEFAULT_RERANKER) -> list[int]:
    """Relevance to the question, for a cross-encoder."""
    return by_score(rerank_scores(candidates, model))


def rerank_scores(candidates: Candidates, model: str = DEFAULT_RERANKER) -> list[float]:
    """Each fact's score as an answer to the question."""
    texts = tuple(map(statement, candidates.facts))
    return relevance(candidates.question.replace("_", " "), texts, model)


def combined(candidates: Candidates, encoder: str = DEFAULT_ENCODER) -> list[int]:
    """By the sum of the standardised scores of `bm25`, `dense` and `rerank`."""
    scores = [bm25_scores(candidates), dense_scores(candidates, encoder), rerank_scores(candidates)]
    return by_score(np.sum([own / (own.std() or 1) for own in np.array(scores)], axis=0).tolist())
