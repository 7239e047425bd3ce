"""What one labelled problem teaches: which of its routes, or of its passages, are right."""

from dataclasses import dataclass
from random import Random
from typing import Literal

import numpy as np

from whichfacts.core.encoders import Encoder
from whichfacts.core.facts import Problem
from whichfacts.core.text import contains, words
from whichfacts.selectors import hops
from whichfacts.selectors.candidates import Candidates
from whichfacts.selectors.cues import cues, parts, traits
from whichfacts.selectors.evidence import gold_among, states
from whichfacts.selectors.routes import Scores
from whichfacts.selectors.signs import WEIGHTS, Reading

_BEAM = 80  # wide, since the scores that should guide the search are yet to be learned
_SHARPNESS = 12  # a route whose F1 is 10% short of the best is about a quarter as right


@dataclass(frozen=True)
class Lesson:
    """A problem's routes as a learner sees them.

    Attributes:
        cues: For each entity, those of the routes that start there.
        starts, signs, traits, rightness: One for each route. The best have a rightness of 1.
    """

    problem: Problem
    label: Literal["evidence", "answers"]
    vocabulary: frozenset[str]
    cues: list[list[str]]
    starts: list[int]
    signs: Scores
    traits: list[list[str]]
    rightness: Scores


@dataclass(frozen=True)
class PassageLesson:
    """A problem's passages as a learner sees them: the signs of each, and whether it is right."""

    problem: Problem
    label: Literal["evidence", "answers"]
    signs: Scores
    rightness: Scores


def passage_lesson_of(problem: Problem) -> PassageLesson | None:
    """From gold passages, or else from those that hold an answer. None if that is all or none."""
    passages = [fact for fact in problem.facts if fact.is_passage]
    gold = set().union(*gold_among(problem.gold, passages))
    right = [
        index in gold
        if problem.gold
        else any(states([fact], a, problem.question) for a in problem.answers)
        for index, fact in enumerate(passages)
    ]
    if all(right) or not any(right):
        return None
    ones = [1] * len(passages)
    candidates = Candidates(problem.question, passages, len(passages), ones, ones, Random(0))
    signs = hops.signs(candidates)
    return PassageLesson(problem, "evidence" if gold else "answers", signs, np.array(right, float))


def lesson_of(problem: Problem, encoder: Encoder | None) -> Lesson | None:
    """From gold evidence, or else from answers. None if no route leads to either."""
    triples = [fact for fact in problem.facts if not fact.is_passage]
    if not triples:
        return None
    reading = Reading(problem.question, triples, problem.anchors, encoder)
    weights = np.array(list(WEIGHTS.values()))
    routes, _ = reading.network.search(lambda some: reading.signs(some) @ weights, _BEAM)
    if gold := set().union(*gold_among(problem.gold, triples)):
        fits = np.array([_f1(route.facts, gold) for route in routes])
    else:
        answers = _answer_nodes(problem, reading)
        fits = np.array([_f1(route.ends, answers) for route in routes])
    if not fits.any():
        return None
    return Lesson(
        problem,
        "evidence" if gold else "answers",
        frozenset(reading.vocabulary),
        [cues(reading, entity) for entity in range(len(reading.mentions))],
        [route.entities[0] for route in routes],
        reading.signs(routes),
        [[trait for part in parts(route) for trait in traits(reading, part)] for route in routes],
        (fits / fits.max()) ** _SHARPNESS,
    )


def _answer_nodes(problem: Problem, reading: Reading) -> set[str]:
    """The nodes that are an answer or, failing that, that an answer names and the question not."""
    nodes, answers = reading.network.exits, {words(answer) for answer in problem.answers}
    return {node for node in nodes if words(node) in answers} or {
        node
        for node in nodes
        if any(contains(answer, node) for answer in problem.answers)
        and not contains(problem.question, node)
    }


def _f1(found: set[int] | set[str], wanted: set[int] | set[str]) -> float:
    return 2 * len(found & wanted) / (len(found) + len(wanted))
