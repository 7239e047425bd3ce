"""What one model's trials certify. A study and a search go through the same test.

A search brings its own candidates and order. A study's candidates are the contexts that its
selectors kept, with equal shares of the error rate.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil, inf
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from whichfacts.analysis import betting
from whichfacts.analysis.checks import answers_pruned
from whichfacts.analysis.distances import mean_of
from whichfacts.analysis.primary_metric import DISTANCE, PrimaryMetric
from whichfacts.analysis.runs import MAX_FAILED, Runs
from whichfacts.analysis.sequential import MIN_PROBLEMS, LossTest, Race, Verdict, negligible
from whichfacts.core.conditions import FULL, NONE, Condition
from whichfacts.core.search_plan import (
    CONTROL,
    MIN_SAVING,
    Candidate,
    Limit,
    Search,
    place_in_order,
)
from whichfacts.core.stats import Floats, complete
from whichfacts.core.trials import Trials

Obstacle = Literal[
    "no_baseline", "overflow", "failed_baseline", "cut_off", "unpaired", "open_ended", "no_answers"
]
"""What keeps every test from meaning what it says."""

Cause = Obstacle | Literal["within_limit", "no_gain", "no_saving", "short", "unread", "close"]

MAX_PROBLEMS = 100_000

MOST_CUT_OFF = 0.5
"""With this share of the full context's replies cut off, there is nothing to compare with."""

PATIENCE = 32
"""After this many problems, a search stops if it has an obstacle."""


@dataclass(frozen=True)
class Decision:
    """The verdict on some candidates.

    Attributes:
        condition: The smallest that is certified, or else the closest. `none` if that suffices.
        problems_needed: For the cause `close`, about how many would decide it.
    """

    verdict: Verdict
    cause: Cause
    condition: Condition | None = None
    problems_needed: int | None = None

    @property
    def certified(self) -> Condition | None:
        """The context to ship, if there is one."""
        return self.condition if self.verdict == "sufficient" else None


