"""Each selector against the paper's ranker and against chance, at equal facts and equal tokens."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from math import isnan, nan
from typing import Literal

import numpy as np

from whichfacts.analysis.runs import Runs, Unit
from whichfacts.core.conditions import FULL, NONE, Condition
from whichfacts.core.stats import Estimate, holm, ratio_interval, sign_flip_p

Basis = Literal["equal_k", "equal_tokens", "interpolated", "half_k"]

BASELINES = ("semantic", "random")
METRICS = ("recovery", "ktc_ref")


@dataclass(frozen=True)
class SelectorComparison:
    """Selector `a` less selector `b`, on `recovery` or `ktc_ref`.

    Attributes:
        basis: `equal_k`; `equal_tokens`, where both ran under one token budget; `interpolated`,
            where `b` is read off its curve at the tokens of `a`; or `half_k`, where `b` has
            twice the facts.
        size: The budget of `a`, as in its condition: `4` or `64t`.
    """

    model: str
    metric: str
    a: str
    b: str
    basis: Basis
    size: str
    tokens_a: float
    tokens_b: float
    delta: Estimate
    p: float
    p_holm: float = nan


@dataclass(frozen=True)
class _Match:
    """A condition, and the weighted mix of the other selector's conditions that it meets."""

    condition: Condition
    rivals: dict[Condition, float]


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
    def at(unit: Unit, factor: int = 1) -> list[_Match]:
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
    sweeps = runs.sweep("keep"), runs.sweep("keep", "tokens")
    own, other = ([c for sweep in sweeps for c in sweep.get(s, {}).values()] for s in (a, b))
    curve = {runs.mean("context_tokens", c): c for c in (*other, NONE, FULL) if runs.has(c)}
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
        delta = ratio_interval(lead, runs.gain("distance", FULL), runs.options.alpha)
    else:
        delta = runs.interval(lead)
    return SelectorComparison(
        *(runs.model, metric, a, b, basis),
        size=str(match.condition.argument),
        tokens_a=runs.mean("context_tokens", match.condition),
        tokens_b=sum(w * runs.mean("context_tokens", name) for name, w in match.rivals.items()),
        delta=delta,
        p=sign_flip_p(lead, runs.options.seed),
    )
