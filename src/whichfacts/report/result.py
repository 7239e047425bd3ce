"""The one object that every format renders, and its forms for programs: JSON and CSV."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass, replace
from math import isfinite
from typing import Any

import numpy as np

from whichfacts.analysis.certificate import Cause, Certification, Decision
from whichfacts.analysis.contrasts import Contrast, SelectorComparison
from whichfacts.analysis.graph_use import NoiseFloor, Recovery
from whichfacts.analysis.model_runs import ReportOptions, SizeUnit, size_unit
from whichfacts.analysis.provenance import ServedModel
from whichfacts.analysis.ratings import Rating
from whichfacts.analysis.replication import Replication
from whichfacts.analysis.sequential import State, Verdict
from whichfacts.analysis.study import Analysis
from whichfacts.core import upgrade
from whichfacts.core.files import inert
from whichfacts.core.stats import Estimate
from whichfacts.core.trials import DETAILS, KEY, Notice, Trials
from whichfacts.report.audit import audit
from whichfacts.report.blocks import Missing, Section, distance_name
from whichfacts.report.sections import sections
from whichfacts.report.summary import ModelSummary, summarise
from whichfacts.report.verdict import reason
from whichfacts.report.wording import shareable

TEXT_COLUMNS = ("model", "problem", "condition", "output", *DETAILS)


@dataclass(frozen=True)
class SelectorVerdict:
    """What a search and a study both say of their candidates.

    Attributes:
        k: The size that is certified, in `unit`s. It and `token_saving` are None if none is.
        token_saving: The share of the full context's tokens that it saves.
        n: The problems that the verdict rests on.
        loss: It and `loss_bound` are those of the closest candidate, where none is certified.
        selector_digest: Of the content that is certified, for a selector that lives in a file.
    """

    model: str
    verdict: Verdict
    selector: str | None
    k: int | None
    unit: SizeUnit | None
    token_saving: float | None
    metric: str
    n: int
    loss: float | None
    loss_bound: float | None
    selector_digest: str | None


@dataclass(frozen=True)
class Recommendation(SelectorVerdict):
    """What a search says to ship for one model, which answered `requests` in all."""

    requests: int


@dataclass(frozen=True)
class ContextBudget(SelectorVerdict):
    """The smallest size of one selector that a study certifies.

    Attributes:
        recovery: The share of the full context's gain over none that it keeps.
        problems_needed: For `inconclusive`, about how many problems would decide it.
        reason: The `cause` in a sentence.
    """

    recovery: Estimate | None
    problems_needed: int | None
    cause: Cause
    reason: str


@dataclass(frozen=True)
class CandidateResult:
    """One context that was tried.

    Attributes:
        score: Its accuracy, agreement or distance.
        answer_pruned: By the labels, the share of all questions whose answer it prunes away.
    """

    model: str
    condition: str
    state: State
    n: int
    tokens: float
    token_saving: float
    score: float
    loss: float | None
    loss_bound: float | None
    answer_pruned: float | None


@dataclass(frozen=True, eq=False)
class Result:
    """Everything that a study shows.

    Attributes:
        trials: The input, unchanged, for `trials.csv` and the browser of problems.
        distance: What distances were measured with: the encoder's name, or a lexical fallback.
        replication: A study's verdict on each of the paper's claims, for each model.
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
    replication: tuple[Replication, ...]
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


def result_of(
    analysis: Analysis, ratings: Sequence[Rating] = (), code: Mapping[str, str] | None = None
) -> Result:
    """The numbers of `analysis`, with their words, tables and charts.

    Args:
        code: By model, the line of Python that applies its certified budget.
    """
    notices, certifications = audit(analysis), list(analysis.certifications.values())
    limit = certifications[0].search.limit
    summaries = (
        summarise(
            analysis,
            runs,
            [n for model, n in notices if model in (None, runs.model)],
            (code or {}).get(runs.model, ""),
        )
        for runs in analysis.models
    )
    return Result(
        analysis.trials,
        replace(analysis.options, max_loss=limit.max_loss, margin=limit.margin),
        distance_name(analysis.trials),
        summaries=tuple(summaries),
        replication=tuple(row for rows in analysis.scorecards.values() for row in rows),
        floors=tuple(analysis.floors.values()),
        recoveries=analysis.recoveries,
        budgets=tuple(budget for own in certifications for budget in context_budgets(own)),
        selectors=analysis.selectors,
        contrasts=analysis.contrasts,
        audit=tuple(notice for _, notice in notices),
        sections=tuple(sections(analysis, ratings)),
        recommendations=tuple(recommendation(own) for own in certifications if own.is_search),
        served_models=tuple(analysis.served.values()),
        deciding={own.runs.model: own.metric.name for own in certifications},
        candidates=tuple(found for own in certifications for found in candidate_results(own)),
    )


def recommendation(certification: Certification) -> Recommendation:
    requests = certification.metric.trials.requests.get(certification.runs.model, 0)
    return Recommendation(**_verdict(certification, certification.decision), requests=requests)


def context_budgets(certification: Certification) -> Iterator[ContextBudget]:
    for (selector, unit), decision in certification.by_selector.items():
        chosen, metric = decision.certified, certification.metric.name
        verdict = _verdict(certification, decision)
        verdict.update(selector=selector, unit=unit)
        yield ContextBudget(
            **verdict,
            recovery=certification.runs.recovery(metric, chosen) if chosen else None,
            problems_needed=decision.problems_needed,
            cause=decision.cause,
            reason=reason(certification, decision),
        )


def _verdict(certification: Certification, decision: Decision) -> dict[str, Any]:
    """The fields of a `SelectorVerdict`."""
    runs, metric, chosen = certification.runs, certification.metric, decision.certified
    found: dict[str, Any] = dict.fromkeys(field.name for field in fields(SelectorVerdict))
    found |= {"model": runs.model, "verdict": decision.verdict, "metric": metric.name}
    if chosen and chosen.selection:
        _, selector, budget = chosen.selection
        found |= {"selector": selector, "k": budget.size, "unit": size_unit(budget)}
        found["token_saving"] = runs.saving(chosen)
        found["selector_digest"] = metric.trials.selector_digests.get(selector)
    return found | certification.measured_loss(decision.condition)._asdict()


def candidate_results(certification: Certification) -> Iterator[CandidateResult]:
    for condition, test in certification.tried.items():
        pruned, labelled = certification.answers_pruned(condition)
        yield CandidateResult(
            certification.runs.model,
            str(condition),
            state="open" if certification.invalid_reason else test.state,
            tokens=certification.tokens(condition),
            token_saving=certification.runs.saving(condition),
            score=certification.score(condition),
            answer_pruned=pruned / labelled if labelled else None,
            **certification.measured_loss(condition)._asdict(),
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


def trials_csv(trials: Trials) -> str:
    """The table of trials. An undefined score is an empty cell, and no cell is a formula."""
    table = trials.table.sort_values(KEY)
    for name in table.columns.intersection(TEXT_COLUMNS):
        table[name] = table[name].fillna("").map(inert)
    table = table.rename(columns=inert)  # a scorer's name is users' text too
    # Only with this line ending does every Python quote a cell that holds a carriage return.
    return str(table.to_csv(index=False, float_format="%.6g", lineterminator="\r\n"))
