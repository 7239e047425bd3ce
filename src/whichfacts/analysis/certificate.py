"""What one model's trials certify. A study and a search go through the same test.

A search brings its own candidates and order. A study's candidates are the contexts that its
selectors kept, with equal shares of the error rate.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil, inf
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from whichfacts.analysis import sequential
from whichfacts.analysis.diagnostics import answers_pruned
from whichfacts.analysis.model_runs import MAX_FAILED, ModelRuns, SizeUnit, mean_of
from whichfacts.analysis.primary_metric import DISTANCE, PrimaryMetric
from whichfacts.analysis.sequential import (
    MIN_PROBLEMS,
    LossTest,
    SearchState,
    State,
    Verdict,
    negligible,
)
from whichfacts.core.conditions import FULL, NONE, Condition
from whichfacts.core.search_plan import (
    CONTROL,
    MIN_SAVING,
    Candidate,
    Limit,
    Search,
    place_in_order,
)
from whichfacts.core.stats import Estimate, Floats, complete
from whichfacts.core.trials import Trials

InvalidReason = Literal[
    "no_baseline", "overflow", "failed_baseline", "cut_off", "unpaired", "open_ended", "no_answers"
]
"""What keeps every test from meaning what it says."""

Cause = InvalidReason | Literal["within_limit", "no_gain", "no_saving", "short", "unread", "close"]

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
    def runs(self) -> ModelRuns:
        """The model's trials."""
        return self.metric.runs

    @property
    def is_search(self) -> bool:
        """Whether the trials were asked for one round after another."""
        return self.runs.model in self.metric.trials.searches

    @cached_property
    def tests(self) -> dict[Condition, LossTest]:
        """The test of each candidate, in the search's order."""
        limit, candidates = self.search.limit, self.search.candidates
        return {c.condition: self._test(c.condition, limit, c.share) for c in candidates}

    @cached_property
    def search_state(self) -> SearchState:
        """The same, beside the test of no context."""
        none = self._test(NONE, negligible(self.search.limit))
        return SearchState(self.search, none, self.tests, self.reach(FULL))

    @cached_property
    def tried(self) -> dict[Condition, LossTest]:
        """The test of each context that has run, other than the full one."""
        tests = {NONE: self.search_state.none, **self.tests}
        return {condition: test for condition, test in tests.items() if test.reach}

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
            return "open_ended" if runs.scored(DISTANCE) else "unpaired"
        enough = self.reach(FULL) >= MIN_PROBLEMS
        return "no_answers" if enough and metric.answers_nothing else None

    @cached_property
    def decision(self) -> Decision:
        """The verdict on all candidates but the control."""
        return self.decide(c for c in self.tests if CONTROL not in c.selectors)

    @property
    def control(self) -> Condition | None:
        """Chance, at the size that is certified."""
        chosen = self.decision.certified
        if chosen and chosen.selection:
            return Condition.of("keep", CONTROL, chosen.selection.budget)
        return None

    def decide(self, candidates: Iterable[Condition]) -> Decision:
        """The verdict on `candidates`."""
        tests = {c: self.tests[c] for c in candidates}
        tried = {c: test for c, test in tests.items() if test.reach}
        closest = min(tried, key=self._distance_from_limit, default=None)
        if self.invalid_reason:
            return Decision("inconclusive", self.invalid_reason, closest)
        if self.search_state.context_helps is False:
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
        if test.hangs_on_unread and not self.reruns_wanted:
            return Decision("inconclusive", "unread", closest)
        needed = min(test.to_decide, MAX_PROBLEMS) if (test.losses != 0).any() else test.soonest
        return Decision("inconclusive", "close", closest, max(ceil(needed), test.reach + 1))

    def wanted(self) -> dict[Condition, int]:
        """On how many problems of the order a search should run each context."""
        if self.invalid_reason and self.reach(FULL) >= PATIENCE:
            return {}
        wanted = self.search_state.wanted()
        if self.search.control and self.control and not wanted:
            return {self.control: self.reach_shown(FULL)}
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
        test = self.tests[condition]
        return sequential.is_positive(-test.losses, test.alpha * test.share)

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
        test, score = (
            self.tests[condition],
            float(mean_of(self.metric.scores(condition))),
        )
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


def certification_of(runs: ModelRuns, trials: Trials) -> Certification:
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


def _saving(runs: ModelRuns, condition: Condition) -> float:
    kept, whole = complete(*(runs.scores("context_tokens", c) for c in (condition, FULL)))
    return float(1 - kept.sum() / whole.sum()) if whole.any() else 0.0


