"""The smallest context that is shown to recover enough of the full graph's effect.

Each selector's sizes are tested from the largest down, stopping at the first that fails. That
costs no error rate, whatever the curve's shape, so alpha is divided between selectors only.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import takewhile
from math import ceil, log
from typing import Literal

from whichfacts.analysis.floor import (
    MAX_PROBLEMS,
    MIN_PROBLEMS,
    GraphUse,
    graph_use,
    problems_to_detect,
)
from whichfacts.analysis.result import ContextBudget, Options
from whichfacts.analysis.runs import MAX_FAILED, Runs
from whichfacts.analysis.wording import count, figure
from whichfacts.core.stats import Estimate, Floats, complete, ratio_interval, share_lower_bound

MIN_SAVING = 0.05
"""A context that saves less than this share of the tokens is the full graph by another name."""

UNITS: tuple[Literal["facts", "tokens"], ...] = ("facts", "tokens")


@dataclass(frozen=True, eq=False)
class Step:
    """One size of a selector: its gain on each problem, and the full graph's on the same ones."""

    size: int
    saving: float
    parts: Floats
    wholes: Floats
    usable: bool = True


def budgets(runs: Runs, metric: str) -> list[ContextBudget]:
    """A budget for each selector that was swept, in facts and in tokens."""
    sweeps = [(s, unit, sizes) for unit in UNITS for s, sizes in runs.sweep("keep", unit).items()]
    use, n = graph_use(runs, metric), runs.interval(runs.gain(metric, "full")).n
    return [
        decide(
            ContextBudget(runs.model, selector, "inconclusive", unit=unit, metric=metric, n=n),
            _steps(runs, metric, sizes),
            use,
            runs.options,
            len(sweeps),
        )
        for selector, unit, sizes in sweeps
    ]


def decide(
    blank: ContextBudget, steps: list[Step], use: GraphUse, options: Options, searches: int
) -> ContextBudget:
    """`blank` with its verdict, from `steps` of falling size, as one of `searches` in all."""
    alpha, margin = options.alpha / searches, options.margin
    if use.verdict == "graph_unused":
        reason = f"The graph makes no difference: {use.reason}."
        return replace(blank, verdict="graph_unused", reason=reason)
    if use.verdict == "inconclusive":
        needed = use.problems_needed and max(use.problems_needed, _if_flawless(margin, alpha))
        return _undecided(blank, use.reason, needed)
    if not steps:
        return _undecided(blank, "no size tested is much smaller than the whole graph")

    def bound(step: Step) -> float:
        if not step.usable or len(step.parts) < MIN_PROBLEMS:
            return 0.0
        return share_lower_bound(step.parts, step.wholes, margin, alpha, options.seed)

    if passed := list(takewhile(lambda step: bound(step) > margin, steps)):
        return _sufficient(blank, passed[-1], bound(passed[-1]), options)
    if not all(step.usable for step in steps):
        return _undecided(blank, f"more than {MAX_FAILED:.0%} of the replies failed at some size")
    largest = (
        f"the largest size tested, {count(steps[0].size, blank.unit)} by {blank.selector}, "
        f"recovers {figure(_recovery(steps[0], options), '.0%')}"
    )
    # Every size must fall short, so these tests need no correction.
    if not (open_steps := [step for step in steps if not _falls_short(step, options)]):
        reason = f"Every size falls short of {margin:.0%}: {largest}."
        return replace(blank, verdict="needs_full_graph", reason=reason)
    if _recovery(steps[0], options).value > margin:
        needed = _problems_needed(steps[0], margin, alpha)
    else:
        needed = max(_problems_needed(step, margin, options.alpha) for step in open_steps)
    reason = f"{largest}, and {count(blank.n, 'problem')} cannot place that against {margin:.0%}"
    return _undecided(blank, reason, max(needed, blank.n + 1, MIN_PROBLEMS))


def _steps(runs: Runs, metric: str, sizes: Mapping[int, str]) -> list[Step]:
    """The sizes that save tokens, largest first."""
    steps = []
    for size, condition in sorted(sizes.items(), reverse=True):
        kept, whole = complete(*(runs.scores("context_tokens", c) for c in (condition, "full")))
        saving = float(1 - kept.sum() / whole.sum()) if whole.any() else 0.0
        if saving >= MIN_SAVING:
            parts, wholes = complete(runs.gain(metric, condition), runs.gain(metric, "full"))
            steps.append(Step(size, saving, parts, wholes, runs.usable(condition)))
    return steps


def _recovery(step: Step, options: Options) -> Estimate:
    return ratio_interval(step.parts, step.wholes, options.alpha)


def _falls_short(step: Step, options: Options) -> bool:
    """Whether the share that is lost is shown to exceed what the margin allows."""
    lost, allowed = step.wholes - step.parts, 1 - options.margin
    bound = share_lower_bound(lost, step.wholes, allowed, options.alpha, options.seed)
    return len(lost) >= MIN_PROBLEMS and bound > allowed


def _problems_needed(step: Step, margin: float, alpha: float) -> int:
    """What the spread between problems calls for, plus what the adverse problem costs."""
    excess = step.parts - margin * step.wholes
    mean = float(excess.mean()) if len(excess) else 0.0
    flawless = _if_flawless(margin if mean > 0 else 1 - margin, alpha)
    return min(problems_to_detect(excess, abs(mean), alpha) + flawless, MAX_PROBLEMS)


def _if_flawless(share: float, alpha: float) -> int:
    """How many successes out of as many problems show a rate above `share`."""
    return ceil(log(alpha) / log(share))


def _sufficient(blank: ContextBudget, step: Step, bound: float, options: Options) -> ContextBudget:
    recovery = _recovery(step, options)
    return replace(
        blank,
        verdict="sufficient",
        k=step.size,
        token_saving=step.saving,
        recovery=recovery,
        lower_bound=bound,
        n=recovery.n,
        reason=f"Keeping {count(step.size, blank.unit)} by {blank.selector} recovers "
        f"{figure(recovery, '.0%')} of the graph's effect "
        f"and saves {step.saving:.0%} of its tokens.",
    )


def _undecided(blank: ContextBudget, reason: str, needed: int | None = None) -> ContextBudget:
    sentence = f"{reason[0].upper()}{reason[1:]}."
    if needed == MAX_PROBLEMS:
        sentence += " It is too close for any practical number of problems."
    elif needed:
        sentence += f" About {count(needed, 'problem')} would decide it."
    return replace(blank, problems_needed=needed, reason=sentence)
