"""Paired contrasts between conditions, selectors and models, with corrected p-values.

The problem is the unit: replicates are averaged first, and replies that failed are left out.
The same table and seed give the same figures as the report.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, astuple, dataclass, fields, replace
from itertools import combinations, product
from math import isnan, nan
from typing import Literal

import numpy as np
import pandas as pd

from whichfacts.analysis.model_runs import (
    ModelRuns,
    ReportOptions,
    SizeUnit,
    by_model,
    condition_named,
    mean_of,
    named_pairs,
)
from whichfacts.core.conditions import BASES, FULL, NONE, Condition, ConditionPair, Family
from whichfacts.core.errors import InputError, unknown
from whichfacts.core.stats import (
    Estimate,
    Floats,
    benjamini_hochberg,
    holm,
    ratio_interval,
    sign_flip_p,
)
from whichfacts.core.trials import BLIND, KEY
from whichfacts.metrics import GOLD, REFERENCE

GAIN = "full - none"
"""Where models are compared, this stands for what each gains from the graph."""

_OF_BLIND = ("blind", "excess", "excess_low", "excess_high")

BASELINES = ("semantic", "random")
SELECTOR_METRICS = ("recovery", "ktc_ref")


Basis = Literal["equal_k", "equal_tokens", "interpolated", "half_k"]


@dataclass(frozen=True)
class Contrast:
    """The paired difference `a - b` over `n` problems. `p_holm` and `p_bh` are within `family`.

    In the family `models`, `a` and `b` are models, `model` is "A vs B", and `condition` is set.

    Attributes:
        blind: For a score against the facts shown, the `delta` of the reply without a graph.
        excess: `delta` less `blind`. Where there is one, it is what `p` tests.
    """

    model: str
    metric: str
    a: str
    b: str
    n: int
    delta: float
    ci_low: float
    ci_high: float
    p: float
    p_holm: float
    p_bh: float
    family: str
    condition: str = ""
    blind: float = nan
    excess: float = nan
    excess_low: float = nan
    excess_high: float = nan


@dataclass(frozen=True)
class SelectorComparison:
    """Selector `a` less selector `b`, on `recovery` or `ktc_ref`.

    Attributes:
        basis: `equal_k`; `equal_tokens`, where both ran under one token budget; `interpolated`,
            where `b` is read off its curve at the tokens of `a`; or `half_k`, where `b` has
            twice the facts.
        size: The budget of `a`, as in its condition: `4` or `64t`.
    """

    model: str
    metric: str
    a: str
    b: str
    basis: Basis
    size: str
    tokens_a: float
    tokens_b: float
    delta: Estimate
    p: float
    p_holm: float = nan


@dataclass(frozen=True)
class _Match:
    """A condition, and the weighted mix of the other selector's conditions that it meets."""

    condition: Condition
    rivals: dict[Condition, float]


def study_contrasts(
    models: Sequence[ModelRuns], families: Sequence[Family], extra_scores: Sequence[str]
) -> Iterator[Contrast]:
    """Every family of every model, and then the models against each other.

    Each family is also tested on `extra_scores`. All tests are fixed before any score is seen.
    """
    for runs, family in product(models, families):
        metrics = dict.fromkeys([*family.metrics, *extra_scores])
        pairs = dict.fromkeys(family.pairs(runs.conditions))
        yield from corrected(between_conditions(runs, pairs, metrics, family.name))
    yield from corrected(between_models(models, ("full", GAIN), (*REFERENCE, *GOLD, *extra_scores)))


def between_conditions(
    runs: ModelRuns, pairs: Iterable[ConditionPair], metrics: Iterable[str], family: str
) -> Iterator[Contrast]:
    """The uncorrected contrast of each pair that was run, on each metric."""
    for (a, b), metric in product(pairs, metrics):
        if not runs.has(a, b):
            continue
        differences = runs.difference(metric, a, b)
        if BLIND.get(metric) not in runs.table:
            yield _contrast(runs, metric, str(a), str(b), differences, family)
            continue
        beyond = beyond_blind(runs, metric, a) - beyond_blind(runs, metric, b)
        delta = runs.interval(np.where(np.isnan(beyond), nan, differences))
        tested = _contrast(runs, metric, str(a), str(b), beyond, family)
        yield replace(
            tested,
            delta=delta.value,
            ci_low=delta.low,
            ci_high=delta.high,
            blind=delta.value - tested.delta,
            excess=tested.delta,
            excess_low=tested.ci_low,
            excess_high=tested.ci_high,
        )


def beyond_blind(runs: ModelRuns, metric: str, condition: Condition) -> Floats:
    """A score less what the reply without a graph gets against the same facts."""
    own = runs.scores(metric, condition)
    if metric not in BLIND:
        return own
    blind = runs.scores(BLIND[metric], condition)
    # Under --paper-zeros, nothing is recalled of no facts, by any reply.
    return np.where(runs.scores("n_facts", condition) == 0, own, own - blind)


