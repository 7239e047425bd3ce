"""Which kinds of fact an output takes from the graph. It needs only the baseline runs."""

from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np

from whichfacts.analysis.distances import mean_of
from whichfacts.analysis.runs import Runs
from whichfacts.core.conditions import FULL, NONE, Condition
from whichfacts.core.stats import Estimate, Floats, holm, sign_flip_p
from whichfacts.core.trials import Trials
from whichfacts.metrics.lexical import recalled

MAX_KINDS = 12


@dataclass(frozen=True)
class Uptake:
    """The share of one kind of fact that is recalled with the full graph, and without any."""

    kind: str
    full: Estimate
    none: Estimate
    gain: Estimate
    p_holm: float


def uptake(runs: Runs, trials: Trials) -> list[Uptake]:
    """By role or, in a graph without roles, by the commonest relations; highest gain first."""
    full, none = (_recall_by_kind(runs, trials, condition) for condition in (FULL, NONE))
    gains = {kind: full[kind] - none[kind] for kind in full if kind in none}
    sizes = Counter({kind: int(np.isfinite(gain).sum()) for kind, gain in gains.items()})
    kinds = [kind for kind, size in sizes.most_common(MAX_KINDS) if size > 1]
    adjusted = holm([sign_flip_p(gains[kind], runs.options.seed) for kind in kinds])
    found = (
        Uptake(k, runs.interval(full[k]), runs.interval(none[k]), runs.interval(gains[k]), p)
        for k, p in zip(kinds, adjusted, strict=True)
    )
    return sorted(found, key=lambda entry: -entry.gain.value)


def _recall_by_kind(runs: Runs, trials: Trials, condition: Condition) -> dict[str, Floats]:
    outputs, matcher = runs.by_replicate("output", condition), trials.matcher
    shares: dict[str, Floats] = defaultdict(lambda: np.full(outputs.shape, np.nan))
    for (index, replicate), text in np.ndenumerate(outputs):
        if text is None or not (problem := trials.problems.get(runs.problems[index])):
            continue
        hits = defaultdict(list)
        for fact in problem.facts:
            if kind := fact.role or fact.relation:
                hits[kind].append(recalled(text, fact, matcher))
        for kind, found in hits.items():
            shares[kind][index, replicate] = sum(found) / len(found)
    return {kind: mean_of(values) for kind, values in shares.items()}
