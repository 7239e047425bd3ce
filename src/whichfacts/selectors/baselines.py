"""What a selector is, and those that judge one fact at a time: the paper's, and retrieval's."""

import random
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from heapq import heappop, heappush
from math import log
from statistics import fmean

import numpy as np

from whichfacts.core.encoders import DEFAULT_ENCODER, DEFAULT_RERANKER, Encoder, relevance
from whichfacts.core.facts import Fact
from whichfacts.core.graph import as_graph, edge_betweenness
from whichfacts.core.items import need_triples
from whichfacts.core.text import STOP_WORDS, ideographs, stem, terms, words

OF_GRAPHS = ("degree", "betweenness", "pagerank")
"""The selectors that have no meaning for passages."""

_K1, _B = 1.5, 0.75
_JOINTS = re.compile(r"[_/]|(?<=[a-z]{2})\.(?=[a-z])|(?<=[a-z])(?=[A-Z][a-z])")


@dataclass(frozen=True)
class Candidates:
    """What a selector is given.

    Attributes:
        budget: The facts or tokens that may be kept. It is enforced after the ranking.
        costs: What each fact takes from the budget: 1, or its tokens.
        boosts: The weight that the domain gives each fact's role.
        rng: Seeded by the question. A selector that uses no other stays reproducible.
        entities: The nodes that the question is about, where they were stated.
    """

    question: str
    facts: Sequence[Fact]
    budget: int
    costs: Sequence[int]
    boosts: Sequence[float]
    rng: random.Random
    entities: Sequence[str] = ()


Selector = Callable[[Candidates], Iterable[int]]


def by_score(scores: Sequence[float]) -> list[int]:
    """Indices from the highest score down. Ties, float noise included, keep the graph's order."""
    return sorted(range(len(scores)), key=lambda index: -round(scores[index], 9))


def semantic(candidates: Candidates) -> list[int]:
    """The paper's ranker (B.2): the share of the object's words in the question, boosted."""
    asked = set(words(candidates.question))
    objects = [set(words(fact.content)) for fact in candidates.facts]
    shares = [len(own & asked) / len(own) if own else 0.0 for own in objects]
    return by_score([s * boost for s, boost in zip(shares, candidates.boosts, strict=True)])


def at_random(candidates: Candidates) -> list[int]:
    """One random order per problem, so that a larger budget extends a smaller one."""
    return candidates.rng.sample(range(len(candidates.facts)), len(candidates.facts))


def degree(candidates: Candidates) -> list[int]:
    """The summed degree of a fact's two ends."""
    need_triples(candidates.facts, "degree")
    graph = as_graph(candidates.facts)
    return by_score([graph.degree(f.subject) + graph.degree(f.node) for f in candidates.facts])


def betweenness(candidates: Candidates) -> list[int]:
    """A fact's edge betweenness."""
    need_triples(candidates.facts, "betweenness")
    return by_score(edge_betweenness(candidates.facts))


def pagerank(candidates: Candidates) -> list[int]:
    """The summed PageRank of a fact's two ends."""
    import networkx as nx

    need_triples(candidates.facts, "pagerank")
    rank = nx.pagerank(nx.DiGraph(as_graph(candidates.facts)), max_iter=1000)
    return by_score([rank[fact.subject] + rank[fact.node] for fact in candidates.facts])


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


def by_words_and_meaning(candidates: Candidates, encoder: str = DEFAULT_ENCODER) -> list[int]:
    """By BM25, and by how near each word of the question comes to one of a fact's."""
    asked = [word for word in words(candidates.question) if word not in STOP_WORDS] or [""]
    vectors = Encoder(encoder).word_vectors
    wanted, facts = vectors(asked), (words(statement(fact)) or ("",) for fact in candidates.facts)
    nearness = np.array([(vectors(own) @ wanted.T).max(axis=0) for own in facts])
    scores = bm25_scores(candidates), (nearness - nearness.mean(axis=0)).clip(min=0).sum(axis=1)
    return by_score(np.sum([own / (own.std() or 1) for own in np.array(scores)], axis=0).tolist())


def novelty(candidates: Candidates) -> Iterator[int]:
    """Greedily, the fact that fits and adds most terms not in the question or the chosen.

    The gain is not divided by the cost: that fills a token budget with keywords and leaves no room
    for the one long clause that an answer is built on.
    """
    seen = set(terms(candidates.question))
    own = [terms(fact.content) for fact in candidates.facts]
    # A gain only ever falls, so the head of the queue is the best fact if its gain still holds.
    queue = sorted((-len(found - seen), index) for index, found in enumerate(own))
    room = candidates.budget
    while queue:
        promised, index = heappop(queue)
        if candidates.costs[index] > room:
            continue
        gain = len(own[index] - seen)
        if gain < -promised:
            heappush(queue, (-gain, index))
            continue
        seen |= own[index]
        room -= candidates.costs[index]
        yield index


@lru_cache(maxsize=16_384)
def spelled_out(name: str) -> str:
    """`place_of_birth`, `place.of.birth` or `placeOfBirth` as separate words."""
    return _JOINTS.sub(" ", name)


def statement(fact: Fact) -> str:
    """All that a fact says, as text to search."""
    triple = f"{fact.subject} {spelled_out(fact.relation)} {fact.object}"
    return " ".join(f"{triple} {fact.description}".replace("_", " ").split())