def base_of(runs: ModelRuns, *variants: Condition) -> Condition:
    """The graph on which the study built these ontology, topology or control conditions."""
    return next((base for base in BASES if any(runs.has(v.on(base)) for v in variants)), FULL)


def between_models(
    models: Sequence[ModelRuns], conditions: Iterable[str], metrics: Iterable[str]
) -> Iterator[Contrast]:
    """The uncorrected contrast of each pair of models, on the problems that both answered."""
    for (a, b), condition, metric in product(combinations(models, 2), conditions, metrics):
        first, second = (
            runs.difference(metric, FULL, NONE)
            if condition == GAIN
            else runs.scores(metric, condition_named(condition))
            for runs in (a, b)
        )
        contrast = _contrast(a, metric, a.model, b.model, first - second, "models")
        yield replace(contrast, model=f"{a.model} vs {b.model}", condition=condition)


def corrected(family: Iterable[Contrast]) -> list[Contrast]:
    """The contrasts that have any paired problem, with Holm's and BH's p-values among them."""
    tested = [contrast for contrast in family if contrast.n]
    p = [contrast.p for contrast in tested]
    rows = zip(tested, holm(p), benjamini_hochberg(p), strict=True)
    return [replace(contrast, p_holm=strict, p_bh=bh) for contrast, strict, bh in rows]


def best(runs: ModelRuns, metric: str, among: Iterable[Condition]) -> tuple[Condition | None, bool]:
    """The highest condition beyond the graph-blind value, and whether it clearly beats the rest."""
    scores = {condition: beyond_blind(runs, metric, condition) for condition in among}
    scored = [condition for condition, own in scores.items() if np.isfinite(own).any()]
    if len(scored) < 2:
        return None, False
    top, *others = sorted(scored, key=lambda condition: -float(mean_of(scores[condition])))
    leads = (scores[top] - scores[other] for other in others)
    return top, all(sign_flip_p(lead, runs.options.seed) <= runs.options.alpha for lead in leads)


def _contrast(
    runs: ModelRuns, metric: str, a: str, b: str, differences: Floats, family: str
) -> Contrast:
    delta, p = runs.interval(differences), sign_flip_p(differences, runs.options.seed)
    return Contrast(
        runs.model, metric, a, b, delta.n, delta.value, delta.low, delta.high, p, nan, nan, family
    )


def selector_comparisons(runs: ModelRuns) -> Iterator[SelectorComparison]:
    """Against each baseline. Holm's correction is over the sizes of one pair, basis and metric."""
    selectors = dict.fromkeys([*runs.sweep("keep"), *runs.sweep("keep", "tokens")])
    for a, b in product(selectors, BASELINES):
        if b not in selectors or a in (b, "random"):
            continue
        for (basis, matches), metric in product(_matches(runs, a, b).items(), SELECTOR_METRICS):
            usable = (match for match in matches if runs.usable(match.condition, *match.rivals))
            family = [_compare(runs, a, b, basis, metric, match) for match in usable]
            family = [comparison for comparison in family if not isnan(comparison.delta.value)]
            adjusted = holm([comparison.p for comparison in family])
            yield from (replace(c, p_holm=p) for c, p in zip(family, adjusted, strict=True))


def _matches(runs: ModelRuns, a: str, b: str) -> dict[Basis, list[_Match]]:
    def at(unit: SizeUnit, factor: int = 1) -> list[_Match]:
        own, other = (runs.sweep("keep", unit).get(selector, {}) for selector in (a, b))
        return [_Match(own[k], {other[factor * k]: 1.0}) for k in own if factor * k in other]

    measured = at("tokens")
    return {
        "equal_k": at("facts"),
        "equal_tokens": measured,
        "interpolated": [] if measured else list(_interpolated(runs, a, b)),
        "half_k": at("facts", 2) if b == "semantic" else [],
    }


def _interpolated(runs: ModelRuns, a: str, b: str) -> Iterator[_Match]:
    """Each size of `a`, against the two points of the curve of `b` that enclose its tokens."""
    sweeps = runs.sweep("keep"), runs.sweep("keep", "tokens")
    own, other = ([c for sweep in sweeps for c in sweep.get(s, {}).values()] for s in (a, b))
    curve = {runs.mean("context_tokens", c): c for c in (*other, NONE, FULL) if runs.has(c)}
    xs = sorted(curve)
    for condition in own:
        tokens = runs.mean("context_tokens", condition)
        if xs[0] <= tokens < xs[-1]:
            weights = [float(np.interp(tokens, xs, point)) for point in np.eye(len(xs))]
            yield _Match(condition, {curve[x]: w for x, w in zip(xs, weights, strict=True) if w})