@dataclass(frozen=True, eq=False)
class Certification:
    """One model's candidates, as far as they have been tested."""

    metric: PrimaryMetric
    search: Search

    @property
    def runs(self) -> Runs:
        """The model's trials."""
        return self.metric.runs

    @property
    def is_search(self) -> bool:
        """Whether the trials were asked for one round after another."""
        return self.runs.model in self.metric.trials.searches

    @cached_property
    def race(self) -> Race:
        """The tests."""
        limit = self.search.limit
        tests = {
            c.condition: self._test(c.condition, limit, c.share) for c in self.search.candidates
        }
        return Race(self.search, self._test(NONE, negligible(limit)), tests, self.reach(FULL))

    @cached_property
    def tried(self) -> dict[Condition, LossTest]:
        """The test of each context that has run, other than the full one."""
        tests = {NONE: self.race.none, **self.race.tests}
        return {condition: test for condition, test in tests.items() if test.reach}

    @cached_property
    def obstacle(self) -> Obstacle | None:
        """The first that applies."""
        runs, metric = self.runs, self.metric
        needed = (FULL,) if self.search.limit.margin is None else (FULL, NONE)
        if not runs.has(*needed):
            return "no_baseline"
        if runs.mean("overflow", FULL) > MAX_FAILED:
            return "overflow"
        if not runs.usable(*needed):
            return "failed_baseline"
        if runs.mean("truncated", FULL) >= MOST_CUT_OFF or metric.unanswered > MAX_FAILED:
            return "cut_off"
        if metric.name == DISTANCE:
            return "open_ended" if runs.scored(DISTANCE) else "unpaired"
        enough = self.reach(FULL) >= MIN_PROBLEMS
        return "no_answers" if enough and metric.answers_nothing else None

    @cached_property
    def decision(self) -> Decision:
        """The verdict on all candidates but the control."""
        return self.decide(c for c in self.race.tests if CONTROL not in c.selectors)

    @property
    def control(self) -> Condition | None:
        """Chance, at the size that is certified."""
        chosen = self.decision.certified
        if chosen and chosen.selection:
            return Condition.of("keep", CONTROL, chosen.selection.budget)
        return None

    def decide(self, candidates: Iterable[Condition]) -> Decision:
        """The verdict on `candidates`."""
        tests = {c: self.race.tests[c] for c in candidates}
        tried = {c: test for c, test in tests.items() if test.reach}
        closest = min(tried, key=self._distance_from_limit, default=None)
        if self.obstacle:
            return Decision("inconclusive", self.obstacle, closest)
        if self.race.context_helps is False:
            return Decision("graph_unused", "no_gain", NONE)
        if closest is None:
            return Decision("inconclusive", "close" if tests else "no_saving")
        if certified := [c for c, test in tried.items() if test.state == "certified"]:
            reach = min(tried[c].reach for c in certified)
            smallest = min(certified, key=lambda c: self.tokens(c, reach))
            return Decision("sufficient", "within_limit", smallest)
        if all(test.state == "refuted" for test in tests.values()):
            return Decision("needs_full_graph", "short", closest)
        test = tried[closest]
        if test.hangs_on_unread:
            return Decision("inconclusive", "unread", closest)
        needed = min(test.to_decide, MAX_PROBLEMS) if (test.losses != 0).any() else test.soonest
        return Decision("inconclusive", "close", closest, max(ceil(needed), test.reach + 1))

    def wanted(self) -> dict[Condition, int]:
        """On how many problems of the order a search should run each context."""
        if self.obstacle and self.reach(FULL) >= PATIENCE:
            return {}
        wanted = self.race.wanted()
        if self.search.control and self.control and not wanted:
            return {self.control: self.reach_shown(FULL)}
        return wanted

    def reach(self, condition: Condition) -> int:
        """How far down the order `condition` has run beside the full context.

        A search's later rounds can end before its earlier ones, so there a gap is the end.
        """
        own, full = (self._in_order(self.runs.scores("status", c)) for c in (condition, FULL))
        ran = np.isfinite(own) & np.isfinite(full)
        if self.is_search:
            return int(np.append(ran, False).argmin())
        return len(ran) if ran.any() else 0

    def reach_shown(self, condition: Condition) -> int:
        """The same, but that the full context is shown on the problems of the verdict."""
        beside = self.decision.condition if condition == FULL else None
        return self.reach(beside or condition)

    def scores(self, condition: Condition) -> Floats:
        """The primary metric on each problem of the model; NaN beyond `reach_shown`."""
        shown = self.runs.problems.isin(self.search.problems[: self.reach_shown(condition)])
        return np.where(shown, self.metric.scores(condition), np.nan)

    def problems_run(self, condition: Condition | None = None) -> int:
        """How many problems `scores` has, for `condition` or else for the full context."""
        return int(np.isfinite(self.scores(condition or FULL)).sum())

    def score(self, condition: Condition) -> float:
        """The accuracy, the agreement or the distance."""
        return float(mean_of(self.scores(condition)))

    def tokens(self, condition: Condition, reach: int | None = None) -> float:
        """The mean size of the context."""
        sizes = self._in_order(self.runs.scores("context_tokens", condition))
        return float(mean_of(sizes[: reach or self.reach_shown(condition)]))

    def saving(self, condition: Condition) -> float:
        """The share of the full context's tokens that it saves."""
        return _saving(self.runs, condition)

    def beats_full(self, condition: Condition) -> bool:
        """Whether a candidate is shown to score above the full context."""
        test = self.race.tests[condition]
        return betting.is_positive(-test.losses, test.alpha * test.share)

    def answers_pruned(self, condition: Condition) -> tuple[int, int]:
        """By the labels alone: on how many questions it prunes the answer away, and of how many."""
        trials = self.metric.trials
        if self.is_search or not trials.problems:
            return trials.answers_pruned.get(str(condition), (0, 0))
        shown = self.runs.by_replicate("shown", condition)[:, 0]
        problems = (trials.problems[id_] for id_ in self.runs.problems)
        return answers_pruned(
            (problem, [problem.facts[int(slot)] for slot in slots.split()])
            for problem, slots in zip(problems, shown, strict=True)
            if slots is not None
        )

    def _test(self, condition: Condition, limit: Limit, share: float = 1.0) -> LossTest:
        reach = self.reach(condition)
        if not reach:
            return LossTest.untried(limit, self.search.alpha, share)
        losses = self._in_order(self.metric.losses(condition))[:reach]
        least = self._in_order(self.metric.losses(condition, at_least=True))[:reach]
        prompts = self._in_order(self.runs.by_replicate("prompt_hash", condition)[:, 0])[:reach]
        # With no context, problems that share a question share a request, as they must.
        repeats = pd.Series(prompts).duplicated().to_numpy() & (condition != NONE)
        unrepeated = np.where(repeats, np.nan, losses)
        return LossTest(
            losses, least, unrepeated, self._gains[:reach], limit, self.search.alpha, share
        )

    def _distance_from_limit(self, condition: Condition) -> tuple[float, ...]:
        test, score = self.race.tests[condition], float(mean_of(self.metric.scores(condition)))
        shortfall = score if self.metric.name == DISTANCE else -score
        loss = test.loss if test.n else inf
        return test.state == "refuted", test.bound, loss, shortfall, -self.saving(condition)

    @cached_property
    def _gains(self) -> Floats:
        return self._in_order(self.metric.gains())

    def _in_order(self, values: Floats) -> Floats:
        """One value for each of the model's problems, as one for each of the order."""
        return np.where(self._places >= 0, values[self._places], np.nan)

    @cached_property
    def _places(self) -> NDArray[np.intp]:
        return np.asarray(self.runs.problems.get_indexer(list(self.search.problems)))


def certification_of(runs: Runs, trials: Trials) -> Certification:
    """That of one model. A search keeps its own limit, unless the reader names another loss."""
    options, metric = runs.options, PrimaryMetric(runs, trials)
    if search := trials.searches.get(runs.model):
        limit = search.limit if options.max_loss is None else options.limit
        return Certification(metric, replace(search, limit=limit))
    kept = (c for c in runs.conditions if c.selection and c.selection.action == "keep")
    smaller = [c for c in kept if _saving(runs, c) >= MIN_SAVING]
    candidates = tuple(Candidate(condition, 1 / len(smaller)) for condition in smaller)
    order = tuple(sorted(runs.problems, key=place_in_order))
    return Certification(metric, Search(candidates, order, options.limit, options.alpha))


def _saving(runs: Runs, condition: Condition) -> float:
    kept, whole = complete(*(runs.scores("context_tokens", c) for c in (condition, FULL)))
    return float(1 - kept.sum() / whole.sum()) if whole.any() else 0.0
