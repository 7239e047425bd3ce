"""Density, ontology and topology, and the paper's summary of each model."""

from collections.abc import Iterator
from itertools import product

from whichfacts.analysis.contrasts import best
from whichfacts.analysis.findings import Evidence
from whichfacts.analysis.runs import Runs
from whichfacts.analysis.variance import variance_ratio
from whichfacts.core.conditions import FULL, NONE, Condition
from whichfacts.metrics import REFERENCE, SHOWN
from whichfacts.report.composing import Draft, Row
from whichfacts.report.exhibits import Column
from whichfacts.report.wording import label, sentence

AXES = {
    "density": [*map(Condition.of, ("sparse", "medium", "dense"))],
    "ontology": [*map(Condition.of, ("t1", "t3"))],
    "topology": [*map(Condition.of, ("2hop", "full_path"))],
}
_STYLES = [a + b + c for a, b, c in product(AXES["topology"], AXES["density"], AXES["ontology"])]

_GUIDANCE = {
    "2hop": "stay within two hops",
    "full_path": "follow the path to the outcome",
    "sparse": "keep the most relevant quarter",
    "medium": "keep the most relevant half",
    "dense": "write every fact as a sentence",
    "t1": "use coarse labels",
    "t3": "use rich labels",
}


def summary(evidence: Evidence) -> Draft:
    """Each model's gains, variance ratio and best graph."""
    intro = (
        "The variance ratio is the distance between one problem's outputs under the main "
        "conditions that were run, over the distance between problems."
    )
    draft = Draft(evidence, "summary", "Model summary", intro)
    coverage = "ktc" if evidence.options.paper_zeros else "ktc_ref"
    gains = {Condition.of("random"): "trr", Condition.of("shuffled"): "rfs", NONE: coverage}
    signed = (Column(f"{label(metric)}, full - {c}", "signed") for c, metric in gains.items())

    def row(runs: Runs) -> Row:
        deltas = (runs.interval(runs.difference(metric, FULL, c)) for c, metric in gains.items())
        winners = (best(runs, "trr", levels) for levels in AXES.values())
        names = (f"{c}{'' if clear else ' (unclear)'}" if c else None for c, clear in winners)
        return [runs.model, *deltas, variance_ratio(runs), *names]

    draft.table(
        "summary",
        "Graph utility by model",
        "Best is by TRR, which favours small graphs; unclear where it does not beat every "
        "other level.",
        ["Model", *signed, "Variance ratio", *(f"Best {axis}" for axis in AXES)],
        (row(runs) for runs in evidence.models if runs.has(NONE, FULL)),
        "Table 1",
    )
    draft.needs("baseline", NONE, FULL)
    return draft


def structure(evidence: Evidence) -> Draft:
    """The three axes, one at a time and together."""
    intro = "How many facts, how fine their labels, and how far from the problem they reach."
    draft = Draft(evidence, "structure", "Density, ontology and topology", intro)
    styles = evidence.matching(*_STYLES)
    caption = "TRR, RFS and KTC have a smaller denominator on a smaller graph; (ref) does not."
    conditions = [*(level for levels in AXES.values() for level in levels), *styles]
    metrics = *SHOWN, *REFERENCE, "recovery"
    draft.scores("structure", "Scores by structure", caption, conditions, metrics)
    draft.tests("structure", "Structural contrasts", "Tables 11 and 12")
    caption = "Guidance is given only where the best style beats every other."
    columns = "Model", "By", "Best style", "Guidance", "Score"
    rows = (row for runs in evidence.sound_models for row in _best_styles(runs, styles))
    draft.table("best-style", "Best graph style", caption, columns, rows, "Table 4")
    draft.differences("structure")
    for axis, levels in AXES.items():
        draft.needs(axis, *levels)
    if not styles:
        draft.needs("structure", _STYLES[0])
    return draft


def _best_styles(runs: Runs, styles: list[Condition]) -> Iterator[Row]:
    for metric in ("trr", "trr_ref", "rfs_ref"):
        style, clear = best(runs, metric, styles)
        if style:
            advice = sentence(", ".join(_GUIDANCE[step.kind] for step in style.steps))
            guidance = advice if clear else "No style is clearly best."
            yield [runs.model, label(metric), str(style), guidance, runs.estimate(metric, style)]
