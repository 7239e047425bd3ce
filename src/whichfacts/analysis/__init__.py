"""From trials to conclusions: `analyse` gives the one result that every format renders."""

from whichfacts.analysis.answers import summarise
from whichfacts.analysis.audit import audit
from whichfacts.analysis.evidence import Evidence
from whichfacts.analysis.result import Options, Result
from whichfacts.analysis.sections import SECTIONS
from whichfacts.core.errors import InputError
from whichfacts.core.trials import Trials

__all__ = ["Options", "Result", "analyse"]


def analyse(trials: Trials, options: Options | None = None) -> Result:
    """Every analysis that `trials` allow. One that lacks its runs says how to make them."""
    if trials.table.empty:
        raise InputError("The logs hold no trial to analyse. Run `whichfacts study` first.")
    evidence = Evidence(trials, options or Options())
    notices = audit(evidence)
    summaries = (
        summarise(evidence, runs, [n for model, n in notices if model in (None, runs.model)])
        for runs in evidence.models
    )
    return Result(
        trials,
        evidence.options,
        evidence.distance,
        summaries=tuple(summaries),
        floors=tuple(evidence.floors.values()),
        recoveries=evidence.recoveries,
        budgets=evidence.budgets,
        answer_budgets=evidence.answer_budgets,
        selectors=evidence.selectors,
        contrasts=evidence.contrasts,
        audit=tuple(notice for _, notice in notices),
        sections=tuple(build(evidence) for build in SECTIONS),
    )
