"""Whether the full graph does anything that noise does not, and how much of it is recovered."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import isnan
from typing import Literal

import numpy as np
from scipy.special import ndtri

from whichfacts.analysis.distances import mean_of, within_and_between
from whichfacts.analysis.result import NoiseFloor, Recovery
from whichfacts.analysis.runs import GOLD, MAX_FAILED, Runs
from whichfacts.analysis.wording import count
from whichfacts.core.stats import ROUNDING, Floats, complete, mean_interval, sign_flip_p

MIN_PROBLEMS = 10
"""With fewer problems there is no budget, and no claim that the graph is unused."""

MAX_PROBLEMS = 100_000
POWER = 0.8

NEGLIGIBLE = 0.1
"""A change under this share of the distance between different problems' outputs is no use of
the graph. Being a share, it means the same under every encoder."""

NEGLIGIBLE_SCORE = 0.05
"""The same for a gold-answer metric, on its own scale."""


@dataclass(frozen=True)
class GraphUse:
    """Whether the full graph does better than none. `reason` completes "because ..."."""

    verdict: Literal["graph_used", "graph_unused", "inconclusive"]
    reason: str
    problems_needed: int | None = None


def graph_use(runs: Runs, metric: str) -> GraphUse:
    """Test the full graph's gain on `metric` for being positive, and then for being nothing."""
    if obstacle := _obstacle(runs, metric):
        return GraphUse("inconclusive", obstacle)
    (gains,) = complete(runs.gain(metric, "full"))
    alpha, seed = runs.options.alpha, runs.options.seed
    if _positive(runs, gains):
        return GraphUse("graph_used", "the full graph does better than none, beyond noise")
    if _positive(runs, -gains):
        worse = "reordering the facts moves the output more than dropping them does"
        return GraphUse("inconclusive", worse if metric == "distance" else "no graph scores higher")
    tolerance = _tolerance(runs) if metric == "distance" else NEGLIGIBLE_SCORE
    bounds = mean_interval(gains, 2 * alpha, seed)  # two one-sided tests of equivalence
    equivalent = len(gains) >= MIN_PROBLEMS and max(-bounds.low, bounds.high) <= tolerance
    if equivalent and metric != "distance":
        return GraphUse("graph_unused", "it scores the same with the full graph as with none")
    if equivalent and not _positive(runs, runs.gain("ktc_ref", "full")):
        return GraphUse(
            "graph_unused", "dropping the graph moves its output no more than reordering it does"
        )
    effect = abs(bounds.value) if equivalent else max(bounds.value, tolerance - abs(bounds.value))
    needed = max(problems_to_detect(gains, effect, alpha / 2), len(gains) + 1, MIN_PROBLEMS)
    reason = f"{count(len(gains), 'problem')} cannot tell the graph's effect from noise"
    if len(gains) < MIN_PROBLEMS:
        reason = f"a study of {count(len(gains), 'problem')} is too small for a verdict"
    return GraphUse("inconclusive", reason, needed)


def noise_floor(runs: Runs) -> NoiseFloor:
    """The floor, the ceiling and the gap between them, on the problems that have both."""
    floor, ceiling = complete(runs.scores("distance", "full"), runs.scores("distance", "none"))
    gap, verdict = runs.interval(ceiling - floor), graph_use(runs, "distance").verdict
    return NoiseFloor(runs.model, runs.interval(floor), runs.interval(ceiling), gap, verdict)


def recoveries(runs: Runs) -> Iterator[Recovery]:
    """The recovery of every condition that has one, by distance and by each gold-answer metric."""
    for metric in ("distance", *GOLD):
        for condition in runs.conditions if runs.scored(metric) else ():
            # An output about invented names is far from the full-graph one, whatever it says.
            if metric == "distance" and "renamed" in condition.split("+"):
                continue
            if not isnan((recovery := runs.recovery(metric, condition)).value):
                size = (runs.mean(name, condition) for name in ("n_facts", "context_tokens"))
                yield Recovery(runs.model, metric, condition, recovery, *size)


def problems_to_detect(values: Floats, effect: float, alpha: float) -> int:
    """How many problems like these give a one-sided test `POWER` against a mean of `effect`."""
    spread = float(values.std(ddof=1)) if len(values) > 1 else 0.0
    needed = ((ndtri(1 - alpha) + ndtri(POWER)) * spread / max(effect, ROUNDING)) ** 2
    return round(min(float(needed), MAX_PROBLEMS))


def _obstacle(runs: Runs, metric: str) -> str:
    if not runs.has("none", "full"):
        return "the baseline, with the full graph and with none, was not run"
    if not runs.usable("none", "full"):
        return f"more than {MAX_FAILED:.0%} of its baseline replies failed"
    if not np.isfinite(runs.gain(metric, "full")).any():
        lacking = "two replicates" if metric == "distance" else "a score with and without the graph"
        return f"no problem has {lacking}"
    return ""


def _positive(runs: Runs, gains: Floats) -> bool:
    significant = sign_flip_p(gains, runs.options.seed) <= runs.options.alpha
    return significant and bool(mean_of(gains) > 0)


def _tolerance(runs: Runs) -> float:
    between = float(mean_of(within_and_between([runs.output_vectors("full")])[1]))
    return 0.0 if isnan(between) else NEGLIGIBLE * between
