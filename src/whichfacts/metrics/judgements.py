"""What a reply means as a score: whether it is right, and whether it agrees with another.

Both are 1, 0, or NaN where that could not be told.
"""

from collections.abc import Mapping
from functools import lru_cache
from itertools import permutations
from math import nan
from typing import TYPE_CHECKING

from whichfacts.core.conditions import FULL, Condition
from whichfacts.core.facts import Problem
from whichfacts.core.text import contains, is_short, words
from whichfacts.metrics import meaning
from whichfacts.metrics.metric import Case, Metric

if TYPE_CHECKING:  # Inspect loads this module for every eval
    import pandas as pd

CORRECT, AGREES = "correct", "agrees"

BRIEF = 20
"""The most words of a reply that is an answer, as against a piece of writing."""

AS_SCORE = {"same": 1.0, "different": 0.0, "unsure": nan}


def gradable(problem: Problem, *, judged: bool) -> tuple[str, ...]:
    """The gold answers that a reply can be graded on. Long ones take a judge."""
    return tuple(answer for answer in problem.answers if judged or is_short(answer))


def is_brief(*texts: str) -> bool:
    """Whether the entailment model suits these. It learned from sentences, and is slow on more."""
    return all(len(text.split()) <= BRIEF for text in texts)


def rival_of(replicate: int) -> int:
    """The replicate whose full-graph reply another is compared with.

    Never its own, which shares its seed and order: so `full` shows the answer's own noise.
    """
    return 2 if replicate == 1 else 1


def pair_of(problem: Problem, one: str, other: str) -> meaning.Pair:
    """Two replies to `problem`, with the names that its graph knows."""
    return meaning.Pair(problem.question, one, other, _names(problem))


@lru_cache(maxsize=4096)
def rivals(problem: Problem, answers: tuple[str, ...]) -> tuple[str, ...]:
    """The graph's entities that could be taken for one of `answers`.

    They stand where a gold answer stands in some relation, or are written like one. A neighbour of
    the answer is not among the latter, since a reply may name it on the way there.
    """
    gold = set(map(words, answers))
    ends = [
        (name, (fact.relation, side), other)
        for fact in problem.facts
        if not fact.is_passage
        for side, (name, other) in enumerate(permutations((fact.subject, fact.object)))
        if is_short(name)
    ]
    roles = {role for name, role, _ in ends if words(name) in gold}
    neighbours = {other for name, _, other in ends if words(name) in gold}
    shapes = set(map(_shape, answers))
    alike = {
        name
        for name, role, _ in ends
        if role in roles or (_shape(name) in shapes and name not in neighbours)
    }
    return tuple(
        sorted(n for n in alike if words(n) not in gold and not contains(problem.question, n))
    )


def _shape(name: str) -> tuple[int, bool, bool]:
    return len(words(name)), name[:1].isupper(), name[:1].isdigit()


def agreement(table: "pd.DataFrame", problems: Mapping[str, Problem]) -> list[float]:
    """`agrees` for each row of a table of trials, by words, from the table's own `full` rows."""
    key = ["model", "problem", "condition", "replicate"]
    outputs = table[table["status"] == "ok"].set_index(key)["output"].to_dict()
    parsed = {name: Condition.parse(name) for name in table["condition"].unique()}
    # Invented names are not in the table, and without them every reply would differ.
    anchors = {n: str(FULL.decoded_as(c)) for n, c in parsed.items() if not c.has("renamed")}
    scores = []
    for model, id_, name, replicate in table[key].itertuples(index=False):
        own = outputs.get((model, id_, name, replicate))
        rival = outputs.get((model, id_, anchors.get(name), rival_of(replicate)))
        wanted = own and rival and not gradable(problems[id_], judged=False)
        scores.append(_agrees(problems[id_], own, rival) if wanted else nan)
    return scores


@lru_cache(maxsize=4096)
def _names(problem: Problem) -> tuple[str, ...]:
    return tuple({name: None for fact in problem.facts for name in (fact.subject, fact.object)})


def _agrees(problem: Problem, one: str, other: str, entailment: bool = False) -> float:
    entailment = entailment and is_brief(one, other)
    return AS_SCORE[meaning.compare_all([pair_of(problem, one, other)], entailment=entailment)[0]]


def _correct(case: Case) -> float:
    answers = gradable(case.problem, judged=False)
    entailment = case.entailment and is_brief(case.text)
    attempt = meaning.Attempt(
        case.problem.question, case.text, answers, rivals(case.problem, answers)
    )
    return AS_SCORE[meaning.grade_all([attempt], entailment=entailment)[0]]


METRICS = (
    Metric(
        CORRECT,
        "Correct",
        "whether the output surely gives a gold answer",
        _correct,
        is_judged=True,
    ),
    Metric(
        AGREES,
        "Agreement",
        "whether the output says the same as the full graph's in another replicate",
        lambda c: (
            _agrees(c.problem, c.text, c.reference, c.entailment) if c.reference.strip() else nan
        ),
        is_judged=True,
    ),
)
