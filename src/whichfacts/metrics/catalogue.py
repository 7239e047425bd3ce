"""Every metric that an output is scored on, in one table, `METRICS`.

The paper's are TRR, RFS and KTC, `mech_int`, `d_sem`, and the five `CRITERIA` for raters.
A change to any score must raise `core.upgrade.SCORES`.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import nan
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from whichfacts.core.claim import Claims, contradicts, share_kept
from whichfacts.core.conditions import FULL, Condition
from whichfacts.core.encoders import distance
from whichfacts.core.errors import unknown
from whichfacts.core.facts import Fact, Problem
from whichfacts.core.hashing import digest
from whichfacts.core.text import contains, is_short, stems, terms, vocabulary, words
from whichfacts.metrics import meaning
from whichfacts.metrics.referee import Referee, gradable

if TYPE_CHECKING:
    import pandas as pd

CORRECT, AGREES = "correct", "agrees"
CLAIMS_KEPT, CONTRADICTS = "claims_kept", "contradicts"
AS_SCORE = {"same": 1.0, "different": 0.0, "unsure": nan}
"""What `correct` and `agrees` make of the referee's outcome."""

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


@dataclass(frozen=True)
class Case:
    """An output, and all that it can be scored against.

    Attributes:
        shown: The facts that the model was given.
        reference: The output with the full graph, for the metrics that compare with it.
        vectors: For those metrics, the unit vector of each of `texts_of`.
        entailment: Whether the entailment model may be asked what words leave open.
        claims: Those of a long gold answer or of the reference, as the output has them.
    """

    text: str
    shown: Sequence[Fact]
    problem: Problem
    rubric: Rubric
    reference: str = ""
    vectors: Mapping[str, NDArray[np.float32]] = field(default_factory=dict)
    entailment: bool = False
    claims: Claims = ()


@dataclass(frozen=True)
class Metric:
    """A score of one output.

    Attributes:
        name: Its column in `trials.csv`.
        label: Its name in a report.
        meaning: What it measures, as in "the share of ...".
        function: It gives NaN, never 0, for a case in which the score has no meaning.
        is_judged: Whether a judge may take the place of `function`.
    """

    name: str
    label: str
    meaning: str
    function: Callable[[Case], float]
    higher_is_better: bool = True
    needs_encoder: bool = False
    is_judged: bool = False


def _with_ref(*metrics: Metric) -> list[Metric]:
    """Metrics of the facts that were shown, and then each of them against the full graph."""

    def ref(metric: Metric) -> Metric:
        return Metric(
            f"{metric.name}_ref",
            f"{metric.label} (ref)",
            f"{metric.label} against the full graph, whatever was shown",
            lambda case: metric.function(replace(case, shown=case.problem.facts)),
        )

    return [*metrics, *map(ref, metrics)]


def _correct(case: Case) -> float:
    return AS_SCORE[Referee(case.problem, entailment=case.entailment).right_offline(case.text)]


def _agrees(case: Case) -> float:
    if not case.reference.strip():
        return nan
    referee = Referee(case.problem, entailment=case.entailment)
    return AS_SCORE[referee.same_offline(case.text, case.reference)]


_CATALOGUE = (
    *_with_ref(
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
        Metric(
            "ktc", "KTC", "the share of the objects' terms used", lambda c: ktc(c.text, c.shown)
        ),
        Metric(
            "novel",
            "Novel terms",
            "KTC over the terms that the question lacks",
            lambda c: ktc(c.text, c.shown, known=c.problem.question),
        ),
    ),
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
    Metric(
        "d_sem",
        "Distance to full",
        "one minus the cosine to the full-graph output of the same replicate",
        lambda c: _apart(c, c.reference),
        higher_is_better=False,
        needs_encoder=True,
    ),
    Metric(
        "answer_sim",
        "Answer similarity",
        "the highest cosine to a long gold answer",
        lambda c: max((1 - _apart(c, gold) for gold in _long_answers(c)), default=nan),
        needs_encoder=True,
    ),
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
        _agrees,
        is_judged=True,
    ),
    Metric(
        CLAIMS_KEPT,
        "Claims kept",
        "how much a reply says of the claims in a long gold answer, or in the full graph's reply",
        lambda c: share_kept(c.claims),
        is_judged=True,
    ),
    Metric(
        CONTRADICTS,
        "Contradicting",
        "the share of replies that say the opposite of one of those claims",
        lambda c: contradicts(c.claims),
        higher_is_better=False,
        is_judged=True,
    ),
)
METRICS = {metric.name: metric for metric in _CATALOGUE}

