"""The one metric that decides a model's verdicts, and what a context loses by it on each problem.

How a problem is scored follows from its gold answers or else from the full context's first reply,
never from a pruned one: by `correct` or `agrees` if that is brief, by `claims_kept` if it is long.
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
from whichfacts.metrics.catalogue import AGREES, CLAIMS_KEPT, CONTRADICTS, CORRECT
from whichfacts.metrics.referee import Referee, has_gold

Mask = NDArray[np.bool_]

DISTANCE = "distance"

STABLE = 0.5
"""A full-context reply that a rerun repeats less often than this is open-ended."""

LEAST_KEPT = 0.25
"""A rerun that keeps less of a long reply's claims than this does not repeat it."""

NEGLIGIBLE_SCORE = 0.05
"""A score, or a gain in one, that is next to nothing."""


@dataclass(frozen=True, eq=False)
class PrimaryMetric:
    """One model's trials, by the metric that decides. Scores run from 0 to 1."""

    runs: ModelRuns
    trials: Trials

    @cached_property
    def name(self) -> str:
        """What scores most problems, or `distance` where nothing that could certify does."""
        if CORRECT not in self.runs.table or not self.trials.problems:
            return DISTANCE
        if not self.trials.judge and self.unread_claims > STABLE:
            return DISTANCE
        if not self.by_gold and not self._is_stable:
            return DISTANCE
        return (
            CLAIMS_KEPT if 2 * self.by_claims.sum() > self._scorable.sum() else self._brief_metric
        )

    @cached_property
    def applies(self) -> Mask:
        """The problems that the metric can score."""
        if self.name == DISTANCE:
            return np.ones(len(self.runs.problems), dtype=bool)
        return self._scorable

    @cached_property
    def by_claims(self) -> Mask:
        """The problems that are scored claim by claim, as the full context's reply was."""
        full = self.runs.model, str(FULL)
        compared = {id_ for model, id_, name, _ in self.trials.claims if (model, name) == full}
        long = self.runs.problems.isin(compared)
        return np.asarray(long & (self._graded == self.by_gold) if long.any() else long)

    @cached_property
    def by_gold(self) -> bool:
        """Whether scores are against gold answers, and not against the full context's replies."""
        return bool(2 * self._graded.sum() >= len(self._graded))

    @cached_property
    def unread_claims(self) -> float:
        """The share of the full context's long replies in which a contradiction may hide."""
        replied = self._replied(FULL) & self.by_claims[:, None]
        return float(self._unsure(FULL)[replied].mean()) if replied.any() else 0.0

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
        return np.asarray(self._replied(FULL)[:, 0] & ~self._rerun_asked & ~self.by_claims)

    @cached_property
    def reruns_agree(self) -> bool:
        """Whether every rerun of a brief reply has said the same. A long one is always rerun."""
        reruns = self.runs.by_replicate(AGREES, FULL)[self._rerun_asked & ~self.by_claims]
        return bool((reruns == 1).all())

    def scores(self, condition: Condition) -> Floats:
        """On each problem, the mean score of the replies, in which an unread one has 0."""
        if self.name == DISTANCE:
            return self.runs.scores(DISTANCE, condition)
        return self._by_problem(self._cells(condition, unread=0))

    def contradictions(self, condition: Condition) -> Floats:
        """On each problem that is scored by claims, the share of replies that contradict one."""
        shares = mean_of(self.runs.by_replicate(CONTRADICTS, condition))
        return np.where(self.by_claims, shares, np.nan)

    def losses(self, condition: Condition, *, at_least: bool = False) -> Floats:
        """The full context's score minus that of `condition`; NaN where the former has no answer.

        A reply that is unsure or cut off counts against `condition`, on either side. But a finished
        reply that says the same as the full context's has lost nothing.

        A contradiction loses the whole answer, and one by the full context wins it back. A reply
        that says less has less to be wrong about, so it wins back only as much as it keeps.

        Args:
            at_least: Count such a reply in its favour, which only a refutation may do.
        """
        if self.name == DISTANCE:
            return np.full(len(self.runs.problems), np.nan)
        full, own = self._cells(FULL, unread=not at_least), self._cells(condition, unread=at_least)
        as_much = np.divide(own, full, out=np.ones_like(own), where=own < full)
        beyond = self._contradicts(condition, unread=not at_least)
        beyond -= as_much * self._contradicts(FULL, unread=at_least)
        losses = np.clip(full - own + beyond, -1, 1)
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
        gains = full - np.where(unsure, self.by_gold, none)
        gains[self.by_claims] = (self._judged(FULL) - none)[self.by_claims]
        return self._by_problem(gains)

    def unsure(self, condition: Condition) -> float:
        """The share of the replies under `condition` that could be judged neither way."""
        replied = self._replied(condition) & self.applies[:, None]
        if self.name == DISTANCE or not replied.any():
            return 0.0
        return float(self._unsure(condition)[replied].mean())

    @cached_property
    def unanswered(self) -> float:
        """The share of the full context's requests that give nothing to compare with."""
        asked = np.isfinite(self.runs.by_replicate("status", FULL))
        return float(self._unanswered[asked].mean()) if asked.any() else 0.0

    @cached_property
    def answers_nothing(self) -> bool:
        """Whether there is nothing to lose: every context then keeps all of it."""
        if self.name != DISTANCE and self.by_gold:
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
        brief, long = (
            self.runs.by_replicate(m, condition) for m in (self._brief_metric, CLAIMS_KEPT)
        )
        scores: Floats = np.where(self.by_claims[:, None], long, brief)
        if not self.by_gold:
            own, full = (self.runs.by_replicate("output", c)[:, 0] for c in (condition, FULL))
            compared = self.rerun_skipped & self._replied(condition)[:, 0]
            scores[compared, 0] = 1
            for row in np.flatnonzero(compared & (own != full)):
                scores[row, 0] = _say_the_same(self._problems[row], own[row], full[row])
        return scores

    def _contradicts(self, condition: Condition, unread: float) -> Floats:
        """Whether each reply that is scored by claims contradicts one; 0 for the others."""
        found = self.runs.by_replicate(CONTRADICTS, condition)
        found = np.where(np.isnan(found) | self._cut_off(condition), unread, found)
        return np.where(self.by_claims[:, None] & self._replied(condition), found, 0.0)

    def _by_problem(self, cells: Floats) -> Floats:
        return np.where(self.applies, mean_of(cells), np.nan)

    def _replied(self, condition: Condition) -> Mask:
        return np.asarray(self.runs.by_replicate("status", condition) == 0)

    def _cut_off(self, condition: Condition) -> Mask:
        return np.asarray(self.runs.by_replicate("truncated", condition) == 1)

    def _unsure(self, condition: Condition) -> Mask:
        """The replies with no score, or of which it is not known whether they contradict."""
        unknown = np.isnan(self.runs.by_replicate(CONTRADICTS, condition)) & self.by_claims[:, None]
        return np.asarray(unknown | np.isnan(self._judged(condition)))

    def _unread(self, condition: Condition) -> Mask:
        unsure = np.isnan(self._judged(condition))
        return np.asarray(self._replied(condition) & (unsure | self._cut_off(condition)))

    def _repeats_full(self, condition: Condition) -> Mask:
        """The finished replies that say what the full context's does, where either is unsure."""
        finished = self._replied(condition) & self._replied(FULL) & ~self._cut_off(condition)
        in_doubt = finished & (self._unsure(condition) | self._unsure(FULL) | self._cut_off(FULL))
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
        if self.name == DISTANCE or not self.by_gold:
            return np.asarray(failed)
        wrong = (self.runs.by_replicate(CORRECT, FULL) == 0) & ~self.by_claims[:, None]
        return np.asarray(failed | (self._cut_off(FULL) & wrong))

    @cached_property
    def _brief_metric(self) -> str:
        return CORRECT if self.by_gold else AGREES

    @cached_property
    def _scorable(self) -> Mask:
        if self.by_gold:
            return self._graded
        return (self._has_rerun | self.rerun_skipped | self.by_claims) & ~self._graded

    @cached_property
    def _is_stable(self) -> bool:
        """Whether most of the full context's replies are repeated by a rerun."""
        brief = self._has_rerun & ~self._graded & ~self.by_claims
        agrees = self.runs.by_replicate(AGREES, FULL)[brief].ravel()
        long = self.by_claims[:, None] & self._replied(FULL)
        kept = self.runs.by_replicate(CLAIMS_KEPT, FULL)[long]
        margins = np.append(agrees - 1, kept - LEAST_KEPT)
        # A judge that reads none of the reruns has failed, which says nothing of the replies.
        repeats = ~(margins < 0) if self.trials.judge else margins >= 0
        return bool(len(repeats) and repeats.mean() >= STABLE)

    @cached_property
    def _problems(self) -> list[Problem]:
        return [self.trials.problems[id_] for id_ in self.runs.problems if self.trials.problems]

    @cached_property
    def _graded(self) -> Mask:
        reads_claims = self.trials.reads_claims
        return np.array([has_gold(p, reads_claims=reads_claims) for p in self._problems], bool)

    @cached_property
    def _rerun_asked(self) -> Mask:
        return np.asarray(np.isfinite(self.runs.by_replicate("status", FULL)[:, 1:]).any(axis=1))

    @cached_property
    def _has_rerun(self) -> Mask:
        return np.asarray(self._replied(FULL)[:, :2].sum(axis=1) == 2)


@lru_cache(maxsize=4096)  # a search asks again after every round
def _say_the_same(problem: Problem, one: str, other: str) -> bool:
    return one == other or Referee(problem, entailment=False).same_offline(one, other) == "same"
