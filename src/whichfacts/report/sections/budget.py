"""How small the context can be, what pruning broke or fixed, and which selector does best."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from math import isnan

import numpy as np

from whichfacts.analysis.certificate import Certification, facts_naming_an_answer
from whichfacts.analysis.model_runs import ModelRuns
from whichfacts.analysis.primary_metric import DISTANCE
from whichfacts.analysis.study import Analysis
from whichfacts.core.claim import Claim
from whichfacts.core.conditions import ANY, FULL, NONE, Condition
from whichfacts.core.facts import Fact
from whichfacts.core.prompts import plain
from whichfacts.core.text import split_sentences
from whichfacts.metrics.catalogue import recalled
from whichfacts.report.blocks import (
    DIFFERENCE,
    HOLM,
    CaseStudy,
    Cells,
    Column,
    Columns,
    MarkedClaim,
    P,
    Panel,
    SectionBuilder,
    curve,
    curves,
    label,
    metric_column,
)
from whichfacts.report.verdict import loss_table, promise, reason, scored_by
from whichfacts.report.wording import count, figure, listed, rounded_up, sized

SWEEP = Condition.of("keep", "semantic", ANY)

_BASES = {
    "equal_k": "equal facts",
    "equal_tokens": "equal tokens",
    "interpolated": "equal tokens (interpolated)",
    "half_k": "half the facts",
}
_TOPOLOGICAL = ("degree", "betweenness", "pagerank")
_ACTIONS = {"keep": ("sufficiency", "Facts kept"), "remove": ("comprehensiveness", "Facts removed")}


_LOSSES = {"correct": "Broken", "agrees": "Changed", "claims_kept": "Changed", DISTANCE: "Moved"}
_GRADES = {1: "right", 0: "wrong"}

_NOTABLE_LOSS = 0.1
_WORST = 20
"""Of long answers, most of which differ a little, the page shows so many that lose the most."""


def budget(analysis: Analysis) -> SectionBuilder:
    """Every context that was tried, and a study's verdict on each selector."""
    intro = (
        "A budget is the smallest context whose loss is shown to be within the limit. The bounds "
        "allow for every candidate, and for stopping early. Other intervals on this page do not: "
        "they only describe. A reply that cannot be read counts against the smaller context."
    )
    section = SectionBuilder(analysis, "budget", "Context budget", intro)
    tested = [own for own in analysis.certifications.values() if own.tests]
    for certification in tested:
        number = analysis.models.index(certification.runs) + 1
        if certification.runs.usable(FULL):
            section.say(certification.runs, *_what_was_tried(certification))
        section.tables.append(loss_table(certification, f"candidates-{number}"))
    columns: Columns = [
        *("Model", "Selector", "Verdict", "Size", Column("Tokens saved", "percent", 0)),
        *(Column("Loss", digits=1), Column("At most", digits=1), metric_column("recovery")),
        *("n", "Why"),
    ]
    rows = (row for own in analysis.certifications.values() for row in _budgets(own))
    caption = "Where no size is certified, the loss is that of the closest."
    section.table("budgets", "Budgets by selector", caption, columns, rows)
    if not tested:
        section.needs("topk", SWEEP)
    return section


def _what_was_tried(certification: Certification) -> Iterator[str]:
    search = certification.search
    yield f"A budget must {promise(search.limit)}, by {scored_by(certification.metric)}."
    if certification.is_search:
        tried = sum(bool(test.reach) for test in certification.tests.values())
        yield (
            f"{tried} of {count(len(search.candidates), 'candidate')} and "
            f"{certification.reach(FULL):,} of {count(len(search.problems), 'problem')} were "
            "tried, the likeliest candidate first."
        )
    if search.held_out:
        yield f"{count(search.held_out, 'other problem')} served only to order the candidates."
    if search.learned_from:
        yield f"Left out: {count(search.learned_from, 'problem')} that a selector learned from."


def _budgets(certification: Certification) -> Iterator[Cells]:
    runs = certification.runs
    for (selector, unit), decision in certification.by_selector.items():
        n, loss, bound = certification.measured_loss(decision.condition)
        name = selector if unit == "facts" else f"{selector}, by tokens"
        start, losses = (runs.model, name, decision.verdict), (loss, bound and rounded_up(bound))
        chosen = decision.certified
        if chosen and chosen.selection:
            size, saving = chosen.selection.budget.size, runs.saving(chosen)
            recovery = runs.recovery(certification.metric.name, chosen)
            yield [*start, size, saving, *losses, recovery, n, None]
        else:
            yield [*start, None, None, *losses, None, n, reason(certification, decision)]


