"""Model against model, and sizes within a family."""

from collections.abc import Iterator
from itertools import pairwise

from whichfacts.analysis.findings import Evidence
from whichfacts.analysis.runs import Runs
from whichfacts.analysis.variance import decomposition
from whichfacts.core.conditions import FULL, NONE, Condition
from whichfacts.core.stats import Estimate, ratio_interval
from whichfacts.metrics import REFERENCE, SHOWN
from whichfacts.report.composing import Columns, Draft, Row
from whichfacts.report.exhibits import Band, Column, Panel
from whichfacts.report.panels import Sweep, curve, series
from whichfacts.report.sections.size import SWEEP
from whichfacts.report.wording import label

_FACTORS = ("model", "condition", "problem", "residual")


def comparison(evidence: Evidence) -> Draft:
    """What explains the scores, and whether models differ."""
    intro = "How much of a score depends on the model, the condition and the problem."
    draft = Draft(evidence, "models", "Models and sources of variance", intro)
    rows: list[Row] = []
    for metric in SHOWN if evidence.options.paper_zeros else REFERENCE:
        if fit := decomposition(evidence.models, metric):
            shares = [getattr(fit, factor) for factor in _FACTORS]
            dominant = "model" if fit.model > fit.condition else "condition"
            rows.append([label(metric), fit.n, dominant if fit.model >= 0 else None, *shares])
    caption = (
        "Shares of variance in a mixed model of the main conditions: fixed effects for model "
        "and condition, and a random intercept for each problem."
    )
    factors = (Column(factor.capitalize(), "percent", 1) for factor in _FACTORS)
    columns: Columns = ["Metric", "n", "Larger fixed effect", *factors]
    draft.table("variance", "Variance decomposition", caption, columns, rows, "Table 10")
    draft.tests("models", "Model against model")
    if len(evidence.models) < 2:
        draft.ask_for("Comparing models needs a second.", models=["MODEL"])
    return draft


def scaling(evidence: Evidence) -> Draft:
    """The top-k curves of the models of one family."""
    intro = (
        "Whether a larger model needs fewer facts, with the family held fixed. The facts are the "
        "paper's ranker's."
    )
    draft = Draft(evidence, "scaling", "Scaling within a family", intro)
    if not (families := _families(evidence)):
        reason = "It needs two sizes of one family; `whichfacts models` lists the families."
        draft.ask_for(reason, models=["MODEL"])
        return draft
    members = [runs for family in families.values() for runs in family]
    kept = {k: c for runs in members for k, c in runs.sweep("keep").get("semantic", {}).items()}
    kept = {k: kept[k] for k in sorted(kept)}
    caption = "Each model's distance is to its own full-graph output."
    panels = (panel for entry in families.items() for panel in _scaling_panels(*entry, kept))
    draft.chart("scaling", "Compression by model size", caption, panels, "Figure 5")
    conditions = {"No graph": NONE} | {f"Top {k}": c for k, c in kept.items()}
    _by_member(draft, members, "trr", conditions | {"Full graph": FULL}, "Table 18")
    _by_member(draft, members, "d_sem", conditions, "Table 19")
    draft.findings += filter(None, (_trend(*entry, kept) for entry in families.items()))
    draft.needs("topk", SWEEP)
    return draft


def _families(evidence: Evidence) -> dict[str, list[Runs]]:
    """The models of each family that has two sizes, smallest first."""
    found: dict[str, list[tuple[float, Runs]]] = {}
    for runs in evidence.models:
        facts = evidence.trials.models.get(runs.model)
        if facts and facts.family and facts.size:
            found.setdefault(facts.family, []).append((facts.size, runs))
    return {
        name: [runs for _, runs in sorted(members, key=lambda member: member[0])]
        for name, members in found.items()
        if len({size for size, _ in members}) > 1
    }


def _scaling_panels(name: str, family: list[Runs], kept: Sweep) -> Iterator[Panel]:
    distances = tuple(curve(runs, runs.model, "d_sem", kept) for runs in family)
    floors = tuple(
        Band(f"noise floor, {runs.model}", floor)
        for runs in family
        if (floor := runs.estimate("distance", FULL)).n
    )
    yield Panel(name, "line", "Facts kept", label("d_sem"), distances, floors, log_x=True)

    def share(runs: Runs, condition: Condition) -> Estimate:
        part, whole = (runs.scores("trr_ref", c) for c in (condition, FULL))
        return ratio_interval(part, whole, runs.options.alpha)

    shares = tuple(series(r.model, ((k, share(r, c)) for k, c in kept.items())) for r in family)
    yield Panel(name, "line", "Facts kept", "TRR (ref) over the full graph's", shares, log_x=True)
    named = {c: Condition.of(c) for c in ("none", "full", "random", "shuffled", "targeted")}
    recall = (
        series(r.model, ((k, r.estimate("trr", c)) for k, c in named.items())) for r in family
    )
    yield Panel(name, "dots", "Condition", "TRR", tuple(recall))


def _by_member(
    draft: Draft, members: list[Runs], metric: str, conditions: dict[str, Condition], paper: str
) -> None:
    rows: Iterator[Row] = (
        [name, *(runs.estimate(metric, c) for runs in members)]
        for name, c in conditions.items()
        if any(runs.scored(metric, c) for runs in members)
    )
    columns = ["Condition", *(runs.model for runs in members)]
    title, id_ = f"{label(metric)} by model size", f"scaling-{metric.replace('_', '-')}"
    draft.table(id_, title, "Smallest model of a family first.", columns, rows, paper)


def _trend(name: str, family: list[Runs], kept: Sweep) -> str:
    shared = [c for c in kept.values() if all(r.scored("d_sem", c) and r.usable(c) for r in family)]
    if not shared:
        return ""
    closer = sum(
        all(small.mean("d_sem", c) > large.mean("d_sem", c) for small, large in pairwise(family))
        for c in shared
    )
    return (
        f"{name}: the mean distance falls with every step up in size at {closer} of the "
        f"{len(shared)} values of k. This describes the curves and is not a test."
    )
