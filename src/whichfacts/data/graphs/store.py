"""A large graph in arrays, which take a fraction of the time and memory of a dict per edge."""

from array import array
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from itertools import count, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whichfacts.core.facts import Fact
from whichfacts.data.graphs.edges import Edge, Findings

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

    def __init__(self, edges: Iterable[Edge], found: Findings) -> None:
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
