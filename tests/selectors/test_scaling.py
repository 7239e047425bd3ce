"""The shortcuts that keep a choice's time linear give the plain definition's result."""

import random

import networkx as nx
import numpy as np
import pytest

from whichfacts.core import graph
from whichfacts.core.conditions import Budget, Condition
from whichfacts.core.domain import Corpus, Domain
from whichfacts.core.facts import Fact, Problem
from whichfacts.experiments import noise
from whichfacts.experiments.steps import apply
from whichfacts.selectors.select import select

DOMAIN = Domain("test", "{facts} {question}")


@pytest.mark.parametrize("seed", range(20))
def test_novelty_is_the_plain_greedy_choice(seed):
    rng = random.Random(seed)
    objects = [{f"w{rng.randrange(25)}" for _ in range(rng.randint(1, 6))} for _ in range(30)]
    problem = Problem("p", "?", tuple(Fact("s", "r", " ".join(sorted(o))) for o in objects))
    seen, chosen = set(), []
    for _ in range(8):
        chosen.append(max(sorted({*range(30)} - {*chosen}), key=lambda i: len(objects[i] - seen)))
        seen |= objects[chosen[-1]]
    assert select(problem, "novelty", Budget(8), DOMAIN) == sorted(chosen)


def test_betweenness_from_some_nodes_follows_that_from_all(monkeypatch):
    tree = nx.random_labeled_tree(200, seed=1)
    facts = [Fact(str(a), "r", str(b)) for a, b in tree.edges]
    exact = graph.edge_betweenness(facts)
    monkeypatch.setattr(graph, "MOST_SOURCES", 50)
    sampled = graph.edge_betweenness(facts)
    assert sampled == graph.edge_betweenness(facts) != exact
    assert np.corrcoef(exact, sampled)[0, 1] > 0.95


def test_distractors_pass_over_a_shared_subject_once(monkeypatch):
    def nodes_read(n):
        crowd = [Problem(f"p{i}", "?", (Fact("hub", "holds", f"item{i}"),)) for i in range(n)]
        corpus = Corpus((*crowd, Problem("odd", "?", (Fact("Ada", "knows", "Bo"),))), DOMAIN)
        read.clear()
        for problem in crowd:
            shown = apply(Condition.of("distractors", 1), problem, corpus).facts
            assert {fact.subject for fact in shown} == {"hub", "Ada"}
        return len(read)

    read = []
    monkeypatch.setattr(noise, "words", lambda text: read.append(text) or (text,))
    assert nodes_read(200) <= 4 * nodes_read(50)
