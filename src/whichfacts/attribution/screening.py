"""Every fact's effect on an answer's log-probability, from about two dozen subsets.

Two things stand in for a larger sample. The subsets are rows of a Hadamard matrix, so no two facts
are confounded. And the fit is made for each token of the answer: a token leans on few facts even
when the answer leans on many, so a fact collects noise only from the tokens that it moves.
"""

from dataclasses import dataclass
from itertools import count
from math import isqrt

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

USUAL_RUNS = 24
_SPARE_RUNS = 4  # beyond one a fact, to estimate the noise
_PRIOR_VARIANCE = 0.007  # of a weight, as a share of its token's variance
_PRIOR_STRENGTH = 1.5  # the degrees of freedom of its Student-t prior
_ROUNDS = 25
_CONTEXTS = 1024


@dataclass(frozen=True)
class Screen:
    """What each fact adds to the answer's log-probability, on average over subsets, in nats."""

    effects: Floats
    errors: Floats


def design(size: int) -> NDArray[np.bool_]:
    """Which of `size` facts each run shows: all of them in the first, about half in the rest."""
    runs = max(size + _SPARE_RUNS, min(USUAL_RUNS, 2 * size))
    # Paley's construction needs a prime that is 3 modulo 4.
    prime = next(
        q for q in count(runs - 1) if q % 4 == 3 and all(q % d for d in range(2, isqrt(q) + 1))
    )
    hidden = np.zeros(prime, dtype=bool)
    hidden[np.arange(prime) ** 2 % prime] = True
    shifted = (np.arange(prime)[:, None] + np.arange(size)) % prime
    return np.vstack([np.ones(size, dtype=bool), ~hidden[shifted]])


def fit(shown: NDArray[np.bool_], log_probs: Floats) -> Screen:
    """The effects behind `log_probs`, which has a row for each run and a column for each token."""
    capped = np.minimum(log_probs, -1e-4)
    # On the logit scale a second source of a token adds as much as the first, so a line fits.
    logits = capped - np.log(-np.expm1(capped))
    signs = 2.0 * shown - 1
    weights, variances = _sparse_weights(signs - signs.mean(0), logits - logits.mean(0))

    half = np.random.default_rng(0).choice([-1.0, 1.0], (_CONTEXTS // 2, shown.shape[1]))
    contexts = np.vstack([half, -half])
    predicted = -np.logaddexp(0, -((contexts - signs.mean(0)) @ weights.T + logits.mean(0)))
    effects = 2 * np.linalg.lstsq(contexts, predicted.sum(1))[0]
    slopes = -np.expm1(predicted).mean(0)
    return Screen(effects, 2 * np.sqrt(slopes**2 @ variances))


def _sparse_weights(inputs: Floats, outputs: Floats) -> tuple[Floats, Floats]:
    """Posterior means and variances, by token and fact, under a Student-t prior fitted by EM."""
    runs, size = inputs.shape
    scale = outputs.std(0) + 1e-9
    outputs = outputs / scale
    gram, moments = inputs.T @ inputs, outputs.T @ inputs
    prior = np.full(moments.shape, _PRIOR_VARIANCE)
    noise = np.full(len(scale), 0.3)
    for _ in range(_ROUNDS):
        covariance = np.linalg.inv(gram / noise[:, None, None] + np.eye(size) / prior[:, None, :])
        weights = np.einsum("tij,tj->ti", covariance, moments) / noise[:, None]
        variances = np.einsum("tii->ti", covariance)
        spent = (1 - variances / prior).sum(1)
        prior = (weights**2 + variances + _PRIOR_STRENGTH * _PRIOR_VARIANCE) / (1 + _PRIOR_STRENGTH)
        # Two imagined runs keep the noise from collapsing when the fit is exact.
        noise = (((outputs - inputs @ weights.T) ** 2).sum(0) + 0.2) / (runs + 1 - spent)
    return weights * scale[:, None], variances * scale[:, None] ** 2
