"""The betting test of a context's loss, valid at any stop, and what a search asks for next.

A gambler starts with 1 and stakes a fixed share of their wealth on each value, which is -1 or more.
If the mean is not positive, the chance that the wealth ever reaches `1 / alpha` is at most `alpha`
(Ville's inequality; Waudby-Smith and Ramdas 2024). So it is for an average of such gamblers.
Nothing is staked on a value that is NaN.

Each candidate has its own share of the error rate and sees the problems in one fixed order. So all
the bounds hold together, whichever candidates are run and whenever they stop.
"""

from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from math import ceil, inf, log
from typing import Literal, Self

import numpy as np

from whichfacts.analysis.model_runs import mean_of
from whichfacts.analysis.primary_metric import NEGLIGIBLE_SCORE
from whichfacts.core.conditions import FULL, NONE, Condition
from whichfacts.core.search_plan import Limit, Search
from whichfacts.core.stats import Floats

Verdict = Literal["sufficient", "needs_full_graph", "graph_unused", "inconclusive"]
State = Literal["untried", "open", "behind", "certified", "refuted"]

STAKES = np.array([0.1, 0.3, 0.55, 0.8, 0.99])
PRIOR = np.array([0.04, 0.08, 0.16, 0.32, 0.4])
"""Each stake's part in the average. Bold ones decide a clear case soonest; timid ones, a noisy."""

_STEPS = 10_000  # a bound is found to a hundredth of a point

MIN_PROBLEMS = 10
"""With fewer problems nothing is certified, and no graph is called unused."""

FIRST_LOOK = 8
"""The problems that a context is tried on before any more are planned for it."""

FORECAST_FROM = 32
"""With fewer problems, no candidate is given up on a forecast."""

WIDEST = 4
"""The most candidates that run side by side."""


# The bet: whether any values have a positive mean.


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


# The certificate: bets that one context's losses stay under the limit, and that they go over it.


@dataclass(frozen=True, eq=False)
class LossTest:
    """One context on the first problems of the order. A problem that is not compared has NaN.

    Attributes:
        losses: From -1 to 1, with each reply that cannot be read counted against the context.
        least_losses: With those counted for it, which is what a refutation rests on.
        unrepeated: `losses`, without the problems on which it repeats an earlier request.
        gains: Of the full context over none, which only a margin needs.
        alpha: The error rate of a refutation. All must be refuted, so that needs no correction.
        share: The part of `alpha` that its certificate and its bound may spend.
    """

    losses: Floats
    least_losses: Floats
    unrepeated: Floats
    gains: Floats
    limit: Limit
    alpha: float
    share: float = 1.0

    @classmethod
    def untried(cls, limit: Limit, alpha: float, share: float = 1.0) -> Self:
        nothing = np.empty(0)
        return cls(nothing, nothing, nothing, nothing, limit, alpha, share)

    @property
    def reach(self) -> int:
        """How far down the order it has run."""
        return len(self.losses)

    @property
    def n(self) -> int:
        """The problems on which it was compared with the full context."""
        return int(np.isfinite(self.losses).sum())

    @property
    def loss(self) -> float:
        """The measured loss, in points."""
        return 100 * float(mean_of(self.losses))

    @cached_property
    def bound(self) -> float:
        """The most points that it loses on problems like these, unless chance has misled us."""
        if self.n < MIN_PROBLEMS:
            return 100.0
        bounds = (upper_bound(own, self.alpha * self.share) for own in self._samples)
        return round(100 * max(bounds), 2)

    @cached_property
    def state(self) -> State:
        """It is `behind` once shown to lose over half of what the limit allows."""
        if not self.reach:
            return "untried"
        shown = (is_positive(claim, self.alpha * self.share) for claim in self._claims)
        if self.n >= MIN_PROBLEMS and all(shown):
            return "certified"
        if self.exceeds(self.least_losses):
            return "refuted"
        return "behind" if self.exceeds(self.losses, of_limit=0.5) else "open"

    @property
    def soonest(self) -> int:
        """The problems, in all, that would certify it if it lost no further answer."""
        flawless = _slacks(np.zeros(1), np.ones(1), self.limit)
        slacks = _slacks(self.losses, self.gains, self.limit)
        more = max(
            more_at_best(slack, best[0], self.alpha * self.share)
            for slack, best in zip(slacks, flawless, strict=True)
        )
        return self.reach + max(more, MIN_PROBLEMS - self.n)

    @property
    def to_certify(self) -> float:
        """The problems, in all, that would certify it if it went on as it has; or infinity."""
        return max(expected_at(claim, self.alpha * self.share) for claim in self._claims)

    @property
    def to_decide(self) -> float:
        """The same for a certificate or a refutation."""
        excesses = _excesses(self.least_losses, self.gains, self.limit)
        return min(self.to_certify, *(expected_at(e, self.alpha) for e in excesses))

    @property
    def hangs_on_unread(self) -> bool:
        """Whether its measured loss is over the limit only for replies that could not be read."""
        most, least = (
            max(map(mean_of, _excesses(losses, self.gains, self.limit)))
            for losses in (self.losses, self.least_losses)
        )
        return bool(least < 0 <= most)

    def exceeds(self, losses: Floats, of_limit: float = 1.0) -> bool:
        """Whether `losses` are shown to be over that part of the limit."""
        excesses = _excesses(losses, self.gains, self.limit, of_limit)
        return any(is_positive(excess, self.alpha / len(excesses)) for excess in excesses)

    @cached_property
    def _samples(self) -> list[Floats]:
        """The limit must hold over all problems, and also with equal requests counted once."""
        has_repeats = np.isfinite(self.unrepeated).sum() < self.n
        return [self.losses, self.unrepeated] if has_repeats else [self.losses]

    @cached_property
    def _claims(self) -> list[Floats]:
        """What must each have a positive mean. All must, so they need no correction."""
        claims = [slack for own in self._samples for slack in _slacks(own, self.gains, self.limit)]
        if self.limit.margin is not None:  # a share of no gain is no certificate
            claims.append(self.gains - self.losses)
        return claims


