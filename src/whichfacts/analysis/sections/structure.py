"""Density, ontology and topology, and the paper's summary of each model."""

from collections.abc import Iterable, Iterator

from whichfacts.analysis.evidence import Evidence
from whichfacts.analysis.exhibits import (
    MODEL,
    Row,
    contrast_findings,
    contrast_table,
    scores_table,
    section,
    table,
)
from whichfacts.analysis.result import Column, Section
from whichfacts.analysis.runs import REFERENCE, SHOWN, Runs
from whichfacts.analysis.variance import variance_ratio
from whichfacts.analysis.wording import METRIC_NAMES
from whichfacts.core.stats import sign_flip_p

AXES = {
    "density": ("sparse", "medium", "dense"),
    "ontology": ("t1", "t3"),
    "topology": ("2hop", "full_path"),
}
STYLES = r"(2hop|full_path)\+(sparse|medium|dense)\+(t1|t3)"

_GUIDANCE = {
    "2hop": "stay within two hops",
    "full_path": "follow the path to the outcome",
    "sparse": "keep the most relevant quarter",
    "medium": "keep the most relevant half",
    "dense": "write every fact as a sentence",
    "t1": "use coarse labels",
    "t3": "use rich labels",
}


def summary(evidence: Evidence) -> Section:
    """Each model's gains, variance ratio and best graph."""
    coverage = "ktc" if evidence.options.paper_zeros else "ktc_ref"
    gains = {"random": "trr", "shuffled": "rfs", "none": coverage}
    columns = [
        MODEL,
        *(Column(f"{METRIC_NAMES[m]}, full - {name}", "signed") for name, m in gains.items()),
        Column("Variance ratio"),
        *(Column(f"Best {axis}", "text") for axis in AXES),
    ]

    def row(runs: Runs) -> Row:
        deltas = (runs.scores(m, "full") - runs.scores(m, name) for name, m in gains.items())
        winners = (_best(runs, "trr", levels) for levels in AXES.values())
        labels = (name if clear or not name else f"{name} (unclear)" for name, clear in winners)
        return [runs.model, *map(runs.interval, deltas), variance_ratio(runs), *labels]

    return section(
        "summary",
        "Model summary",
        "The variance ratio is the distance between one problem's outputs under the main "
        "conditions that were run, over the distance between problems.",
        table(
            "summary",
            "Graph utility by model",
            "Best is by TRR, which favours small graphs; unclear where it does not beat every "
            "other level.",
            columns,
            (row(runs) for runs in evidence.models if runs.has("none", "full")),
            "Table 1",
        ),
        missing=evidence.lacking("baseline", ("none", "full")),
    )


def structure(evidence: Evidence) -> Section:
    """The three axes, one at a time and together."""
    styles = evidence.conditions(STYLES)
    missing = [found for axis, levels in AXES.items() for found in evidence.lacking(axis, levels)]
    columns = [MODEL, *(Column(name, "text") for name in ("By", "Best style", "Guidance"))]
    return section(
        "structure",
        "Density, ontology and topology",
        "How many facts, how fine their labels, and how far from the problem they reach.",
        scores_table(
            evidence,
            "structure",
            "Scores by structure",
            "TRR, RFS and KTC have a smaller denominator on a smaller graph; (ref) does not.",
            [*(name for levels in AXES.values() for name in levels), *styles],
            (*SHOWN, *REFERENCE, "recovery"),
        ),
        contrast_table(evidence, "structure", "Structural contrasts", "Tables 11 and 12"),
        table(
            "best-style",
            "Best graph style",
            "Guidance is given only where the best style beats every other.",
            [*columns, Column("Score")],
            (row for runs in evidence.sound_models for row in _best_styles(runs, styles)),
            "Table 4",
        ),
        findings=contrast_findings(evidence, "structure"),
        missing=missing + ([] if styles else evidence.lacking("structure", ("2hop+sparse+t1",))),
    )


def _best(runs: Runs, metric: str, conditions: Iterable[str]) -> tuple[str | None, bool]:
    """The condition with the highest mean, and whether it is significantly above every other."""
    scored = [name for name in conditions if runs.scored(metric, name)]
    if len(scored) < 2:
        return None, False
    best, *others = sorted(scored, key=lambda name: -runs.mean(metric, name))
    leads = (runs.scores(metric, best) - runs.scores(metric, name) for name in others)
    return best, all(sign_flip_p(lead, runs.options.seed) <= runs.options.alpha for lead in leads)


def _best_styles(runs: Runs, styles: list[str]) -> Iterator[Row]:
    for metric in ("trr", "trr_ref", "rfs_ref"):
        best, clear = _best(runs, metric, styles)
        if best:
            advice = ", ".join(_GUIDANCE[step] for step in best.split("+")).capitalize()
            guidance = f"{advice}." if clear else "No style is clearly best."
            yield [runs.model, METRIC_NAMES[metric], best, guidance, runs.estimate(metric, best)]
