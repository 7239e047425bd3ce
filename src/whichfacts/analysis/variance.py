"""Where variation comes from: conditions, problems, models, sampling and the encoder."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from math import nan

import numpy as np
import pandas as pd

from whichfacts.analysis.model_runs import ModelRuns, lexical, mean_of, stored, within_and_between
from whichfacts.core.conditions import FULL, NONE, SAMPLED, Condition
from whichfacts.core.encoders import Encoder
from whichfacts.core.stats import ROUNDING, Estimate, Floats, complete, ratio_interval

_MAIN = "none full sparse medium dense t1 t3 2hop full_path random shuffled targeted"
MAIN = tuple(map(Condition.of, _MAIN.split()))
"""The conditions of the paper's main pipeline."""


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
    if len(conditions := [name for name in MAIN if runs.has(name)]) < 2:
        return Estimate()
    within, between = complete(*within_and_between(map(runs.output_vectors, conditions)))
    # A problem enters the mean over pairs of problems from both ends, so its pull is doubled.
    return ratio_interval(within, 2 * between - mean_of(between), runs.options.alpha)


def decomposition(models: Sequence[ModelRuns], metric: str) -> Decomposition | None:
    """Fit `score ~ model + condition + (1 | problem)` by REML, if the scores can bear it."""
    from statsmodels.regression.mixed_linear_model import MixedLM

    cells = pd.concat(
        pd.DataFrame({"score": runs.scores(metric, c), "model": runs.model, "condition": str(c)})
        for runs in models
        for c in MAIN
    ).dropna()
    problems = cells.index.to_numpy()
    if cells["condition"].nunique() < 2 or len(set(problems)) < 3:
        return None
    if (scale := cells["score"].std()) < ROUNDING:
        return None
    factors = [
        pd.get_dummies(cells[name], drop_first=True).to_numpy(dtype=float)
        for name in ("model", "condition")
    ]
    design = np.column_stack([np.ones(len(cells)), *factors])
    with warnings.catch_warnings():
        # It warns whenever a variance is estimated as zero, which here is an ordinary result.
        warnings.simplefilter("ignore")
        try:
            scores = cells["score"].to_numpy() / scale
            start = _moment_estimate(scores, design, problems)
            fit = MixedLM(scores, design, problems).fit(start_params=[start], gtol=1e-3)
        except (np.linalg.LinAlgError, ValueError):
            return None
    effects = np.split(fit.fe_params[1:], [factors[0].shape[1]])
    fixed = [np.var(factor @ effect) for factor, effect in zip(factors, effects, strict=True)]
    parts = np.array([*fixed, fit.cov_re[0, 0], fit.scale])
    if not np.isfinite(parts).all():
        return None
    model, condition, problem, residual = (parts / parts.sum()).tolist()
    several = factors[0].shape[1] > 0
    return Decomposition(
        model if several else nan, condition, problem, residual, len(set(problems))
    )


def _moment_estimate(scores: Floats, design: Floats, problems: Floats) -> float:
    """The problems' standard deviation over the residual one, by analysis of variance.

    With no trial missing this is the REML estimate, so a fit that starts here is soon done.
    """
    residuals = pd.Series(scores - design @ np.linalg.lstsq(design, scores)[0]).groupby(problems)
    within = residuals.var().mean()
    ratio = residuals.mean().var() / max(within, ROUNDING) - 1 / residuals.size().mean()
    return float(np.sqrt(max(ratio, 1e-6)))


def spread(runs: ModelRuns, metric: str, condition: Condition) -> Floats:
    """For each problem, the standard deviation of a score between repeated samples."""
    samples = pd.DataFrame(runs.by_replicate(metric, condition))
    deviations: Floats = samples.std(axis=1).to_numpy()
    return deviations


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
    means, spreads = complete(
        [runs.mean(metric, c) for c in sampled] + [0.0] * zero,
        [float(mean_of(spread(runs, metric, c))) for c in sampled] + [0.0] * zero,
    )
    return (float(np.ptp(means)), float(spreads.mean())) if len(means) > 1 else None


def embedded_again(runs: ModelRuns, encoder: str, conditions: Sequence[Condition]) -> ModelRuns:
    """The baseline and `conditions`, with every distance measured by another encoder."""
    rows = runs.table[runs.table["condition"].isin(map(str, (NONE, FULL, *conditions)))]
    texts = list(rows["output"][rows["status"] == "ok"].unique())
    vectors = dict(zip(texts, Encoder(encoder).encode(texts), strict=True)) if texts else {}
    embed = stored(vectors) if vectors else lexical
    return ModelRuns(runs.model, rows.assign(d_sem=nan), runs.problems, runs.options, embed)


def rank_agreement(both: Sequence[ModelRuns], conditions: Sequence[Condition]) -> Estimate:
    """Spearman's correlation between two encoders' distances, over problems and `conditions`."""
    columns = (np.concatenate([runs.scores("d_sem", c) for c in conditions]) for runs in both)
    pairs = pd.DataFrame(np.transpose(complete(*columns)))
    return Estimate(float(pairs.corr(method="spearman").iat[0, 1]), n=len(pairs))
