"""The paper's baselines, which never read the question: chance, and a fact's place in the graph."""

import networkx as nx

from whichfacts.core.graph import as_graph, edge_betweenness
from whichfacts.core.passages import need_triples
from whichfacts.selectors.candidates import Candidates, by_score

OF_GRAPHS = ("degree", "betweenness", "pagerank")
"""These have no meaning for passages."""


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
    need_triples(candidates.facts, "pagerank")
    rank = nx.pagerank(nx.DiGraph(as_graph(candidates.facts)), max_iter=1000)
    return by_score([rank[fact.subject] + rank[fact.node] for fact in candidates.facts])
