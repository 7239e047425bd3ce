"""The facts near a question's entities.

All facts within `hops` are taken if they fit. Otherwise the likeliest steps of a walk from the
entities come first: a node shares its weight among its relations, and a relation among its edges.
So a person's one spouse outranks the thousands who share her nationality, and a hub costs no more
time than any other node.

With a selector, the walk only gathers candidates. It sets out again from the facts that the
selector prefers, so the last hop is sought where the first ones were promising.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from heapq import heappop, heappush
from itertools import combinations, islice

import numpy as np

from whichfacts.core.facts import Problem
from whichfacts.core.linking import Linker
from whichfacts.core.text import terms
from whichfacts.data.graphs.store import KnowledgeGraph

_HOP_DECAY = 0.25
_ASKED_BOOST = 4.0  # for a relation or description that shares a term with the question
_MAX_DESCRIPTIONS = 2000  # read per node
_HUB_EXAMPLES = 4  # of a relation that a node on the way has too often to list
_MAX_JOINED = 6  # entities between which paths are sought
_SHARED = 2  # neighbours through which the blind walk joins two entities
_SAMPLE_QUESTIONS = 20
_GATHERED = 400  # new candidates for a selector, each time that the walk sets out


class Extractor:
    """Gives problems their facts from one graph.

    Attributes:
        choose: Gives the indices of the `max_facts` to keep of a problem's facts.
        cut: How many neighbourhoods the blind walk has had to cut.
    """

    def __init__(
        self,
        graph: KnowledgeGraph,
        hops: int,
        max_facts: int,
        choose: Callable[[Problem], list[int]] | None = None,
    ) -> None:
        self.graph, self.hops, self.max_facts, self.choose = graph, hops, max_facts, choose
        self.linker = Linker(
            graph.names,
            [(alias, name) for alias, name in graph.found.aliases if name in graph],
            lambda name: name in graph.found.values and graph.is_value(graph.node(name)),
            lambda name: graph.degrees.item(graph.node(name)),
        )
        self.cut = 0

    def extract(self, problem: Problem) -> Problem:
        """`problem` with the facts around its stated entities, or those that its question names."""
        names = self.linker.entities(problem.question, problem.anchors)
        return self._around(problem, [self.graph.node(name) for name in names])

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
        """Nearest first and then alphabetically, so that a fact's place does not tell its rank."""
        problem = replace(problem, anchors=tuple(self.graph.names[node] for node in nodes))
        if self.choose:
            hop_of = self._steered(problem, nodes, self.choose)
        else:
            hop_of = self._blind(nodes, terms(problem.question))
        return self._with_edges(problem, sorted(hop_of, key=lambda edge: (hop_of[edge], edge)))

    def _with_edges(self, problem: Problem, edges: Sequence[int]) -> Problem:
        return replace(problem, facts=tuple(map(self.graph.fact, edges, range(len(edges)))))

    def _blind(self, anchors: Sequence[int], asked: frozenset[str]) -> dict[int, int]:
        """The edges that the walk meets first, and the hop of each."""
        hop_of = dict.fromkeys(islice(self._joining(anchors, _SHARED), self.max_facts // 2), 1)
        walk = self._walk(dict.fromkeys(anchors, 0), asked)
        self.cut += _gather(walk, hop_of, self.max_facts)
        return hop_of

    def _steered(
        self, problem: Problem, anchors: Sequence[int], choose: Callable[[Problem], list[int]]
    ) -> dict[int, int]:
        """The edges that the selector keeps of all that were gathered, and the hop of each."""
        graph, asked = self.graph, terms(problem.question)
        hop_of = dict.fromkeys(self._joining(anchors, self.max_facts), 1)
        starts = dict.fromkeys(anchors, 0)
        kept: list[int] = []
        for _ in range(self.hops):
            before = len(hop_of)
            _gather(self._walk(starts, asked), hop_of, before + max(_GATHERED, 2 * self.max_facts))
            if kept and len(hop_of) == before:
                break
            edges = list(hop_of)
            kept = [edges[index] for index in choose(self._with_edges(problem, edges))]
            hops = dict.fromkeys(anchors, 0)
            for edge in sorted(hop_of, key=hop_of.__getitem__):
                for node in graph.ends(edge):
                    hops.setdefault(node, hop_of[edge])
            ends = (node for edge in kept for node in graph.ends(edge) if not graph.is_value(node))
            starts = {node: hops[node] for node in ends if 0 < hops[node] < self.hops}
        return {edge: hop_of[edge] for edge in kept}

    def _joining(self, anchors: Sequence[int], most: int) -> Iterator[int]:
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
            for middle in shared[np.argsort(graph.degrees[shared], kind="stable")[:most]].tolist():
                for each in spans:
                    yield from graph.edges[each][graph.neighbours[each] == middle][:1].tolist()

    def _walk(self, starts: Mapping[int, int], asked: frozenset[str]) -> Iterator[tuple[int, int]]:
        """Each edge within reach and its hop, from the heaviest down.

        Args:
            starts: Nodes, and how many hops from the entities each is.
        """
        graph = self.graph
        queue: list[tuple[float, int, int, int]] = []  # minus the weight, hop, start and stop
        reached = dict(starts)

        def leave(node: int, weight: float, hop: int) -> None:
            for share, start, stop in self._shares(node, asked, hop):
                heappush(queue, (-weight * share, hop, start, stop))

        for node, hop in starts.items():
            leave(node, 1.0, hop + 1)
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


def _gather(walk: Iterator[tuple[int, int]], hop_of: dict[int, int], most: int) -> bool:
    """Add the walk's edges to `hop_of`, up to `most` in all. True if that left some out."""
    for edge, hop in walk:
        if edge not in hop_of and len(hop_of) == most:
            return True
        hop_of[edge] = min(hop, hop_of.get(edge, hop))
    return False
