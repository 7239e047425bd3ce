"""Facts as a graph: entity linking, and where each fact stands among the others."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import chain, combinations, groupby, pairwise
from typing import TYPE_CHECKING, NamedTuple

from whichfacts.core.facts import Fact, Problem
from whichfacts.core.text import STOP_WORDS, Unit, located_units, stem, units, words

if TYPE_CHECKING:  # it would double the time that a service takes to import `prune`
    import networkx as nx

MAX_NAME_UNITS = 24
_MAX_NAMESAKES = 3
_PLAIN_NAME = re.compile(r"[A-Za-z][A-Za-z0-9]*(?:[ _][A-Za-z][A-Za-z0-9]*)*")
_PLURALS = (("s", ""), ("es", ""), ("ies", "y"))
_MOST_NAMED, _MOST_STATED = 4, 6
_LEAST_SURENESS = 0.4
_SCATTERED = 0.9  # the sureness of a name whose words are all there, but not in a row

MOST_SOURCES = 512


class Mention(NamedTuple):
    """A node, the places of the question's words that name it, and how surely they do: 0 to 1."""

    node: str
    places: frozenset[int]
    sureness: float


def as_graph(facts: Sequence[Fact]) -> "nx.MultiDiGraph[str]":
    """One directed edge per fact, keyed by its index."""
    import networkx as nx

    graph: nx.MultiDiGraph[str] = nx.MultiDiGraph()
    for index, fact in enumerate(facts):
        graph.add_edge(fact.subject, fact.node, key=index, relation=fact.relation, role=fact.role)
    return graph


def undirected(facts: Sequence[Fact]) -> "nx.Graph[str]":
    """The graph without direction or parallel edges. A passage is no part of it."""
    import networkx as nx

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
    import networkx as nx

    graph = undirected(facts)
    sources = MOST_SOURCES if len(graph) > MOST_SOURCES else None
    scores = nx.edge_betweenness_centrality(graph, sources, seed=0)
    by_ends = {frozenset(edge): score for edge, score in scores.items()}
    return [by_ends[frozenset((fact.subject, fact.node))] for fact in facts]


def within_hops(facts: Sequence[Fact], starts: Sequence[str], hops: int) -> list[Fact]:
    """The facts that a walk of at most `hops` edges from any of `starts` can cross."""
    import networkx as nx

    graph = undirected(facts)
    sources = {node for node in starts if node in graph}
    near = nx.multi_source_dijkstra_path_length(graph, sources, hops - 1) if sources else {}
    return [fact for fact in facts if fact.subject in near or fact.node in near]


def on_paths(facts: Sequence[Fact], ends: Sequence[str]) -> list[Fact]:
    """The facts on a shortest path between each pair of `ends`, ignoring direction."""
    import networkx as nx

    graph = undirected(facts)
    crossed = {
        frozenset(edge)
        for start, end in combinations([node for node in ends if node in graph], 2)
        if nx.has_path(graph, start, end)
        for edge in pairwise(nx.shortest_path(graph, start, end))
    }
    return [fact for fact in facts if frozenset((fact.subject, fact.node)) in crossed]


class Linker:
    """Looks up the names and aliases of a graph's nodes.

    Args:
        aliases: Pairs of another name and its node.
        is_value: Whether a node is only the value of attributes, such as a year or a type.
        degree: Decides between nodes that share a part of their name.
    """

    def __init__(
        self,
        nodes: Collection[str],
        aliases: Iterable[tuple[str, str]] = (),
        is_value: Callable[[str], bool] = lambda _: False,
        degree: Callable[[str], int] = lambda _: 0,
    ) -> None:
        self._all, self._is_value, self._degree = nodes, is_value, degree
        self._first: dict[str, str] = {}
        self._more: dict[str, list[str]] = {}  # a list for every name would triple the memory
        for name, node in chain(zip(nodes, nodes, strict=True), aliases):
            key = _key(name)
            if self._first.setdefault(key, node) != node:
                self._more.setdefault(key, []).append(node)
        self._initials = {key[:1] for key in self._first}

    def entities(self, question: str, stated: Sequence[str] = ()) -> list[str]:
        """The nodes that the `stated` names stand for or, without any, that `question` names."""
        if not stated:
            return [mention.node for mention in self.link(question)]
        return list(dict.fromkeys(node for name in stated for node in self._called(name)))

    def link(self, question: str) -> list[Mention]:
        """The nodes that `question` names. Of names that overlap, the longest counts."""
        asked = located_units(question)
        free = [True] * len(asked)
        named: dict[str, Mention] = {}
        values: dict[str, Mention] = {}
        for start, stop, nodes in sorted(self._spans(asked), key=lambda span: span[0] - span[1]):
            if not all(free[start:stop]):
                continue
            for node in nodes:
                mention = Mention(node, _places(asked[start:stop]), 1.0)
                # A value counts if it is written as a name ("Neo"), or if nothing else is found.
                if self._is_value(node) and not _is_proper(asked[start]):
                    values[node] = mention
                else:
                    named[node] = mention
                    free[start:stop] = [False] * (stop - start)
        # A capitalised run that is no whole name may be part of one: "Scrooge".
        for proper, run in groupby(range(len(asked)), lambda i: free[i] and _is_proper(asked[i])):
            if proper:
                part = [asked[i] for i in run]
                for node in self._containing(part):
                    named.setdefault(node, Mention(node, _places(part), _LEAST_SURENESS))
        return list((named or values).values())

    def _called(self, name: str) -> list[str]:
        """Of several nodes, the one spelled just so; failing any, those that `name` mentions."""
        nodes = self._nodes(_key(name))
        return [name] if name in nodes else nodes or self.entities(name)

    def _nodes(self, key: str) -> list[str]:
        if key not in self._first:
            return []
        return list(dict.fromkeys([self._first[key], *self._more.get(key, ())]))

    def _spans(self, asked: Sequence[Unit]) -> Iterator[tuple[int, int, list[str]]]:
        """Each run of units that spells a name or its plural, and the nodes of that name."""
        for start in range(len(asked)):
            if asked[start].text[0] not in self._initials:
                continue
            key = ""
            for stop, unit in enumerate(asked[start : start + MAX_NAME_UNITS], start + 1):
                key = _extended(key, unit.text)
                if key in self._first:
                    nodes = self._nodes(key)
                elif key.endswith("s") and len(unit.text) > 3:
                    singulars = [
                        key.removesuffix(end) + new for end, new in _PLURALS if key.endswith(end)
                    ]
                    nodes = [node for singular in singulars for node in self._nodes(singular)]
                else:
                    continue
                meant = [node for node in nodes if _is_meant(node, asked[start:stop])]
                if meant:
                    yield start, stop, meant

    def _containing(self, part: Sequence[Unit]) -> list[str]:
        """The best-connected node whose name has all of `part`, unless many names do."""
        nodes = set.intersection(*(set(self._by_unit.get(unit.text, ())) for unit in part))
        if len(nodes) > _MAX_NAMESAKES:
            return []
        return sorted(nodes, key=lambda node: (-self._degree(node), node))[:1]

    @cached_property
    def _by_unit(self) -> dict[str, list[str]]:
        index: dict[str, list[str]] = {}
        for node in self._all:
            if not self._is_value(node):
                for unit in units(node):
                    index.setdefault(unit, []).append(node)
        return index


