"""A test that a mean is positive, which stays valid however often it is looked at.

A gambler starts with 1 and stakes a fixed share of their wealth on each value, which is -1 or more.
If the mean is not positive, the chance that the wealth ever reaches `1 / alpha` is at most `alpha`
(Ville's inequality; Waudby-Smith and Ramdas 2024). So it is for an average of such gamblers.
Nothing is staked on a value that is NaN.
"""

from bisect import bisect_left
from math import ceil, inf, log

import numpy as np

from whichfacts.core.stats import Floats

STAKES = np.array([0.1, 0.3, 0.55, 0.8, 0.99])
PRIOR = np.array([0.04, 0.08, 0.16, 0.32, 0.4])
"""Each stake's part in the average. Bold ones decide a clear case soonest; timid ones, a noisy."""

_STEPS = 10_000  # a bound is found to a hundredth of a point


def log_wealth(values: Floats) -> Floats:
    """The logarithm of the average gambler's wealth: at the start, and after each value."""
    growth = _growth(np.concatenate([[0.0], values])).cumsum(axis=1)
    return _log_average(growth)


def shown_at(values: Floats, alpha: float) -> float:
    """After how many values the mean was first shown to be positive; infinite if it never was."""
    (reached,) = np.nonzero(log_wealth(values) >= -log(alpha))
    return float(reached[0]) if len(reached) else inf


def is_positive(values: Floats, alpha: float) -> bool:
    """Whether the mean was shown to be positive, and later values have not turned it."""
    return bool(np.nansum(values) > 0) and shown_at(values, alpha) < inf


def below(values: Floats, level: float) -> Floats:
    """What to bet on to show that `values`, which are 1 or less, have a mean under `level`."""
    return (level - values) / (1 - level)


def upper_bound(values: Floats, alpha: float) -> float:
    """The least level that the mean of `values`, from -1 to 1, is shown to be under.

    The wealth grows with the level, so the test can be inverted by bisection.
    """
    steps = range(-_STEPS, _STEPS)
    refused = bisect_left(steps, True, key=lambda s: is_positive(below(values, s / _STEPS), alpha))
    return (refused - _STEPS) / _STEPS


def more_at_best(values: Floats, best: float, alpha: float) -> int:
    """How many more values would show it, if each were `best`."""
    held = _growth(values).sum(axis=1)
    gains = np.log1p(best * STAKES)
    most = max(ceil(np.min((-np.log(alpha * PRIOR) - held) / gains)), 0)  # by one gambler alone
    wealth = _log_average(held[:, None] + np.outer(gains, np.arange(most)))
    return int(np.sum(wealth < -log(alpha)))


def expected_at(values: Floats, alpha: float) -> float:
    """After about how many values like these it would be shown; infinite if it never would."""
    if not len(values):
        return inf
    rates = _growth(values).mean(axis=1)
    winning = rates > 1e-9
    return float(np.min(-np.log(alpha * PRIOR[winning]) / rates[winning], initial=inf))


def _growth(values: Floats) -> Floats:
    """By how much each value (columns) changes the logarithm of each gambler's wealth (rows)."""
    return np.log1p(np.outer(STAKES, np.where(np.isnan(values), 0, np.maximum(values, -1))))


def _log_average(logs: Floats) -> Floats:
    """From the logarithm of each gambler's wealth (rows) to that of the average gambler's."""
    richest = logs.max(axis=0)
    return np.asarray(richest + np.log(PRIOR @ np.exp(logs - richest)))
