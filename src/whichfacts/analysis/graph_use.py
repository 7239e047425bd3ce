"""Whether the graph does anything that noise does not, and which facts an output takes up."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from math import isnan, nan
from typing import Literal

import numpy as np
import pandas as pd
from scipy.special import ndtri

from whichfacts.analysis.certificate import MAX_PROBLEMS, Certification, InvalidReason
from whichfacts.analysis.model_runs import ModelRuns, mean_of, within_and_between
from whichfacts.analysis.primary_metric import DISTANCE, NEGLIGIBLE_SCORE
from whichfacts.analysis.sequential import MIN_PROBLEMS
from whichfacts.core.conditions import ANY, FULL, NONE, Condition
from whichfacts.core.facts import Fact
from whichfacts.core.stats import (
    ROUNDING,
    Estimate,
    Floats,
    complete,
    holm,
    mean_interval,
    sign_flip_p,
)
from whichfacts.core.trials import BLIND, DETAILS, KEY, Trials
from whichfacts.metrics import GOLD, METRICS
from whichfacts.metrics.catalogue import Case, Rubric, recalled

POWER = 0.8

NEGLIGIBLE = 0.1
"""A change under this share of the distance between different problems' outputs is no use of
the graph. Being a share, it means the same under every encoder."""


MAX_KINDS = 12

WITHOUT_A_ROLE = Condition.of("knockout_role", ANY)

Use = Literal["graph_used", "graph_unused", "inconclusive"]
UseCause = InvalidReason | Literal["gain", "loss", "no_gain", "too_few", "noisy"]


@dataclass(frozen=True)
class GraphUse:
    """Whether the full graph does better than none on `n` problems, and what decided it."""

    verdict: Use
    cause: UseCause
    n: int = 0
    problems_needed: int | None = None


@dataclass(frozen=True)
class NoiseFloor:
    """Distances across replicates: full to full (`floor`), none to full (`ceiling`)."""

    model: str
    floor: Estimate
    ceiling: Estimate
    gap: Estimate
    verdict: Use


@dataclass(frozen=True)
class Recovery:
    """How far a condition goes from no graph (0) to the full graph (1), by `metric`.

    `facts` and `tokens` are the mean size of its context.
    """

    model: str
    metric: str
    condition: str
    recovery: Estimate
    facts: float
    tokens: float


@dataclass(frozen=True)
class Uptake:
    """The share of one kind of fact that is recalled with the full graph, and without any."""

    kind: str
    full: Estimate
    none: Estimate
    gain: Estimate
    p_holm: float


def decided_use(certification: Certification) -> GraphUse:
    """By the primary metric. Answers are said not to need the graph only by a certificate."""
    metric, invalid_reason = certification.metric, certification.invalid_reason
    use = graph_use(metric.runs, metric.name, metric.gains)
    if invalid_reason in ("cut_off", "no_answers"):
        return GraphUse("inconclusive", invalid_reason, use.n)
    if metric.name == DISTANCE or use.cause not in ("no_gain", "noisy"):
        return use
    none = certification.search_state.none
    if none.state == "certified":
        return GraphUse("graph_unused", "no_gain", use.n)
    needed = max(use.problems_needed or 0, none.soonest)
    return GraphUse("inconclusive", "noisy", use.n, needed)


def graph_use(runs: ModelRuns, metric: str, gain: Floats | None = None) -> GraphUse:
    """Test the full graph's `gain` on `metric` for being positive, and then for being nothing."""
    if not runs.has(NONE, FULL):
        return GraphUse("inconclusive", "no_baseline")
    if not runs.usable(NONE, FULL):
        return GraphUse("inconclusive", "failed_baseline")
    (gains,) = complete(runs.gain(metric, FULL) if gain is None else gain)
    n, alpha = len(gains), runs.options.alpha
    if not n:
        return GraphUse("inconclusive", "unpaired")
    if _positive(runs, gains):
        return GraphUse("graph_used", "gain", n)
    if _positive(runs, -gains):
        return GraphUse("inconclusive", "loss", n)
    tolerance = _tolerance(runs) if metric == "distance" else NEGLIGIBLE_SCORE
    bounds = mean_interval(gains, 2 * alpha, runs.options.seed)  # two one-sided tests
    equivalent = n >= MIN_PROBLEMS and max(-bounds.low, bounds.high) <= tolerance
    if equivalent and (metric != "distance" or not _positive(runs, runs.gain("ktc_ref", FULL))):
        return GraphUse("graph_unused", "no_gain", n)
    effect = abs(bounds.value) if equivalent else max(bounds.value, tolerance - abs(bounds.value))
    needed = max(problems_to_detect(gains, effect, alpha / 2), n + 1, MIN_PROBLEMS)
    return GraphUse("inconclusive", "too_few" if n < MIN_PROBLEMS else "noisy", n, needed)