SHOWN = ("trr", "rfs", "ktc")
REFERENCE = ("trr_ref", "rfs_ref", "ktc_ref")
GOLD = ("correct", "answer_match", "answer_f1", "answer_sim")
USAGE = (*SHOWN, *REFERENCE, "novel_ref", *GOLD)
"""What tells whether a graph was used."""
EDITS = ("distance", "ktc_ref", "answer_match")
"""What tells whether a change to the graph changed the output."""
PLACED = (
    *(*USAGE, "novel", "mech_int", "adopted", "d_sem", "answer_set_f1"),
    *(AGREES, CLAIMS_KEPT, CONTRADICTS),
)
"""What has a place of its own in the analysis. Any other score is tested in every family."""

CRITERIA = (
    "Problem alignment",
    "Mechanistic specificity",
    "Intervention specificity",
    "Scientific plausibility",
    "Evidence faithfulness",
)
MEANINGS = (
    "it is about the problem that was set",
    "it says concretely how the effect comes about, not just that something improves",
    "it names something definite to do or use, such as a material, a process or a design",
    "it could be true, given what is known in the field",
    "it agrees with the evidence listed for the example",
)
SCALE = "from 1 (poor or absent) through 3 (acceptable) to 5 (strong)"

SCORER = "model_rated"
"""The scorer in which a judge rates the criteria."""


def key_of(criterion: str) -> str:
    """A criterion's key in the judge's score."""
    return criterion.lower().replace(" ", "_")


MODEL_RATED = {f"{SCORER}_{key_of(criterion)}": criterion for criterion in CRITERIA}
"""The criterion behind each column that the judge fills."""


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
    wanted = _object_terms(facts) - vocabulary(known)
    return len(wanted & vocabulary(text)) / len(wanted) if wanted else nan


def adopted(text: str, shown: Iterable[Fact], problem: Problem) -> float:
    """The share of false facts that `text` takes up, by the terms that only they supplied."""
    true = _object_terms(problem.facts) | vocabulary(problem.question)
    telltales = [terms(fact.content) - true for fact in shown if fact.edit == "false"]
    return _share([_half_of(telltale, text) for telltale in telltales if telltale])


def quotes_answer(text: str, answers: Iterable[str]) -> float:
    """1 if `text` contains a short gold answer word for word, else 0."""
    found = (float(contains(text, answer, inflected=False)) for answer in filter(is_short, answers))
    return max(found, default=nan)


def answer_f1(text: str, answers: Iterable[str]) -> float:
    """The best word-level F1 between `text` and a short gold answer."""
    said = Counter(stems(text))
    golds = [Counter(stems(answer)) for answer in filter(is_short, answers)]
    scores = (2 * (said & gold).total() / (said.total() + gold.total()) for gold in golds)
    return max(scores, default=nan)


def recalled(text: str, fact: Fact, matcher: str = "terms") -> bool:
    """Whether `text` contains the content of `fact`."""
    return MATCHERS[matcher](fact.content, text)


def _object_terms(facts: Iterable[Fact]) -> frozenset[str]:
    """The content terms of all objects together."""
    return frozenset().union(*(terms(fact.content) for fact in facts))


def _half_of(wanted: frozenset[str], text: str) -> bool:
    return bool(wanted) and 2 * len(wanted & vocabulary(text)) >= len(wanted)


def _share(hits: Sequence[bool]) -> float:
    return sum(hits) / len(hits) if hits else nan


def texts_of(case: Case) -> list[str]:
    """What must be embedded: the output, then its reference and its long gold answers."""
    return [case.text, *filter(str.strip, [case.reference, *_long_answers(case)])]


def _long_answers(case: Case) -> list[str]:
    return [answer for answer in case.problem.answers if not is_short(answer)]


def _apart(case: Case, other: str) -> float:
    if case.text not in case.vectors or other not in case.vectors:
        return nan
    return distance(case.vectors[case.text], case.vectors[other])


def rival_of(replicate: int) -> int:
    """The replicate whose full-graph reply another is compared with.

    Never its own, which shares its seed and order: so `full` shows the answer's own noise.
    """
    return 2 if replicate == 1 else 1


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
        if own and rival and not gradable(problems[id_], judged=False):
            by_words = Referee(problems[id_], entailment=False)
            scores.append(AS_SCORE[by_words.same_offline(own, rival)])
        else:
            scores.append(nan)
    return scores