def _compare(
    runs: ModelRuns, a: str, b: str, basis: Basis, metric: str, match: _Match
) -> SelectorComparison:
    column, sign = ("distance", -1) if metric == "recovery" else (metric, 1)
    rival = sum(weight * runs.scores(column, name) for name, weight in match.rivals.items())
    lead = sign * (runs.scores(column, match.condition) - rival)
    if metric == "recovery":
        delta = ratio_interval(lead, runs.gain("distance", FULL), runs.options.alpha)
    else:
        delta = runs.interval(lead)
    return SelectorComparison(
        *(runs.model, metric, a, b, basis),
        size=str(match.condition.argument),
        tokens_a=runs.mean("context_tokens", match.condition),
        tokens_b=sum(w * runs.mean("context_tokens", name) for name, w in match.rivals.items()),
        delta=delta,
        p=sign_flip_p(lead, runs.options.seed),
    )


# The public functions, which take any table of trials.


def mean_scores(
    trials: pd.DataFrame,
    metrics: str | Sequence[str] = REFERENCE,
    *,
    alpha: float = 0.05,
    seed: int = 0,
) -> pd.DataFrame:
    """The mean of each metric for each model and condition, with a bootstrap interval."""
    metrics = _names(metrics)
    rows = [
        (runs.model, str(condition), metric, *astuple(runs.estimate(metric, condition)))
        for runs in _runs(trials, metrics, (), ReportOptions(alpha=alpha, seed=seed))
        for condition in runs.conditions
        for metric in metrics
    ]
    columns = ["model", "condition", "metric", "mean", "ci_low", "ci_high", "n"]
    return pd.DataFrame(rows, columns=columns)


def compare_conditions(
    trials: pd.DataFrame,
    pairs: Sequence[tuple[str, str]],
    metrics: str | Sequence[str] = REFERENCE,
    *,
    alpha: float = 0.05,
    seed: int = 0,
) -> pd.DataFrame:
    """The paired difference `a - b` of each pair of conditions, for each model and metric.

    `p` is from a two-sided sign-flip test on the `n` problems that have both scores. All rows of
    one call are the family over which `p_holm` and `p_bh` are corrected. For `trr`, `rfs` and
    `ktc` it tests the `excess` over the graph-blind value, which `trials.csv` has as `trr_blind`.
    """
    pairs = named_pairs(pairs)
    metrics, conditions = _names(metrics), [name for pair in pairs for name in pair]
    models = _runs(trials, metrics, conditions, ReportOptions(alpha=alpha, seed=seed))
    tested = [(condition_named(a), condition_named(b)) for a, b in pairs]
    found = (c for runs in models for c in between_conditions(runs, tested, metrics, ""))
    return _frame(found).drop(columns="condition")


def compare_models(
    trials: pd.DataFrame,
    conditions: str | Sequence[str] = "full",
    metrics: str | Sequence[str] = REFERENCE,
    *,
    alpha: float = 0.05,
    seed: int = 0,
) -> pd.DataFrame:
    """As `compare_conditions`, for each pair of models `a` and `b` under each of `conditions`."""
    metrics, conditions = _names(metrics), _names(conditions)
    models = _runs(trials, metrics, conditions, ReportOptions(alpha=alpha, seed=seed))
    if len(models) < 2:
        raise InputError("Comparing models needs the trials of at least two.")
    return _frame(between_models(models, conditions, metrics)).drop(columns=["model", *_OF_BLIND])


def _runs(
    trials: pd.DataFrame, metrics: list[str], conditions: Iterable[str], options: ReportOptions
) -> list[ModelRuns]:
    """The runs of each model, once the table is known to hold what is asked of it."""
    for column in (*KEY, *metrics):
        if column not in trials:
            raise unknown("column", column, map(str, trials.columns))
    for column in metrics:
        if not pd.api.types.is_numeric_dtype(trials[column]):
            raise InputError(f"Column {column!r} holds text. Use numbers, and NaN for no score.")
    if trials[KEY].isna().any(axis=None):
        raise InputError(
            f"Every row needs {', '.join(KEY)}. If one is named like NA, read the file with "
            "keep_default_na=False, na_values=['']."
        )
    table = trials.astype(dict.fromkeys(("model", "problem", "condition"), str))
    doubled = table.duplicated(KEY)
    if doubled.any():
        key = table.loc[doubled, KEY].iloc[0].to_dict()
        raise InputError(f"Two rows are the same trial, {key}. Drop one, or renumber replicates.")
    models = by_model(table if "status" in table else table.assign(status="ok"), options)
    for condition in conditions:
        if not any(runs.has(condition_named(condition)) for runs in models):
            raise unknown("condition", condition, table["condition"].unique())
    return models


def _names(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _frame(contrasts: Iterable[Contrast]) -> pd.DataFrame:
    columns = [field.name for field in fields(Contrast) if field.name != "family"]
    return pd.DataFrame([asdict(contrast) for contrast in corrected(contrasts)], columns=columns)
