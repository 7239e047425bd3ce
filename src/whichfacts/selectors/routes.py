"""Routes through a problem's facts: from an entity, along relations, perhaps to meet another.

A route is what a question asks for ("her films, then their directors"). Its chains are the ways
in which the facts answer that. Routes are scored and chains are kept.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whichfacts.core.facts import Fact

MAX_HOPS = 3
MAX_STEPS = 4
"""A hop is one step, or two where the node between them has no name."""

BEAM = 24
_MOST_CHAINS = 64
_MOST_WAYS = 8  # to meet the other entities at one node, as each multiplies the routes

# Freebase's machine ids, RDF's blank nodes, and UUIDs.
_UNNAMED = re.compile(r"/?[mg][./][01]\w+|_:\w+|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")

Scores = NDArray[np.float64]
Chain = tuple[str, tuple[int, ...]]
"""The node that was reached, and the indices of the facts that lead there."""


class Hop(NamedTuple):
    """A way to leave a node. Without a relation, the description says what the edge means."""

    relation: str
    description: str
    forward: bool


@dataclass(slots=True)
class Route:
    """Steps from an entity. Steps and entities are given by their numbers in the `Network`.

    Attributes:
        entities: Where it starts, then those that it meets.
        meetings: For each entity that it meets, the step from there.
        chains: Up to `_MOST_CHAINS` of the `size` ways to follow it.
    """

    entities: tuple[int, ...]
    steps: tuple[int, ...]
    meetings: tuple[int, ...]
    hops: int
    chains: list[Chain]
    size: int = 1

    @property
    def ends(self) -> set[str]:
        """The nodes where its chains end."""
        return {end for end, _ in self.chains}

    @property
    def facts(self) -> set[int]:
        """The indices of the facts on its chains."""
        return {index for _, chain in self.chains for index in chain}


class Network:
    """Facts by the nodes that they join, in both directions.

    Attributes:
        steps: Each relation forward, at an even number, and then backward.
        ambiguous: For each step, whether it goes backward along a relation that some node has in
            both directions, as with `parent`. There the direction changes the meaning.
    """

    def __init__(self, facts: Sequence[Fact], entities: Sequence[str]) -> None:
        self.entities = entities
        self.exits: dict[str, list[tuple[int, int, str]]] = defaultdict(list)  # step, fact, node
        numbers: dict[tuple[str, str], int] = {}
        for index, fact in enumerate(facts):
            kind = fact.relation, _without_names(fact) if fact.description else ""
            step = 2 * numbers.setdefault(kind, len(numbers))
            self.exits[fact.subject].append((step, index, fact.node))
            # Without a relation, an edge's direction means nothing.
            self.exits[fact.node].append((step + bool(fact.relation), index, fact.subject))
        self.steps = [Hop(*kind, forward) for kind in numbers for forward in (True, False)]
        taken = {(node, step) for node, exits in self.exits.items() for step, _, _ in exits}
        two_way = {step for node, step in taken if step % 2 and (node, step - 1) in taken}
        self.ambiguous = [step in two_way for step in range(len(self.steps))]
        self.unnamed = {node for node in self.exits if _UNNAMED.fullmatch(node)}
        self._beside: list[dict[str, list[tuple[int, int]]]] = []

    def search(
        self, score: Callable[[Sequence[Route]], Scores], beam: int = BEAM
    ) -> tuple[list[Route], Scores]:
        """Routes and their scores. After each hop, only the `beam` best are followed further."""
        self._beside = [self._neighbours(n, score) for n in range(len(self.entities))]
        best = [Route((n,), (), (), 0, [(entity, ())]) for n, entity in enumerate(self.entities)]
        routes: list[Route] = []
        scores = [np.empty(0)]
        for _ in range(MAX_HOPS):
            longer = [new for route in best for new in self._onward(route, route.hops + 1)]
            if not longer:
                break
            routes += longer
            scores.append(score(longer).round(6))
            best = [longer[index] for index in np.argsort(-scores[-1], kind="stable")[:beam]]
        return routes, np.concatenate(scores)

    def _onward(self, route: Route, hops: int, *, passing: bool = True) -> Iterator[Route]:
        """`route` with one more hop. No chain crosses a fact twice."""
        if len(route.steps) == MAX_STEPS:
            return
        by_step: dict[int, list[Chain]] = defaultdict(list)
        for node, chain in _thinned(route.chains):
            if not passing or not chain or node not in self.unnamed:
                for step, index, end in self.exits[node]:
                    if index not in chain:
                        by_step[step].append((end, (*chain, index)))
        for step, chains in by_step.items():
            longer = Route(route.entities, (*route.steps, step), route.meetings, hops, chains)
            for new in self._with_meetings(longer):
                yield new
                inner = [c for c in new.chains if c[0] in self.unnamed] if passing else []
                if inner:
                    middle = Route(new.entities, new.steps, new.meetings, hops, inner)
                    yield from self._onward(middle, hops, passing=False)

    def _with_meetings(self, route: Route, first: int = 0) -> Iterator[Route]:
        """`route`, and each narrowing of it to the ends that lie beside further entities."""
        chains = route.chains
        route.chains, route.size = chains[:_MOST_CHAINS], len(chains)
        yield route
        for entity in range(first, len(self.entities)):
            if entity in route.entities:
                continue
            by_step: dict[int, list[Chain]] = defaultdict(list)
            for end, chain in chains:
                for step, index in self._beside[entity].get(end, ()):
                    if index not in chain:
                        by_step[step].append((end, (*chain, index)))
            for step, met in by_step.items():
                entities, meetings = (*route.entities, entity), (*route.meetings, step)
                narrowed = Route(entities, route.steps, meetings, route.hops, met)
                yield from self._with_meetings(narrowed, entity + 1)

    def _neighbours(
        self, entity: int, score: Callable[[Sequence[Route]], Scores]
    ) -> dict[str, list[tuple[int, int]]]:
        """The step and fact to each node beside an entity; of many, those that score best alone."""
        beside = defaultdict(list)
        for step, index, node in self.exits[self.entities[entity]]:
            beside[node].append((step, index))
        if len(self.entities) == 1:
            return beside
        most = int(_MOST_WAYS ** (1 / (len(self.entities) - 1)))
        crowded = {node: ways for node, ways in beside.items() if len(ways) > most}
        alone = {
            step: Route((entity,), (step,), (), 1, [(node, (index,))])
            for node, ways in crowded.items()
            for step, index in ways
        }
        if alone:
            worth = dict(zip(alone, score(list(alone.values())).round(6).tolist(), strict=True))
            for node, ways in crowded.items():
                beside[node] = sorted(ways, key=lambda way: -worth[way[0]])[:most]
        return beside


def _thinned(chains: list[Chain], most: int = 4) -> list[Chain]:
    """At most `most` chains to each node, so that a hub's edges are not walked once for each."""
    if len(chains) <= most:
        return chains
    by_end: dict[str, list[Chain]] = defaultdict(list)
    for chain in chains:
        by_end[chain[0]].append(chain)
    return [chain for alike in by_end.values() for chain in alike[:most]]


def _without_names(fact: Fact) -> str:
    """What a description says of its two ends. Those that say the same make one step."""
    text = fact.description.casefold()
    for name in sorted((fact.subject, fact.object), key=len, reverse=True):
        text = f" {text}".replace(f" {name.casefold()}", " ")
    return " ".join(text.split())
