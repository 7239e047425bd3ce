"""Paired contrasts, and the families within which their p-values are corrected."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, product
from math import nan

from whichfacts.analysis.runs import Runs, condition_named
from whichfacts.core.conditions import FULL, NONE, Condition
from whichfacts.core.experiment import Family, Pair
from whichfacts.core.stats import Floats, benjamini_hochberg, holm, sign_flip_p
from whichfacts.metrics import GOLD, REFERENCE

GAIN = "full - none"
"""Where models are compared, this stands for what each gains from the graph."""


@dataclass(frozen=True)
class Contrast:
    """The paired difference `a - b` over `n` problems. `p_holm` and `p_bh` are within `family`.

    In the family `models`, `a` and `b` are models, `model` is "A vs B", and `condition` is set.
    """

    model: str
    metric: str
    a: str
    b: str
    n: int
    delta: float
    ci_low: float
    ci_high: float
    p: float
    p_holm: float
    p_bh: float
    family: str
    condition: str = ""


def study_contrasts(
    models: Sequence[Runs], families: Sequence[Family], open_scores: Sequence[str]
) -> Iterator[Contrast]:
    """Every family of every model, and then the models against each other.

    Each family is also tested on `open_scores`. All tests are fixed before any score is seen.
    """
    for runs, family in product(models, families):
        metrics = dict.fromkeys([*family.metrics, *open_scores])
        pairs = dict.fromkeys(family.pairs(runs.conditions))
        yield from corrected(between_conditions(runs, pairs, metrics, family.name))
    yield from corrected(between_models(models, ("full", GAIN), (*REFERENCE, *GOLD, *open_scores)))


def between_conditions(
    runs: Runs, pairs: Iterable[Pair], metrics: Iterable[str], family: str
) -> Iterator[Contrast]:
    """The uncorrected contrast of each pair that was run, on each metric."""
    for (a, b), metric in product(pairs, metrics):
        if runs.has(a, b):
            yield _contrast(runs, metric, str(a), str(b), runs.difference(metric, a, b), family)


def between_models(
    models: Sequence[Runs], conditions: Iterable[str], metrics: Iterable[str]
) -> Iterator[Contrast]:
    """The uncorrected contrast of each pair of models, on the problems that both answered."""
    for (a, b), condition, metric in product(combinations(models, 2), conditions, metrics):
        first, second = (
            runs.difference(metric, FULL, NONE)
            if condition == GAIN
            else runs.scores(metric, condition_named(condition))
            for runs in (a, b)
        )
        contrast = _contrast(a, metric, a.model, b.model, first - second, "models")
        yield replace(contrast, model=f"{a.model} vs {b.model}", condition=condition)


def corrected(family: Iterable[Contrast]) -> list[Contrast]:
    """The contrasts that have any paired problem, with Holm's and BH's p-values among them."""
    tested = [contrast for contrast in family if contrast.n]
    p = [contrast.p for contrast in tested]
    rows = zip(tested, holm(p), benjamini_hochberg(p), strict=True)
    return [replace(contrast, p_holm=strict, p_bh=bh) for contrast, strict, bh in rows]


def best(runs: Runs, metric: str, among: Iterable[Condition]) -> tuple[Condition | None, bool]:
    """The condition with the highest mean, and whether it is significantly above every other."""
    scored = [condition for condition in among if runs.scored(metric, condition)]
    if len(scored) < 2:
        return None, False
    top, *others = sorted(scored, key=lambda condition: -runs.mean(metric, condition))
    leads = (runs.difference(metric, top, other) for other in others)
    return top, all(sign_flip_p(lead, runs.options.seed) <= runs.options.alpha for lead in leads)


def _contrast(
    runs: Runs, metric: str, a: str, b: str, differences: Floats, family: str
) -> Contrast:
    delta, p = runs.interval(differences), sign_flip_p(differences, runs.options.seed)
    return Contrast(
        runs.model, metric, a, b, delta.n, delta.value, delta.low, delta.high, p, nan, nan, family
    )
