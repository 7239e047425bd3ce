"""How small the context can be: budgets, the top-k curves and the selectors."""

from collections.abc import Iterator, Sequence
from math import isnan

from whichfacts.analysis.evidence import Evidence
from whichfacts.analysis.exhibits import (
    MODEL,
    N,
    Row,
    bands,
    chart,
    curve,
    metric_column,
    scores_table,
    section,
    table,
)
from whichfacts.analysis.result import Column, ContextBudget, Panel, Section, Table
from whichfacts.analysis.runs import Runs
from whichfacts.analysis.wording import METRIC_NAMES, figure, listed

_BASES = {
    "equal_k": "equal facts",
    "equal_tokens": "equal tokens",
    "interpolated": "equal tokens (interpolated)",
    "half_k": "half the facts",
}
_TOPOLOGICAL = ("degree", "betweenness", "pagerank")
_SWEEP = ("keep:semantic:*",)


def budget(evidence: Evidence) -> Section:
    """The verdict on each selector, and the recovery curves behind it."""
    margin, alpha = evidence.options.margin, evidence.options.alpha
    return section(
        "budget",
        "Context budget",
        f"A budget is the smallest size whose recovery is shown to exceed {margin:.0%}. The chance "
        f"that any of a model's budgets below is wrongly sufficient is held to {alpha:.0%}.",
        chart(
            "recovery",
            "Recovery by facts and by tokens",
            "The intervals are for each point alone; a budget's bound is stricter.",
            (panel for runs in evidence.models for panel in _recovery_panels(evidence, runs)),
        ),
        budget_table(evidence.budgets, "budgets", "Budgets"),
        findings=(
            evidence.about(runs, "There is no recovery to draw, as the gap is not clearly above 0.")
            for runs in evidence.sound_models
            if runs.sweep("keep") and isnan(runs.estimate("recovery", "full").value)
        ),
        missing=[] if evidence.budgets else evidence.lacking("topk", _SWEEP),
    )


def budget_table(budgets: Sequence[ContextBudget], id_: str, title: str) -> Table | None:
    """A row for each budget."""
    columns = [
        *(MODEL, Column("Metric", "text"), Column("Selector", "text"), Column("Verdict", "text")),
        *(Column("Size", "text"), Column("Tokens saved", "percent", 0), metric_column("recovery")),
        *(Column("Lower bound", digits=2), N, Column("Why", "text")),
    ]
    rows: Iterator[Row] = (
        [
            b.model,
            None if b.metric == "distance" else METRIC_NAMES[b.metric],
            b.selector if b.unit == "facts" else f"{b.selector}, by tokens",
            b.verdict,
            *(None if b.k is None else str(b.k), b.token_saving, b.recovery, b.lower_bound, b.n),
            None if b.verdict == "sufficient" else b.reason,
        ]
        for b in budgets
    )
    caption = "The lower bound allows for the search over sizes and selectors."
    return table(id_, title, caption, columns, rows)


def sufficiency(evidence: Evidence) -> Section:
    """Keeping the top facts, and removing them."""
    titles = {
        "keep": ("sufficiency", "Facts kept"),
        "remove": ("comprehensiveness", "Facts removed"),
    }
    panels = (
        Panel(
            f"{runs.model}: {name}",
            "line",
            x_label,
            METRIC_NAMES["d_sem"],
            tuple(curve(runs, s, "d_sem", sizes) for s, sizes in runs.sweep(action).items()),
            bands(evidence, runs, "d_sem"),
            log_x=True,
        )
        for runs in evidence.models
        for action, (name, x_label) in titles.items()
    )
    return section(
        "sufficiency",
        "Sufficiency and comprehensiveness",
        "If the top facts carry the effect, keeping them brings the output to the full-graph one, "
        "and removing them takes it away.",
        chart(
            "sufficiency",
            "Distance to the full-graph output",
            "Within a replicate, as in the paper. Below the floor, a change is less than what "
            "reordering the facts does.",
            panels,
            "Figure 3",
        ),
        scores_table(
            evidence,
            "sufficiency",
            "Top facts kept and removed",
            "TRR is against the facts shown, so it rises as they get fewer.",
            evidence.conditions(r"(keep|remove):[^+]+"),
            ("d_sem", "recovery", "trr", "trr_ref", "ktc_ref"),
        ),
        missing=evidence.lacking("topk", (*_SWEEP, "remove:semantic:*")),
    )


