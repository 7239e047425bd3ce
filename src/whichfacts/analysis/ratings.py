"""Blind ratings: mean scores, preferences, and how far the raters agree (the paper's Table 3)."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from math import nan
from typing import NamedTuple

import numpy as np
import pandas as pd

from whichfacts.analysis.model_runs import ReportOptions
from whichfacts.core.hashing import digest
from whichfacts.core.stats import Estimate, holm, mean_interval, sign_flip_p
from whichfacts.core.trials import KEY, Trials
from whichfacts.metrics.catalogue import CRITERIA as CRITERIA
from whichfacts.metrics.catalogue import MODEL_RATED

PREFERENCE = "Better"
COMMENT = "Comment"

FEWEST_FOR_AN_INTERVAL = 5

_OUTPUTS = ["model", "problem", "replicate", "conditions"]


@dataclass(frozen=True)
class Rating:
    """One filled cell of a sheet.

    Attributes:
        conditions: Those of the outputs that it is about: one for a score, two for a preference.
        outputs: The `digest` of their texts, which ties the rating to what the rater read.
        question: One of `CRITERIA`, `PREFERENCE` or `COMMENT`.
        value: 1 to 5; 1, 0 or -1 as the first condition is better, the same or worse; or text.
    """

    rater: str
    model: str
    problem: str
    replicate: int
    conditions: tuple[str, ...]
    outputs: str
    question: str
    value: int | str


class Preference(NamedTuple):
    """How often `a` was better than `b`, the same or worse, and the test over `n` problems."""

    model: str
    a: str
    b: str
    better: int
    same: int
    worse: int
    n: int
    p_holm: float
    lead: float


class Agreement(NamedTuple):
    """How far raters agree on one question, over the `items` that at least two answered."""

    question: str
    alpha: float
    unanimous: float
    items: int


class JudgeAgreement(NamedTuple):
    """How far the judge agrees with people on one criterion, over the `items` that both rated.

    `bias` is the judge's mean less theirs, and `within_one` the share at most a point apart.
    """

    criterion: str
    alpha: float
    within_one: float
    bias: float
    items: int


def by_context(condition: str) -> tuple[bool, bool, str]:
    """A sort key that runs from no graph to the full graph."""
    return condition != "none", condition == "full", condition


def ordinal_alpha(units: Iterable[Sequence[float]]) -> float:
    """Krippendorff's alpha for ordinal ratings; each unit holds the ratings that it was given."""
    paired = [unit for unit in units if len(unit) > 1]
    # The ordinal distance between two values is the difference of their mid-ranks.
    ranks = pd.Series([value for unit in paired for value in unit], dtype=float).rank()
    if ranks.nunique() < 2:
        return nan
    by_unit = ranks.groupby(np.repeat(range(len(paired)), [len(unit) for unit in paired]))
    return float(1 - by_unit.transform("var").mean() / ranks.var())


def of_these_trials(ratings: Sequence[Rating], trials: Trials) -> list[Rating]:
    """The ratings whose outputs are, word for word, in `trials`."""
    if not ratings:
        return []
    texts = trials.table.set_index(KEY)["output"].to_dict()

    def is_current(r: Rating) -> bool:
        outputs = [texts.get((r.model, r.problem, c, r.replicate)) for c in r.conditions]
        return r.problem in trials.problems and r.outputs == digest(outputs)

    return list(filter(is_current, ratings))


def mean_ratings(
    ratings: Sequence[Rating], options: ReportOptions
) -> dict[tuple[str, ...], Estimate]:
    """By model, criterion and condition. The ratings of a problem are averaged first."""
    means: dict[tuple[str, ...], Estimate] = {}
    groups = _answers(ratings, CRITERIA).groupby(["model", "question", "conditions"])
    for (model, criterion, (condition,)), rated in groups:
        mean = mean_interval(rated.groupby("problem").value.mean(), options.alpha, options.seed)
        enough = mean.n >= FEWEST_FOR_AN_INTERVAL
        means[model, criterion, condition] = mean if enough else Estimate(mean.value, n=mean.n)
    return means


def preferences(ratings: Sequence[Rating], options: ReportOptions) -> Iterator[Preference]:
    """For each model and pair of conditions. Holm's correction is over all of them."""
    groups = list(_answers(ratings, [PREFERENCE]).groupby(["model", "conditions"]))
    leads = [group.groupby("problem").value.mean() for _, group in groups]
    adjusted = holm([sign_flip_p(lead, options.seed) for lead in leads])
    for ((model, (a, b)), group), lead, p in zip(groups, leads, adjusted, strict=True):
        better, same, worse = (int((group.value == value).sum()) for value in (1, 0, -1))
        yield Preference(model, a, b, better, same, worse, len(lead), p, lead.mean())


def agreements(ratings: Sequence[Rating]) -> Iterator[Agreement]:
    """For each question that two raters answered about the same outputs."""
    for question in (*CRITERIA, PREFERENCE):
        answers = _answers(ratings, [question]).groupby(_OUTPUTS).value
        units = [list(unit) for _, unit in answers if len(unit) > 1]
        if units:
            unanimous = sum(len(set(unit)) == 1 for unit in units) / len(units)
            yield Agreement(question, ordinal_alpha(units), unanimous, len(units))


def judge_agreements(ratings: Sequence[Rating], trials: Trials) -> Iterator[JudgeAgreement]:
    """The judge's rating of an output against the median of people's."""
    for column in (column for column in MODEL_RATED if column in trials.table):
        judged = trials.table.set_index(KEY)[column].dropna().to_dict()
        people = _answers(ratings, [MODEL_RATED[column]]).groupby(_OUTPUTS).value.median()
        keyed = (((m, p, c, r), value) for (m, p, r, (c,)), value in people.items())
        units = [(judged[key], value) for key, value in keyed if key in judged]
        if units:
            apart = np.array([ours - theirs for ours, theirs in units])
            near, bias = float((abs(apart) <= 1).mean()), float(apart.mean())
            yield JudgeAgreement(MODEL_RATED[column], ordinal_alpha(units), near, bias, len(units))


def _answers(ratings: Sequence[Rating], questions: Sequence[str]) -> pd.DataFrame:
    frame = pd.DataFrame(map(vars, ratings))
    return frame[frame.question.isin(questions)].astype({"value": float})
