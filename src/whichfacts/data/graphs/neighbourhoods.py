"""The facts near a question's entities.

All facts within `hops` are taken if they fit. Otherwise the likeliest steps of a walk from the
entities come first: a node shares its weight among its relations, and a relation among its edges.
So a person's one spouse outranks the thousands who share her nationality, and a hub costs no more
time than any other node.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from heapq import heappop, heappush
from itertools import combinations, islice

import numpy as np

from whichfacts.core.facts import Fact, Problem
from whichfacts.core.text import terms
from whichfacts.data.graphs.linking import Linker
from whichfacts.data.graphs.store import KnowledgeGraph

_HOP_DECAY = 0.25
_ASKED_BOOST = 4.0  # for a relation or description that shares a term with the question
_MAX_DESCRIPTIONS = 2000  # read per node
_HUB_EXAMPLES = 4  # of a relation that a node on the way has too often to list
_MAX_JOINED = 6  # entities between which paths are sought
_SAMPLE_QUESTIONS = 20


class Extractor:
    """Gives problems their facts from one graph."""

    def __init__(self, graph: KnowledgeGraph, hops: int, max_facts: int) -> None:
        self.graph, self.hops, self.max_facts = graph, hops, max_facts
        self.linker = Linker(graph)

    def extract(self, problem: Problem) -> Problem:
        """`problem` with the facts around its stated entities, or those that its question names."""
        linker = self.linker
        stated = [
            node for name in problem.anchors for node in linker.named(name) or linker.link(name)
        ]
        nodes = list(dict.fromkeys(stated)) if problem.anchors else linker.link(problem.question)
        return self._around(problem, nodes)

    def samples(self) -> list[Problem]:
        """Stand-in questions about the best-connected entities, for a graph that has none."""
        graph = self.graph
        order = np.lexsort((-graph.degrees, -np.minimum(graph.subjects, 2)))[:_SAMPLE_QUESTIONS]
        names = {node: graph.names[node] for node in order.tolist() if not graph.is_value(node)}
        return [
            self._around(Problem(name, f"What is known about {name}?", ()), [node])
            for node, name in names.items()
        ]

    def _around(self, problem: Problem, nodes: list[int]) -> Problem:
        facts = self._facts(nodes, terms(problem.question))
        return replace(problem, facts=facts, anchors=tuple(self.graph.names[n] for n in nodes))

    def _facts(self, anchors: Sequence[int], asked: frozenset[str]) -> tuple[Fact, ...]:
        """Nearest first and then alphabetically, so that a fact's place does not tell its rank."""
        hop_of = dict.fromkeys(islice(self._joining(anchors), self.max_facts // 2), 1)
        for edge, hop in self._walk(anchors, asked):
            if edge not in hop_of and len(hop_of) == self.max_facts:
                break
            hop_of[edge] = min(hop, hop_of.get(edge, hop))
        edges = sorted(hop_of, key=lambda edge: (hop_of[edge], edge))
        return tuple(self.graph.fact(edge, slot) for slot, edge in enumerate(edges))

    def _joining(self, anchors: Sequence[int]) -> Iterator[int]:
        """The edges between two of the entities, then those through a neighbour that they share."""
        graph = self.graph
        rarest = sorted(anchors, key=graph.degrees.__getitem__)[:_MAX_JOINED]
        pairs = [(graph.span(a), b) for a, b in combinations(rarest, 2)]
        for span, other in pairs:
            yield from graph.edges[span][graph.neighbours[span] == other].tolist()
        for span, other in pairs:
            spans = span, graph.span(other)
            own, others = (graph.neighbours[each] for each in spans)
            shared = np.unique(others[np.isin(others, own)])
            for middle in shared[np.argsort(graph.degrees[shared], kind="stable")[:2]].tolist():
                for each in spans:
                    yield from graph.edges[each][graph.neighbours[each] == middle][:1].tolist()

    def _walk(self, anchors: Sequence[int], asked: frozenset[str]) -> Iterator[tuple[int, int]]:
        """Each edge within reach and its hop, from the heaviest down."""
        graph = self.graph
        queue: list[tuple[float, int, int, int]] = []  # minus the weight, hop, start and stop
        reached = dict.fromkeys(anchors, 0)

        def leave(node: int, weight: float, hop: int) -> None:
            for share, start, stop in self._shares(node, asked, hop):
                heappush(queue, (-weight * share, hop, start, stop))

        for node in anchors:
            leave(node, 1.0, 1)
        while queue:
            minus_weight, hop, start, stop = heappop(queue)
            if start + 1 < stop:
                heappush(queue, (minus_weight, hop, start + 1, stop))
            yield graph.edges.item(start), hop
            node = graph.neighbours.item(start)
            if hop < reached.get(node, self.hops) and not graph.is_value(node):
                reached[node] = hop
                leave(node, -minus_weight * _HOP_DECAY, hop + 1)

    def _shares(
        self, node: int, asked: frozenset[str], hop: int
    ) -> Iterator[tuple[float, int, int]]:
        """Ranges of a node's edges, with the share of its weight that each such edge gets."""
        graph, bundles = self.graph, self.graph.bundles(node)
        for relation, start, stop in bundles:
            share = 1 / (len(bundles) * (stop - start))
            if label := graph.relations[relation]:
                if hop > 1 and stop - start > self.max_facts:
                    stop = min(stop, start + _HUB_EXAMPLES)
                yield share if asked.isdisjoint(terms(label)) else share * _ASKED_BOOST, start, stop
                continue
            read = min(stop, start + _MAX_DESCRIPTIONS)
            for at in range(start, read):
                common = asked & terms(graph.fact(graph.edges.item(at)).description)
                boost = 1 + _ASKED_BOOST * len(common) ** 2 / max(len(asked), 1)
                defines = graph.is_value(graph.neighbours.item(at))  # the node's own description
                yield 1.0 if defines and hop == 1 else share * boost, at, at + 1
            if read < stop:
                yield share, read, stop
