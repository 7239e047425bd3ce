"""The four questions of the first screen, answered in plain sentences for one model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from whichfacts.analysis.budget import most_telling
from whichfacts.analysis.distances import mean_of
from whichfacts.analysis.findings import WITHOUT_A_ROLE, Evidence
from whichfacts.analysis.recommendation import Searched
from whichfacts.analysis.runs import Runs
from whichfacts.core.conditions import FULL, NONE
from whichfacts.core.search_plan import CONTROL
from whichfacts.core.trials import Notice
from whichfacts.report import advice
from whichfacts.report.reasons import because, measure, stated
from whichfacts.report.wording import count, figure, listed, sentence


@dataclass(frozen=True)
class Answer:
    """One of the four questions of the first screen.

    Attributes:
        headline: The answer in a few words.
        sentences: The evidence for it.
        tone: `finding`, `open` (undecided, or not run) or `warning`.
        section: The id of the section that has the detail.
        code: A line of Python that acts on it.
    """

    question: str
    headline: str
    sentences: tuple[str, ...]
    tone: Literal["finding", "open", "warning"]
    section: str
    code: str = ""


@dataclass(frozen=True)
class ModelSummary:
    """What the study says of one model, in plain sentences."""

    model: str
    n_problems: int
    n_trials: int
    answers: tuple[Answer, ...]


_USE = Answer("Does this model use the graph?", "Undecided", (), "open", "graph-use")
_KINDS = Answer("Which kinds of fact matter?", "Undecided", (), "open", "kinds")
_SIZE = Answer("How small can the context be?", "Undecided", (), "open", "budget")
_DOUBTS = Answer("What should I distrust?", "Nothing was flagged", (), "finding", "audit")

SEARCH_SECTION = "search"
_SHOWN_NOTICES = 2


def summarise(evidence: Evidence, runs: Runs, notices: Sequence[Notice]) -> ModelSummary:
    """The answers for one model. `notices` are those about it, or about the whole study."""
    if runs.usable(NONE, FULL):
        answers = [_use(evidence, runs), _kinds(evidence, runs), _size(evidence, runs)]
    else:
        why = ("Too many replies failed to conclude anything.",)
        answers = [
            replace(blank, headline="Cannot say", sentences=why, tone="warning", section="audit")
            for blank in (_USE, _KINDS, _SIZE)
        ]
    if searched := evidence.searched.get(runs.model):
        answers[-1] = _recommended(searched)
    n_problems = int(runs.table["problem"].nunique())
    return ModelSummary(runs.model, n_problems, len(runs.table), (*answers, _doubts(runs, notices)))


def _use(evidence: Evidence, runs: Runs) -> Answer:
    noise, use = evidence.floors[runs.model], evidence.uses[runs.model]
    deciding, sentences = evidence.deciding[runs.model], []
    if noise.gap.n:
        sentences.append(
            f"Dropping the graph moves the output by {noise.ceiling.value:.2f} and reordering it "
            f"by {noise.floor.value:.2f}, a gap of {figure(noise.gap)}."
        )
    coverage = evidence.contrast(runs, "ktc_ref", FULL, NONE)
    if coverage:
        sentences.append(
            f"Outputs cover {runs.mean('ktc_ref', FULL):.0%} of the graph's terms with it and "
            f"{runs.mean('ktc_ref', NONE):.0%} without."
        )
    gold = "correct" if evidence.trials.judge else "answer_match"
    if runs.scored(gold) and runs.scored(gold, NONE):
        sentences.append(
            f"It gives the gold answer {runs.mean(gold, FULL):.0%} of the time with "
            f"it and {runs.mean(gold, NONE):.0%} without."
        )
    if deciding.metric == "agrees" and use.n:
        again, without = (mean_of(deciding.values(condition)) for condition in (FULL, NONE))
        sentences.append(
            f"It surely says the same {again:.0%} of the time with the facts reordered, and "
            f"{without:.0%} without them."
        )
    if use.verdict != "inconclusive":
        headline = "Yes" if use.verdict == "graph_used" else "No"
        return replace(_USE, headline=headline, sentences=tuple(sentences), tone="finding")
    reason = because(use.cause, deciding.metric, use.n)
    doubt = f"Whether that changes the output beyond noise is open: {reason}."
    if coverage and evidence.holds(coverage) and coverage.delta > 0:
        return replace(_USE, headline="It takes terms from it", sentences=(*sentences, doubt))
    return replace(_USE, sentences=(*sentences, sentence(reason)))


def _kinds(evidence: Evidence, runs: Runs) -> Answer:
    if evidence.uses[runs.model].verdict == "graph_unused":
        sentences: tuple[str, ...] = ("It does the same without any of them.",)
        return replace(_KINDS, headline="None", sentences=sentences, tone="finding")
    if losses := dict(sorted(evidence.role_losses(runs), key=lambda entry: -entry[1].value)):
        costs = listed((f"{figure(loss, '.0%')} for {role}" for role, loss in losses.items()), 3)
        cost = f"Removing a role loses this much of the graph's effect: {costs}."
        headline = f"It needs {listed(losses, 3)} facts"
        return Answer(_KINDS.question, headline, (cost,), "finding", "knockouts")
    caveat = (
        "No role's removal was shown to move the output beyond noise."
        if runs.has(WITHOUT_A_ROLE) and evidence.floors[runs.model].gap.n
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


def _size(evidence: Evidence, runs: Runs) -> Answer:
    deciding, own = evidence.deciding[runs.model], evidence.budgets_of(runs)
    if not (telling := most_telling(deciding, own)):
        why = "Only the random control was run." if own else "It needs the topk experiment."
        return replace(_SIZE, headline="Not tested", sentences=(why,))
    best = stated(telling, evidence.options.margin)
    sentences = [best.reason, f"Budgets are decided by {measure(deciding)}."]
    for chance in (b for b in own if b.selector == CONTROL and b.k):
        if not best.k or (chance.unit == best.unit and (chance.k or 0) <= best.k):
            size = count(chance.k or 0, chance.unit)
            sentences.append(f"No selector was shown to beat chance, which suffices at {size}.")
    headlines = {
        "sufficient": f"{count(best.k or 0, best.unit)}, chosen by {best.selector}",
        "needs_full_graph": "No tested budget is enough",
        "graph_unused": "It needs no graph",
    }
    if best.verdict not in headlines:
        return replace(_SIZE, sentences=tuple(sentences))
    headline = headlines[best.verdict]
    return replace(_SIZE, headline=headline, sentences=tuple(sentences), tone="finding")


def _recommended(searched: Searched) -> Answer:
    decided = searched.recommendation.verdict != "inconclusive"
    tone: Literal["finding", "open"] = "finding" if decided else "open"
    words = advice.headline(searched), advice.advice(searched)
    return Answer(_SIZE.question, *words, tone, SEARCH_SECTION, advice.python_line(searched))


def _doubts(runs: Runs, notices: Sequence[Notice]) -> Answer:
    if not notices:
        return replace(_DOUBTS, sentences=("Every check of the audit passed.",))
    prefix = f"{runs.model}: "
    sentences = tuple(
        sentence(n.message.removeprefix(prefix), "") if n.message.startswith(prefix) else n.message
        for n in notices[:_SHOWN_NOTICES]
    )
    headline = sentence(listed(dict.fromkeys(n.code.replace("_", " ") for n in notices), 3), "")
    return replace(_DOUBTS, headline=headline, sentences=sentences, tone="warning")
