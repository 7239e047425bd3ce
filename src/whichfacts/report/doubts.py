"""The audit's checks on verdicts: what was not judged, and confounds."""

from collections import Counter
from collections.abc import Iterator

from whichfacts.analysis.checks import LIKE_LENGTH, overlap, removed_kinds, unequal_lengths
from whichfacts.analysis.findings import Evidence
from whichfacts.analysis.runs import Runs
from whichfacts.core.conditions import ANY, FULL, Condition
from whichfacts.metrics.judgements import gradable
from whichfacts.metrics.lexical import METRICS_VERSION
from whichfacts.report.wording import label, listed

OFTEN = 0.1
"""The share of unsure replies, or of controls of another length, that is worth a notice."""

ALIKE = 0.5
"""Two positions whose removed roles have less than this in common cannot be compared."""

_MATCHED = Condition.of("random_matched")


def unsure_replies(evidence: Evidence, runs: Runs) -> Iterator[str]:
    """Replies that the primary metric could call neither way."""
    metric = evidence.certifications[runs.model].metric
    swept = (c for c in runs.conditions if c.selection and c.selection.action == "keep")
    shares = {condition: metric.unsure(condition) for condition in (FULL, *swept)}
    worst = max(shares, key=shares.__getitem__)
    if shares[worst] >= OFTEN:
        cause = (
            "The judge was unsure, failed, or gave no grade that could be read."
            if evidence.trials.judge
            else "--judge MODEL can settle them."
        )
        yield (
            f"{shares[worst]:.0%} of the replies under {worst} could be judged neither way on "
            f"{label(metric.name).lower()}. Such a reply counts against a budget, unless both "
            f"contexts gave the same one. {cause}"
        )


def long_answers_unjudged(evidence: Evidence) -> Iterator[str]:
    """Gold answers that only a judge can grade."""
    problems, judged = evidence.trials.problems.values(), bool(evidence.trials.judge)
    long = sum(bool(p.answers) and not gradable(p, judged=judged) for p in problems)
    if long and any(own.race.tests for own in evidence.certifications.values()):
        yield (
            f"{long:,} of {len(problems):,} problems have only long gold answers, so no verdict "
            "says that their replies are right. --judge MODEL grades them."
        )


def older_scores(evidence: Evidence) -> Iterator[str]:
    """The logs hold an earlier release's `answer_match`."""
    version = evidence.trials.signature.get("metrics_version", METRICS_VERSION)
    if version < METRICS_VERSION and any(runs.scored("answer_match") for runs in evidence.models):
        yield (
            "Answer match is as an earlier release stored it; the verdicts do not rest on it. "
            "Running the study again brings it up to date, with no request."
        )


def length_confounded(evidence: Evidence, runs: Runs) -> Iterator[str]:
    """A control that is often much longer or shorter than the full graph."""
    for control in (Condition.of("random"), Condition.of("targeted"), _MATCHED):
        share, least, most = unequal_lengths(runs, control)
        if share >= OFTEN:
            flag = "" if runs.has(_MATCHED) else "--condition "
            remedy = f" {flag}{_MATCHED} has equal tokens." * (control == Condition.of("random"))
            yield (
                f"{control} has {least:.2f} to {most:.2f} times the tokens of the full graph, and "
                f"differs by over {LIKE_LENGTH - 1:.0%} on {share:.0%} of the problems. Its "
                f"effect may be one of length.{remedy}"
            )


def position_is_role(evidence: Evidence, runs: Runs) -> Iterator[str]:
    """Bridges and the facts that they are compared with are of different roles."""

    def removed(position: str) -> Counter[str]:
        return removed_kinds(runs, evidence.trials, Condition.of("knockout", position, ANY))

    bridges, others = removed("bridge"), {at: removed(at) for at in ("peripheral", "random")}
    apart = [at for at, kinds in others.items() if kinds and overlap(bridges, kinds) < ALIKE]
    if bridges and apart:
        usual = listed(kind for kind, _ in bridges.most_common(3))
        yield (
            f"position cannot be told from role here: the bridges are mostly {usual} facts, and "
            f"most {listed(apart)} picks are not. A difference between them may be one of role."
        )