@lru_cache(maxsize=16_384)
def _key(name: str) -> str:
    """A name without its case, spaces and punctuation, unless that would leave nothing."""
    if _PLAIN_NAME.fullmatch(name):  # most of a large graph, and five times as fast
        return name.lower().replace(" ", "").replace("_", "")
    key = ""
    for unit in units(name):
        key = _extended(key, unit)
    return key or name


def _extended(key: str, unit: str) -> str:
    """Only numbers stay apart: "Wal Mart" is Walmart, but "1 2" is not 12."""
    return f"{key} {unit}" if key[-1:].isdigit() and unit[0].isdigit() else key + unit


def _is_meant(node: str, span: Sequence[Unit]) -> bool:
    """Tells the band "The Who" from the words "the who", and the name Ina from "in a"."""
    common = [unit.text in STOP_WORDS for unit in span]
    if not common[0] and not common[-1]:
        return True
    own = located_units(node)
    if len(own) != len(span):
        return False
    if not all(common):
        return True
    same_case = [unit.capital for unit in own] == [unit.capital for unit in span]
    return same_case and span[-1].capital and span[-1].place > 0


def _is_proper(unit: Unit) -> bool:
    return unit.capital and unit.place > 0 and len(unit.text) > 2 and unit.text not in STOP_WORDS


def _places(span: Sequence[Unit]) -> frozenset[int]:
    return frozenset(unit.place for unit in span)


class Echoes(dict[str, frozenset[int]]):
    """For any text, the places of the question's content words that it repeats."""

    def __init__(self, question: str) -> None:
        self._places: dict[str, list[int]] = defaultdict(list)
        for place, word in enumerate(words(question)):
            if word not in STOP_WORDS:
                self._places[stem(word)].append(place)
        # Stemming every word of every fact would take longer than all the rest of a choice.
        self._openings = {word[:2] for word in (*words(question), *self._places)}

    def __missing__(self, text: str) -> frozenset[int]:
        alike = [stem(word) for word in words(text) if word[:2] in self._openings]
        found = self[text] = frozenset([p for own in alike for p in self._places.get(own, ())])
        return found


def mentions(
    question: str, nodes: Collection[str], stated: Sequence[str], echoes: Echoes
) -> list[Mention]:
    """The linked entities and, unless they were stated, guesses for a selector to weigh."""
    exact = all(name in nodes for name in stated)  # which spares reading every name
    given = [*dict.fromkeys(stated)] if exact else Linker(nodes).entities(question, stated)
    given = given[:_MOST_STATED]
    if given:
        places = {mention.node: mention.places for mention in Linker(given).link(question)}
        return [Mention(node, places.get(node, echoes[node]), 1.0) for node in given]
    linked = Linker(nodes).link(question)
    whole = [mention.places for mention in linked if mention.sureness == 1]
    # A question about New York names neither York nor The New York Times.
    guesses = [
        guess
        for guess in _guesses(question, nodes, echoes)
        if not any(guess.places <= places for places in whole)
    ]
    surest: dict[str, Mention] = {}
    for mention in sorted(linked + guesses, key=lambda m: (-m.sureness, -len(m.places), m.node)):
        surest.setdefault(mention.node, mention)
    return list(surest.values())[:_MOST_NAMED]


def _guesses(question: str, nodes: Collection[str], echoes: Echoes) -> Iterator[Mention]:
    """The nodes with enough of their words in the question, in any order or inflection."""
    asked = words(question)
    touched = [node for node in nodes if echoes[node]]
    holders = Counter(place for node in touched for place in echoes[node])
    for node in touched:
        # A word that many names share says little about which of them is meant.
        weights = {stem(asked[place]): holders[place] ** -0.25 for place in sorted(echoes[node])}
        content = {stem(word) for word in words(node) if word not in STOP_WORDS}
        sureness = _SCATTERED * sum(weights.values()) / max(len(content), len(weights))
        if sureness >= _LEAST_SURENESS:
            yield Mention(node, echoes[node], sureness)
