"""What a budget search has found, from its trials alone: the search and its report both ask."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from whichfacts.analysis.betting import shown_at
from whichfacts.analysis.budget import Verdict
from whichfacts.analysis.deciding import DISTANCE, Deciding
from whichfacts.analysis.distances import mean_of
from whichfacts.analysis.floor import decided_use
from whichfacts.analysis.runs import Unit
from whichfacts.analysis.sequential import Race, Scores, Standing
from whichfacts.core.conditions import FULL, NONE, Condition
from whichfacts.core.search_plan import CONTROL, Search
from whichfacts.core.stats import Floats

Obstacle = Literal["", "failed_baseline", "unsure", "disputed"]

PATIENCE = 32
"""After this many problems, a search stops if it has an obstacle."""


@dataclass(frozen=True)
class Recommendation:
    """What to ship for one model.

    Attributes:
        selector: It and the next three are None unless the verdict is `sufficient`.
        k: The size, in `unit`s.
        token_saving: The share of the full graph's tokens that it saves.
        metric: The score that decided.
        n: The problems that the verdict rests on.
        requests: Those of the whole search that the model answered.
    """

    model: str
    verdict: Verdict
    selector: str | None
    k: int | None
    unit: Unit | None
    token_saving: float | None
    metric: str
    n: int
    requests: int


@dataclass(frozen=True, eq=False)
class Searched:
    """One model's search, as far as it has come. An `n` means the first problems of its order."""

    search: Search
    deciding: Deciding

    @cached_property
    def race(self) -> Race:
        """The tests."""
        conditions = (candidate.condition for candidate in self.search.candidates)
        pruned = [self._scores(condition) for condition in conditions]
        return Race(self.search, self._values(NONE), self._values(FULL), pruned)

    @cached_property
    def obstacle(self) -> Obstacle:
        """What keeps the tests from meaning what they say, if anything does."""
        if not self.deciding.runs.usable(NONE, FULL):
            return "failed_baseline"
        if self.race.n and self.deciding.too_unsure:
            return "unsure"
        cause = decided_use(self.deciding).cause if self.race.verdict == "graph_unused" else ""
        return cause if cause == "unsure" or cause == "disputed" else ""

    @cached_property
    def best(self) -> Condition | None:
        """The certified candidate with the fewest tokens."""
        certified = [c for c, own in self.standings.items() if own.state == "certified"]
        n = min((self.standings[condition].n for condition in certified), default=0)
        found = min(certified, key=lambda condition: self.tokens(condition, n), default=None)
        return None if self.obstacle else found

    @cached_property
    def closest(self) -> Condition | None:
        """The candidate that lost least, of those still in question if any is."""
        tried = {c: own for c, own in self.standings.items() if own.n}

        def promise(condition: Condition) -> tuple[bool, float]:
            own = tried[condition]
            lead = self._values(condition)[: own.n] - self._values(FULL)[: own.n]
            return own.state != "refuted", float(np.nan_to_num(mean_of(lead)))

        return max(tried, key=promise, default=None)

    @cached_property
    def standings(self) -> dict[Condition, Standing]:
        """By candidate, in their order."""
        conditions = (candidate.condition for candidate in self.search.candidates)
        return dict(zip(conditions, self.race.standings, strict=True))

    @property
    def control(self) -> Condition | None:
        """Chance, at the size of `best`, if it was asked for."""
        chosen = self.best.selection if self.best and self.search.control else None
        return Condition.of("keep", CONTROL, chosen.budget) if chosen else None

    @cached_property
    def recommendation(self) -> Recommendation:
        """The verdict."""
        model, metric = self.deciding.runs.model, self.deciding.metric
        requests = self.deciding.trials.requests.get(model, 0)
        if not (self.best and (chosen := self.best.selection)):
            verdict = "inconclusive" if self.obstacle else self.race.verdict
            unset = None, None, None, None
            return Recommendation(model, verdict, *unset, metric, self.race.n, requests)
        n, (_, selector, budget) = self.standings[self.best].n, chosen
        unit: Unit = "tokens" if budget.in_tokens else "facts"
        saving = 1 - self.tokens(self.best, n) / self.tokens(FULL, n)
        return Recommendation(
            model, "sufficient", selector, budget.size, unit, saving, metric, n, requests
        )

    def wanted(self) -> dict[Condition, int]:
        """On how many problems each condition should be run."""
        if self.obstacle and self.race.n >= PATIENCE:
            return {}
        wanted = self.race.wanted()
        return {self.control: self.recommendation.n} if self.control and not wanted else wanted

    def score(self, condition: Condition, n: int) -> float:
        """The share of replies that are surely right, or the same; or the mean distance."""
        return float(mean_of(self._in_order(self.deciding.shares(condition))[:n]))

    def tokens(self, condition: Condition, n: int) -> float:
        """The mean size of the context."""
        sizes = self.deciding.runs.scores("context_tokens", condition)
        return float(mean_of(self._in_order(sizes)[:n]))

    def beats_full(self, condition: Condition, n: int) -> bool:
        """Whether a candidate is shown to score above the full graph."""
        share = next(c.share for c in self.search.candidates if c.condition == condition)
        lead = self._values(condition)[:n] - self._values(FULL)[:n]
        return shown_at(lead, self.search.alpha * share) <= n

    def ran(self, condition: Condition) -> int:
        """How far down the order `condition` has run without a gap."""
        gaps = np.isnan(self._in_order(self.deciding.runs.scores("status", condition)))
        return int(np.append(gaps, True).argmax())

    def _scores(self, condition: Condition) -> Scores:
        if not self.ran(condition):
            return Scores(np.empty(0), np.empty(0))
        hopeful = self._values(condition, hopeful=True)
        return Scores(self._values(condition), hopeful, self.deciding.disputes(condition))

    def _values(self, condition: Condition, *, hopeful: bool = False) -> Floats:
        values = self.deciding.values(condition, hopeful=hopeful)
        if self.deciding.metric == DISTANCE:  # beyond 1 is as far as 1, which doubles the power
            values = np.clip(2 * values - 1, 0, 1)
        return self._in_order(values)[: self.ran(condition)]

    def _in_order(self, values: Floats) -> Floats:
        by_id = pd.Series(values, self.deciding.runs.problems, dtype=float)
        return np.asarray(by_id.reindex(list(self.search.problems)))
