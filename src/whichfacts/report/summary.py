"""The questions that a report answers first, in plain sentences for one model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from whichfacts.analysis.graph_use import WITHOUT_A_ROLE
from whichfacts.analysis.model_runs import ModelRuns
from whichfacts.analysis.primary_metric import DISTANCE
from whichfacts.analysis.study import Analysis
from whichfacts.core.conditions import FULL, NONE
from whichfacts.core.search_plan import CONTROL
from whichfacts.core.trials import Notice
from whichfacts.report import verdict
from whichfacts.report.audit import bears_on
from whichfacts.report.blocks import Chart, KeyNumber, Missing, Table, study_command
from whichfacts.report.sections import scorecard
from whichfacts.report.wording import count, figure, listed, sentence


@dataclass(frozen=True)
class Answer:
    """One of the questions.

    Attributes:
        headline: The answer in a few words.
        sentences: The evidence for it.
        lede: The one sentence to act on.
        tone: `finding`, `open` (undecided, or not run) or `warning`.
        section: The id of the section or table that has its figures.
        code: A line of Python that acts on it.
        figures: Its numbers. Where there are any, the first of `sentences` says the same in words.
        chart: Its picture.
        table: The same in rows.
        missing: What was not run.
    """

    question: str
    headline: str
    sentences: tuple[str, ...]
    tone: Literal["finding", "open", "warning"]
    section: str
    code: str = ""
    figures: tuple[KeyNumber, ...] = ()
    chart: Chart | None = None
    table: Table | None = None
    lede: str = ""
    missing: tuple[Missing, ...] = ()


@dataclass(frozen=True)
class ModelSummary:
    """What the study says of one model, in plain sentences. A search has no `claims`."""

    model: str
    n_problems: int
    n_trials: int
    answers: tuple[Answer, ...]
    claims: Answer | None

    @property
    def lead(self) -> Answer:
        """The size of the context or, where none was tested, whether the graph is used."""
        use, _, size, _ = self.answers
        return use if size.headline == _UNTESTED else size


_USE = Answer("Does this model use the graph?", "Undecided", (), "open", "graph-use")
_KINDS = Answer("Which kinds of fact matter?", "Undecided", (), "open", "kinds")
_SIZE = Answer("How small can the context be?", "Undecided", (), "open", "budget")
_WARNINGS = Answer("What should I distrust?", "Nothing was flagged", (), "finding", "audit")

_UNTESTED = "Not tested"


def summarise(
    analysis: Analysis, runs: ModelRuns, notices: Sequence[Notice], code: str = ""
) -> ModelSummary:
    """The answers for one model. `notices` are those about it, or about the whole study."""
    if runs.usable(NONE, FULL):
        answers = [_use(analysis, runs), _kinds(analysis, runs)]
    else:
        why = ("Too many replies failed to conclude anything.",)
        answers = [
            replace(blank, headline="Cannot say", sentences=why, tone="warning", section="audit")
            for blank in (_USE, _KINDS)
        ]
    answers += [replace(_size(analysis, runs), code=code), _warnings(analysis, runs, notices)]
    n_problems = int(runs.table["problem"].nunique())
    return ModelSummary(
        runs.model, n_problems, len(runs.table), tuple(answers), _claims(analysis, runs)
    )


def _claims(analysis: Analysis, runs: ModelRuns) -> Answer | None:
    rows = analysis.scorecards.get(runs.model)
    if not rows:
        return None
    tested = [row for row in rows if row.verdict != "not_run"]
    cells = tuple(tuple(scorecard.in_brief(row)) for row in tested)
    return Answer(
        scorecard.QUESTION,
        scorecard.tally(rows),
        tuple(f"{row.claim}: {row.reason}" for row in tested if row.reason),
        "open",
        "replication",
        table=Table("claims", "", "", scorecard.COLUMNS, cells) if cells else None,
        missing=tuple(scorecard.not_run(analysis, rows)),
    )


def _use(analysis: Analysis, runs: ModelRuns) -> Answer:
    absent = [condition for condition in (NONE, FULL) if not runs.has(condition)]
    if absent and runs.model not in analysis.trials.searches:
        reason = f"No runs of {listed(absent)}."
        needed = study_command(analysis, reason, "--experiment", "baseline", models=[runs.model])
        return replace(_USE, headline=_UNTESTED, missing=(needed,))
    noise, use = analysis.floors[runs.model], analysis.uses[runs.model]
    certification = analysis.certifications[runs.model]
    metric, sentences = certification.metric.name, list(verdict.in_words(certification, None))
    if metric == DISTANCE and noise.gap.n:
        sentences.append(f"The gap between the two is {figure(noise.gap)}.")
    coverage = analysis.contrast(runs, "ktc_ref", FULL, NONE)
    if coverage:
        sentences.append(
            f"Outputs cover {runs.mean('ktc_ref', FULL):.0%} of the graph's terms with it and "
            f"{runs.mean('ktc_ref', NONE):.0%} without."
        )
    section = "gold-answers" if metric == "correct" else _USE.section
    if certification.tests and metric != DISTANCE:
        section = _candidates(analysis, runs)
    blank = replace(_USE, section=section, figures=tuple(verdict.key_numbers(certification, None)))
    if use.verdict != "inconclusive":
        # Distance cannot see one changed claim among many words.
        no = "Not in its wording" if metric == DISTANCE else "No"
        headline = "Yes" if use.verdict == "graph_used" else no
        return replace(blank, headline=headline, sentences=tuple(sentences), tone="finding")
    reason = verdict.CAUSES[use.cause].format(problems=count(use.n, "problem"))
    takes_terms = coverage and analysis.is_significant(coverage) and coverage.delta > 0
    if takes_terms and use.cause != "cut_off":
        doubt = f"Whether that changes the output beyond noise is open: {reason}."
        return replace(blank, headline="It takes terms from it", sentences=(*sentences, doubt))
    return replace(blank, sentences=(*sentences, sentence(reason)))


def _kinds(analysis: Analysis, runs: ModelRuns) -> Answer:
    use = analysis.uses[runs.model]
    if use.cause == "cut_off":
        return replace(_KINDS, sentences=(sentence(verdict.CAUSES[use.cause]),))
    if use.verdict == "graph_unused":
        sentences: tuple[str, ...] = ("It does much the same without any of them.",)
        return replace(_KINDS, headline="None", sentences=sentences, tone="finding")
    losses = dict(sorted(analysis.role_losses(runs), key=lambda entry: -entry[1].value))
    if losses:
        costs = listed((f"{figure(loss, '.0%')} for {role}" for role, loss in losses.items()), 3)
        cost = f"Removing a role loses this much of the graph's effect: {costs}."
        headline = f"It needs {listed(losses, 3)} facts"
        return Answer(_KINDS.question, headline, (cost,), "finding", "knockouts")
    caveat = (
        "No role's removal was shown to move the output beyond noise."
        if runs.has(WITHOUT_A_ROLE) and analysis.floors[runs.model].gap.n
        else "That is what it repeats; the knockout experiment tests what it needs."
    )
    found = analysis.uptake[runs.model]
    taken = [u for u in found if analysis.is_significant(u) and u.gain.value > 0][:3]
    if taken:
        rises = (f"{u.kind} facts from {u.none.value:.0%} to {u.full.value:.0%}" for u in taken)
        sentences = (f"On these problems, the graph raised its recall of {listed(rises)}.", caveat)
        headline = f"It repeats {listed(u.kind for u in taken)} facts"
        return replace(_KINDS, headline=headline, sentences=sentences, tone="finding")
    unclear = "No kind of fact is clearly recalled more with the graph than without."
    absent = "No role or relation has outputs with and without the graph on two problems."
    return replace(_KINDS, sentences=(unclear if found else absent,))


def _size(analysis: Analysis, runs: ModelRuns) -> Answer:
    certification = analysis.certifications[runs.model]
    swept = {*runs.sweep("keep"), *runs.sweep("keep", "tokens")}
    if swept <= {CONTROL} and not certification.is_search:
        why = "Only the random control was run." if swept else "It needs the topk experiment."
        return replace(_SIZE, headline=_UNTESTED, sentences=(why,))
    decision, id_ = certification.decision, f"tradeoff-{analysis.models.index(runs) + 1}"
    scores = verdict.in_words(certification, decision.condition)
    answer = replace(
        _SIZE,
        headline=verdict.headline(decision),
        section=_candidates(analysis, runs) if certification.tests else _SIZE.section,
        lede=verdict.lede(certification, decision),
        sentences=(*scores, *verdict.grounds(certification)),
        tone="open" if decision.verdict == "inconclusive" else "finding",
        figures=tuple(verdict.key_numbers(certification, decision.condition)),
        chart=verdict.loss_chart(certification, id_),
        table=verdict.loss_table(certification, id_),
    )
    return answer if runs.usable(FULL) else replace(answer, tone="warning")


def _candidates(analysis: Analysis, runs: ModelRuns) -> str:
    """The id of the table that has each context's score, loss and bound."""
    return f"table-candidates-{analysis.models.index(runs) + 1}"


def _warnings(analysis: Analysis, runs: ModelRuns, notices: Sequence[Notice]) -> Answer:
    if not notices:
        return replace(_WARNINGS, sentences=("Every check of the audit passed.",))
    own = [n for n in notices if bears_on(n, analysis.certifications[runs.model])]
    if not own:
        others = f"The audit has {count(len(notices), 'note')} on other results."
        return replace(_WARNINGS, headline="Nothing in this verdict", sentences=(others,))
    prefix = f"{runs.model}: "
    sentences = tuple(
        sentence(n.message.removeprefix(prefix), "") if n.message.startswith(prefix) else n.message
        for n in own
    )
    headline = sentence(listed(dict.fromkeys(n.code.replace("_", " ") for n in own), 3), "")
    return replace(_WARNINGS, headline=headline, sentences=sentences, tone="warning")
