"""Each selector against the paper's ranker and against chance, at equal facts and equal tokens."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from math import isnan
from typing import Literal

import numpy as np

from whichfacts.analysis.result import SelectorComparison
from whichfacts.analysis.runs import Runs
from whichfacts.core.stats import holm, ratio_interval, sign_flip_p

Basis = Literal["equal_k", "equal_tokens", "interpolated", "half_k"]

BASELINES = ("semantic", "random")
METRICS = ("recovery", "ktc_ref")


@dataclass(frozen=True)
class _Match:
    """A condition, and the weighted mix of the other selector's conditions that it meets."""

    condition: str
    rivals: dict[str, float]


def selector_comparisons(runs: Runs) -> Iterator[SelectorComparison]:
    """All comparisons. Holm's correction is over the sizes of one pair, basis and metric."""
    selectors = dict.fromkeys([*runs.sweep("keep"), *runs.sweep("keep", "tokens")])
    for a, b in product(selectors, BASELINES):
        if b not in selectors or a in (b, "random"):
            continue
        for (basis, matches), metric in product(_matches(runs, a, b).items(), METRICS):
            usable = (match for match in matches if runs.usable(match.condition, *match.rivals))
            family = [_compare(runs, a, b, basis, metric, match) for match in usable]
            family = [comparison for comparison in family if not isnan(comparison.delta.value)]
            adjusted = holm([comparison.p for comparison in family])
            yield from (replace(c, p_holm=p) for c, p in zip(family, adjusted, strict=True))


def _matches(runs: Runs, a: str, b: str) -> dict[Basis, list[_Match]]:
    def at(unit: str, factor: int = 1) -> list[_Match]:
        own, other = (runs.sweep("keep", unit).get(selector, {}) for selector in (a, b))
        return [_Match(own[k], {other[factor * k]: 1.0}) for k in own if factor * k in other]

    measured = at("tokens")
    return {
        "equal_k": at("facts"),
        "equal_tokens": measured,
        "interpolated": [] if measured else list(_interpolated(runs, a, b)),
        "half_k": at("facts", 2) if b == "semantic" else [],
    }


def _interpolated(runs: Runs, a: str, b: str) -> Iterator[_Match]:
    """Each size of `a`, against the two points of the curve of `b` that enclose its tokens."""
    own, other = (
        [
            name
            for unit in ("facts", "tokens")
            for name in runs.sweep("keep", unit).get(s, {}).values()
        ]
        for s in (a, b)
    )
    curve = {runs.mean("context_tokens", c): c for c in (*other, "none", "full") if runs.has(c)}
    xs = sorted(curve)
    for condition in own:
        tokens = runs.mean("context_tokens", condition)
        if xs[0] <= tokens < xs[-1]:
            weights = [float(np.interp(tokens, xs, point)) for point in np.eye(len(xs))]
            yield _Match(condition, {curve[x]: w for x, w in zip(xs, weights, strict=True) if w})


def _compare(
    runs: Runs, a: str, b: str, basis: Basis, metric: str, match: _Match
) -> SelectorComparison:
    column, sign = ("distance", -1) if metric == "recovery" else (metric, 1)
    rival = sum(weight * runs.scores(column, name) for name, weight in match.rivals.items())
    lead = sign * (runs.scores(column, match.condition) - rival)
    if metric == "recovery":
        delta = ratio_interval(lead, runs.gain("distance", "full"), runs.options.alpha)
    else:
        delta = runs.interval(lead)
    return SelectorComparison(
        *(runs.model, metric, a, b, basis),
        size=match.condition.rpartition(":")[2],
        tokens_a=runs.mean("context_tokens", match.condition),
        tokens_b=sum(w * runs.mean("context_tokens", name) for name, w in match.rivals.items()),
        delta=delta,
        p=sign_flip_p(lead, runs.options.seed),
    )