def _slacks(losses: Floats, gains: Floats, limit: Limit) -> list[Floats]:
    """For each part of the limit, how far each loss stays under it."""
    slacks = []
    if limit.max_loss is not None:
        slacks.append(below(losses, limit.max_loss / 100))
    if limit.margin is not None:
        slacks.append((1 - limit.margin) * gains - losses)
    return slacks


def _excesses(losses: Floats, gains: Floats, limit: Limit, of_limit: float = 1.0) -> list[Floats]:
    """For each part of the limit, how far each loss goes over it."""
    excesses = []
    if limit.max_loss is not None:
        excesses.append(below(-losses, -of_limit * limit.max_loss / 100))
    if limit.margin is not None:
        excesses.append(losses - of_limit * (1 - limit.margin) * gains)
    return excesses


# The search: which contexts to run next, and how far.


def negligible(limit: Limit) -> Limit:
    """What leaving the context out may lose, if the context is to be called unused."""
    return Limit(min(limit.max_loss or inf, 100 * NEGLIGIBLE_SCORE))


@dataclass(frozen=True, eq=False)
class SearchState:
    """The tests of a search: of no context, and of each candidate in its order."""

    search: Search
    none: LossTest
    tests: Mapping[Condition, LossTest]
    full_reach: int

    @classmethod
    def start(cls, search: Search) -> Self:
        """A search before its first reply."""
        limit, alpha = search.limit, search.alpha
        tests = {c.condition: LossTest.untried(limit, alpha, c.share) for c in search.candidates}
        return cls(search, LossTest.untried(negligible(limit), alpha), tests, 0)

    @cached_property
    def context_helps(self) -> bool | None:
        """Whether leaving it out is shown to lose something, or next to nothing; else None."""
        if self.none.state == "certified":
            return False
        return is_positive(self.none.losses, self.search.alpha) or None

    @cached_property
    def verdict(self) -> Verdict:
        """What is shown so far."""
        states = {test.state for test in self.tests.values()}
        if self.context_helps is False:
            return "graph_unused"
        if "certified" in states:
            return "sufficient"
        return "needs_full_graph" if states == {"refuted"} else "inconclusive"

    def wanted(self) -> dict[Condition, int]:
        """On how many problems of the order each context should be run. Empty at the end.

        That is the least that could decide, so that little is asked in vain.
        """
        total = len(self.search.problems)
        wanted = {c: min(self._next_reach(c), total) for c in self._contenders()}
        full = max([self.full_reach, *wanted.values()])
        if self.search.limit.margin is not None and wanted:
            wanted[NONE] = full
        elif self.context_helps is None:
            further = self.none.reach + max(self.none.reach // 3, FIRST_LOOK)
            if self.verdict == "inconclusive" and not wanted and self.none.to_certify <= total:
                full = max(full, min(further, total))
            if self.none.reach < full:
                wanted[NONE] = min(further, full)
        return {FULL: full, **wanted} if wanted else {}

    def _next_reach(self, condition: Condition) -> int:
        test = self.tests[condition]
        if not test.reach:
            return FIRST_LOOK if self.full_reach else 2 * FIRST_LOOK
        # One that beats the full context is certified before a flawless one would be.
        enough = int(min(test.soonest, test.to_certify))
        return max(enough, test.reach + max(test.reach // 8, FIRST_LOOK // 2))

    def _contenders(self) -> list[Condition]:
        """The candidates to run now: one at first, and one more for each that has dropped out."""
        total, states = len(self.search.problems), [test.state for test in self.tests.values()]
        live = {c: test for c, test in self.tests.items() if test.reach < total}
        if self.verdict == "sufficient":  # one ahead of it in the list may still win
            ahead = list(self.tests)[: states.index("certified")]
            return [c for c in ahead if c in live and live[c].state == "open"]
        # Where a candidate that loses nothing has run out of problems, so would any other.
        too_few = any(t.reach == total and not (t.losses > 0).any() for t in self.tests.values())
        if self.verdict != "inconclusive" or too_few:
            return []
        hopeful = [c for c, test in live.items() if test.state in ("untried", "open")]
        behind = [
            c
            for c, test in live.items()
            if test.state == "behind" and (test.reach < FORECAST_FROM or test.to_decide <= total)
        ]
        return (hopeful or behind)[: min(1 + len(states) - len(hopeful), WIDEST)]