def problems_to_detect(values: Floats, effect: float, alpha: float) -> int:
    """How many problems like these give a one-sided test `POWER` against a mean of `effect`."""
    spread = float(values.std(ddof=1)) if len(values) > 1 else 0.0
    needed = ((ndtri(1 - alpha) + ndtri(POWER)) * spread / max(effect, ROUNDING)) ** 2
    return round(min(float(needed), MAX_PROBLEMS))


def _positive(runs: ModelRuns, gains: Floats) -> bool:
    significant = sign_flip_p(gains, runs.options.seed) <= runs.options.alpha
    return significant and bool(mean_of(gains) > 0)


def _tolerance(runs: ModelRuns) -> float:
    between = float(mean_of(within_and_between([runs.output_vectors(FULL)])[1]))
    return 0.0 if isnan(between) else NEGLIGIBLE * between


def noise_floor(runs: ModelRuns, decided: GraphUse) -> NoiseFloor:
    """The floor, the ceiling and the gap between them, on the problems that have both.

    A gap of nothing does not make the graph unused, unless that is what was `decided`.
    """
    floor, ceiling = complete(runs.scores("distance", FULL), runs.scores("distance", NONE))
    gap, verdict = runs.interval(ceiling - floor), graph_use(runs, "distance").verdict
    verdict = decided.verdict if verdict == "graph_unused" else verdict
    return NoiseFloor(runs.model, runs.interval(floor), runs.interval(ceiling), gap, verdict)


def recoveries(runs: ModelRuns) -> Iterator[Recovery]:
    """The recovery of every condition that has one, by distance and by each gold-answer metric."""
    for metric in ("distance", *GOLD):
        for condition in runs.conditions if runs.scored(metric) else ():
            # An output about invented names is far from the full-graph one, whatever it says.
            if metric == "distance" and condition.has("renamed"):
                continue
            recovery = runs.recovery(metric, condition)
            if not isnan(recovery.value):
                size = (runs.mean(name, condition) for name in ("n_facts", "context_tokens"))
                yield Recovery(runs.model, metric, str(condition), recovery, *size)


def with_graph_blind(trials: Trials, rubric: Rubric) -> Trials:
    """`trials` with the columns `BLIND`: the reply to `none`, scored against each trial's facts.

    That is what a model would score that never read them. It is far from 0, since a question holds
    many of its graph's terms, and it differs between conditions as their denominators do.
    """
    table = trials.table
    without = table[(table["condition"] == str(NONE)) & (table["status"] == "ok")]
    replies = without.set_index(["model", "problem", "replicate"])["output"].to_dict()
    # A reply that lacks the invented names would flatter every output about them.
    renamed = {name for name in table["condition"].unique() if Condition.parse(name).has("renamed")}

    @cache
    def scores(text: str, id_: str, condition: str, shown: str) -> list[float]:
        case = Case(text, trials.facts_shown(id_, condition, shown), trials.problems[id_], rubric)
        return [METRICS[metric].function(case) for metric in BLIND]

    rows = []
    for model, id_, condition, replicate, shown in table[[*KEY, "shown"]].itertuples(index=False):
        text = replies.get((model, id_, replicate)) or replies.get((model, id_, 1))
        known = text and condition not in renamed
        rows.append(scores(text, id_, condition, shown) if known else [nan] * len(BLIND))
    blind = pd.DataFrame(rows, table.index, list(BLIND.values()))
    parts = [table.drop(columns=DETAILS), blind, table[DETAILS]]
    return replace(trials, table=pd.concat(parts, axis="columns"))


def withheld(
    runs: ModelRuns, trials: Trials, condition: Condition
) -> Iterator[tuple[int, list[Fact]]]:
    """The row of each problem that `condition` ran on, and its facts that were not shown."""
    for row, shown in enumerate(runs.by_replicate("shown", condition)[:, 0]):
        problem = trials.problems.get(runs.problems[row])
        if problem and shown is not None:
            slots = shown.split()
            yield row, [fact for fact in problem.facts if str(fact.slot) not in slots]


def uptake(runs: ModelRuns, trials: Trials) -> list[Uptake]:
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


def _recall_by_kind(runs: ModelRuns, trials: Trials, condition: Condition) -> dict[str, Floats]:
    outputs, matcher = runs.by_replicate("output", condition), trials.matcher
    shares: dict[str, Floats] = defaultdict(lambda: np.full(outputs.shape, np.nan))
    for (index, replicate), text in np.ndenumerate(outputs):
        problem = trials.problems.get(runs.problems[index])
        if text is None or not problem:
            continue
        hits = defaultdict(list)
        for fact in problem.facts:
            if kind := fact.role or fact.relation:
                hits[kind].append(recalled(text, fact, matcher))
        for kind, found in hits.items():
            shares[kind][index, replicate] = sum(found) / len(found)
    return {kind: mean_of(values) for kind, values in shares.items()}
