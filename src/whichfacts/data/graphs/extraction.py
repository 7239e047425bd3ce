"""A large graph in arrays, and the facts in it that lie near a question's entities.

All facts within `hops` are taken if they fit. Otherwise a selector chooses among the likeliest
steps of a walk from the entities: a node shares its weight among its relations, and a relation
among its edges. So a person's one spouse outranks the thousands who share her nationality, and a
hub costs no more time than any other node. The walk sets out again from the facts that the selector
prefers, so the last hop is sought where the first ones were promising.
"""

from array import array
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from heapq import heappop, heappush
from itertools import combinations, count, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whichfacts.core.conditions import Budget
from whichfacts.core.domain import Domain, in_domain
from whichfacts.core.facts import Fact, Problem
from whichfacts.core.graph import Linker
from whichfacts.core.text import terms
from whichfacts.data.graphs.edges import Edge, GraphNotes
from whichfacts.selectors.select import checked_selector, select

_HOP_DECAY = 0.25
_ASKED_BOOST = 4.0  # for a relation or description that shares a term with the question
_MAX_DESCRIPTIONS = 2000  # read per node
_HUB_EXAMPLES = 4  # of a relation that a node on the way has too often to list
_MAX_JOINED = 6  # entities between which paths are sought
_SAMPLE_QUESTIONS = 20
_GATHERED = 400  # new candidates for the selector, each time that the walk sets out

Ids = NDArray[np.int32]


class Bundle(NamedTuple):
    """The edges of one node that share a relation and a direction, as a range of positions."""

    relation: int
    start: int
    stop: int


