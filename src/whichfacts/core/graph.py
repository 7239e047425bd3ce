"""A problem's facts as a networkx graph, and the positions of facts within it."""

from collections.abc import Sequence
from itertools import combinations, pairwise

import networkx as nx

from whichfacts.core.facts import Fact, Problem
from whichfacts.core.linking import Linker

MOST_SOURCES = 512


def as_graph(facts: Sequence[Fact]) -> "nx.MultiDiGraph[str]":
    """One directed edge per fact, keyed by its index."""
    graph: nx.MultiDiGraph[str] = nx.MultiDiGraph()
    for index, fact in enumerate(facts):
        graph.add_edge(fact.subject, fact.node, key=index, relation=fact.relation, role=fact.role)
    return graph


def undirected(facts: Sequence[Fact]) -> "nx.Graph[str]":
    """The graph without direction or parallel edges. A passage is no part of it."""
    return nx.Graph([(fact.subject, fact.node) for fact in facts if not fact.is_passage])


def anchors(problem: Problem) -> list[str]:
    """The nodes that the question is about: the stated ones, or else those that it names."""
    graph = undirected(problem.facts)
    found = Linker(graph).entities(problem.question, problem.anchors)
    return found if problem.anchors else [node for node in graph if node in found]


def edge_betweenness(facts: Sequence[Fact]) -> list[float]:
    """For each fact, the share of shortest paths that cross it.

    Beyond `MOST_SOURCES` nodes, the paths start from that many of them, which keeps time linear.
    """
    graph = undirected(facts)
    sources = MOST_SOURCES if len(graph) > MOST_SOURCES else None
    scores = nx.edge_betweenness_centrality(graph, sources, seed=0)
    by_ends = {frozenset(edge): score for edge, score in scores.items()}
    return [by_ends[frozenset((fact.subject, fact.node))] for fact in facts]


def within_hops(facts: Sequence[Fact], starts: Sequence[str], hops: int) -> list[Fact]:
    """The facts that a walk of at most `hops` edges from any of `starts` can cross."""
    graph = undirected(facts)
    sources = {node for node in starts if node in graph}
    near = nx.multi_source_dijkstra_path_length(graph, sources, hops - 1) if sources else {}
    return [fact for fact in facts if fact.subject in near or fact.node in near]


def on_paths(facts: Sequence[Fact], ends: Sequence[str]) -> list[Fact]:
    """The facts on a shortest path between each pair of `ends`, ignoring direction."""
    graph = undirected(facts)
    crossed = {
        frozenset(edge)
        for start, end in combinations([node for node in ends if node in graph], 2)
        if nx.has_path(graph, start, end)
        for edge in pairwise(nx.shortest_path(graph, start, end))
    }
    return [fact for fact in facts if frozenset((fact.subject, fact.node)) in crossed]
