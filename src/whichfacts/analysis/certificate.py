"""What one model's trials certify. A study and a search go through the same steps:

1. `certification_of` fixes the candidates, their shares of the error rate, and the problems' order.
2. `PrimaryMetric` gives what a candidate loses against the full context on each problem.
3. `Certification.tests` has the sequential test of those losses, a `LossTest` for each candidate.
4. `Certification.invalid_reason` says whether the trials can bear any test.
5. `Certification.decide` turns the tests into a `Decision`, which the report puts into words.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from math import ceil, inf
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from whichfacts.analysis.model_runs import MAX_FAILED, ModelRuns, SizeUnit, mean_of, size_unit
from whichfacts.analysis.primary_metric import DISTANCE, STABLE, PrimaryMetric
from whichfacts.analysis.sequential import MIN_PROBLEMS, LossTest, SearchState, Verdict, negligible
from whichfacts.core.conditions import FULL, NONE, Condition
from whichfacts.core.facts import Fact, Problem
from whichfacts.core.search_plan import (
    CONTROL,
    MIN_SAVING,
    Candidate,
    Limit,
    Search,
    place_in_order,
)
from whichfacts.core.stats import Floats
from whichfacts.core.text import contains
from whichfacts.core.trials import Trials
from whichfacts.metrics.claims import is_long

InvalidReason = Literal[
    "no_baseline",
    "overflow",
    "failed_baseline",
    "cut_off",
    "unpaired",
    "no_claims",
    "needs_judge",
    "open_ended",
    "no_answers",
]
"""What keeps every test from meaning what it says."""

Cause = InvalidReason | Literal["within_limit", "no_gain", "no_saving", "short", "unread", "close"]

MAX_PROBLEMS = 100_000

MOST_CUT_OFF = 0.5
"""With this share of the full context's replies cut off, there is nothing to compare with."""

PATIENCE = 32
"""After this many problems, a search stops if its tests are invalid."""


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


class MeasuredLoss(NamedTuple):
    """In points, on `n` problems. Where the tests are invalid a loss would mislead, and is None."""

    n: int
    loss: float | None
    loss_bound: float | None


def certification_of(runs: ModelRuns, trials: Trials) -> "Certification":
    """A search brings its candidates, order and limit, though the reader may name another loss.

    A study's candidates are the contexts that its selectors kept, with equal shares.
    """
    options, metric = runs.options, PrimaryMetric(runs, trials)
    if runs.model in trials.searches:
        search = trials.searches[runs.model]
        limit = search.limit if options.max_loss is None else options.limit
        return Certification(metric, replace(search, limit=limit))
    smaller = [condition for condition in runs.pruned if runs.saving(condition) >= MIN_SAVING]
    candidates = tuple(Candidate(condition, 1 / len(smaller)) for condition in smaller)
    order = tuple(sorted(runs.problems, key=place_in_order))
    return Certification(metric, Search(candidates, order, options.limit, options.alpha))


