"""The lexical metrics. A score without meaning for its input is NaN, never 0."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import nan

from whichfacts.core.errors import unknown
from whichfacts.core.facts import Fact, Problem
from whichfacts.core.hashing import digest
from whichfacts.core.text import contains, is_short, stems, terms, vocabulary, words

METRICS_VERSION = 1
"""Goes into every signature. Raise it when a change here or in `text` changes any score."""


LEXICAL_METRICS = (
    *("trr", "rfs", "ktc", "novel"),
    *("trr_ref", "rfs_ref", "ktc_ref", "novel_ref"),
    *("mech_int", "adopted", "answer_match", "answer_f1"),
)
SEMANTIC_METRICS = ("d_sem", "answer_sim")


def _half_of(wanted: frozenset[str], text: str) -> bool:
    return bool(wanted) and 2 * len(wanted & vocabulary(text)) >= len(wanted)


MATCHERS: dict[str, Callable[[str, str], bool]] = {
    "terms": lambda content, text: _half_of(terms(content), text),
    "exact": lambda content, text: contains(text, content, inflected=False),
}


@dataclass(frozen=True)
class Rubric:
    """The settings of the lexical metrics.

    Attributes:
        matcher: `terms` recalls an object when half of its content terms occur; `exact` needs
            all its words, in order.
        cues: The cue words of each role, for RFS.
        coverage_roles: The roles that `mech_int` covers.
    """

    matcher: str = "terms"
    cues: Mapping[str, Sequence[str]] = field(default_factory=dict)
    coverage_roles: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.matcher not in MATCHERS:
            raise unknown("matcher", self.matcher, MATCHERS)

    @cached_property
    def cue_hash(self) -> str:
        """Identifies the cue list in a signature."""
        return digest(self.cues, self.coverage_roles)


def recalled(text: str, fact: Fact, matcher: str = "terms") -> bool:
    """Whether `text` contains the content of `fact`."""
    return MATCHERS[matcher](fact.content, text)


def trr(text: str, facts: Iterable[Fact], matcher: str = "terms") -> float:
    """Triple Recall Rate: the share of distinct objects that `text` recalls."""
    distinct = {words(fact.content): fact for fact in facts if words(fact.content)}
    return _share([recalled(text, fact, matcher) for fact in distinct.values()])


def rfs(text: str, facts: Iterable[Fact], cues: Mapping[str, Sequence[str]]) -> float:
    """Relation Fidelity Score: the share of the graph's roles that have a cue in `text`."""
    roles = {fact.role for fact in facts} & cues.keys()
    return _share([any(contains(text, cue) for cue in cues[role]) for role in roles])


def ktc(text: str, facts: Iterable[Fact], known: str = "") -> float:
    """KG Triple Coverage: the share of the objects' terms in `text`, less those of `known`."""
    wanted = object_terms(facts) - vocabulary(known)
    return len(wanted & vocabulary(text)) / len(wanted) if wanted else nan


def adopted(text: str, shown: Iterable[Fact], problem: Problem) -> float:
    """The share of false facts that `text` takes up, by the terms that only they supplied."""
    true = object_terms(problem.facts) | vocabulary(problem.question)
    telltales = [terms(fact.content) - true for fact in shown if fact.edit == "false"]
    return _share([_half_of(telltale, text) for telltale in telltales if telltale])


def answer_match(text: str, answers: Iterable[str]) -> float:
    """1 if `text` contains a short gold answer word for word, else 0."""
    found = (float(contains(text, answer, inflected=False)) for answer in _short(answers))
    return max(found, default=nan)


def answer_f1(text: str, answers: Iterable[str]) -> float:
    """The best word-level F1 between `text` and a short gold answer."""
    said = Counter(stems(text))
    golds = [Counter(stems(answer)) for answer in _short(answers)]
    scores = (2 * (said & gold).total() / (said.total() + gold.total()) for gold in golds)
    return max(scores, default=nan)


def object_terms(facts: Iterable[Fact]) -> frozenset[str]:
    """The content terms of all objects together."""
    return frozenset().union(*(terms(fact.content) for fact in facts))


def lexical_scores(
    text: str, shown: Sequence[Fact], problem: Problem, rubric: Rubric
) -> dict[str, float]:
    """Each of `LEXICAL_METRICS`: against the facts `shown`, and (`_ref`) the full graph."""
    scores = {}
    for suffix, facts in (("", shown), ("_ref", problem.facts)):
        scores["trr" + suffix] = trr(text, facts, rubric.matcher)
        scores["rfs" + suffix] = rfs(text, facts, rubric.cues)
        scores["ktc" + suffix] = ktc(text, facts)
        scores["novel" + suffix] = ktc(text, facts, known=problem.question)
    return scores | {
        "mech_int": ktc(text, [f for f in problem.facts if f.role in rubric.coverage_roles]),
        "adopted": adopted(text, shown, problem),
        "answer_match": answer_match(text, problem.answers),
        "answer_f1": answer_f1(text, problem.answers),
    }


def _short(answers: Iterable[str]) -> Iterable[str]:
    return filter(is_short, answers)


def _share(hits: Sequence[bool]) -> float:
    return sum(hits) / len(hits) if hits else nan
