"""The four questions of the first screen, answered in plain sentences for one model."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from whichfacts.analysis.distances import mean_of
from whichfacts.analysis.evidence import Evidence
from whichfacts.analysis.floor import graph_use
from whichfacts.analysis.result import Answer, ContextBudget, ModelSummary
from whichfacts.analysis.runs import GOLD, Runs
from whichfacts.analysis.wording import METRIC_NAMES, count, figure, listed
from whichfacts.core.stats import Estimate
from whichfacts.core.trials import Notice

_USE = Answer("Does this model use the graph?", "Undecided", (), "open", "graph-use")
_KINDS = Answer("Which kinds of fact matter?", "Undecided", (), "open", "kinds")
_SIZE = Answer("How small can the context be?", "Undecided", (), "open", "budget")
_DOUBTS = Answer("What should I distrust?", "Nothing was flagged", (), "finding", "audit")

_SHOWN_NOTICES = 2


def summarise(evidence: Evidence, runs: Runs, notices: Sequence[Notice]) -> ModelSummary:
    """The answers for one model. `notices` are those about it, or about the whole study."""
    if runs.usable("none", "full"):
        answers = [_use(evidence, runs), _kinds(evidence, runs), _size(evidence, runs)]
    else:
        why = ("Too many replies failed to conclude anything.",)
        answers = [
            replace(blank, headline="Cannot say", sentences=why, tone="warning", section="audit")
            for blank in (_USE, _KINDS, _SIZE)
        ]
    n_problems = int(runs.table["problem"].nunique())
    return ModelSummary(runs.model, n_problems, len(runs.table), (*answers, _doubts(runs, notices)))


def _use(evidence: Evidence, runs: Runs) -> Answer:
    noise, use = evidence.floors[runs.model], graph_use(runs, "distance")
    sentences = []
    if noise.gap.n:
        sentences.append(
            f"Dropping the graph moves the output by {noise.ceiling.value:.2f} and reordering it "
            f"by {noise.floor.value:.2f}, a gap of {figure(noise.gap)}."
        )
    coverage = evidence.contrast(runs, "ktc_ref", "full", "none")
    if coverage:
        sentences.append(
            f"Outputs cover {runs.mean('ktc_ref', 'full'):.0%} of the graph's terms with it and "
            f"{runs.mean('ktc_ref', 'none'):.0%} without."
        )
    if runs.scored("answer_match") and runs.scored("answer_match", "none"):
        sentences.append(
            f"It gives the gold answer {runs.mean('answer_match', 'full'):.0%} of the time with "
            f"it and {runs.mean('answer_match', 'none'):.0%} without."
        )
    if use.verdict != "inconclusive":
        headline = "Yes" if use.verdict == "graph_used" else "No"
        return replace(_USE, headline=headline, sentences=tuple(sentences), tone="finding")
    doubt = f"Whether that changes the output beyond noise is open: {use.reason}."
    if coverage and evidence.holds(coverage) and coverage.delta > 0:
        return replace(_USE, headline="It takes terms from it", sentences=(*sentences, doubt))
    return replace(_USE, sentences=(*sentences, _sentence(use.reason)))


def _kinds(evidence: Evidence, runs: Runs) -> Answer:
    if evidence.floors[runs.model].verdict == "graph_unused":
        sentences: tuple[str, ...] = ("It does the same without any of them.",)
        return replace(_KINDS, headline="None", sentences=sentences, tone="finding")
    knocked = runs.matching(r"knockout_role:([^+]+)")
    if losses := dict(sorted(_role_losses(evidence, runs), key=lambda entry: -entry[1].value)):
        costs = listed((f"{figure(loss, '.0%')} for {role}" for role, loss in losses.items()), 3)
        sentence = f"Removing a role loses this much of the graph's effect: {costs}."
        headline = f"It needs {listed(losses, 3)} facts"
        return Answer(_KINDS.question, headline, (sentence,), "finding", "knockouts")
    caveat = (
        "No role's removal was shown to move the output beyond noise."
        if knocked and evidence.floors[runs.model].gap.n
        else "That is what it repeats; the knockout experiment tests what it needs."
    )
    found = evidence.uptake[runs.model]
    if taken := [u for u in found if evidence.holds(u) and u.gain.value > 0][:3]:
        rises = (f"{u.kind} facts from {u.none.value:.0%} to {u.full.value:.0%}" for u in taken)
        sentences = (f"The graph raises its recall of {listed(rises)}.", caveat)
        headline = f"It repeats {listed(u.kind for u in taken)} facts"
        return replace(_KINDS, headline=headline, sentences=sentences, tone="finding")
    unclear = "No kind of fact is clearly recalled more with the graph than without."
    absent = "No role or relation has outputs with and without the graph on two problems."
    return replace(_KINDS, sentences=(unclear if found else absent,))


def _role_losses(evidence: Evidence, runs: Runs) -> Iterator[tuple[str, Estimate]]:
    """The roles whose removal moves the output beyond the floor, with the recovery lost."""
    for name, role in runs.matching(r"knockout_role:([^+]+)"):
        moved = evidence.contrast(runs, "distance", name, "full")
        kept = runs.estimate("recovery", name)
        if evidence.holds(moved) and runs.usable(name) and kept.high < 1:
            yield role, Estimate(1 - kept.value, 1 - kept.high, 1 - kept.low, kept.n)


def _size(evidence: Evidence, runs: Runs) -> Answer:
    if not (own := [budget for budget in evidence.budgets if budget.model == runs.model]):
        return replace(_SIZE, headline="Not tested", sentences=("It needs the topk experiment.",))
    best = _most_telling(runs, own)
    sentences = [best.reason]
    gold = next((metric for metric in GOLD if runs.scored(metric)), None)
    if rivals := [b for b in evidence.answer_budgets if (b.model, b.metric) == (runs.model, gold)]:
        right = _most_telling(runs, rivals)
        if {best.verdict, right.verdict} != {"inconclusive"}:
            reason = right.reason[0].lower() + right.reason[1:]
            sentences.append(f"By {METRIC_NAMES[right.metric].lower()}: {reason}")
    headlines = {
        "sufficient": f"{count(best.k or 0, best.unit)}, chosen by {best.selector}",
        "needs_full_graph": "No tested budget is enough",
        "graph_unused": "It needs no graph",
    }
    if best.verdict not in headlines:
        return replace(_SIZE, sentences=tuple(sentences))
    headline = headlines[best.verdict]
    return replace(_SIZE, headline=headline, sentences=tuple(sentences), tone="finding")


def _most_telling(runs: Runs, budgets: list[ContextBudget]) -> ContextBudget:
    """The budget that saves most; else the best selector that is undecided; else the best."""

    def rank(budget: ContextBudget) -> tuple[float, bool, float]:
        largest = list(runs.sweep("keep", budget.unit)[budget.selector].values())[-1]
        gain = float(np.nan_to_num(mean_of(runs.gain(budget.metric, largest))))
        return budget.token_saving or 0, budget.verdict == "inconclusive", gain

    return max(budgets, key=rank)


def _doubts(runs: Runs, notices: Sequence[Notice]) -> Answer:
    if not notices:
        return replace(_DOUBTS, sentences=("Every check of the audit passed.",))
    prefix = f"{runs.model}: "
    sentences = tuple(
        _sentence(n.message.removeprefix(prefix), "") if n.message.startswith(prefix) else n.message
        for n in notices[:_SHOWN_NOTICES]
    )
    headline = _sentence(listed(dict.fromkeys(n.code.replace("_", " ") for n in notices), 3), "")
    return replace(_DOUBTS, headline=headline, sentences=sentences, tone="warning")


def _sentence(text: str, end: str = ".") -> str:
    return text[:1].upper() + text[1:] + end
