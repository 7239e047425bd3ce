"""What pruning broke and fixed: the problems whose answer changed."""

from collections.abc import Iterator

import numpy as np

from whichfacts.analysis.certificate import Certification
from whichfacts.analysis.checks import names_an_answer
from whichfacts.analysis.findings import Evidence
from whichfacts.analysis.primary_metric import DISTANCE
from whichfacts.core.conditions import FULL, NONE, Condition
from whichfacts.core.facts import Fact, Problem
from whichfacts.core.prompts import plain
from whichfacts.metrics.lexical import recalled
from whichfacts.report.composing import Draft
from whichfacts.report.exhibits import CaseStudy
from whichfacts.report.wording import count, sized

_LOSSES = {"correct": "Broken", "agrees": "Changed", DISTANCE: "Moved"}
_GRADES = {1: "right", 0: "wrong"}


def changes(evidence: Evidence) -> Iterator[Draft]:
    """The section, if any context was pruned."""
    intro = (
        "Each problem whose answer changed. The evidence is the data's own; without any, it is the "
        "facts that name a gold answer, or else those that the full graph's output repeats."
    )
    draft = Draft(evidence, "changes", "What pruning broke and fixed", intro)
    for certification in evidence.certifications.values():
        pruned = certification.decision.condition
        comparable = evidence.trials.problems and certification.runs.usable(FULL)
        if pruned and pruned.selection and comparable:
            worse, better = _changed(certification, pruned)
            draft.say(certification.runs, _tally(certification, pruned, len(worse), len(better)))
            draft.cases += (_case(certification, pruned, row, fixed=False) for row in worse)
            draft.cases += (_case(certification, pruned, row, fixed=True) for row in better)
    if draft.cases:
        yield draft


def _changed(certification: Certification, pruned: Condition) -> tuple[list[int], list[int]]:
    """The rows of the problems that got worse, and of those that got better."""
    own, full = certification.scores(pruned), certification.scores(FULL)
    if (metric := certification.metric.name) == DISTANCE:
        halfway = (certification.score(FULL) + certification.score(NONE)) / 2
        return np.flatnonzero(own > np.maximum(full, halfway)).tolist(), []
    fixed = (own > full) & (metric == "correct")
    return np.flatnonzero(own < full).tolist(), np.flatnonzero(fixed).tolist()


def _tally(certification: Certification, pruned: Condition, worse: int, better: int) -> str:
    problems = count(int(np.isfinite(certification.scores(pruned)).sum()), "problem")
    what = {
        "correct": f"broke {worse:,} and fixed {better:,}",
        "agrees": f"changed the answer to {worse:,}",
        DISTANCE: f"moved the output of {worse:,} over halfway to that of no context",
    }[certification.metric.name]
    return f"Of {problems}, keeping {sized(pruned)} {what}."


def _case(certification: Certification, pruned: Condition, row: int, *, fixed: bool) -> CaseStudy:
    """The replicate that shows the change best."""
    runs, metric, trials = (
        certification.runs,
        certification.metric.name,
        certification.metric.trials,
    )
    problem = trials.problems[runs.problems[row]]
    grades = {c: runs.by_replicate(metric, c)[row] for c in (FULL, pruned)}
    lead = (grades[pruned] == 1).astype(int) - (grades[FULL] == 1)
    ran = np.flatnonzero(np.isfinite(runs.by_replicate("status", pruned)[row]))
    at = int(ran[lead[ran].argmax() if fixed else lead[ran].argmin()])
    texts = {c: runs.by_replicate("output", c)[row, at] for c in grades}

    def side(condition: Condition, name: str) -> tuple[str, str]:
        if texts[condition] is None:
            return f"{name}: no reply", ""
        if runs.by_replicate("truncated", condition)[row, at]:
            return f"{name}: cut off", texts[condition]
        grade = _GRADES.get(grades[condition][at], "not judged")
        return f"{name}: {grade}" if metric == "correct" else name, texts[condition]

    shown = set(map(int, (runs.by_replicate("shown", pruned)[row, at] or "").split()))
    evidence = _evidence(problem, texts[FULL] or "", trials.matcher)
    return CaseStudy(
        runs.model,
        problem.id,
        "Fixed" if fixed else _LOSSES[metric],
        (side(FULL, "All of it"), side(pruned, sized(pruned))),
        tuple(plain(fact) for fact in evidence if fact.slot not in shown),
    )


def _evidence(problem: Problem, output: str, matcher: str) -> list[Fact]:
    return (
        list(problem.gold)
        or [fact for fact in problem.facts if names_an_answer(fact, problem)]
        or [fact for fact in problem.facts if recalled(output, fact, matcher)]
    )
