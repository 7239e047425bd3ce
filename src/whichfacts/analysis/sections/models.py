"""Model against model, and sizes within a family."""

from collections.abc import Iterator
from itertools import pairwise

from whichfacts.analysis.evidence import Evidence
from whichfacts.analysis.exhibits import (
    N,
    Row,
    chart,
    contrast_table,
    curve,
    section,
    series,
    table,
)
from whichfacts.analysis.result import Band, Column, Missing, Panel, Section, Table
from whichfacts.analysis.runs import REFERENCE, SHOWN, Runs
from whichfacts.analysis.variance import decomposition
from whichfacts.analysis.wording import METRIC_NAMES
from whichfacts.core.stats import Estimate, ratio_interval

_FACTORS = ("model", "condition", "problem", "residual")


def comparison(evidence: Evidence) -> Section:
    """What explains the scores, and whether models differ."""
    rows: list[Row] = []
    for metric in SHOWN if evidence.options.paper_zeros else REFERENCE:
        if fit := decomposition(evidence.models, metric):
            shares = [getattr(fit, factor) for factor in _FACTORS]
            dominant = "model" if fit.model > fit.condition else "condition"
            rows.append(
                [METRIC_NAMES[metric], fit.n, dominant if fit.model >= 0 else None, *shares]
            )
    another = Missing("Comparing models needs a second.", evidence.command(models=["MODEL"]))
    return section(
        "models",
        "Models and sources of variance",
        "How much of a score depends on the model, the condition and the problem.",
        table(
            "variance",
            "Variance decomposition",
            "Shares of variance in a mixed model of the main conditions: fixed effects for model "
            "and condition, and a random intercept for each problem.",
            [
                *(Column("Metric", "text"), N, Column("Larger fixed effect", "text")),
                *(Column(factor.capitalize(), "percent", 1) for factor in _FACTORS),
            ],
            rows,
            "Table 10",
        ),
        contrast_table(evidence, "models", "Model against model"),
        missing=[] if len(evidence.models) > 1 else [another],
    )


def scaling(evidence: Evidence) -> Section:
    """The top-k curves of the models of one family."""
    families = _families(evidence)
    members = [runs for family in families.values() for runs in family]
    kept = _semantic_sweep(members)
    conditions = {"No graph": "none"} | {f"Top {k}": name for k, name in kept.items()}
    missing = evidence.lacking("topk", ("keep:semantic:*",))
    if not families:
        reason = "It needs two sizes of one family; `whichfacts models` lists the families."
        missing = [Missing(reason, evidence.command(models=["MODEL"]))]
    return section(
        "scaling",
        "Scaling within a family",
        "Whether a larger model needs fewer facts, with the family held fixed. The facts are the "
        "paper's ranker's.",
        chart(
            "scaling",
            "Compression by model size",
            "Each model's distance is to its own full-graph output.",
            (panel for entry in families.items() for panel in _scaling_panels(*entry, kept)),
            "Figure 5",
        ),
        _by_member(members, "trr", conditions | {"Full graph": "full"}, "Table 18"),
        _by_member(members, "d_sem", conditions, "Table 19"),
        findings=(_trend(name, family, kept) for name, family in families.items()),
        missing=missing,
    )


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


def _semantic_sweep(members: list[Runs]) -> dict[int, str]:
    sweeps = (runs.sweep("keep").get("semantic", {}) for runs in members)
    return dict(sorted({k: name for sweep in sweeps for k, name in sweep.items()}.items()))


def _scaling_panels(name: str, family: list[Runs], kept: dict[int, str]) -> Iterator[Panel]:
    distances = tuple(curve(runs, runs.model, "d_sem", kept) for runs in family)
    floors = tuple(
        Band(f"noise floor, {runs.model}", floor)
        for runs in family
        if (floor := runs.estimate("distance", "full")).n
    )
    yield Panel(name, "line", "Facts kept", METRIC_NAMES["d_sem"], distances, floors, log_x=True)

    def share(runs: Runs, condition: str) -> Estimate:
        part, whole = (runs.scores("trr_ref", c) for c in (condition, "full"))
        return ratio_interval(part, whole, runs.options.alpha)

    shares = tuple(series(r.model, ((k, share(r, c)) for k, c in kept.items())) for r in family)
    yield Panel(name, "line", "Facts kept", "TRR (ref) over the full graph's", shares, log_x=True)
    conditions = ("none", "full", "random", "shuffled", "targeted")
    recall = tuple(series(r.model, ((c, r.estimate("trr", c)) for c in conditions)) for r in family)
    yield Panel(name, "dots", "", "TRR", recall)


def _by_member(
    members: list[Runs], metric: str, conditions: dict[str, str], paper: str
) -> Table | None:
    rows: Iterator[Row] = (
        [label, *(runs.estimate(metric, name) for runs in members)]
        for label, name in conditions.items()
        if any(runs.scored(metric, name) for runs in members)
    )
    columns = [Column("Condition", "text"), *(Column(runs.model) for runs in members)]
    title, id_ = f"{METRIC_NAMES[metric]} by model size", f"scaling-{metric.replace('_', '-')}"
    return table(id_, title, "Smallest model of a family first.", columns, rows, paper)


def _trend(name: str, family: list[Runs], kept: dict[int, str]) -> str:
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
