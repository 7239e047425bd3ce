"""Where variation comes from: conditions, problems, models, sampling and the encoder."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from math import exp, log, nan

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from whichfacts.analysis.model_runs import ModelRuns, embedder, mean_of, within_and_between
from whichfacts.core.conditions import BASES, FULL, NONE, SAMPLED, Condition
from whichfacts.core.encoders import Encoder
from whichfacts.core.stats import ROUNDING, Estimate, Floats, complete, ratio_interval
from whichfacts.core.trials import Trials

_ON_A_BASE = ("t1", "t3", "2hop", "full_path", "random", "shuffled")
MAIN = (
    *map(Condition.of, ("none", "full", "sparse", "medium", "dense")),
    *(Condition.of(name).on(base) for base in BASES for name in _ON_A_BASE),
    Condition.of("targeted"),
)
"""The conditions of the paper's main pipeline."""

# The ratios of two variances that a fit considers: from 1e-6 to 1e15, each 0.01% above the last.
_LOG_STEP, _STEPS = 1e-4, range(-140_000, 350_000)


@dataclass(frozen=True)
class Decomposition:
    """The shares of a metric's variance. `model` is NaN where there is only one."""

    model: float
    condition: float
    problem: float
    residual: float
    n: int


def variance_ratio(runs: ModelRuns) -> Estimate:
    """The distance between conditions of one problem over that between problems."""
    return ratio_interval(*within_over_between(runs), runs.options.alpha)


def within_over_between(runs: ModelRuns) -> tuple[Floats, Floats]:
    """Each problem's part in the numerator and the denominator of the variance ratio."""
    conditions = [name for name in MAIN if runs.has(name)]
    if len(conditions) < 2:
        return np.empty(0), np.empty(0)
    within, between = complete(*within_and_between(map(runs.output_vectors, conditions)))
    # A problem enters the mean over pairs of problems from both ends, so its pull is doubled.
    return within, 2 * between - mean_of(between)


def families(models: Sequence[ModelRuns], trials: Trials) -> dict[str, list[ModelRuns]]:
    """The models of each family that has two sizes, smallest first."""
    found = defaultdict(list)
    for runs in models:
        facts = trials.models.get(runs.model)
        if facts and facts.family and facts.size:
            found[facts.family].append((facts.size, runs))
    return {
        name: [runs for _, runs in sorted(members, key=lambda member: member[0])]
        for name, members in found.items()
        if len({size for size, _ in members}) > 1
    }


def decomposition(models: Sequence[ModelRuns], metric: str) -> Decomposition | None:
    """Fit `score ~ model + condition + (1 | problem)` by REML, if the scores can bear it."""
    cube = np.array([[runs.scores(metric, c) for c in MAIN] for runs in models])
    known = np.isfinite(cube)
    scores = cube[known]
    by_model, by_condition, by_problem = (np.unique_inverse(at)[1] for at in np.nonzero(known))
    if len(set(by_condition)) < 2 or len(set(by_problem)) < 3 or scores.std() < ROUNDING:
        return None
    # The first model and the first condition are in the intercept.
    factors = [np.eye(levels.max() + 1)[levels, 1:] for levels in (by_model, by_condition)]
    design = np.column_stack([np.ones(len(scores)), *factors])
    if not np.linalg.matrix_rank(design) == design.shape[1] < len(scores):
        return None
    coefficients, of_problems, residual = _reml(scores / scores.std(), design, by_problem)
    effects = np.split(coefficients[1:], [by_model.max()])
    fixed = [np.var(factor @ effect) for factor, effect in zip(factors, effects, strict=True)]
    parts = np.array([*fixed, of_problems, residual])
    model, condition, problem, residual = (parts / parts.sum()).tolist()
    model = model if by_model.any() else nan
    return Decomposition(model, condition, problem, residual, len(set(by_problem)))


def _reml(scores: Floats, design: Floats, groups: NDArray[np.intp]) -> tuple[Floats, float, float]:
    """The fixed effects, the variance of the groups' intercepts, and the residual variance.

    Given the ratio of the two variances, the fit is least squares with each group's mean shrunk.
    statsmodels' `MixedLM`, which the tests compare it with, would add a second to every report.
    """
    data, sizes = np.column_stack([design, scores]), np.bincount(groups)
    means = pd.DataFrame(data).groupby(groups).transform("mean").to_numpy()
    freedom = len(scores) - design.shape[1]

    def fit(ratio: float) -> tuple[float, Floats, float]:
        shrunk = data - means + means / np.sqrt(1 + ratio * sizes[groups, None])
        r = np.asarray(np.linalg.qr(shrunk, mode="r"))
        squares = r[-1, -1] ** 2 + ROUNDING  # scores may have no residual at all
        determinants = np.log1p(ratio * sizes).sum() + np.log(r.diagonal()[:-1] ** 2).sum()
        effects = np.linalg.solve(r[:-1, :-1], r[:-1, -1]).astype(float)
        return freedom * log(squares) + determinants, effects, squares / freedom

    def deviance_rises(step: int) -> bool:
        return fit(exp((step + 1) * _LOG_STEP))[0] >= fit(exp(step * _LOG_STEP))[0]

    ratio = exp((_STEPS.start + bisect_left(_STEPS, True, key=deviance_rises)) * _LOG_STEP)
    _, effects, residual = fit(ratio)
    return effects, ratio * residual, residual


def spread(runs: ModelRuns, metric: str, condition: Condition) -> Floats:
    """For each problem, the standard deviation of a score between repeated samples."""
    return np.asarray(pd.DataFrame(runs.by_replicate(metric, condition)).std(axis=1))


def signal_and_noise(
    runs: ModelRuns, metric: str, zero: bool = False
) -> tuple[float, float] | None:
    """The range of the sampled conditions' means, and their mean spread between samples.

    Args:
        zero: Count no graph as a score of 0 that never varies, as the paper does for TRR.
    """
    if zero and not runs.has(NONE + SAMPLED):
        return None
    # Of the facts shown there is no score without a graph, other than the paper's zero.
    sampled = [
        c for c in runs.conditions if c.is_sampled and (metric, c) != ("trr", NONE + SAMPLED)
    ]
    no_graph = [0.0] if zero else []
    means, spreads = complete(
        [runs.mean(metric, c) for c in sampled] + no_graph,
        [float(mean_of(spread(runs, metric, c))) for c in sampled] + no_graph,
    )
    return (float(np.ptp(means)), float(spreads.mean())) if len(means) > 1 else None


def embedded_again(runs: ModelRuns, encoder: str, conditions: Sequence[Condition]) -> ModelRuns:
    """The baseline and `conditions`, with every distance measured by another encoder."""
    rows = runs.table[runs.table["condition"].isin(map(str, (NONE, FULL, *conditions)))]
    texts = list(rows["output"][rows["status"] == "ok"].unique())
    vectors = dict(zip(texts, Encoder(encoder).encode(texts), strict=True)) if texts else {}
    rows = rows.assign(d_sem=nan)
    return ModelRuns(runs.model, rows, runs.problems, runs.options, embedder(vectors))


def rank_agreement(both: Sequence[ModelRuns], conditions: Sequence[Condition]) -> Estimate:
    """Spearman's correlation between two encoders' distances, over problems and `conditions`."""
    columns = (np.concatenate([runs.scores("d_sem", c) for c in conditions]) for runs in both)
    pairs = pd.DataFrame(np.transpose(complete(*columns)))
    return Estimate(float(pairs.corr(method="spearman").iat[0, 1]), n=len(pairs))