@dataclass(frozen=True, eq=False)
class Certification:
    """One model's candidates, as far as they have been tested."""

    metric: PrimaryMetric
    search: Search

    @property
    def runs(self) -> ModelRuns:
        return self.metric.runs

    @property
    def is_search(self) -> bool:
        """Whether the trials were asked for one round after another."""
        return self.runs.model in self.metric.trials.searches

    # The tests.

    @cached_property
    def tests(self) -> dict[Condition, LossTest]:
        limit, candidates = self.search.limit, self.search.candidates
        return {c.condition: self._test(c.condition, limit, c.share) for c in candidates}

    @cached_property
    def search_state(self) -> SearchState:
        """The same, beside the test of no context."""
        none = self._test(NONE, negligible(self.search.limit))
        return SearchState(self.search, none, self.tests, self.reach(FULL))

    def _test(self, condition: Condition, limit: Limit, share: float = 1.0) -> LossTest:
        reach, alpha = self.reach(condition), self.search.alpha
        if not reach:
            return LossTest.untried(limit, alpha, share)
        losses = self._in_order(self.metric.losses(condition))[:reach]
        least = self._in_order(self.metric.losses(condition, at_least=True))[:reach]
        gains = self._in_order(self.metric.gains)[:reach]
        prompts = self._in_order(self.runs.by_replicate("prompt_hash", condition)[:, 0])[:reach]
        # With no context, problems that share a question share a request, as they must.
        repeats = pd.Series(prompts).duplicated().to_numpy() & (condition != NONE)
        unrepeated = np.where(repeats, np.nan, losses)
        return LossTest(losses, least, unrepeated, gains, limit, alpha, share)

    def reach(self, condition: Condition) -> int:
        """How far down the order `condition` has run beside the full context.

        A search's later rounds can end before its earlier ones, so there a gap is the end.
        """
        own, full = (self._in_order(self.runs.scores("status", c)) for c in (condition, FULL))
        ran = np.isfinite(own) & np.isfinite(full)
        if self.is_search:
            return int(np.append(ran, False).argmin())
        return len(ran) if ran.any() else 0

    def _in_order(self, values: Floats) -> Floats:
        """One value for each of the model's problems, as one for each of the order."""
        return np.where(self._places >= 0, values[self._places], np.nan)

    @cached_property
    def _places(self) -> NDArray[np.intp]:
        return np.asarray(self.runs.problems.get_indexer(list(self.search.problems)))

    # The decision.

    @cached_property
    def invalid_reason(self) -> InvalidReason | None:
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
            return self._why_only_distance()
        enough = self.reach(FULL) >= MIN_PROBLEMS
        return "no_answers" if enough and metric.answers_nothing else None

    def _why_only_distance(self) -> InvalidReason:
        runs, metric = self.runs, self.metric
        if metric.by_claims.any():
            return "needs_judge" if metric.unread_claims > STABLE else "open_ended"
        if not runs.scored(DISTANCE):
            return "unpaired"
        replies = [reply for reply in runs.by_replicate("output", FULL)[:, 0] if reply]
        return "no_claims" if 2 * sum(map(is_long, replies)) > len(replies) else "open_ended"

    def decide(self, candidates: Iterable[Condition]) -> Decision:
        tests = {c: self.tests[c] for c in candidates}
        tried = {c: test for c, test in tests.items() if test.reach}
        closest = min(tried, key=self._distance_from_limit, default=None)
        if self.invalid_reason:
            return Decision("inconclusive", self.invalid_reason, closest)
        if self.search_state.context_helps is False:
            return Decision("graph_unused", "no_gain", NONE)
        if closest is None:
            return Decision("inconclusive", "close" if tests else "no_saving")
        certified = [c for c, test in tried.items() if test.state == "certified"]
        if certified:
            reach = min(tried[c].reach for c in certified)
            smallest = min(certified, key=lambda c: self.tokens(c, reach))
            return Decision("sufficient", "within_limit", smallest)
        if all(test.state == "refuted" for test in tests.values()):
            return Decision("needs_full_graph", "short", closest)
        test = tried[closest]
        if test.hangs_on_unread and not self.reruns_wanted:
            return Decision("inconclusive", "unread", closest)
        needed = min(test.to_decide, MAX_PROBLEMS) if (test.losses != 0).any() else test.soonest
        return Decision("inconclusive", "close", closest, max(ceil(needed), test.reach + 1))

    def _distance_from_limit(self, condition: Condition) -> tuple[float, ...]:
        test, score = self.tests[condition], float(mean_of(self.metric.scores(condition)))
        shortfall = score if self.metric.name == DISTANCE else -score
        loss = test.loss if test.n else inf
        return test.state == "refuted", test.bound, loss, shortfall, -self.runs.saving(condition)

    @cached_property
    def decision(self) -> Decision:
        """The verdict on all candidates but the control."""
        return self.decide(c for c in self.tests if CONTROL not in c.selectors)

    @cached_property
    def by_selector(self) -> dict[tuple[str, SizeUnit], Decision]:
        """The verdict on each selector that a study swept, in facts and in tokens."""
        sweeps = defaultdict(list)
        for condition in () if self.is_search else self.runs.pruned:
            assert condition.selection
            _, selector, budget = condition.selection
            sweeps[selector, size_unit(budget)].append(condition)
        return {key: self.decide(c for c in own if c in self.tests) for key, own in sweeps.items()}

    # What a search runs next.

    def wanted(self) -> dict[Condition, int]:
        """On how many problems of the order to run each context."""
        if self.invalid_reason and self.reach(FULL) >= PATIENCE:
            return {}
        wanted = self.search_state.wanted()
        if self.search.control and self.control and not wanted:
            return {self.control: self._reach_shown(FULL)}
        return wanted

    @property
    def needs_every_rerun(self) -> bool:
        """Whether the full context's answers vary, or a margin needs its true gain over none."""
        return self.search.limit.margin is not None or not self.metric.reruns_agree

    @cached_property
    def reruns_wanted(self) -> set[str]:
        """The problems on which a search skipped the rerun, and on which it could change a loss."""
        wanted = self.metric.rerun_skipped & self.runs.problems.isin(self.search.problems)
        if wanted.any() and not self.needs_every_rerun:
            wanted &= np.any([self.metric.losses(c) > 0 for c in self.tried], axis=0)
        return set(self.runs.problems[wanted])

    @property
    def control(self) -> Condition | None:
        """Chance, at the size that is certified."""
        chosen = self.decision.certified
        if chosen and chosen.selection:
            return Condition.of("keep", CONTROL, chosen.selection.budget)
        return None

    # The figures that stand beside a decision.

    @cached_property
    def tried(self) -> dict[Condition, LossTest]:
        """The test of each context that has run, other than the full one."""
        tests = {NONE: self.search_state.none, **self.tests}
        return {condition: test for condition, test in tests.items() if test.reach}

    def measured_loss(self, condition: Condition | None) -> MeasuredLoss:
        if condition is None or self.invalid_reason:
            return MeasuredLoss(self.problems_run(condition or FULL), None, None)
        test = self.tried[condition]
        return MeasuredLoss(test.n, test.loss if test.n else None, test.bound)

    def scores(self, condition: Condition) -> Floats:
        """The primary metric on each problem of the model; NaN beyond those that are shown."""
        shown = self.runs.problems.isin(self.search.problems[: self._reach_shown(condition)])
        return np.where(shown, self.metric.scores(condition), np.nan)

    def problems_run(self, condition: Condition) -> int:
        return int(np.isfinite(self.scores(condition)).sum())

    def score(self, condition: Condition) -> float:
        """The mean of the primary metric."""
        return float(mean_of(self.scores(condition)))

    def contradicting(self, condition: Condition) -> float:
        """The share of its long replies that contradict a claim."""
        shown = np.isfinite(self.scores(condition))
        return float(mean_of(self.metric.contradictions(condition)[shown]))

    def tokens(self, condition: Condition, reach: int | None = None) -> float:
        """The mean size of the context."""
        sizes = self._in_order(self.runs.scores("context_tokens", condition))
        return float(mean_of(sizes[: reach or self._reach_shown(condition)]))

    def _reach_shown(self, condition: Condition) -> int:
        """The full context is shown on the problems of the verdict."""
        beside = self.decision.condition if condition == FULL else None
        return self.reach(beside or condition)

    def answers_pruned(self, condition: Condition) -> tuple[int, int]:
        """That of one context, on all the questions of the data. A search logged it."""
        trials = self.metric.trials
        if not condition.selection:
            return 0, 0
        if self.is_search or not trials.problems:
            return trials.answers_pruned.get(str(condition), (0, 0))
        shown = self.runs.by_replicate("shown", condition)[:, 0]
        problems = (trials.problems[id_] for id_ in self.runs.problems)
        return answers_pruned(
            (problem, trials.facts_shown(problem.id, str(condition), slots))
            for problem, slots in zip(problems, shown, strict=True)
            if slots is not None
        )


