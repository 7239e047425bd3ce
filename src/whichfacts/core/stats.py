"""Tests and intervals for one value per problem. NaN marks a problem that has none.

A study makes thousands of these, so the resamples are drawn once per (problems, seed) and each
statistic is one matrix product. A result depends on its own values and the seed alone.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import nan, sqrt

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtr, stdtrit

Floats = NDArray[np.float64]

RESAMPLES = 9_999
BOOTSTRAP_RESAMPLES = 4_000
BOOTSTRAP_FROM = 10
EXACT_UP_TO = 13
"""With this many non-zero differences or fewer, every assignment of signs is counted."""

ROUNDING = 1e-9
"""Differences smaller than this are rounding error, and so ties."""


@dataclass(frozen=True)
class Estimate:
    """A value, its confidence interval, and the number of problems behind it."""

    value: float = nan
    low: float = nan
    high: float = nan
    n: int = 0


def mean_interval(values: ArrayLike, alpha: float = 0.05, seed: int = 0) -> Estimate:
    """The mean with a percentile bootstrap interval.

    The percentiles are widened to Student's t (Hesterberg 2015), as plain ones are too narrow
    for a few dozen problems. A handful get Student's own: no resample leaves their range.
    """
    (x,) = complete(values)
    n = len(x)
    if n < 2:
        return Estimate(float(x[0]) if n else nan, n=n)
    mean, t = float(x.mean()), float(stdtrit(n - 1, alpha / 2))
    if n < BOOTSTRAP_FROM:
        reach = -t * float(x.std(ddof=1)) / sqrt(n)
        return Estimate(mean, mean - reach, mean + reach, n)
    tail = ndtr(sqrt(n / (n - 1)) * t)
    shifts = np.sort(_bootstrap_weights(n, seed) @ (x - mean).astype(np.float32))
    rank = int(tail * len(shifts))
    return Estimate(mean, mean + float(shifts[rank]), mean + float(shifts[-1 - rank]), n)


def sign_flip_p(differences: ArrayLike, seed: int = 0) -> float:
    """The two-sided p-value of a paired permutation test. A tied resample counts as extreme.

    It tests whether two conditions are exchangeable. They may not be, and yet have equal means.
    """
    (x,) = complete(differences)
    if not len(x):
        return nan
    moved = x[np.abs(x) > ROUNDING]
    exact = len(moved) <= EXACT_UP_TO
    sums = _all_signs(len(moved)) @ moved if exact else _random_signs(len(x), seed) @ x
    extreme = int(np.count_nonzero(np.abs(sums) >= abs(moved.sum()) - ROUNDING * len(x)))
    return extreme / len(sums) if exact else (extreme + 1) / (len(sums) + 1)


def holm(p_values: Sequence[float]) -> list[float]:
    """One family's p-values, adjusted so that the chance of any false discovery is held."""
    # Not statsmodels' `multipletests`, which collects garbage for 70 ms on every call.
    p = np.array(p_values, dtype=float)
    order = np.argsort(p)
    p[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return [min(float(value), 1.0) for value in p]


def benjamini_hochberg(p_values: Sequence[float]) -> list[float]:
    """One family's p-values, adjusted so that the share of false discoveries is held."""
    # Not scipy's `false_discovery_control`: `scipy.stats` takes longer to import than a report.
    p = np.array(p_values, dtype=float)
    order = np.argsort(-p)
    p[order] = np.minimum.accumulate(p[order] * (len(p) / np.arange(len(p), 0, -1)))
    return [float(value) for value in p]


def ratio_interval(numerators: ArrayLike, denominators: ArrayLike, alpha: float = 0.05) -> Estimate:
    """The ratio of two paired means, with Fieller's interval.

    A ratio over noise can be anything, so it is undefined unless the denominator is clearly
    positive.
    """
    x, y = complete(numerators, denominators)
    n = len(x)
    if n < 2 or y.mean() <= ROUNDING:
        return Estimate(n=n)
    ratio = float(x.mean() / y.mean())
    # The interval is ratio + s, for each s at which a t-test accepts mean(residual - s y) = 0.
    spread = np.cov(x - ratio * y, y) * stdtrit(n - 1, alpha / 2) ** 2 / n
    a, b, c = y.mean() ** 2 - spread[1, 1], spread[0, 1], -spread[0, 0]
    if a <= 0:
        return Estimate(n=n)
    root = sqrt(b * b - a * c)
    return Estimate(ratio, ratio + float((-b - root) / a), ratio + float((-b + root) / a), n)


def complete(*columns: ArrayLike) -> list[Floats]:
    """`columns` without the problems for which any of them is NaN."""
    table = np.array(columns, dtype=float)
    return list(table[:, np.isfinite(table).all(axis=0)])


@lru_cache(maxsize=8)
def _bootstrap_weights(n: int, seed: int) -> NDArray[np.float32]:
    """How often each problem is drawn in each resample, over `n`."""
    picks = np.random.default_rng([seed, n]).integers(n, size=(BOOTSTRAP_RESAMPLES, n))
    picks += n * np.arange(BOOTSTRAP_RESAMPLES)[:, None]
    counts = np.bincount(picks.ravel(), minlength=picks.size).reshape(picks.shape)
    return counts.astype(np.float32) / np.float32(n)


@lru_cache(maxsize=2)
def _random_signs(n: int, seed: int) -> Floats:
    bits = np.random.default_rng([seed, n]).integers(2, size=(RESAMPLES, n), dtype=np.int8)
    return (2 * bits - 1).astype(np.float64)


@lru_cache(maxsize=EXACT_UP_TO + 1)
def _all_signs(n: int) -> Floats:
    return np.where((np.arange(2**n)[:, None] >> np.arange(n)) & 1, -1.0, 1.0)
