"""The one metric that decides a model's verdicts, and its value on each problem.

The rule looks at the problems and at the full graph's replies, never at a candidate's.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from whichfacts.analysis.distances import mean_of
from whichfacts.analysis.runs import Runs, is_baseline
from whichfacts.core.conditions import FULL, NONE, Condition
from whichfacts.core.stats import Floats, complete, sign_flip_p
from whichfacts.core.trials import Trials
from whichfacts.metrics.conflicts import conflicts, separating_words
from whichfacts.metrics.judgements import AGREES, CORRECT, gradable, is_brief, rival_of

DISTANCE = "distance"

MOST_UNSURE = {CORRECT: 0.2, AGREES: 0.5}
"""With more of the full graph's own replies unsure, there is nothing to hold a candidate to."""

STABLE = 0.5
"""A full-graph reply that says the same less often than this is open-ended."""

DOUBT = 0.2
"""The one-sided p-value at which a loss stops a verdict. A doubt needs less proof than a claim."""

_CONFLICT = 0.25  # the least by which a reversal raises a reply's conflicts: unsure, half the time


@dataclass(frozen=True, eq=False)
class Deciding:
    """One model's trials, by the metric that decides."""

    runs: Runs
    trials: Trials

    @cached_property
    def metric(self) -> str:
        """`correct` with gold answers, else `agrees`, or `distance` if no answer is stable."""
        if CORRECT not in self.runs.table or not self.trials.problems:
            return DISTANCE
        if 2 * self._graded.sum() >= len(self._graded):
            return CORRECT
        stable = mean_of(self._values(AGREES, FULL, hopeful=False)) >= STABLE
        unread = self.trials.judge and self._unsure(AGREES, FULL) > MOST_UNSURE[AGREES]
        return AGREES if stable or unread else DISTANCE

    @property
    def too_unsure(self) -> bool:
        """Whether the full graph's own replies cannot be judged."""
        return self.metric != DISTANCE and self.unsure(FULL) > MOST_UNSURE[self.metric]

    def values(self, condition: Condition, *, hopeful: bool = False) -> Floats:
        """From 0 to 1 on each problem, and higher is better. A candidate's failed reply is a loss.

        Args:
            hopeful: Count an unsure reply as kept, which only a refutation may do.
        """
        if self.metric != DISTANCE:
            return self._values(self.metric, condition, hopeful)
        without = 1 - self.runs.scores(DISTANCE, NONE.decoded_as(condition)) / 2
        return without + self.runs.gain(DISTANCE, condition) / 2

    def shares(self, condition: Condition) -> Floats:
        """What a reader is told of each problem: the share of sure replies, or the distance.

        A problem on which the baseline itself got no reply has none.
        """
        if self.metric == DISTANCE:
            return self.runs.scores(DISTANCE, condition)
        asked = np.isfinite(self.runs.by_replicate("status", condition))
        sure = np.where(asked, self.runs.by_replicate(self.metric, condition) == 1, np.nan)
        lost = np.any([self.runs.scores("status", c) == 1 for c in (NONE, FULL)], axis=0)
        return np.where(self._applies(self.metric) & ~lost, mean_of(sure), np.nan)

    def gain(self, condition: Condition, *, hopeful: bool = False) -> Floats:
        """How much better than no graph `condition` does on each problem."""
        if self.metric == DISTANCE:
            return self.runs.gain(DISTANCE, condition)
        return self.values(condition, hopeful=hopeful) - self.values(NONE.decoded_as(condition))

    def unsure(self, condition: Condition) -> float:
        """The share of the replies under `condition` that could not be judged."""
        return 0.0 if self.metric == DISTANCE else self._unsure(self.metric, condition)

    def disputes(self, condition: Condition) -> bool:
        """Whether another reading of the replies shows a loss that the deciding one may miss."""
        options = self.runs.options
        for losses, whole in self._second_readings(condition):
            (known,) = complete(losses)
            beyond_margin = len(known) and known.mean() > (1 - options.margin) * whole
            if beyond_margin and sign_flip_p(known, options.seed) <= 2 * DOUBT:
                return True
        return False

    def _second_readings(self, condition: Condition) -> Iterator[tuple[Floats, float]]:
        """What each problem loses against the full graph, and what there is to lose on average."""
        if CORRECT not in self.runs.table or not self.trials.problems:
            return
        for metric in (CORRECT, AGREES):
            whole = self._values(metric, FULL, hopeful=False)
            if metric != self.metric:
                yield whole - self._values(metric, condition, hopeful=False), float(mean_of(whole))
            # Where the full graph's wording varies, only outright differences show a reversal.
            if metric == self.metric == AGREES:
                own, full = (self._values(metric, c, hopeful=True) for c in (condition, FULL))
                yield full - own, float(mean_of(whole))
        if self.metric == DISTANCE:
            yield self._conflicts(condition) - self._conflicts(FULL), _CONFLICT
            yield self._separating_words(condition), 1.0

    def _unsure(self, metric: str, condition: Condition) -> float:
        asked = self._answered(condition) & self._applies(metric)[:, None]
        unscored = np.isnan(self.runs.by_replicate(metric, condition))
        return float(unscored[asked].mean()) if asked.any() else 0.0

    def _values(self, metric: str, condition: Condition, hopeful: bool) -> Floats:
        scores, answered = self.runs.by_replicate(metric, condition), self._answered(condition)
        baseline = is_baseline(condition)
        kept = np.full(scores.shape, hopeful or (baseline and metric == CORRECT))
        if metric == CORRECT:
            kept |= self._repeats_unsure_full(condition)
        judged = np.where(np.isnan(scores), kept, scores)
        failed = self.runs.by_replicate("status", condition) == 1
        cells = np.where(answered, judged, np.where(failed & (not baseline), 0.0, np.nan))
        return np.where(self._applies(metric), mean_of(cells), np.nan)

    def _repeats_unsure_full(self, condition: Condition) -> NDArray[np.bool_]:
        """Whatever such a reply is worth, it is worth what the full graph's is."""
        own, full = (self.runs.by_replicate("output", c) for c in (condition, FULL))
        unsure = np.isnan(self.runs.by_replicate(CORRECT, FULL))
        return np.asarray(((own[:, :, None] == full[:, None, :]) & unsure[:, None, :]).any(axis=2))

    def _conflicts(self, condition: Condition) -> Floats:
        """For each problem, how many sentences recur in the full graph's reply, altered."""
        own, full = (self.runs.by_replicate("output", c) for c in (condition, FULL))
        counts = np.full(own.shape, np.nan)
        for (row, column), text in np.ndenumerate(own):
            if text and self._paired[row]:
                problem = self.trials.problems[self.runs.problems[row]]
                counts[row, column] = conflicts(problem, text, full[row, rival_of(column + 1) - 1])
        return mean_of(counts)

    def _separating_words(self, condition: Condition) -> Floats:
        """NaN for long replies, in which any loss at all would show as such words."""
        own, full = (self.runs.by_replicate("output", c)[:, :2] for c in (condition, FULL))
        texts = ([*ours, *theirs] for ours, theirs in zip(own, full, strict=True))
        usable = (t if len(t) == 4 and all(t) and is_brief(*t[2:]) else None for t in texts)
        return np.array([separating_words(t[:2], t[2:]) if t else np.nan for t in usable])

    def _answered(self, condition: Condition) -> NDArray[np.bool_]:
        return np.asarray(self.runs.by_replicate("status", condition) == 0)

    def _applies(self, metric: str) -> NDArray[np.bool_]:
        return self._graded if metric == CORRECT else self._paired & ~self._graded

    @cached_property
    def _graded(self) -> NDArray[np.bool_]:
        problems, judged = self.trials.problems, bool(self.trials.judge)
        return np.array([bool(gradable(problems[i], judged=judged)) for i in self.runs.problems])

    @cached_property
    def _paired(self) -> NDArray[np.bool_]:
        """The problems with both of the full-graph replies that others are compared with."""
        return np.asarray(self._answered(FULL)[:, :2].sum(axis=1) == 2)
