"""The one metric that decides a model's verdicts, and what a context loses by it on each problem.

The choice of metric looks at the problems and at the full context's replies, never at a pruned one.
"""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from whichfacts.analysis.model_runs import ModelRuns, mean_of
from whichfacts.core.conditions import FULL, NONE, Condition
from whichfacts.core.facts import Problem
from whichfacts.core.stats import Floats
from whichfacts.core.trials import Trials
from whichfacts.metrics import meaning
from whichfacts.metrics.catalogue import AGREES, CORRECT
from whichfacts.metrics.referee import Referee, gradable

Mask = NDArray[np.bool_]

DISTANCE = "distance"

STABLE = 0.5
"""A full-context reply that a rerun repeats less often than this is open-ended."""

NEGLIGIBLE_SCORE = 0.05
"""A score, or a gain in one, that is next to nothing."""


@dataclass(frozen=True, eq=False)
class PrimaryMetric:
    """One model's trials, by the metric that decides. Scores run from 0 to 1."""

    runs: ModelRuns
    trials: Trials

    @cached_property
    def name(self) -> str:
        """`correct` with gold answers, else `agrees`, or `distance` if no answer is stable."""
        if CORRECT not in self.runs.table or not self.trials.problems:
            return DISTANCE
        if 2 * self._graded.sum() >= len(self._graded):
            return CORRECT
        reruns = self.runs.by_replicate(AGREES, FULL)[self._has_rerun & ~self._graded].ravel()
        # A judge that reads none of the reruns has failed, which says nothing of the replies.
        repeats = reruns != 0 if self.trials.judge else reruns == 1
        return AGREES if len(reruns) and repeats.mean() >= STABLE else DISTANCE

    @cached_property
    def applies(self) -> Mask:
        """The problems that the metric can score."""
        if self.name == DISTANCE:
            return np.ones(len(self.runs.problems), dtype=bool)
        if self.name == CORRECT:
            return self._graded
        return (self._has_rerun | self.rerun_skipped) & ~self._graded

    @cached_property
    def rerun_skipped(self) -> Mask:
        """The problems on which a search without gold answers has not rerun the full context.

        The first reply then stands in for the rerun. A reply that says the same has lost nothing,
        whatever a rerun would say, and any other has lost at most the whole answer. So on each
        problem the loss is at least what a rerun would give, and the test stays valid.
        """
        search = self.trials.searches.get(self.runs.model)
        if not search or search.replicates == 1:
            return np.zeros(len(self.runs.problems), dtype=bool)
        return np.asarray(self._replied(FULL)[:, 0] & ~self._rerun_asked)

    @cached_property
    def reruns_agree(self) -> bool:
        """Whether every rerun of the full context has said what its first reply said."""
        return bool((self.runs.by_replicate(AGREES, FULL)[self._rerun_asked] == 1).all())

    def scores(self, condition: Condition) -> Floats:
        """On each problem, the share of replies that are finished and sure; or the distance."""
        if self.name == DISTANCE:
            return self.runs.scores(DISTANCE, condition)
        return self._by_problem(self._cells(condition, unread=0))

    def losses(self, condition: Condition, *, at_least: bool = False) -> Floats:
        """The full context's score minus that of `condition`; NaN where the former has no answer.

        A reply that is unsure or cut off counts against `condition`, on either side. But a finished
        reply that says the same as the full context's has lost nothing.

        Args:
            at_least: Count such a reply in its favour, which only a refutation may do.
        """
        if self.name == DISTANCE:
            return np.full(len(self.runs.problems), np.nan)
        full = self._cells(FULL, unread=not at_least)
        losses = full - self._cells(condition, unread=at_least)
        if at_least:  # the rerun that was skipped might side with a reply that differs
            losses[self.rerun_skipped[:, None] & (self._cells(condition, unread=0) == 0)] = -1
        losses[self._repeats_full(condition)] = 0
        losses[self._unanswered] = np.nan
        return self._by_problem(losses)

    @cached_property
    def gains(self) -> Floats:
        """How much better the full context does than none, on each problem."""
        if self.name == DISTANCE:
            return self.runs.gain(DISTANCE, FULL)
        full = np.where(self._unanswered, np.nan, self._cells(FULL, unread=1))
        none = self._judged(NONE)
        unsure = np.isnan(none) & self._replied(NONE)
        return self._by_problem(full - np.where(unsure, self.name == CORRECT, none))

    def unsure(self, condition: Condition) -> float:
        """The share of the replies under `condition` that could be judged neither way."""
        replied = self._replied(condition) & self.applies[:, None]
        if self.name == DISTANCE or not replied.any():
            return 0.0
        return float(np.isnan(self._judged(condition))[replied].mean())

    @cached_property
    def unanswered(self) -> float:
        """The share of the full context's requests that give nothing to compare with."""
        asked = np.isfinite(self.runs.by_replicate("status", FULL))
        return float(self._unanswered[asked].mean()) if asked.any() else 0.0

    @cached_property
    def answers_nothing(self) -> bool:
        """Whether there is nothing to lose: every context then keeps all of it."""
        if self.name == CORRECT:
            others = (self.scores(c) for c in self.runs.conditions)
            scores = [self._by_problem(self._cells(FULL, unread=1)), *others]
            return not any(mean_of(own) > NEGLIGIBLE_SCORE for own in scores)
        full, none = (self.runs.by_replicate("output", c)[:, 0] for c in (FULL, NONE))
        replies = [(p, text) for p, text in zip(self._problems, full, strict=False) if text]
        if not replies:
            return False
        refusals = sum(meaning.declines(problem.question, text) for problem, text in replies)
        # One reply to every question, with or without its facts, is a refusal in any language.
        ((commonest, repeats),) = Counter(text for _, text in replies).most_common(1)
        stock = repeats if all(text == commonest for text in none if text) else 0
        return max(refusals, stock) >= (1 - NEGLIGIBLE_SCORE) * len(replies)

    def _cells(self, condition: Condition, unread: float) -> Floats:
        """The score of each reply, by problem and replicate. A failed one scores 0."""
        scores = np.where(self._unread(condition), unread, self._judged(condition))
        return np.where(self.runs.by_replicate("status", condition) == 1, 0.0, scores)

    def _judged(self, condition: Condition) -> Floats:
        """The metric of each reply, by problem and replicate; NaN where it is unsure."""
        scores: Floats = self.runs.by_replicate(self.name, condition).copy()
        if self.name == AGREES:
            own, full = (self.runs.by_replicate("output", c)[:, 0] for c in (condition, FULL))
            compared = self.rerun_skipped & self._replied(condition)[:, 0]
            scores[compared, 0] = 1
            for row in np.flatnonzero(compared & (own != full)):
                scores[row, 0] = _say_the_same(self._problems[row], own[row], full[row])
        return scores

    def _by_problem(self, cells: Floats) -> Floats:
        return np.where(self.applies, mean_of(cells), np.nan)

    def _replied(self, condition: Condition) -> Mask:
        return np.asarray(self.runs.by_replicate("status", condition) == 0)

    def _cut_off(self, condition: Condition) -> Mask:
        return np.asarray(self.runs.by_replicate("truncated", condition) == 1)

    def _unread(self, condition: Condition) -> Mask:
        unsure = np.isnan(self._judged(condition))
        return np.asarray(self._replied(condition) & (unsure | self._cut_off(condition)))

    def _repeats_full(self, condition: Condition) -> Mask:
        """The finished replies that say what the full context's does, where either is unsure."""
        finished = self._replied(condition) & self._replied(FULL) & ~self._cut_off(condition)
        in_doubt = finished & (self._unread(condition) | self._unread(FULL))
        own, full = (self.runs.by_replicate("output", c) for c in (condition, FULL))
        repeats = np.zeros_like(in_doubt)
        for row, column in np.argwhere(in_doubt & self.applies[:, None]):
            texts = own[row, column], full[row, column]
            repeats[row, column] = _say_the_same(self._problems[row], *texts)
        return repeats

    @cached_property
    def _unanswered(self) -> Mask:
        """The full context's requests that failed, or were cut off before a right answer."""
        failed = self.runs.by_replicate("status", FULL) == 1
        if self.name != CORRECT:
            return np.asarray(failed)
        wrong = self.runs.by_replicate(CORRECT, FULL) == 0
        return np.asarray(failed | (self._cut_off(FULL) & wrong))

    @cached_property
    def _problems(self) -> list[Problem]:
        return [self.trials.problems[id_] for id_ in self.runs.problems if self.trials.problems]

    @cached_property
    def _graded(self) -> Mask:
        judged = bool(self.trials.judge)
        return np.array([bool(gradable(problem, judged=judged)) for problem in self._problems])

    @cached_property
    def _rerun_asked(self) -> Mask:
        return np.asarray(np.isfinite(self.runs.by_replicate("status", FULL)[:, 1:]).any(axis=1))

    @cached_property
    def _has_rerun(self) -> Mask:
        return np.asarray(self._replied(FULL)[:, :2].sum(axis=1) == 2)


@lru_cache(maxsize=4096)  # a search asks again after every round
def _say_the_same(problem: Problem, one: str, other: str) -> bool:
    return one == other or Referee(problem, entailment=False).same_offline(one, other) == "same"
