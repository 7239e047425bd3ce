"""The problems of the `selection*.py` benchmarks: those of files, and harder ones made of them.

A set is JSON Lines with `question`, `entities`, `answers`, `triples` and `gold`. The derived
questions and descriptions come from the model-written templates below.
"""

import random
from collections import defaultdict
from dataclasses import replace
from itertools import combinations
from pathlib import Path

from whichfacts.core.facts import Fact, Problem
from whichfacts.data.load import DataSpec, load_corpus
from whichfacts.selectors.baselines import spelled_out

CANDIDATES = 64
TRAIN = 100
"""The first problems of each set, on which all tuning and learning is done."""

BOTH = (
    "which one has {0} {1} and {2} {3}?",
    "name something whose {0} is {1} and whose {2} is {3}",
    "can you name one that is from {1} and goes with {3}?",
)
SENTENCES = (
    "The {relation} of {subject} is {object}.",
    "{subject} is connected to {object}, as its entry under {relation} shows.",
    "According to the records, {subject} has {object} listed for {relation}.",
    "{object} appears in the account of {subject}, which gives it as {relation}.",
)


def read(path: Path) -> list[Problem]:
    """The problems of one file."""
    return list(load_corpus(DataSpec(str(path))).problems)


def name_of(path: Path) -> str:
    """A file's name without its extensions."""
    return path.name.partition(".")[0]


def unlinked(problem: Problem) -> Problem:
    """The entities are left for the selector to find."""
    return replace(problem, anchors=())


def described(problem: Problem) -> Problem:
    """A sentence in place of each relation, as GraphRAG writes an edge."""

    def describe(fact: Fact) -> Fact:
        names = {"subject": fact.subject, "object": fact.object}
        sentence = random.Random(str(fact)).choice(SENTENCES)
        text = sentence.format(relation=spelled_out(fact.relation), **names)
        return Fact(fact.subject, "", fact.object, description=text)

    facts, gold = (tuple(map(describe, some)) for some in (problem.facts, problem.gold))
    return replace(problem, facts=facts, gold=gold)


def misspelt(problem: Problem) -> Problem:
    """The question names no node: each word of its entity has lost a letter."""
    question = problem.question.replace("_", " ")
    for word in " ".join(problem.anchors).replace("_", " ").split():
        if len(word) > 3:
            question = question.replace(word, word[: len(word) // 2] + word[len(word) // 2 + 1 :])
    return replace(problem, question=question, anchors=())


def two_constraints(problems: list[Problem], n: int) -> list[Problem]:
    """Questions on the problems' pooled graph whose answers, one to four, meet two conditions."""
    rng = random.Random(0)
    facts = dict.fromkeys(fact for problem in problems for fact in problem.facts)
    holders, own = defaultdict(list), defaultdict(list)
    for fact in facts:
        holders[fact.relation, fact.object].append(fact.subject)
        own[fact.subject].append(fact)
    pairs = sorted(
        {
            ((a.relation, a.object), (b.relation, b.object))
            for some in own.values()
            for a, b in combinations([f for f in some if len(holders[f.relation, f.object]) > 5], 2)
            if a.relation != b.relation and a.object.lower() != b.object.lower()
        }
    )
    made = []
    for pair in rng.sample(pairs, len(pairs)):
        answers = sorted({*holders[pair[0]]} & {*holders[pair[1]]})
        if len(answers) > 4:
            continue
        gold = [Fact(answer, *condition) for answer in answers for condition in pair]
        near = [Fact(s, *c) for c in pair for s in rng.sample(holders[c], len(holders[c]))[:12]]
        around = [fact for other in (*gold, *near) for fact in own[other.subject]]
        pool = list(dict.fromkeys([*gold, *near, *rng.sample(around, len(around))]))[:CANDIDATES]
        question = rng.choice(BOTH).format(*(part for r, o in pair for part in (spelled_out(r), o)))
        shuffled, entities = tuple(rng.sample(pool, len(pool))), (pair[0][1], pair[1][1])
        made.append(Problem(question, question, shuffled, tuple(answers), entities, tuple(gold)))
        if len(made) == n:
            break
    return made
