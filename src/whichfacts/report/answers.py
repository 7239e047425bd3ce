"""The four questions that a report answers first, in plain sentences for one model."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from whichfacts.analysis.deciding import DISTANCE
from whichfacts.analysis.findings import WITHOUT_A_ROLE, Evidence
from whichfacts.analysis.runs import Runs
from whichfacts.core.conditions import FULL, NONE
from whichfacts.core.trials import Notice
from whichfacts.report import advice, levels
from whichfacts.report.audit import bears_on
from whichfacts.report.exhibits import Chart, Figure
from whichfacts.report.reasons import because
from whichfacts.report.sections.searches import SEARCH_SECTION
from whichfacts.report.wording import count, figure, listed, sentence


@dataclass(frozen=True)
class Answer:
    """One of the four questions.

    Attributes:
        headline: The answer in a few words.
        sentences: The evidence for it.
        tone: `finding`, `open` (undecided, or not run) or `warning`.
        section: The id of the section that has the detail.
        code: A line of Python that acts on it.
        figures: Its numbers. Where there are any, the first of `sentences` says the same in words.
        chart: Its picture.
    """

    question: str
    headline: str
    sentences: tuple[str, ...]
    tone: Literal["finding", "open", "warning"]
    section: str
    code: str = ""
    figures: tuple[Figure, ...] = ()
    chart: Chart | None = None


@dataclass(frozen=True)
class ModelSummary:
    """What the study says of one model, in plain sentences."""

    model: str
    n_problems: int
    n_trials: int
    answers: tuple[Answer, ...]

    @property
    def lead(self) -> Answer:
        """The size of the context or, where none was tested, whether the graph is used."""
        use, _, size, _ = self.answers
        return use if size.headline == _UNTESTED else size


_USE = Answer("Does this model use the graph?", "Undecided", (), "open", "graph-use")
_KINDS = Answer("Which kinds of fact matter?", "Undecided", (), "open", "kinds")
_SIZE = Answer("How small can the context be?", "Undecided", (), "open", "budget")
_DOUBTS = Answer("What should I distrust?", "Nothing was flagged", (), "finding", "audit")

_UNTESTED = "Not tested"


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
        words = advice.of_search(searched, evidence.choices[runs.model])
        answers[-1] = replace(_sized(evidence, runs, words), section=SEARCH_SECTION)
    n_problems = int(runs.table["problem"].nunique())
    return ModelSummary(
        runs.model, n_problems, len(runs.table), (*answers, _doubts(evidence, runs, notices))
    )


def _use(evidence: Evidence, runs: Runs) -> Answer:
    noise, use = evidence.floors[runs.model], evidence.uses[runs.model]
    choice = replace(evidence.choices[runs.model], verdict="inconclusive", condition=None)
    metric, sentences = choice.deciding.metric, list(levels.in_words(choice, None))
    if metric == DISTANCE and noise.gap.n:
        sentences.append(f"The gap between the two is {figure(noise.gap)}.")
    if coverage := evidence.contrast(runs, "ktc_ref", FULL, NONE):
        sentences.append(
            f"Outputs cover {runs.mean('ktc_ref', FULL):.0%} of the graph's terms with it and "
            f"{runs.mean('ktc_ref', NONE):.0%} without."
        )
    section = "gold-answers" if metric == "correct" else _USE.section
    blank = replace(_USE, section=section, figures=tuple(levels.figures(choice, None)))
    if use.verdict != "inconclusive":
        headline = "Yes" if use.verdict == "graph_used" else "No"
        return replace(blank, headline=headline, sentences=tuple(sentences), tone="finding")
    reason = because(use.cause, metric, use.n)
    doubt = f"Whether that changes the output beyond noise is open: {reason}."
    if coverage and evidence.holds(coverage) and coverage.delta > 0:
        return replace(blank, headline="It takes terms from it", sentences=(*sentences, doubt))
    return replace(blank, sentences=(*sentences, sentence(reason)))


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
    if budget := evidence.telling[runs.model]:
        return _sized(
            evidence, runs, advice.of_study(evidence, evidence.choices[runs.model], budget)
        )
    control = evidence.budgets_of(runs)
    why = "Only the random control was run." if control else "It needs the topk experiment."
    return replace(_SIZE, headline=_UNTESTED, sentences=(why,))


def _sized(evidence: Evidence, runs: Runs, grounds: Iterable[str]) -> Answer:
    choice, searched = evidence.choices[runs.model], evidence.searched.get(runs.model)
    price, margin = None, evidence.options.margin
    if searched:
        price, margin = searched.search.price, searched.search.margin
    return replace(
        _SIZE,
        headline=advice.headline(choice),
        sentences=(*levels.in_words(choice, price), *grounds),
        tone="open" if choice.verdict == "inconclusive" else "finding",
        code=advice.python_line(choice),
        figures=tuple(levels.figures(choice, price)),
        chart=levels.tradeoff(choice, f"tradeoff-{evidence.models.index(runs) + 1}", margin),
    )


def _doubts(evidence: Evidence, runs: Runs, notices: Sequence[Notice]) -> Answer:
    if not notices:
        return replace(_DOUBTS, sentences=("Every check of the audit passed.",))
    if not (own := [n for n in notices if bears_on(n, evidence.choices[runs.model])]):
        others = f"The audit has {count(len(notices), 'note')} on other results."
        return replace(_DOUBTS, headline="Nothing in this verdict", sentences=(others,))
    prefix = f"{runs.model}: "
    sentences = tuple(
        sentence(n.message.removeprefix(prefix), "") if n.message.startswith(prefix) else n.message
        for n in own
    )
    headline = sentence(listed(dict.fromkeys(n.code.replace("_", " ") for n in own), 3), "")
    return replace(_DOUBTS, headline=headline, sentences=sentences, tone="warning")