def changes(analysis: Analysis) -> Iterator[SectionBuilder]:
    """The section, if any context was pruned."""
    intro = (
        "Each problem whose answer changed. The evidence is the data's own; without any, it is the "
        "facts that name a gold answer, or else those that the full graph's output repeats."
    )
    section = SectionBuilder(analysis, "changes", "What pruning broke and fixed", intro)
    for certification in analysis.certifications.values():
        pruned = certification.decision.condition
        comparable = analysis.trials.problems and certification.runs.usable(FULL)
        if pruned and pruned.selection and comparable:
            worse, better = _changed(certification, pruned)
            section.say(certification.runs, _tally(certification, pruned, len(worse), len(better)))
            if certification.metric.name == "claims_kept":
                worse = worse[:_WORST]
            section.cases += (_case(certification, pruned, row, fixed=False) for row in worse)
            section.cases += (_case(certification, pruned, row, fixed=True) for row in better)
    if section.cases:
        yield section


def _changed(certification: Certification, pruned: Condition) -> tuple[list[int], list[int]]:
    """The rows of the problems that got worse, and of those that got better."""
    own, full = certification.scores(pruned), certification.scores(FULL)
    metric = certification.metric.name
    if metric == DISTANCE:
        halfway = (certification.score(FULL) + certification.score(NONE)) / 2
        return np.flatnonzero(own > np.maximum(full, halfway)).tolist(), []
    if metric == "claims_kept":
        losses = np.where(np.isnan(own), 0, certification.metric.losses(pruned))
        worst_first = np.argsort(-losses, kind="stable").tolist()
        return [row for row in worst_first if losses[row] >= _NOTABLE_LOSS], []
    fixed = (own > full) & (metric == "correct")
    return np.flatnonzero(own < full).tolist(), np.flatnonzero(fixed).tolist()


def _tally(certification: Certification, pruned: Condition, worse: int, better: int) -> str:
    problems = count(certification.problems_run(pruned), "problem")
    what = {
        "correct": f"broke {worse:,} and fixed {better:,}",
        "agrees": f"changed the answer to {worse:,}",
        "claims_kept": f"lost {100 * _NOTABLE_LOSS:g} points or more on {worse:,}",
        DISTANCE: f"moved the output of {worse:,} over halfway to that of no context",
    }[certification.metric.name]
    return f"Of {problems}, keeping {sized(pruned)} {what}."


def _case(certification: Certification, pruned: Condition, row: int, *, fixed: bool) -> CaseStudy:
    """The replicate that shows the change best."""
    runs, trials = certification.runs, certification.metric.trials
    metric = certification.metric.name
    problem = trials.problems[runs.problems[row]]
    grades = {c: runs.by_replicate(metric, c)[row] for c in (FULL, pruned)}
    lead = (grades[pruned] == 1).astype(int) - (grades[FULL] == 1)
    ran = np.flatnonzero(np.isfinite(runs.by_replicate("status", pruned)[row]))
    at = int(ran[lead[ran].argmax() if fixed else lead[ran].argmin()])
    claims: tuple[MarkedClaim, ...] = ()
    if certification.metric.by_claims[row]:
        marked = {int(i): _marked(certification, pruned, problem.id, int(i) + 1) for i in ran}
        at = max(marked, key=lambda i: _weight(marked[i]))
        claims = marked[at]
    texts = {c: runs.by_replicate("output", c)[row, at] for c in grades}

    def side(condition: Condition, name: str) -> tuple[str, str]:
        if texts[condition] is None:
            return f"{name}: no reply", ""
        if runs.by_replicate("truncated", condition)[row, at]:
            return f"{name}: cut off", texts[condition]
        grade = _GRADES.get(grades[condition][at], "not judged")
        return f"{name}: {grade}" if metric == "correct" else name, texts[condition]

    slots = runs.by_replicate("shown", pruned)[row, at] or ""
    shown = {fact.slot: fact for fact in trials.facts_shown(problem.id, str(pruned), slots)}
    repeated = (fact for fact in problem.facts if recalled(texts[FULL] or "", fact, trials.matcher))
    evidence = problem.gold or facts_naming_an_answer(problem) or repeated
    sides = side(FULL, "All of it"), side(pruned, sized(pruned))
    why = "Fixed" if fixed else _LOSSES[metric]
    if any(claim.mark == "contradicted" for claim in claims):
        why = "Contradicted"
    return CaseStudy(
        runs.model,
        problem.id,
        why,
        sides[1:] if claims and not problem.answers else sides,
        tuple(filter(None, (_dropped(fact, shown.get(fact.slot)) for fact in evidence))),
        claims,
    )


