"""The smallest context that is shown to recover enough of the full graph's effect.

Each selector's sizes are tested from the largest down, stopping at the first that fails. That
costs no error rate, whatever the curve's shape, so alpha is divided between selectors only.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import takewhile
from math import ceil, inf, log
from typing import Literal

import numpy as np

from whichfacts.analysis.deciding import DISTANCE, Deciding
from whichfacts.analysis.distances import mean_of
from whichfacts.analysis.floor import (
    MAX_PROBLEMS,
    MIN_PROBLEMS,
    GraphUse,
    UseCause,
    decided_use,
    graph_use,
    problems_to_detect,
)
from whichfacts.analysis.runs import Options, Runs, Unit
from whichfacts.core.conditions import FULL, Condition
from whichfacts.core.search_plan import CONTROL
from whichfacts.core.stats import Estimate, Floats, complete, ratio_interval, share_lower_bound
from whichfacts.metrics.judgements import AGREES

MIN_SAVING = 0.05
"""A context that saves less than this share of the tokens is the full graph by another name."""

UNITS: tuple[Unit, ...] = ("facts", "tokens")

Verdict = Literal["sufficient", "needs_full_graph", "graph_unused", "inconclusive"]
SizeCause = Literal["recovered", "no_saving", "failed_size", "short", "close", "overruled"]


@dataclass(frozen=True)
class ContextBudget:
    """The smallest context of a selector that was shown to suffice.

    Attributes:
        k: Its size in `unit`s. It and the next three are None unless the verdict is `sufficient`.
        token_saving: The share of the full graph's tokens that it saves.
        lower_bound: Of its recovery, with the search over sizes and selectors accounted for.
        problems_needed: For `inconclusive`, about how many problems would decide it.
        metric: What is recovered, such as `correct`, `agrees` or `distance`.
        cause: What decided the verdict: the test of graph use, or else the sizes.
        largest_k: The largest size tested, where the verdict turns on its `largest_recovery`.
    """

    model: str
    selector: str
    verdict: Verdict
    k: int | None = None
    token_saving: float | None = None
    recovery: Estimate | None = None
    lower_bound: float | None = None
    problems_needed: int | None = None
    unit: Unit = "facts"
    metric: str = "distance"
    n: int = 0
    cause: UseCause | SizeCause = "gain"
    largest_k: int | None = None
    largest_recovery: Estimate | None = None


@dataclass(frozen=True, eq=False)
class Step:
    """One size of a selector: its gain on each problem, and the full graph's on the same ones.

    Attributes:
        hopes: `parts`, were every unsure reply a good one.
        objected: Whether another signal forbids calling it sufficient. Asked only if it passes.
    """

    size: int
    saving: float
    parts: Floats
    wholes: Floats
    usable: bool = True
    hopes: Floats | None = None
    objected: Callable[[], bool] = bool


def decided_budgets(deciding: Deciding) -> list[ContextBudget]:
    """A budget for each selector that was swept, in facts and in tokens, by the deciding metric."""

    def step(size: int, saving: float, condition: Condition) -> Step:
        hopes = deciding.gain(condition, hopeful=True)
        parts, wholes, hopes = complete(deciding.gain(condition), deciding.gain(FULL), hopes)
        usable, objected = deciding.runs.usable(condition), partial(deciding.disputes, condition)
        return Step(size, saving, parts, wholes, usable, hopes, objected)

    n = len(*complete(deciding.gain(FULL)))
    found = _search(deciding.runs, deciding.metric, decided_use(deciding), n, step)
    if deciding.metric != AGREES or all(budget.cause != "unsure" for budget in found):
        return found
    # Replies that are not surely the same, and are far apart too, have fallen short.
    pairs = zip(found, budgets(deciding.runs, DISTANCE), strict=True)
    return [far if (own.cause, far.cause) == ("unsure", "short") else own for own, far in pairs]


def budgets(
    runs: Runs, metric: str, decided: Sequence[ContextBudget] | None = None
) -> list[ContextBudget]:
    """The same by any other metric, which can grant nothing that the `decided` budgets do not."""
    least = {(budget.selector, budget.unit): budget.k for budget in decided or ()}

    def step(size: int, saving: float, condition: Condition) -> Step:
        parts, wholes = complete(runs.gain(metric, condition), runs.gain(metric, FULL))
        top = condition.selection
        assert top
        granted = least.get((top.selector, UNITS[top.budget.in_tokens])) or inf
        overruled = decided is not None and size < granted
        return Step(size, saving, parts, wholes, runs.usable(condition), None, lambda: overruled)

    use = graph_use(runs, metric)
    if use.verdict == "graph_unused" and any(b.verdict != use.verdict for b in decided or ()):
        use = GraphUse("inconclusive", "disputed", use.n)
    found = _search(runs, metric, use, len(*complete(runs.gain(metric, FULL))), step)
    return [replace(b, cause="overruled") if b.cause == "disputed" else b for b in found]


def _search(
    runs: Runs, metric: str, use: GraphUse, n: int, step: Callable[[int, float, Condition], Step]
) -> list[ContextBudget]:
    sweeps = [(s, unit, sizes) for unit in UNITS for s, sizes in runs.sweep("keep", unit).items()]
    return [
        decide(
            ContextBudget(runs.model, selector, "inconclusive", unit=unit, metric=metric, n=n),
            [step(*found) for found in savings(runs, sizes)],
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
    if use.verdict != "graph_used":
        needed = use.problems_needed and max(use.problems_needed, _if_flawless(margin, alpha))
        return replace(blank, verdict=use.verdict, cause=use.cause, problems_needed=needed)
    if not steps:
        return replace(blank, cause="no_saving")

    def bound(step: Step) -> float:
        if not step.usable or len(step.parts) < MIN_PROBLEMS:
            return 0.0
        return share_lower_bound(step.parts, step.wholes, margin, alpha, options.seed)

    if passed := list(takewhile(lambda s: bound(s) > margin and not s.objected(), steps)):
        return _sufficient(blank, passed[-1], bound(passed[-1]), options)
    if not all(step.usable for step in steps):
        return replace(blank, cause="failed_size")
    largest = _recovery(steps[0], options)
    blank = replace(blank, largest_k=steps[0].size, largest_recovery=largest)
    if bound(steps[0]) > margin:
        return replace(blank, cause="disputed")
    # Every size must fall short, so these tests need no correction.
    if not (open_steps := [step for step in steps if not _falls_short(step, options)]):
        return replace(blank, verdict="needs_full_graph", cause="short")
    if all(_falls_short(replace(step, hopes=None), options) for step in open_steps):
        return replace(blank, cause="unsure")
    if largest.value > margin:
        needed = _problems_needed(steps[0], margin, alpha)
    else:
        needed = max(_problems_needed(step, margin, options.alpha) for step in open_steps)
    return replace(blank, cause="close", problems_needed=max(needed, blank.n + 1, MIN_PROBLEMS))


def most_telling(deciding: Deciding, among: Iterable[ContextBudget]) -> ContextBudget | None:
    """The budget that saves most; else the best selector that is undecided; else the best.

    The control is none of these.
    """

    def rank(budget: ContextBudget) -> tuple[float, bool, float]:
        largest = list(deciding.runs.sweep("keep", budget.unit)[budget.selector].values())[-1]
        gain = float(np.nan_to_num(mean_of(deciding.gain(largest))))
        return budget.token_saving or 0, budget.verdict == "inconclusive", gain

    return max((budget for budget in among if budget.selector != CONTROL), key=rank, default=None)


def savings(runs: Runs, sizes: Mapping[int, Condition]) -> Iterator[tuple[int, float, Condition]]:
    """The sizes that save tokens, largest first, with the share that each saves."""
    for size, condition in sorted(sizes.items(), reverse=True):
        kept, whole = complete(*(runs.scores("context_tokens", c) for c in (condition, FULL)))
        saving = float(1 - kept.sum() / whole.sum()) if whole.any() else 0.0
        if saving >= MIN_SAVING:
            yield size, saving, condition


def _recovery(step: Step, options: Options) -> Estimate:
    return ratio_interval(step.parts, step.wholes, options.alpha)


def _falls_short(step: Step, options: Options) -> bool:
    """Whether the share that is lost is shown to exceed what the margin allows."""
    lost, allowed = (
        step.wholes - (step.parts if step.hopes is None else step.hopes),
        1 - options.margin,
    )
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
        cause="recovered",
    )
