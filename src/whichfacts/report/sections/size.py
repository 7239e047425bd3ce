"""How small the context can be: budgets, the top-k curves and the selectors."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import isnan

from whichfacts.analysis.budget import ContextBudget
from whichfacts.analysis.findings import Evidence
from whichfacts.analysis.runs import Runs
from whichfacts.core.conditions import ANY, FULL, NONE, Condition
from whichfacts.report.composing import DIFFERENCE, HOLM, Columns, Draft, P, Row, metric_column
from whichfacts.report.exhibits import Column, Panel
from whichfacts.report.levels import estimates, score_column
from whichfacts.report.panels import curves
from whichfacts.report.reasons import measure, stated
from whichfacts.report.wording import figure, label, listed

SWEEP = Condition.of("keep", "semantic", ANY)

_BASES = {
    "equal_k": "equal facts",
    "equal_tokens": "equal tokens",
    "interpolated": "equal tokens (interpolated)",
    "half_k": "half the facts",
}
_TOPOLOGICAL = ("degree", "betweenness", "pagerank")
_ACTIONS = {"keep": ("sufficiency", "Facts kept"), "remove": ("comprehensiveness", "Facts removed")}


def budget(evidence: Evidence) -> Draft:
    """The verdict on each selector, by the metric that decides."""
    margin, alpha = evidence.options.margin, evidence.options.alpha
    intro = (
        f"A budget is the smallest size whose recovery is shown to exceed {margin:.0%}. The chance "
        f"that any of a model's budgets below is wrongly sufficient is held to {alpha:.0%}."
    )
    draft = Draft(evidence, "budget", "Context budget", intro)
    if len(evidence.searched) == len(evidence.models):
        return draft
    add_budgets(draft, evidence.budgets, "budgets", "Budgets")
    _scores_by_context(draft)
    for runs in evidence.sound_models:
        if runs.sweep("keep"):
            draft.say(runs, f"Budgets are decided by {measure(evidence.deciding[runs.model])}.")
    if not evidence.budgets:
        draft.needs("topk", SWEEP)
    return draft


def add_budgets(draft: Draft, budgets: Sequence[ContextBudget], id_: str, title: str) -> None:
    """Add a table with a row for each budget."""
    columns: Columns = [
        *("Model", "Metric", "Selector", "Verdict", "Size", Column("Tokens saved", "percent", 0)),
        *(metric_column("recovery"), Column("Lower bound", digits=2), "n", "Why"),
    ]
    rows: Iterator[Row] = (
        [
            b.model,
            None if b.metric == "distance" else label(b.metric),
            b.selector if b.unit == "facts" else f"{b.selector}, by tokens",
            b.verdict,
            *(None if b.k is None else str(b.k), b.token_saving, b.recovery, b.lower_bound, b.n),
            None if b.verdict == "sufficient" else _why(draft.evidence, b),
        ]
        for b in budgets
    )
    caption = "The lower bound allows for the search over sizes and selectors."
    draft.table(id_, title, caption, columns, rows)


def _why(evidence: Evidence, budget: ContextBudget) -> str:
    """Only the verdict of the first screen says how many problems would decide it."""
    if budget != evidence.telling[budget.model]:
        budget = replace(budget, problems_needed=None)
    return stated(budget, evidence.options.margin).reason


def _scores_by_context(draft: Draft) -> None:
    rows: dict[Column, list[Row]] = {}
    for model, choice in draft.evidence.choices.items():
        if draft.evidence.budgets_of(choice.deciding.runs):
            found = estimates(choice).items()
            own: list[Row] = [[model, str(c), e.n, tokens, e] for c, (tokens, e) in found]
            rows.setdefault(score_column(choice), []).extend(own)
    for score, own_rows in rows.items():
        columns = "Model", "Condition", "n", Column("Tokens", digits=0), score
        caption = "The points of the first chart."
        draft.table(score.name.lower(), f"{score.name} by context", caption, columns, own_rows)


def sufficiency(evidence: Evidence) -> Draft:
    """Keeping the top facts, and removing them."""
    intro = (
        "If the top facts carry the effect, keeping them brings the output to the full-graph one, "
        "and removing them takes it away."
    )
    draft = Draft(evidence, "sufficiency", "Sufficiency and comprehensiveness", intro)
    panels = (
        replace(curves(evidence, r, "d_sem", x_label, r.sweep(action)), title=f"{r.model}: {name}")
        for r in evidence.models
        for action, (name, x_label) in _ACTIONS.items()
    )
    caption = (
        "Within a replicate, as in the paper. Below the floor, a change is less than what "
        "reordering the facts does."
    )
    draft.chart("sufficiency", "Distance to the full-graph output", caption, panels, "Figure 3")
    caption = "TRR is against the facts shown, so it rises as they get fewer."
    conditions = [condition for condition in evidence.conditions if condition.selection]
    metrics = "d_sem", "recovery", "trr", "trr_ref", "ktc_ref"
    draft.scores("sufficiency", "Top facts kept and removed", caption, conditions, metrics)
    _by_distance(draft)
    draft.needs("topk", SWEEP, Condition.of("remove", "semantic", ANY))
    return draft


def _by_distance(draft: Draft) -> None:
    evidence = draft.evidence
    swept = [runs for runs in evidence.models if evidence.budgets_of(runs)]
    caption = "Of the wording. The intervals are for each point alone; a budget's is stricter."
    panels = (panel for runs in swept for panel in _recovery_panels(evidence, runs))
    draft.chart("recovery", "Recovery by facts and by tokens", caption, panels)
    others = [budget for budget in evidence.distance_budgets if budget not in evidence.budgets]
    add_budgets(draft, others, "distance-budgets", "Budgets by distance")
    for runs in swept:
        if runs.usable(NONE, FULL) and isnan(runs.estimate("recovery", FULL).value):
            draft.say(runs, "There is no recovery to draw, as the gap is not clearly above 0.")


def selectors(evidence: Evidence) -> Draft:
    """The paper's tables of selectors, and paired comparisons of them."""
    intro = (
        "A selector that picks long facts wins at equal k by spending more, so each also meets "
        "the paper's ranker (semantic) and chance (random) at equal tokens."
    )
    draft = Draft(evidence, "selectors", "Selectors", intro)
    _by_selector(draft, "trr_ref", "Fixed-reference TRR by selector", "Table 13")
    _by_selector(draft, "d_sem", "Distance to the full-graph output by selector", "Table 14")
    rows: Iterator[Row] = (
        [
            *(c.model, f"{c.a} - {c.b}", _BASES[c.basis], label(c.metric), c.size),
            *(f"{c.tokens_a:.0f} vs {c.tokens_b:.0f}", c.delta.n, c.delta, c.p, c.p_holm),
        ]
        for c in evidence.selectors
    )
    caption = (
        "The size is the first selector's. Where no token budget was run, the second is read "
        "off a straight line between its sizes, which understates a curve that bends. Holm "
        "corrects over the sizes of one comparison."
    )
    columns = "Model", "Selectors", "At", "Metric", "Size", "Tokens", "n", DIFFERENCE, P, HOLM
    draft.table("selector-comparisons", "Selectors compared", caption, columns, rows)
    for runs in evidence.sound_models:
        draft.say(runs, *_selector_findings(evidence, runs))
    rivals = ("semantic", "random", *_TOPOLOGICAL)
    draft.needs("topk", *(Condition.of("keep", name, ANY) for name in rivals))
    return draft