class KnowledgeGraph:
    """Distinct edges, numbered in alphabetical order so that the file's order plays no part.

    Attributes:
        edges, neighbours: For each position in a `Bundle`, its edge and that edge's other end.
        degrees: The number of edges at each node.
        subjects: The number of edges that start at each node.
    """

    def __init__(self, edges: Iterable[Edge], found: GraphNotes) -> None:
        nodes, labels, texts = (defaultdict[str, int](count().__next__) for _ in range(3))
        numbers = array("i")
        for subject, relation, object_, description in edges:
            numbers.extend((nodes[subject], labels[relation], nodes[object_], texts[description]))
        self.found = found
        rows = np.frombuffer(numbers, dtype=np.int32).reshape(-1, 4)
        self.names, node_rank = _alphabetical(nodes)
        self.relations, label_rank = _alphabetical(labels)
        self.descriptions, text_rank = _alphabetical(texts)
        ranks = (node_rank, label_rank, node_rank, text_rank)
        self._rows = _distinct([rank[column] for rank, column in zip(ranks, rows.T, strict=True)])
        starts, relations, ends, _ = self._rows.T
        self.subjects = np.bincount(starts, minlength=len(self.names))
        self.degrees = self.subjects + np.bincount(ends, minlength=len(self.names))
        self._offsets = np.concatenate([[0], np.cumsum(self.degrees)])

        # Each edge is listed at both ends. Without a label, its direction means nothing.
        labelled = np.array([bool(label) for label in self.relations], dtype=np.int32)
        kinds = np.concatenate([2 * relations, 2 * relations + labelled[relations]])
        order = np.argsort(_paired(np.concatenate([starts, ends]), kinds), kind="stable")
        self._kinds = kinds[order]
        self.edges = (order % max(len(starts), 1)).astype(np.int32)
        self.neighbours = np.concatenate([ends, starts])[order]
        self._bundles: dict[int, list[Bundle]] = {}

    def __len__(self) -> int:
        return len(self._rows)

    def __contains__(self, name: str) -> bool:
        node = self.node(name)
        return self.names[node : node + 1] == [name]

    def node(self, name: str) -> int:
        """The number of the node that is called `name`."""
        return bisect_left(self.names, name)

    def fact(self, edge: int, slot: int = 0) -> Fact:
        """The fact that an edge states."""
        start, relation, end, description = self._rows[edge].tolist()
        triple = self.names[start], self.relations[relation], self.names[end]
        return Fact(*triple, description=self.descriptions[description], slot=slot)

    def ends(self, edge: int) -> tuple[int, int]:
        """The nodes that an edge joins."""
        return self._rows.item(edge, 0), self._rows.item(edge, 2)

    def span(self, node: int) -> slice:
        """The positions of all edges of a node."""
        return slice(*self._offsets[node : node + 2].tolist())

    def bundles(self, node: int) -> list[Bundle]:
        """The edges of a node, by relation and direction."""
        if node not in self._bundles:
            span = self.span(node)
            kinds = self._kinds[span]
            cuts = [0, *(np.flatnonzero(kinds[1:] != kinds[:-1]) + 1).tolist(), len(kinds)]
            relations = (kinds[cuts[:-1]] // 2).tolist()
            self._bundles[node] = [
                Bundle(relation, span.start + start, span.start + stop)
                for relation, (start, stop) in zip(relations, pairwise(cuts), strict=True)
            ]
        return self._bundles[node]

    def is_value(self, node: int) -> bool:
        """Whether a node is only the value of attributes, such as a year or a type."""
        return self.names[node] in self.found.values and not self.subjects[node]


class Extractor:
    """Gives problems their facts from one graph, as `selector` chooses them."""

    def __init__(
        self, graph: KnowledgeGraph, domain: Domain, hops: int, max_facts: int, selector: str
    ) -> None:
        self.graph, self.domain, self.hops, self.max_facts = graph, domain, hops, max_facts
        self.selector = checked_selector(selector)
        self.linker = Linker(
            graph.names,
            [(alias, name) for alias, name in graph.found.aliases if name in graph],
            lambda name: name in graph.found.values and graph.is_value(graph.node(name)),
            lambda name: graph.degrees.item(graph.node(name)),
        )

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
        hop_of = self._kept_edges(problem, nodes)
        return self._with_edges(problem, sorted(hop_of, key=lambda edge: (hop_of[edge], edge)))

    def _with_edges(self, problem: Problem, edges: Sequence[int]) -> Problem:
        return replace(problem, facts=tuple(map(self.graph.fact, edges, range(len(edges)))))

    def _kept_edges(self, problem: Problem, anchors: Sequence[int]) -> dict[int, int]:
        """The edges that the selector keeps of all that were gathered, and the hop of each."""
        graph, asked = self.graph, terms(problem.question)
        hop_of = dict.fromkeys(self._joining(anchors), 1)
        starts = dict.fromkeys(anchors, 0)
        kept: list[int] = []
        for _ in range(self.hops):
            before = len(hop_of)
            _gather(self._walk(starts, asked), hop_of, before + max(_GATHERED, 2 * self.max_facts))
            if kept and len(hop_of) == before:
                break
            kept = self._chosen(problem, list(hop_of))
            hops = dict.fromkeys(anchors, 0)
            for edge in sorted(hop_of, key=hop_of.__getitem__):
                for node in graph.ends(edge):
                    hops.setdefault(node, hop_of[edge])
            ends = (node for edge in kept for node in graph.ends(edge) if not graph.is_value(node))
            starts = {node: hops[node] for node in ends if 0 < hops[node] < self.hops}
        return {edge: hop_of[edge] for edge in kept}

    def _chosen(self, problem: Problem, edges: list[int]) -> list[int]:
        if len(edges) <= self.max_facts:
            return edges  # which spares loading the selector's model
        candidates = in_domain(self._with_edges(problem, edges), self.domain)
        indices = select(candidates, self.selector, Budget(self.max_facts), self.domain)
        return [edges[index] for index in indices]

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
            rarest_first = shared[np.argsort(graph.degrees[shared], kind="stable")]
            for middle in rarest_first[: self.max_facts].tolist():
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


def _alphabetical(ids: dict[str, int]) -> tuple[list[str], Ids]:
    """The names in order, and the place in that order of each id."""
    names = list(ids)
    order = sorted(range(len(names)), key=names.__getitem__)
    rank = np.empty(len(names), dtype=np.int32)
    rank[order] = np.arange(len(names))
    return [names[i] for i in order], rank


def _distinct(columns: list[Ids]) -> Ids:
    """The rows of four columns, sorted and without repeats."""
    order = np.lexsort((_paired(*columns[2:]), _paired(*columns[:2])))
    rows = np.stack(columns, axis=1)[order]
    fresh = np.ones(len(rows), dtype=bool)
    fresh[1:] = (rows[1:] != rows[:-1]).any(axis=1)
    distinct: Ids = rows[fresh]
    return distinct


def _paired(high: Ids, low: Ids) -> NDArray[np.int64]:
    return high.astype(np.int64) << 32 | low


def _gather(walk: Iterator[tuple[int, int]], hop_of: dict[int, int], most: int) -> None:
    """Add the walk's edges to `hop_of`, up to `most` in all."""
    for edge, hop in walk:
        if edge not in hop_of and len(hop_of) == most:
            break
        hop_of[edge] = min(hop, hop_of.get(edge, hop))
