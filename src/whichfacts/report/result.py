"""The one object that every format renders, and its forms for programs: JSON and CSV."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass, replace
from math import isfinite

import numpy as np

from whichfacts.analysis.certificate import (
    CandidateResult,
    ContextBudget,
    Recommendation,
    candidate_results,
    recommendation,
)
from whichfacts.analysis.contrasts import Contrast, SelectorComparison
from whichfacts.analysis.diagnostics import ServedModel
from whichfacts.analysis.graph_use import NoiseFloor, Recovery
from whichfacts.analysis.model_runs import ReportOptions
from whichfacts.analysis.ratings import Rating
from whichfacts.analysis.study import Analysis
from whichfacts.core import upgrade
from whichfacts.core.files import inert
from whichfacts.core.trials import DETAILS, KEY, Notice, Trials
from whichfacts.report.audit import audit
from whichfacts.report.blocks import Missing, Section, distance_name
from whichfacts.report.sections import sections
from whichfacts.report.summary import ModelSummary, summarise
from whichfacts.report.verdict import stated_budgets
from whichfacts.report.wording import shareable


@dataclass(frozen=True, eq=False)
class Result:
    """Everything that a study shows.

    Attributes:
        trials: The input, unchanged, for `trials.csv` and the browser of problems.
        distance: What distances were measured with: the encoder's name, or a lexical fallback.
        budgets: A study's verdict on each selector, by the metric that `deciding` names.
        recommendations: The verdict of each model's search. Such a model has no `budgets`.
        candidates: The loss and the bound of every context that was tried, in either.
        audit: What to distrust, gravest first. It includes the notices of `trials`.
        served_models: Which models the providers say gave the replies.
    """

    trials: Trials
    options: ReportOptions
    distance: str
    summaries: tuple[ModelSummary, ...]
    floors: tuple[NoiseFloor, ...]
    recoveries: tuple[Recovery, ...]
    budgets: tuple[ContextBudget, ...]
    selectors: tuple[SelectorComparison, ...]
    contrasts: tuple[Contrast, ...]
    audit: tuple[Notice, ...]
    sections: tuple[Section, ...]
    served_models: tuple[ServedModel, ...]
    deciding: Mapping[str, str]
    recommendations: tuple[Recommendation, ...]
    candidates: tuple[CandidateResult, ...]


def result_of(analysis: Analysis, ratings: Sequence[Rating] = ()) -> Result:
    """The numbers of `analysis`, with their words, tables and charts."""
    notices, certifications = audit(analysis), list(analysis.certifications.values())
    limit = certifications[0].search.limit
    summaries = (
        summarise(analysis, runs, [n for model, n in notices if model in (None, runs.model)])
        for runs in analysis.models
    )
    return Result(
        analysis.trials,
        replace(analysis.options, max_loss=limit.max_loss, margin=limit.margin),
        distance_name(analysis.trials),
        summaries=tuple(summaries),
        floors=tuple(analysis.floors.values()),
        recoveries=analysis.recoveries,
        budgets=tuple(budget for own in certifications for budget in stated_budgets(own)),
        selectors=analysis.selectors,
        contrasts=analysis.contrasts,
        audit=tuple(notice for _, notice in notices),
        sections=tuple(sections(analysis, ratings)),
        recommendations=tuple(recommendation(own) for own in certifications if own.is_search),
        served_models=tuple(analysis.served.values()),
        deciding={own.runs.model: own.metric.name for own in certifications},
        candidates=tuple(found for own in certifications for found in candidate_results(own)),
    )


def results_json(result: Result) -> str:
    """Everything in `result` but the trials, as strict JSON: an undefined number is `null`."""
    document = {
        **upgrade.RESULTS.stamp,
        "signature": result.trials.signature,
        "origin": shareable(result.trials.origin),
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
    if isinstance(value, Missing):  # its whole command has the user's paths
        return {"reason": value.reason, "command": value.brief}
    if is_dataclass(value):
        return _plain(vars(value))
    return value


TEXT_COLUMNS = ("model", "problem", "condition", "output", *DETAILS)


def trials_csv(trials: Trials) -> str:
    """The table of trials. An undefined score is an empty cell, and no cell is a formula."""
    table = trials.table.sort_values(KEY)
    for name in table.columns.intersection(TEXT_COLUMNS):
        table[name] = table[name].fillna("").map(inert)
    table = table.rename(columns=inert)  # a scorer's name is users' text too
    # Only with this line ending does every Python quote a cell that holds a carriage return.
    return str(table.to_csv(index=False, float_format="%.6g", lineterminator="\r\n"))