def selectors(evidence: Evidence) -> Section:
    """The paper's tables of selectors, and paired comparisons of them."""
    columns = [
        *(MODEL, Column("Selectors", "text"), Column("At", "text"), Column("Metric", "text")),
        *(Column("Size", "text"), Column("Tokens", "text"), N, Column("Difference", "signed")),
        *(Column("p", "p"), Column("Holm", "p")),
    ]
    rows: Iterator[Row] = (
        [
            *(c.model, f"{c.a} - {c.b}", _BASES[c.basis], METRIC_NAMES[c.metric], c.size),
            *(f"{c.tokens_a:.0f} vs {c.tokens_b:.0f}", c.delta.n, c.delta, c.p, c.p_holm),
        ]
        for c in evidence.selectors
    )
    rivals = ("semantic", "random", *_TOPOLOGICAL)
    return section(
        "selectors",
        "Selectors",
        "A selector that picks long facts wins at equal k by spending more, so each also meets "
        "the paper's ranker (semantic) and chance (random) at equal tokens.",
        _by_selector(evidence, "trr_ref", "Fixed-reference TRR by selector", "Table 13"),
        _by_selector(
            evidence, "d_sem", "Distance to the full-graph output by selector", "Table 14"
        ),
        table(
            "selector-comparisons",
            "Selectors compared",
            "The size is the first selector's. Where no token budget was run, the second is read "
            "off a straight line between its sizes, which understates a curve that bends. Holm "
            "corrects over the sizes of one comparison.",
            columns,
            rows,
        ),
        findings=(
            text for runs in evidence.sound_models for text in _selector_findings(evidence, runs)
        ),
        missing=evidence.lacking("topk", (f"keep:{name}:*" for name in rivals)),
    )


def _recovery_panels(evidence: Evidence, runs: Runs) -> Iterator[Panel]:
    levels = bands(evidence, runs, "recovery")
    by_facts, by_tokens = runs.sweep("keep"), runs.sweep("keep", "tokens")
    curves = tuple(curve(runs, name, "recovery", sizes) for name, sizes in by_facts.items())
    yield Panel(runs.model, "line", "Facts kept", "Recovery", curves, levels, log_x=True)

    def points(sizes: dict[int, str]) -> dict[int, str]:
        return {round(runs.mean("context_tokens", name)): name for name in sizes.values()}

    sweeps = by_facts | {f"{name}, by tokens": sizes for name, sizes in by_tokens.items()}
    curves = tuple(curve(runs, name, "recovery", points(sizes)) for name, sizes in sweeps.items())
    yield Panel(runs.model, "line", "Context tokens", "Recovery", curves, levels)


def _by_selector(evidence: Evidence, metric: str, title: str, paper: str) -> Table | None:
    names = list(dict.fromkeys(name for runs in evidence.models for name in runs.sweep("keep")))
    rows: Iterator[Row] = (
        [runs.model, k, *(runs.estimate(metric, f"keep:{name}:{k}") for name in names)]
        for runs in evidence.models
        for k in sorted({k for sizes in runs.sweep("keep").values() for k in sizes})
    )
    columns = [MODEL, Column("k", "count"), *map(Column, names)]
    id_ = f"selectors-{metric.replace('_', '-')}"
    return table(id_, title, "With the top k facts kept.", columns, rows, paper)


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
    name = METRIC_NAMES[metric]
    sentences = [f"{pair}: {name} {listed(found)}." for pair, found in leads.items()]
    if tested and not leads:
        selectors = listed(dict.fromkeys(s for c in tested for s in (c.a, c.b)))
        sentences = [f"{name} does not clearly differ between {selectors}."]
    return [evidence.about(runs, sentence) for sentence in sentences]
