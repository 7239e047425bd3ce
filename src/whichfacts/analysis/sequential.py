"""Where a budget search stands on the scores so far, and what it should ask for next.

A candidate suffices if it beats no context and its mean score is above `margin * full +
(1 - margin) * none`. Each has its own share of the error rate and sees the problems in one fixed
order. So the chance of any false certificate is bounded, whichever are run and whenever they stop.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import inf
from typing import Literal, NamedTuple

from whichfacts.analysis.betting import expected_at, more_at_best, shown_at
from whichfacts.analysis.budget import Verdict
from whichfacts.analysis.floor import MIN_PROBLEMS, NEGLIGIBLE_SCORE
from whichfacts.core.conditions import FULL, NONE, Condition
from whichfacts.core.search_plan import Search
from whichfacts.core.stats import Floats

State = Literal["untried", "open", "behind", "certified", "disputed", "refuted"]

FIRST_LOOK = 8
"""The problems that a later candidate is tried on before any more are planned for it."""

WIDEST = 4
"""The most candidates that run side by side."""

DOUBT = 0.05
"""The error rate of the judgement that a candidate is behind, which only moves it down the list."""

FORECAST_FROM = 64
"""With fewer problems, no candidate is given up on a forecast."""


class Scores(NamedTuple):
    """A candidate on the first problems of the order, from 0 to 1.

    Attributes:
        sure: With an unsure reply as lost, which is what a certificate rests on.
        hopeful: With an unsure reply as kept, which is what a refutation rests on.
        disputed: Whether another reading of the replies contradicts these scores.
    """

    sure: Floats
    hopeful: Floats
    disputed: bool = False


@dataclass(frozen=True)
class Standing:
    """One candidate after `n` problems.

    Attributes:
        state: It is `behind` once shown to be, at best, close to the margin.
        soonest: The problems, in all, that would certify it if it lost no further answer.
        expected: The problems, in all, that would decide it if it went on as it has.
    """

    state: State = "untried"
    n: int = 0
    soonest: int = FIRST_LOOK
    expected: float = inf


@dataclass(frozen=True, eq=False)
class Race:
    """A search, with the scores of the baseline and of each candidate, in the problems' order."""

    search: Search
    none: Floats
    full: Floats
    pruned: Sequence[Scores]

    @property
    def n(self) -> int:
        """The problems on which the baseline has run."""
        return min(len(self.none), len(self.full))

    @cached_property
    def standings(self) -> list[Standing]:
        """Of each candidate."""
        return [
            self._standing(own, candidate.share) if len(own.sure) or not place else Standing()
            for place, (own, candidate) in enumerate(
                zip(self.pruned, self.search.candidates, strict=True)
            )
        ]

    @cached_property
    def graph_helps(self) -> bool | None:
        """Whether the full graph is shown to beat none, or to add next to nothing; else None."""
        helps, idle = (shown_at(claim, self.search.alpha) for claim in self._graph_claims)
        return None if min(helps, idle) == inf else helps <= idle

    @cached_property
    def verdict(self) -> Verdict:
        """What is shown so far."""
        states = {standing.state for standing in self.standings}
        if "certified" in states:
            return "sufficient"
        if self.graph_helps is False and self.n >= MIN_PROBLEMS:
            return "graph_unused"
        return "needs_full_graph" if self.graph_helps and states == {"refuted"} else "inconclusive"

    @property
    def problems_needed(self) -> float:
        """About how many problems would decide an open search; infinite if there is no telling."""
        graph = min(expected_at(claim, self.search.alpha) for claim in self._graph_claims)
        own = (s.expected for s in self.standings if s.state in ("open", "behind"))
        return max(min(own, default=0), 0 if self.graph_helps else graph, self.n + 1)

    def wanted(self) -> dict[Condition, int]:
        """On how many problems of the order each condition should be run. Empty at the end.

        That is a little past the least that could decide, so that a server is not left idle and
        little is asked in vain.
        """
        total, wanted = len(self.search.problems), {}
        for place in self._contenders():
            own = self.standings[place]
            reach = max(own.soonest, own.n + max(own.n // 3, FIRST_LOOK // 2))
            wanted[self.search.candidates[place].condition] = min(reach, total)
        graph_is_open = self.verdict == "inconclusive" and self.graph_helps is None
        further = min(self.n + max(self.n // 3, FIRST_LOOK), total) if graph_is_open else 0
        baseline = max(wanted.values(), default=further)
        return {FULL: baseline, NONE: baseline, **wanted} if wanted or further > self.n else {}

    def _standing(self, own: Scores, share: float) -> Standing:
        n, margin, alpha = min(len(own.sure), self.n), self.search.margin, self.search.alpha

        def bar(recovery: float) -> Floats:
            return recovery * self.full[:n] + (1 - recovery) * self.none[:n]

        # Both claims must hold, and all candidates must be refuted, so neither needs a correction.
        claims = own.sure[:n] - bar(margin), own.sure[:n] - bar(0)
        shortfall = bar(margin) - own.hopeful[:n]
        certified = max(MIN_PROBLEMS, *(shown_at(claim, alpha * share) for claim in claims))
        refuted = shown_at(shortfall, alpha)
        state: State = "open" if n else "untried"
        if certified <= min(n, refuted):
            state = "disputed" if own.disputed else "certified"
        elif refuted <= n:
            state = "refuted"
        elif shown_at(bar((1 + margin) / 2) - own.sure[:n], DOUBT) <= n:
            state = "behind"
        soonest = max(n + more_at_best(claims[0], 1 - margin, alpha * share), MIN_PROBLEMS)
        to_certify = max(expected_at(claim, alpha * share) for claim in claims)
        return Standing(state, n, soonest, min(to_certify, expected_at(shortfall, alpha)))

    def _contenders(self) -> list[int]:
        """The candidates to run now: one at first, and one more for each that has dropped out."""
        total, states = len(self.search.problems), [own.state for own in self.standings]
        live = [(place, own) for place, own in enumerate(self.standings) if own.n < total]
        if self.verdict == "sufficient":  # one ahead of it in the list may still win
            return [i for i, own in live if own.state == "open" and i < states.index("certified")]
        if self.verdict != "inconclusive" or (self.n == total and not self.graph_helps):
            return []
        fresh = [place for place, own in live if own.state in ("untried", "open")]
        behind = [
            place
            for place, own in live
            if own.state == "behind" and (own.n < FORECAST_FROM or own.expected <= 2 * total)
        ]
        return (fresh or behind)[: min(1 + len(states) - len(fresh), WIDEST)]

    @property
    def _graph_claims(self) -> tuple[Floats, Floats]:
        gain = self.full[: self.n] - self.none[: self.n]
        return gain, (NEGLIGIBLE_SCORE - gain) / (1 - NEGLIGIBLE_SCORE)