def _recovery_panels(evidence: Evidence, runs: Runs) -> Iterator[Panel]:
    by_facts, by_tokens = runs.sweep("keep"), runs.sweep("keep", "tokens")
    yield curves(evidence, runs, "recovery", "Facts kept", by_facts)
    sweeps = by_facts | {f"{name}, by tokens": sweep for name, sweep in by_tokens.items()}
    at_tokens = {
        name: {round(runs.mean("context_tokens", c)): c for c in sweep.values()}
        for name, sweep in sweeps.items()
    }
    yield replace(curves(evidence, runs, "recovery", "Context tokens", at_tokens), log_x=False)


def _by_selector(draft: Draft, metric: str, title: str, paper: str) -> None:
    models = draft.evidence.models
    names = list(dict.fromkeys(name for runs in models for name in runs.sweep("keep")))
    rows: Iterator[Row] = (
        [runs.model, k, *(runs.estimate(metric, Condition.of("keep", name, k)) for name in names)]
        for runs in models
        for k in sorted({k for sweep in runs.sweep("keep").values() for k in sweep})
    )
    id_ = f"selectors-{metric.replace('_', '-')}"
    draft.table(id_, title, "With the top k facts kept.", ["Model", "k", *names], rows, paper)


def _selector_findings(evidence: Evidence, runs: Runs) -> list[str]:
    """The differences that hold: in recovery where there is one, and else in coverage."""
    own = [c for c in evidence.selectors if c.model == runs.model]
    metric = "recovery" if any(c.metric == "recovery" for c in own) else "ktc_ref"
    # The topological selectors are baselines, and their many rows are left to the table.
    tested = [c for c in own if c.metric == metric and c.a not in _TOPOLOGICAL]
    leads: dict[str, list[str]] = {}
    for c in filter(evidence.holds, tested):
        pair = f"{c.a} against {c.b}, at {_BASES[c.basis]}"
        leads.setdefault(pair, []).append(f"{figure(c.delta, '+.2f')} at {c.size}")
    name = label(metric)
    if tested and not leads:
        selectors = listed(dict.fromkeys(s for c in tested for s in (c.a, c.b)))
        return [f"{name} does not clearly differ between {selectors}."]
    return [f"{pair}: {name} {listed(found)}." for pair, found in leads.items()]
