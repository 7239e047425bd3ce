"""The pruned context that a model's verdict is about, from a study or from a search."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from whichfacts.analysis.budget import ContextBudget, Verdict, savings
from whichfacts.analysis.deciding import Deciding
from whichfacts.analysis.distances import mean_of
from whichfacts.analysis.recommendation import Searched
from whichfacts.core.conditions import FULL, NONE, Condition
from whichfacts.core.stats import Floats, complete, sign_flip_p


@dataclass(frozen=True, eq=False)
class Choice:
    """One pruned context beside none and all of it, on the same problems.

    Attributes:
        condition: The certified context; else the one that came closest, if any is in question.
        saving: The share of the full graph's tokens that a certified one saves.
        problems: Which of the model's problems the figures are of.
    """

    deciding: Deciding
    verdict: Verdict
    condition: Condition | None
    saving: float | None
    problems: NDArray[np.bool_]

    @classmethod
    def of_search(cls, searched: Searched) -> Self:
        """What a search recommends, on the problems that tested it."""
        found, deciding = searched.recommendation, searched.deciding
        condition = None if found.verdict == "graph_unused" else searched.best or searched.closest
        n = searched.standings[condition].n if condition else searched.race.n
        tested = deciding.runs.problems.isin(searched.search.problems[:n])
        return cls(deciding, found.verdict, condition, found.token_saving, tested)

    @classmethod
    def of_study(cls, deciding: Deciding, budget: ContextBudget | None) -> Self:
        """What a study's most telling `budget` says, if it has one."""
        runs, condition = deciding.runs, None
        if budget and budget.verdict != "graph_unused":
            sizes = runs.sweep("keep", budget.unit)[budget.selector]
            rising = [c for size, _, c in savings(runs, sizes) if budget.k in (None, size)][::-1]
            values = {c: float(np.nan_to_num(mean_of(deciding.values(c)))) for c in rising}
            condition = max(values, key=values.__getitem__, default=None)
        shown = [deciding.shares(c) for c in (NONE, FULL, condition) if c and runs.has(c)]
        paired = np.asarray(np.isfinite(shown).reshape(-1, len(runs.problems)).all(axis=0))
        verdict = budget.verdict if budget else "inconclusive"
        return cls(deciding, verdict, condition, budget.token_saving if budget else None, paired)

    @property
    def certified(self) -> Condition | None:
        """The context to ship, if there is one."""
        return self.condition if self.verdict == "sufficient" else None

    def shares(self, condition: Condition) -> Floats:
        """`Deciding.shares`, on these problems alone."""
        return np.where(self.problems, self.deciding.shares(condition), np.nan)

    def score(self, condition: Condition) -> float:
        """The accuracy, the agreement or the distance."""
        return float(mean_of(self.shares(condition)))

    def covers(self, condition: Condition) -> bool:
        """Whether `condition` ran on every one of these problems."""
        return bool(
            np.isfinite(self.deciding.runs.scores("status", condition)[self.problems]).all()
        )

    def beats_full(self, condition: Condition) -> bool:
        """Whether, in a study, it scores above the full graph, allowing for every size tried."""
        runs = self.deciding.runs
        (lead,) = complete(self.deciding.values(condition) - self.deciding.values(FULL))
        tried = sum(bool(c.selection and c.selection.action == "keep") for c in runs.conditions)
        return lead.sum() > 0 and sign_flip_p(lead, runs.options.seed) * tried <= runs.options.alpha

    def tokens(self, condition: Condition) -> float:
        """The mean size of the context."""
        return float(mean_of(self.deciding.runs.scores("context_tokens", condition)[self.problems]))
