"""The one object that every format renders, and `results.json`, its form for programs."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass
from math import isfinite

import numpy as np

from whichfacts.analysis.checks import ServedModel
from whichfacts.analysis.contrasts import Contrast
from whichfacts.analysis.findings import Evidence
from whichfacts.analysis.floor import NoiseFloor, Recovery
from whichfacts.analysis.ratings import Rating
from whichfacts.analysis.recommendation import Recommendation
from whichfacts.analysis.runs import Options
from whichfacts.analysis.selector_tests import SelectorComparison
from whichfacts.core.trials import Notice, Trials
from whichfacts.report.answers import ModelSummary, summarise
from whichfacts.report.audit import audit
from whichfacts.report.exhibits import Section
from whichfacts.report.reasons import StatedBudget, stated
from whichfacts.report.sections import sections
from whichfacts.report.wording import distance_name

SCHEMA_VERSION = 1


@dataclass(frozen=True, eq=False)
class Result:
    """Everything that a study shows.

    Attributes:
        trials: The input, unchanged, for `trials.csv` and the browser of problems.
        distance: What distances were measured with: the encoder's name, or a lexical fallback.
        budgets: The verdicts, by the metric that `deciding` names for each model.
        answer_budgets: For keeping the full graph's gain on each gold-answer metric.
        distance_budgets: For staying close to the full-graph output. Neither kind grants what
            `budgets` does not.
        recommendations: The verdict of each model's budget search. Such a model has no budgets
            of the three kinds above, whose test is for a sample that was fixed beforehand.
        audit: What to distrust, gravest first. It includes the notices of `trials`.
        served_models: Which models the providers say gave the replies.
    """

    trials: Trials
    options: Options
    distance: str
    summaries: tuple[ModelSummary, ...]
    floors: tuple[NoiseFloor, ...]
    recoveries: tuple[Recovery, ...]
    budgets: tuple[StatedBudget, ...]
    answer_budgets: tuple[StatedBudget, ...]
    selectors: tuple[SelectorComparison, ...]
    contrasts: tuple[Contrast, ...]
    audit: tuple[Notice, ...]
    sections: tuple[Section, ...]
    served_models: tuple[ServedModel, ...]
    deciding: Mapping[str, str]
    distance_budgets: tuple[StatedBudget, ...]
    recommendations: tuple[Recommendation, ...]


def result_of(evidence: Evidence, ratings: Sequence[Rating] = ()) -> Result:
    """The numbers of `evidence`, with their words, tables and charts."""
    notices, margin = audit(evidence), evidence.options.margin
    summaries = (
        summarise(evidence, runs, [n for model, n in notices if model in (None, runs.model)])
        for runs in evidence.models
    )
    return Result(
        evidence.trials,
        evidence.options,
        distance_name(evidence.trials),
        summaries=tuple(summaries),
        floors=tuple(evidence.floors.values()),
        recoveries=evidence.recoveries,
        budgets=tuple(stated(budget, margin) for budget in evidence.budgets),
        answer_budgets=tuple(stated(budget, margin) for budget in evidence.answer_budgets),
        selectors=evidence.selectors,
        contrasts=evidence.contrasts,
        audit=tuple(notice for _, notice in notices),
        sections=tuple(sections(evidence, ratings)),
        recommendations=tuple(own.recommendation for own in evidence.searched.values()),
        served_models=tuple(evidence.served.values()),
        deciding={model: deciding.metric for model, deciding in evidence.deciding.items()},
        distance_budgets=tuple(stated(budget, margin) for budget in evidence.distance_budgets),
    )


def results_json(result: Result) -> str:
    """Everything in `result` but the trials, as strict JSON: an undefined number is `null`."""
    document = {
        "schema_version": SCHEMA_VERSION,
        "signature": result.trials.signature,
        "origin": result.trials.origin,
        **{f.name: getattr(result, f.name) for f in fields(result) if f.name != "trials"},
    }
    return json.dumps(_plain(document), ensure_ascii=False, allow_nan=False, indent=1) + "\n"


def _plain(value: object) -> object:
    if isinstance(value, float):
        # The last digits vary with the machine's linear algebra, and would show in every diff.
        return float(f"{value:.12g}") if isfinite(value) else None
    if isinstance(value, np.generic):
        return _plain(value.item())
    if isinstance(value, tuple | list):
        return [_plain(item) for item in value]
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if is_dataclass(value):
        return _plain(vars(value))
    return value
