"""Why a verdict is what it is, in words."""

from dataclasses import dataclass

from whichfacts.analysis.budget import ContextBudget
from whichfacts.analysis.deciding import Deciding
from whichfacts.analysis.floor import MAX_PROBLEMS
from whichfacts.analysis.runs import MAX_FAILED
from whichfacts.core.stats import Estimate
from whichfacts.report.wording import count, figure, sentence

_CAUSES = {
    "no_baseline": "the baseline, with the full graph and with none, was not run",
    "failed_baseline": f"more than {MAX_FAILED:.0%} of its baseline replies failed",
    "unpaired": "no problem has a score with and without the graph",
    "loss": "no graph scores higher",
    "no_gain": "it scores the same with the full graph as with none",
    "too_few": "a study of {problems} is too small for a verdict",
    "noisy": "{problems} cannot tell the graph's effect from noise",
    "no_saving": "no size tested is much smaller than the whole graph",
    "failed_size": f"more than {MAX_FAILED:.0%} of the replies failed at some size",
    "unsure": "too many replies could be judged neither way; --judge MODEL can settle them",
    "disputed": "another reading of the replies says otherwise, so the cautious verdict stands",
    "overruled": "the deciding metric does not bear out what this one shows",
}
_CAUSES_BY_AGREEMENT = _CAUSES | {
    "unpaired": "no problem has two replicates",
    "no_gain": "it says the same with the full graph as with none",
}
_CAUSES_BY_DISTANCE = _CAUSES | {
    "unpaired": "no problem has two replicates",
    "loss": "reordering the facts moves the output more than dropping them does",
    "no_gain": "dropping the graph moves its output no more than reordering it does",
}


@dataclass(frozen=True)
class StatedBudget(ContextBudget):
    """A budget, with its verdict in a sentence."""

    reason: str = ""


def because(cause: str, metric: str, n: int) -> str:
    """What completes "because ...", for a cause that turns on no particular size."""
    causes = {"distance": _CAUSES_BY_DISTANCE, "agrees": _CAUSES_BY_AGREEMENT}.get(metric, _CAUSES)
    return causes[cause].format(problems=count(n, "problem"))


def measure(deciding: Deciding) -> str:
    """What the verdicts of a model are by, as in "verdicts are by ..."."""
    judge = deciding.trials.judge.rpartition(" (")[0]
    return {
        "correct": f"correctness against the gold answers{judge and f', as {judge} judges it'}",
        "agrees": f"agreement with the full graph's answer{judge and f', as {judge} judges it'}",
        "distance": "distance to the full graph's output, which measures wording and not truth",
    }[deciding.metric]


def stated(budget: ContextBudget, margin: float) -> StatedBudget:
    """`budget` with its reason, and with what would decide it if it is open."""
    reason = sentence(_reason(budget, margin))
    if budget.problems_needed == MAX_PROBLEMS:
        reason += " It is too close for any practical number of problems."
    elif budget.problems_needed:
        reason += f" About {count(budget.problems_needed, 'problem')} would decide it."
    return StatedBudget(**vars(budget), reason=reason)


def _reason(budget: ContextBudget, margin: float) -> str:
    size = f"{count(budget.k or budget.largest_k or 0, budget.unit)} by {budget.selector}"
    enough = f"{margin:.0%} of what the graph adds"
    match budget.cause:
        case "recovered":
            saving = f"saves {budget.token_saving:.0%} of its tokens"
            return f"{size} keeps over {enough} and {saving}"
        case "short":
            kept = figure(budget.largest_recovery or Estimate(), ".0%")
            return f"every size falls short of {enough}: the largest, {size}, keeps {kept}"
        case "close":
            problems = count(budget.n, "problem")
            return f"{problems} do not show whether a size up to {size} keeps {enough}"
        case "no_gain":
            return f"the graph makes no difference: {because('no_gain', budget.metric, budget.n)}"
    return because(budget.cause, budget.metric, budget.n)
