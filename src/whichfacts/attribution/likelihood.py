"""The likelihood signal: a subset suffices when it leaves the full graph's answer as probable.

First all facts are screened: the answer is scored under some ablations, and a sparse linear model
is fitted to the scores. Two things stand in for a larger sample. The masks are rows of a Hadamard
matrix, so no two facts are confounded. And the fit is made for each token of the answer: a token
leans on few facts even when the answer leans on many, so a fact collects noise only from the tokens
that it moves.
"""

from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass
from itertools import count
from math import isqrt

import numpy as np
from numpy.typing import NDArray

from whichfacts.attribution.ablations import Ablations, CallFailed, Subset
from whichfacts.core.explanation import Effect
from whichfacts.core.stats import Floats

OrderedSubset = tuple[Subset, int]
"""A subset in the order of a replicate."""

LogProbs = Callable[
    [Sequence[OrderedSubset], str], Awaitable[Sequence[Sequence[float] | CallFailed]]
]
"""For each request, the log-probability of each token of an answer."""

ORDERS = (1, 2, 3)
RECOVERY = 0.8
TOLERANCE = 1.0
"""Nats that the whole answer may always lose, so that an unused graph is not chased."""
TOKEN_DROP = 1.5
"""Nats that a token may not lose if it was the model's choice in every order of the facts."""
NEGLIGIBLE = 0.05
"""The share of the graph's whole effect under which a fact's counts as none."""

_Z = 1.96

USUAL_RUNS = 24
_SPARE_RUNS = 4  # beyond one a fact, to estimate the noise
_PRIOR_VARIANCE = 0.007  # of a weight, as a share of its token's variance
_PRIOR_STRENGTH = 1.5  # the degrees of freedom of its Student-t prior
_ROUNDS = 25
_CONTEXTS = 1024


class NoLikelihood(Exception):
    """The model turns out to give no log-probabilities."""


@dataclass(frozen=True)
class Screen:
    """What each fact adds to the answer's log-probability, on average over subsets, in nats."""

    effects: Floats
    errors: Floats


class LikelihoodSignal:
    """Judges subsets by the log-probability of one answer, with the reordered graph as floor."""

    def __init__(self, ablations: Ablations, scorer: LogProbs, answer: str) -> None:
        self.ablations = ablations
        self._scorer = scorer
        self._answer = answer
        self._scores: dict[OrderedSubset, Floats] = {}
        self._screen: Screen | None = None

    async def start(self) -> bool:
        """Score the floor and, if the budget has room, screen all facts. False if scoring fails."""
        everything = self.ablations.everything
        bounds = [(frozenset[int](), 1), *((everything, order) for order in ORDERS)]
        # One call goes first, so that a server without log-probabilities costs no more.
        if not (await self._score(bounds[:1]) and await self._score(bounds)):
            return False
        empty, *full = (self._scores[request] for request in bounds)
        self._full = np.array(full)
        self._gap = max(float(self._full.sum(1).mean() - empty.sum()), 0.0)

        masks = ablation_masks(len(everything))
        runs = [(frozenset(np.flatnonzero(row).tolist()), 1) for row in masks]
        # The search still needs a call or so for each fact that it keeps.
        affordable = len(runs) + len(everything) // 2 <= self.ablations.calls_left
        if affordable and await self._score(runs):
            self._screen = fit(masks, np.array([self._scores[run] for run in runs]))
        return True

    async def suffices(self, subset: Subset) -> bool | None:
        """Whether `subset` keeps the answer. None if the call failed or the budget has ended."""
        if not await self._score([(subset, 1)]):
            return None
        own = self._scores[subset, 1]
        worst = self._full.min(0)
        collapsed = (worst > np.log(0.5)) & (own < worst - TOKEN_DROP)
        least = self._full.sum(1).min() - max((1 - RECOVERY) * self._gap, TOLERANCE)
        return bool(own.sum() >= least and not collapsed.any())

    async def repeat(self, subsets: Collection[Subset]) -> None:
        """Nothing: a log-probability is not a draw."""

    def hints(self) -> list[float] | None:
        """Each fact's effect as a share of the largest, if the facts were screened."""
        if not self._screen:
            return None
        effects = self._screen.effects.clip(min=0)
        return list((effects / max(effects.max(), TOLERANCE)).tolist())

    def effect(self, slot: int, without: Subset | None) -> Effect | None:
        """In nats: the screened effect, or else what the answer loses in `without`."""
        if self._screen:
            return Effect.around(self._screen.effects[slot], _Z * self._screen.errors[slot])
        if without is None or (without, 1) not in self._scores:
            return None
        totals = self._full.sum(1)
        return Effect.around(totals[0] - self._scores[without, 1].sum(), _Z * totals.std(ddof=1))

    def negligible(self, slot: int) -> bool:
        """Whether the screen shows that the fact adds next to nothing, alone or with others."""
        effect = self.effect(slot, None)
        return bool(effect and effect.high < max(NEGLIGIBLE * self._gap, TOLERANCE / 2))

    async def _score(self, requests: Sequence[OrderedSubset]) -> bool:
        """Whether all of `requests` have scores, after at most two tries."""
        try:
            return await self._try(requests) or await self._try(requests)
        except NoLikelihood:
            return False

    async def _try(self, requests: Sequence[OrderedSubset]) -> bool:
        new = [request for request in dict.fromkeys(requests) if request not in self._scores]
        if new and self.ablations.spend(len(new)):
            for request, result in zip(new, await self._scorer(new, self._answer), strict=True):
                if isinstance(result, CallFailed):
                    self.ablations.failures.append(str(result))
                elif self._is_complete(result):
                    self._scores[request] = np.array(result, dtype=float)
                else:
                    self.ablations.failures.append("the answer's log-probabilities are incomplete")
        return all(request in self._scores for request in requests)

    def _is_complete(self, scores: Sequence[float]) -> bool:
        first = next(iter(self._scores.values()), scores)
        return 0 < len(scores) == len(first) and bool(np.isfinite(scores).all())


def ablation_masks(size: int) -> NDArray[np.bool_]:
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


def fit(masks: NDArray[np.bool_], log_probs: Floats) -> Screen:
    """The effects behind `log_probs`, which has a row for each run and a column for each token."""
    capped = np.minimum(log_probs, -1e-4)
    # On the logit scale a second source of a token adds as much as the first, so a line fits.
    logits = capped - np.log(-np.expm1(capped))
    inputs = 2.0 * masks - 1
    weights, variances = _sparse_weights(inputs - inputs.mean(0), logits - logits.mean(0))

    half = np.random.default_rng(0).choice([-1.0, 1.0], (_CONTEXTS // 2, masks.shape[1]))
    contexts = np.vstack([half, -half])
    predicted = -np.logaddexp(0, -((contexts - inputs.mean(0)) @ weights.T + logits.mean(0)))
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