@dataclass(frozen=True)
class Recommendation:
    """What a search says to ship for one model.

    Attributes:
        selector: It and the next three are None unless the verdict is `sufficient`.
        k: The size, in `unit`s.
        token_saving: The share of the full context's tokens that it saves.
        n: The problems that the verdict rests on.
        requests: Those of the whole search that the model answered.
        loss: It and `loss_bound` are those of the closest candidate, where none is certified.
    """

    model: str
    verdict: Verdict
    selector: str | None
    k: int | None
    unit: SizeUnit | None
    token_saving: float | None
    metric: str
    n: int
    requests: int
    loss: float | None
    loss_bound: float | None


@dataclass(frozen=True)
class ContextBudget:
    """The smallest size of one selector that a study certifies. Fields are as above.

    Attributes:
        recovery: The share of the full context's gain over none that it keeps.
        problems_needed: For `inconclusive`, about how many problems would decide it.
        reason: The `cause` in a sentence.
    """

    model: str
    selector: str
    verdict: Verdict
    k: int | None
    unit: SizeUnit
    token_saving: float | None
    metric: str
    n: int
    loss: float | None
    loss_bound: float | None
    recovery: Estimate | None
    problems_needed: int | None
    cause: Cause
    reason: str


@dataclass(frozen=True)
class CandidateResult:
    """One context that was tried.

    Attributes:
        score: Its accuracy, agreement or distance.
        answer_pruned: By the labels, the share of all questions whose answer it prunes away.
    """

    model: str
    condition: str
    state: State
    n: int
    tokens: float
    token_saving: float
    score: float
    loss: float | None
    loss_bound: float | None
    answer_pruned: float | None


def recommendation(certification: Certification) -> Recommendation:
    """The verdict of a search."""
    decision, model = certification.decision, certification.runs.model
    chosen = decision.certified
    selector, k, unit = _selection(chosen) if chosen else (None, None, None)
    n, loss, bound = _measured(certification, decision.condition)
    return Recommendation(
        model,
        decision.verdict,
        selector,
        k,
        unit,
        token_saving=certification.saving(chosen) if chosen else None,
        metric=certification.metric.name,
        n=n,
        requests=certification.metric.trials.requests.get(model, 0),
        loss=loss,
        loss_bound=bound,
    )


def by_selector(certification: Certification) -> dict[tuple[str, SizeUnit], Decision]:
    """The verdict on each selector that a study swept, in facts and in tokens."""
    sweeps: dict[tuple[str, SizeUnit], list[Condition]] = defaultdict(list)
    for condition in certification.runs.conditions:
        if condition.selection and condition.selection.action == "keep":
            selector, _, unit = _selection(condition)
            sweeps[selector, unit].append(condition)
    tests = certification.tests
    return {key: certification.decide(c for c in own if c in tests) for key, own in sweeps.items()}


def context_budget(
    certification: Certification, selector: str, unit: SizeUnit, decision: Decision, reason: str
) -> ContextBudget:
    """The record of one of `by_selector`."""
    runs, metric, chosen = certification.runs, certification.metric.name, decision.certified
    n, loss, bound = _measured(certification, decision.condition)
    return ContextBudget(
        runs.model,
        selector,
        decision.verdict,
        k=_selection(chosen)[1] if chosen else None,
        unit=unit,
        token_saving=certification.saving(chosen) if chosen else None,
        metric=metric,
        n=n,
        loss=loss,
        loss_bound=bound,
        recovery=runs.recovery(metric, chosen) if chosen else None,
        problems_needed=decision.problems_needed,
        cause=decision.cause,
        reason=reason,
    )


def candidate_results(certification: Certification) -> Iterator[CandidateResult]:
    """Of `none`, and of each candidate that has run."""
    for condition, test in certification.tried.items():
        n, loss, bound = _measured(certification, condition)
        pruned, labelled = (
            certification.answers_pruned(condition) if condition.selection else (0, 0)
        )
        yield CandidateResult(
            certification.runs.model,
            str(condition),
            "open" if certification.invalid_reason else test.state,
            n,
            certification.tokens(condition),
            certification.saving(condition),
            certification.score(condition),
            loss,
            bound,
            answer_pruned=pruned / labelled if labelled else None,
        )


def _measured(
    certification: Certification, condition: Condition | None
) -> tuple[int, float | None, float | None]:
    """The problems, the loss and the bound. Under an obstacle, a loss would mislead."""
    if condition is None or certification.invalid_reason:
        return certification.problems_run(condition), None, None
    test = certification.tried[condition]
    return test.n, test.loss if test.n else None, test.bound


def _selection(condition: Condition) -> tuple[str, int, SizeUnit]:
    assert condition.selection
    _, selector, budget = condition.selection
    return selector, budget.size, "tokens" if budget.in_tokens else "facts"
