"""The lexical metrics. A score without meaning for its input is NaN, never 0."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import nan

from whichfacts.core.errors import unknown
from whichfacts.core.facts import Fact, Problem
from whichfacts.core.hashing import digest
from whichfacts.core.text import contains, is_short, stems, terms, vocabulary, words
from whichfacts.metrics import cosines, meaning
from whichfacts.metrics.metric import Case, Metric

METRICS_VERSION = 2 + meaning.MEANING_VERSION
"""Goes into every signature. Raise it when a change here or in `text` changes any score."""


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


def quotes_answer(text: str, answers: Iterable[str]) -> float:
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
    case = Case(text, shown, problem, rubric)
    return {metric.name: metric.function(case) for metric in METRICS}


def _short(answers: Iterable[str]) -> Iterable[str]:
    return filter(is_short, answers)


def _share(hits: Sequence[bool]) -> float:
    return sum(hits) / len(hits) if hits else nan


def _against_full_graph(metric: Metric) -> Metric:
    return Metric(
        f"{metric.name}_ref",
        f"{metric.label} (ref)",
        f"{metric.label} against the full graph, whatever was shown",
        lambda case: metric.function(replace(case, shown=case.problem.facts)),
    )


_OF_FACTS_SHOWN = (
    Metric(
        "trr",
        "TRR",
        "the share of distinct objects that are recalled",
        lambda c: trr(c.text, c.shown, c.rubric.matcher),
    ),
    Metric(
        "rfs",
        "RFS",
        "the share of roles that have a cue word in the output",
        lambda c: rfs(c.text, c.shown, c.rubric.cues),
    ),
    Metric("ktc", "KTC", "the share of the objects' terms used", lambda c: ktc(c.text, c.shown)),
    Metric(
        "novel",
        "Novel terms",
        "KTC over the terms that the question lacks",
        lambda c: ktc(c.text, c.shown, known=c.problem.question),
    ),
)
METRICS = (
    *_OF_FACTS_SHOWN,
    *map(_against_full_graph, _OF_FACTS_SHOWN),
    Metric(
        "mech_int",
        "Mech./Int.",
        "KTC over the full graph's mechanism and intervention facts",
        lambda c: ktc(c.text, [f for f in c.problem.facts if f.role in c.rubric.coverage_roles]),
    ),
    Metric(
        "adopted",
        "False facts adopted",
        "the share of false facts that are taken up",
        lambda c: adopted(c.text, c.shown, c.problem),
        higher_is_better=False,
    ),
    Metric(
        "answer_match",
        "Answer match",
        "whether the output more likely than not gives a short gold answer",
        lambda c: meaning.answer_match(c.problem.question, c.text, c.problem.answers),
    ),
    Metric(
        "answer_f1",
        "Answer F1",
        "the best word-level F1 with a short gold answer",
        lambda c: answer_f1(c.text, c.problem.answers),
    ),
    Metric(
        "answer_set_f1",
        "Answer set F1",
        "the F1 of the members that the output lists, where the gold answers are a set",
        lambda c: meaning.answer_set_f1(c.problem.question, c.text, c.problem.answers),
    ),
)
LEXICAL_METRICS = tuple(metric.name for metric in METRICS)
SEMANTIC_METRICS = tuple(metric.name for metric in cosines.METRICS)
