"""Whether a model uses the graph: the noise floor, the controls and the gold answers."""

from whichfacts.analysis.evidence import Evidence
from whichfacts.analysis.exhibits import (
    MODEL,
    N,
    bands,
    chart,
    contrast_findings,
    contrast_table,
    curve,
    dots,
    metric_column,
    recovered,
    scores_table,
    section,
    table,
)
from whichfacts.analysis.result import Column, Missing, Panel, Section
from whichfacts.analysis.runs import GOLD, REFERENCE, SHOWN
from whichfacts.analysis.sections.size import budget_table
from whichfacts.analysis.wording import METRIC_NAMES


def graph_use(evidence: Evidence) -> Section:
    """The floor and the ceiling, and every condition between them."""
    floors = evidence.floors.values()
    missing = evidence.lacking("baseline", ("none", "full"))
    if not missing and any(not evidence.floors[r.model].gap.n for r in evidence.sound_models):
        reason = "A noise floor needs two replicates."
        missing = [Missing(reason, evidence.command("--replicates", "2"))]
    labels = {
        "full graph, reordered": "full",
        "labels shuffled": "shuffled",
        "another problem's graph": "random",
        "no graph": "none",
    }
    return section(
        "graph-use",
        "Graph use and the noise floor",
        "A rerun with the same facts in another order already changes the output: that distance "
        "is the floor. The distance with no graph is the ceiling. Recovery places a condition "
        f"between them, from 0 (no graph) to 1 (full graph). Distance: {evidence.distance}.",
        chart(
            "noise-floor",
            "Distance to the full-graph output",
            "Across different replicates. A model that ignores the graph has all at one level.",
            (dots(evidence, runs, "distance", labels) for runs in evidence.models),
        ),
        table(
            "noise-floor",
            "Floor and ceiling",
            "Distance to the full-graph output of another replicate.",
            [MODEL, N, *map(Column, ("Floor", "Ceiling", "Gap")), Column("Verdict", "text")],
            ([f.model, f.gap.n, f.floor, f.ceiling, f.gap, f.verdict] for f in floors if f.gap.n),
        ),
        table(
            "recovery",
            "Recovery by condition",
            "Fieller intervals. A model whose gap is not clearly above zero has no recovery.",
            [
                *(MODEL, Column("Condition", "text"), N),
                *(Column("Facts", digits=1), Column("Tokens", digits=0), metric_column("recovery")),
            ],
            (
                [r.model, r.condition, r.recovery.n, r.facts, r.tokens, r.recovery]
                for r in evidence.recoveries
                if r.metric == "distance"
            ),
        ),
        missing=missing,
    )


def gold_answers(evidence: Evidence) -> Section:
    """Accuracy by condition, and the budget in those terms."""
    metrics = [metric for metric in GOLD if any(runs.scored(metric) for runs in evidence.models)]
    panels = (
        Panel(
            runs.model,
            "line",
            "Facts kept",
            METRIC_NAMES[metric],
            tuple(curve(runs, s, metric, sizes) for s, sizes in runs.sweep("keep").items()),
            bands(evidence, runs, metric),
            log_x=True,
        )
        for runs in evidence.models
        for metric in metrics
    )
    return section(
        "gold-answers",
        "Gold answers",
        "Agreeing with the full-graph output is not being right. Here recovery is the share of "
        "the full graph's gain over no graph, against the gold answer.",
        chart("gold-answers", "Scores against the gold answer", "By facts kept.", panels),
        budget_table(evidence.answer_budgets, "answer-budgets", "Budgets for the gold answer"),
        scores_table(
            evidence,
            "gold-answers",
            "Gold-answer scores by condition",
            "Match and F1 score short answers; similarity scores long ones.",
            evidence.conditions(".+") if metrics else [],
            metrics,
            always=True,
        ),
        missing=[] if metrics else [Missing("No output was scored against a gold answer.")],
    )


def controls(evidence: Evidence) -> Section:
    """The real graph against an irrelevant one and a shuffled one."""
    based = evidence.conditions(r".+\+(random|shuffled)")
    return section(
        "controls",
        "Random and shuffled graphs",
        "Another problem's facts test whether relevance matters, and shuffled labels whether "
        "relations do. TRR, RFS and KTC score an output against the graph that it was shown; "
        "(ref) scores it against its own full graph.",
        scores_table(
            evidence,
            "controls",
            "Scores under the controls",
            "Means over problems.",
            ["none", "full", "random", "shuffled", *based],
            (*SHOWN, *REFERENCE, "novel_ref"),
            always=True,
        ),
        contrast_table(evidence, "controls", "Control contrasts", "Tables 9 and 12"),
        findings=contrast_findings(evidence, "controls"),
        missing=evidence.lacking("controls", ("random", "shuffled")),
    )


def necessity(evidence: Evidence) -> Section:
    """Entities alone, relations alone, and the most relevant facts."""
    variants = {
        "with entities alone": "entity_only",
        "with relations alone": "relation_skeleton",
        "with the targeted facts": "targeted",
    }
    return section(
        "necessity",
        "Entities or relations",
        "Which half of a fact does the work: the objects without their labels, or the labels "
        "without their objects.",
        scores_table(
            evidence,
            "necessity",
            "Necessity controls",
            "Entity-only is scored on its objects.",
            ["none", *variants.values(), "full"],
            (*SHOWN, "trr_ref", "ktc_ref", "recovery"),
            "Table 6",
        ),
        contrast_table(evidence, "necessity", "Necessity contrasts"),
        findings=(recovered(evidence, runs, variants) for runs in evidence.sound_models),
        missing=evidence.lacking("necessity", variants.values()),
    )


def renamed(evidence: Evidence) -> Section:
    """Reading the graph against remembering it."""
    return section(
        "renamed",
        "Reading or remembering",
        "With every entity renamed, the graph is the only source of the answer. A score that "
        "falls was partly memory.",
        scores_table(
            evidence,
            "renamed",
            "Scores with entities renamed",
            "Against the renamed graph and answer. With no graph, the renamed score is guesswork.",
            ["none", "full", "renamed+none", "renamed"],
            ("trr_ref", "ktc_ref", *GOLD),
        ),
        contrast_table(evidence, "renamed", "Contrasts with entities renamed"),
        findings=contrast_findings(evidence, "renamed"),
        missing=evidence.lacking("renamed", ("renamed",)),
    )


def distractors(evidence: Evidence) -> Section:
    """Irrelevant facts in growing numbers."""
    added = {int(name.split(":")[1]): name for name in evidence.conditions(r"distractors:\d+")}
    panels = (
        Panel(
            METRIC_NAMES[metric],
            "line",
            "Irrelevant facts added",
            METRIC_NAMES[metric],
            tuple(
                curve(runs, runs.model, metric, {0: "full", **added})
                for runs in evidence.models
                if runs.has("distractors:*")
            ),
        )
        for metric in ("recovery", "ktc_ref", "answer_match")
    )
    return section(
        "distractors",
        "Irrelevant facts",
        "A retriever returns more than the question needs. Here other problems' facts are mixed "
        "into the full graph.",
        chart(
            "distractors", "Scores as irrelevant facts are added", "0 is the full graph.", panels
        ),
        scores_table(
            evidence,
            "distractors",
            "Scores with irrelevant facts",
            "KTC (ref) is against the problem's own facts.",
            ["full", *added.values()],
            ("recovery", "ktc_ref", *GOLD),
        ),
        contrast_table(evidence, "distractors", "With irrelevant facts against without"),
        findings=contrast_findings(evidence, "distractors"),
        missing=evidence.lacking("distractors", ("distractors:*",)),
    )
