"""Whether the replies are those of the model that was meant: by its name, and by what it says."""

import re
from dataclasses import dataclass
from itertools import combinations
from math import isnan, nan

import numpy as np

from whichfacts.analysis.model_runs import ModelRuns, commonest, mean_of
from whichfacts.analysis.primary_metric import LEAST_KEPT
from whichfacts.core.claim import share_kept
from whichfacts.core.conditions import FULL
from whichfacts.core.facts import Problem
from whichfacts.core.trials import ModelFacts, Trials
from whichfacts.metrics.claims import is_long
from whichfacts.metrics.referee import Referee

_SNAPSHOT = re.compile(r"(.*?)(?:[-@](\d{4}-\d\d-\d\d|\d{8}|\d{4}|0\d\d)|[-:]latest)?", re.DOTALL)


@dataclass(frozen=True)
class ServedModel:
    """Which models a provider says gave the replies that are reported as those of `model`.

    Attributes:
        replies: How many came under each served name.
        differs: One of those names is not the `requested` model.
        changed: Two of them are different models, or different snapshots of one.
    """

    model: str
    requested: str
    replies: dict[str, int]
    differs: bool
    changed: bool


@dataclass(frozen=True)
class Replay:
    """How far a model's replies to production's own request say what was recorded.

    A brief reply agrees wholly or not at all, and a long one by the share of claims that it keeps.

    Attributes:
        n: The problems that have a recorded reply.
        rerun: The same `agreement` with another reply to the full context; NaN if none was asked.
        expected: That, or else the least that it would be for replies of this length.
        unread: The replies that failed, or are long and could not be compared.
    """

    n: int
    agreement: float
    rerun: float
    expected: float
    identical: int
    unread: int


def served_model(runs: ModelRuns, trials: Trials) -> ServedModel:
    """The served names of one model. Logs that did not keep them have none."""
    requested = trials.models.get(runs.model, ModelFacts()).requested or runs.model
    names = commonest(runs.table, "served_model")
    differs = not all(same_model(requested, name) for name in names)
    changed = not all(same_model(*pair) for pair in combinations(names, 2))
    return ServedModel(runs.model, requested, names, differs, changed)


def same_model(one: str, other: str) -> bool:
    """Whether two names differ at most by a provider's prefix, or by one naming its snapshot."""
    lasts = (name.rstrip("/").rpartition("/")[2].casefold() for name in (one, other))
    parts = [match.groups() for last in lasts if (match := _SNAPSHOT.fullmatch(last))]
    (base, snapshot), (other_base, other_snapshot) = parts
    return base == other_base and (snapshot == other_snapshot or not (snapshot and other_snapshot))


def replay(runs: ModelRuns, trials: Trials) -> Replay:
    """From the full context's first replicate, which keeps production's order."""
    outputs, asked = runs.by_replicate("output", FULL), runs.by_replicate("status", FULL)[:, 0]
    agreements, identical, long = [], 0, 0
    for row in np.flatnonzero(np.isfinite(asked)):
        problem = trials.problems.get(runs.problems[row])
        if not (problem and problem.response):
            continue
        reply, rerun = [*outputs[row], None][:2]
        identical += (reply or "").strip() == problem.response
        long += is_long(problem.response)
        stored = trials.replays.get((runs.model, problem.id))
        others = problem.response, rerun
        agreements.append(stored or [_agreement(problem, own, reply) for own in others])
    recorded, reruns = np.array(agreements, dtype=float).reshape(-1, 2).T
    agreement, with_a_rerun = float(mean_of(recorded)), float(mean_of(reruns))
    usual = LEAST_KEPT if 2 * long > len(recorded) else 1.0
    expected = usual if isnan(with_a_rerun) else with_a_rerun
    unread = int(np.isnan(recorded).sum())
    return Replay(len(recorded), agreement, with_a_rerun, expected, identical, unread)


def _agreement(problem: Problem, reference: str | None, reply: str | None) -> float:
    """By words alone, where the scorer has left no figure."""
    if not (reference and reply):
        return nan
    referee = Referee(problem, entailment=False)
    if is_long(problem.response):
        return share_kept(referee.claims_offline(reference, reply))
    return float(referee.same_offline(reference, reply) == "same")
