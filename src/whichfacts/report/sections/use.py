"""Whether a model uses the graph: the noise floor, and the gold answers."""

from whichfacts.analysis.findings import Evidence
from whichfacts.core.conditions import FULL, NONE, Condition
from whichfacts.metrics import GOLD
from whichfacts.report.composing import FACTS, Draft, metric_column
from whichfacts.report.exhibits import Column, Missing
from whichfacts.report.panels import curves, dots
from whichfacts.report.wording import distance_name

_LEVELS = {
    "full graph, reordered": FULL,
    "labels shuffled": Condition.of("shuffled"),
    "another problem's graph": Condition.of("random"),
    "no graph": NONE,
}


def graph_use(evidence: Evidence) -> Draft:
    """The floor and the ceiling, and every condition between them."""
    intro = (
        "Does the graph change the output by more than reordering its facts does? "
        f"Distance: {distance_name(evidence.trials)}."
    )
    draft = Draft(evidence, "graph-use", "Graph use and the noise floor", intro)
    caption = "Across different replicates. A model that ignores the graph has all at one level."
    panels = (dots(evidence, runs, "distance", "Context", _LEVELS) for runs in evidence.models)
    draft.chart("noise-floor", "Distance to the full-graph output", caption, panels)
    floors = evidence.floors.values()
    draft.table(
        "noise-floor",
        "Floor and ceiling",
        "Distance to the full-graph output of another replicate.",
        ["Model", "n", "Floor", "Ceiling", "Gap", "Verdict"],
        ([f.model, f.gap.n, f.floor, f.ceiling, f.gap, f.verdict] for f in floors if f.gap.n),
    )
    recoveries = (r for r in evidence.recoveries if r.metric == "distance")
    draft.table(
        "recovery",
        "Recovery by condition",
        "Fieller intervals. A model whose gap is not clearly above zero has no recovery.",
        ["Model", "Condition", "n", FACTS, Column("Tokens", digits=0), metric_column("recovery")],
        ([r.model, r.condition, r.recovery.n, r.facts, r.tokens, r.recovery] for r in recoveries),
    )
    draft.needs("baseline", NONE, FULL)
    if not draft.missing and any(not evidence.floors[r.model].gap.n for r in evidence.sound_models):
        draft.ask_for("A noise floor needs two replicates.", "--replicates", "2")
    return draft


def gold_answers(evidence: Evidence) -> Draft:
    """Accuracy by condition."""
    intro = "Agreeing with the full-graph output is not being right."
    draft = Draft(evidence, "gold-answers", "Gold answers", intro)
    if not (metrics := [m for m in GOLD if any(runs.scored(m) for runs in evidence.models)]):
        draft.missing.append(Missing("No output was scored against a gold answer."))
        return draft
    panels = (
        curves(evidence, runs, metric, "Facts kept", runs.sweep("keep"))
        for runs in evidence.models
        for metric in metrics
    )
    draft.chart("gold-answers", "Scores against the gold answer", "By facts kept.", panels)
    title = "Gold-answer scores by condition"
    caption = (
        "Correct leaves out the replies that failed or could not be judged, and grades a cut one "
        "as it stands. Accuracy counts all of those as not right."
    )
    if any(len(problem.answers) > 1 for problem in evidence.trials.problems.values()):
        metrics.append("answer_set_f1")
    draft.scores("gold-answers", title, caption, evidence.conditions, metrics, always=True)
    return draft