def _dropped(fact: Fact, kept: Fact | None) -> str:
    """All of `fact`, or the sentences that a shortened one lacks."""
    if not kept:
        return plain(fact)
    return " ".join(own for own in split_sentences(fact.description) if own not in kept.description)


def _marked(
    certification: Certification, pruned: Condition, problem: str, replicate: int
) -> tuple[MarkedClaim, ...]:
    """The reference's claims, marked by what the pruned reply does to each."""
    model, stored = certification.runs.model, certification.metric.trials.claims
    own, full = (stored.get((model, problem, str(c), replicate), ()) for c in (pruned, FULL))
    lost_anyway = {claim.text for claim in full if not claim.is_kept}

    def mark(claim: Claim) -> str:
        if claim.contradicted:
            return "contradicted"
        if claim.is_kept or claim.kept is None:
            return ""
        return "missed" if claim.text in lost_anyway else "dropped"

    return tuple(MarkedClaim(claim.text, mark(claim), claim.against) for claim in own)


def _weight(claims: tuple[MarkedClaim, ...]) -> tuple[int, int]:
    marks = [claim.mark for claim in claims]
    return marks.count("contradicted"), marks.count("dropped")


def sufficiency(analysis: Analysis) -> SectionBuilder:
    """Keeping the top facts, and removing them."""
    intro = (
        "If the top facts carry the effect, keeping them brings the output to the full-graph one, "
        "and removing them takes it away."
    )
    section = SectionBuilder(analysis, "sufficiency", "Sufficiency and comprehensiveness", intro)
    panels = (
        replace(curves(analysis, r, "d_sem", x_label, r.sweep(action)), title=f"{r.model}: {name}")
        for r in analysis.models
        for action, (name, x_label) in _ACTIONS.items()
    )
    caption = (
        "Within a replicate, as in the paper. Below the floor, a change is less than what "
        "reordering the facts does."
    )
    together = (_models_together(analysis, action) for action in _ACTIONS)
    title = "Distance to the full-graph output"
    section.chart("sufficiency", title, f"By the paper's ranker. {caption}", together, "Figure 3")
    section.chart("sufficiency-by-selector", f"{title}, by selector", caption, panels)
    caption = "TRR is against the facts shown, so it rises as they get fewer."
    conditions = [condition for condition in analysis.conditions if condition.selection]
    metrics = "d_sem", "recovery", "trr", "trr_ref", "ktc_ref"
    section.scores("sufficiency", "Top facts kept and removed", caption, conditions, metrics)
    _recovery_by_distance(section)
    section.needs("topk", SWEEP, Condition.of("remove", "semantic", ANY))
    return section


def _models_together(analysis: Analysis, action: str) -> Panel:
    name, x_label = _ACTIONS[action]
    sweeps = {runs: runs.sweep(action).get("semantic", {}) for runs in analysis.models}
    lines = tuple(curve(runs, runs.model, "d_sem", sweep) for runs, sweep in sweeps.items())
    panel = curves(analysis, analysis.models[0], "d_sem", x_label, {})
    bands = panel.bands if len(sweeps) == 1 else ()  # each model has levels of its own
    return replace(panel, title=name.capitalize(), series=lines, bands=bands)