def answers_pruned(choices: Iterable[tuple[Problem, Sequence[Fact]]]) -> tuple[int, int]:
    """How many problems lose their answer to the facts kept, of those whose labels can tell.

    That is every fact that names a gold answer or, where none does, any of the gold evidence.
    """
    lost = []
    for problem, kept in choices:
        if facts_naming_an_answer(problem):
            lost.append(not any(_names_an_answer(fact, problem.answers) for fact in kept))
        elif evidence := [gold for gold in problem.gold if _holds(problem.facts, gold)]:
            parts = [problem.facts[fact.slot] for fact in kept if fact.edit == "shortened"]
            lost.append(not all(gold in parts or _holds(kept, gold) for gold in evidence))
    return sum(lost), len(lost)


@lru_cache(maxsize=4096)  # a report asks again for every candidate
def facts_naming_an_answer(problem: Problem) -> tuple[Fact, ...]:
    return tuple(fact for fact in problem.facts if _names_an_answer(fact, problem.answers))


def _names_an_answer(fact: Fact, answers: Sequence[str]) -> bool:
    texts = fact.subject, fact.object, fact.description
    return any(contains(text, gold, inflected=False) for text in texts for gold in answers)


def _holds(facts: Sequence[Fact], gold: Fact) -> bool:
    """Whether `gold` is one of `facts`, or a sentence of one."""
    if gold.is_passage:
        return any(gold.description.strip() in fact.description for fact in facts)
    return gold in facts