def _recovery_by_distance(section: SectionBuilder) -> None:
    analysis = section.analysis
    studies = (own for own in analysis.certifications.values() if not own.is_search)
    swept = [own.runs for own in studies if own.tests]
    caption = "Of the wording, which certifies nothing. The intervals are for each point alone."
    panels = (panel for runs in swept for panel in _recovery_panels(analysis, runs))
    section.chart("recovery", "Recovery by facts and by tokens", caption, panels)
    for runs in swept:
        if runs.usable(NONE, FULL) and isnan(runs.estimate("recovery", FULL).value):
            section.say(runs, "There is no recovery to draw, as the gap is not clearly above 0.")


def _recovery_panels(analysis: Analysis, runs: ModelRuns) -> Iterator[Panel]:
    by_facts, by_tokens = runs.sweep("keep"), runs.sweep("keep", "tokens")
    yield curves(analysis, runs, "recovery", "Facts kept", by_facts)
    sweeps = by_facts | {f"{name}, by tokens": sweep for name, sweep in by_tokens.items()}
    at_tokens = {
        name: {round(runs.mean("context_tokens", c)): c for c in sweep.values()}
        for name, sweep in sweeps.items()
    }
    yield replace(curves(analysis, runs, "recovery", "Context tokens", at_tokens), log_x=False)


def selectors(analysis: Analysis) -> SectionBuilder:
    """The paper's tables of selectors, and paired comparisons of them."""
    intro = (
        "A selector that picks long facts wins at equal k by spending more, so each also meets "
        "the paper's ranker (semantic) and chance (random) at equal tokens."
    )
    section = SectionBuilder(analysis, "selectors", "Selectors", intro)
    _by_selector(section, "trr_ref", "Fixed-reference TRR by selector", "Table 13")
    _by_selector(section, "d_sem", "Distance to the full-graph output by selector", "Table 14")
    rows: Iterator[Cells] = (
        [
            *(c.model, f"{c.a} - {c.b}", _BASES[c.basis], label(c.metric), c.size),
            *(f"{c.tokens_a:.0f} vs {c.tokens_b:.0f}", c.delta.n, c.delta, c.p, c.p_holm),
        ]
        for c in analysis.selectors
    )
    caption = (
        "The size is the first selector's. Where no token budget was run, the second is read "
        "off a straight line between its sizes, which understates a curve that bends. Holm "
        "corrects over the sizes of one comparison."
    )
    columns = "Model", "Selectors", "At", "Metric", "Size", "Tokens", "n", DIFFERENCE, P, HOLM
    section.table("selector-comparisons", "Selectors compared", caption, columns, rows)
    for runs in analysis.usable_models:
        section.say(runs, *_selector_findings(analysis, runs))
    rivals = ("semantic", "random", *_TOPOLOGICAL)
    section.needs("topk", *(Condition.of("keep", name, ANY) for name in rivals))
    return section


def _by_selector(section: SectionBuilder, metric: str, title: str, paper: str) -> None:
    models = section.analysis.models
    names = list(dict.fromkeys(name for runs in models for name in runs.sweep("keep")))
    rows: Iterator[Cells] = (
        [runs.model, k, *(runs.estimate(metric, Condition.of("keep", name, k)) for name in names)]
        for runs in models
        for k in sorted({k for sweep in runs.sweep("keep").values() for k in sweep})
    )
    id_ = f"selectors-{metric.replace('_', '-')}"
    section.table(id_, title, "With the top k facts kept.", ["Model", "k", *names], rows, paper)


def _selector_findings(analysis: Analysis, runs: ModelRuns) -> list[str]:
    """The differences that hold: in recovery where there is one, and else in coverage."""
    own = [c for c in analysis.selectors if c.model == runs.model]
    metric = "recovery" if any(c.metric == "recovery" for c in own) else "ktc_ref"
    # The topological selectors are baselines, and their many rows are left to the table.
    tested = [c for c in own if c.metric == metric and c.a not in _TOPOLOGICAL]
    leads = defaultdict(list)
    for c in filter(analysis.is_significant, tested):
        pair = f"{c.a} against {c.b}, at {_BASES[c.basis]}"
        leads[pair].append(f"{figure(c.delta, '+.2f')} at {c.size}")
    name = label(metric)
    if tested and not leads:
        selectors = listed(dict.fromkeys(s for c in tested for s in (c.a, c.b)))
        return [f"{name} does not clearly differ between {selectors}."]
    return [
        f"{pair}, they differ. On these problems: {name} {listed(found)}."
        for pair, found in leads.items()
    ]
