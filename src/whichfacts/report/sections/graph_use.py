"""Whether a model uses the graph, and which facts matter to it."""

from collections.abc import Iterator

from whichfacts.analysis.contrasts import base_of
from whichfacts.analysis.graph_use import WITHOUT_A_ROLE
from whichfacts.analysis.model_runs import ModelRuns
from whichfacts.analysis.study import Analysis
from whichfacts.core.conditions import ANY, FULL, NONE, RANDOM, SHUFFLED, Condition
from whichfacts.metrics import GOLD
from whichfacts.report.audit import position_is_role
from whichfacts.report.blocks import (
    FACTS,
    HOLM,
    Cells,
    Column,
    Missing,
    Panel,
    SectionBuilder,
    curves,
    distance_name,
    dots,
    label,
    metric_column,
    series,
)
from whichfacts.report.wording import sentence

_POSITIONS = {at: Condition.of("knockout", at, ANY) for at in ("bridge", "peripheral", "random")}


def graph_use(analysis: Analysis) -> SectionBuilder:
    """The floor and the ceiling, and every condition between them."""
    intro = (
        "Does the graph change the output by more than reordering its facts does? "
        f"Distance: {distance_name(analysis.trials)}."
    )
    section = SectionBuilder(analysis, "graph-use", "Graph use and the noise floor", intro)
    caption = "Across different replicates. A model that ignores the graph has all at one level."
    panels = (dots(analysis, r, "distance", "Context", _levels(r)) for r in analysis.models)
    section.chart("noise-floor", "Distance to the full-graph output", caption, panels)
    floors = analysis.floors.values()
    section.table(
        "noise-floor",
        "Floor and ceiling",
        "Distance to the full-graph output of another replicate.",
        ["Model", "n", "Floor", "Ceiling", "Gap", "Verdict"],
        ([f.model, f.gap.n, f.floor, f.ceiling, f.gap, f.verdict] for f in floors if f.gap.n),
    )
    recoveries = (r for r in analysis.recoveries if r.metric == "distance")
    section.table(
        "recovery",
        "Recovery by condition",
        "Fieller intervals. A model whose gap is not clearly above zero has no recovery.",
        ["Model", "Condition", "n", FACTS, Column("Tokens", digits=0), metric_column("recovery")],
        ([r.model, r.condition, r.recovery.n, r.facts, r.tokens, r.recovery] for r in recoveries),
    )
    section.needs("baseline", NONE, FULL)
    paired = all(analysis.floors[runs.model].gap.n for runs in analysis.usable_models)
    if not section.missing and not paired:
        section.ask_for("A noise floor needs two replicates.", "--replicates", "2")
    return section


def _levels(runs: ModelRuns) -> dict[str, Condition]:
    base = base_of(runs, RANDOM, SHUFFLED)
    return {
        "full graph, reordered": FULL,
        **({} if base == FULL else {f"{base} graph": base}),
        "labels shuffled": SHUFFLED.on(base),
        "another problem's graph": RANDOM.on(base),
        "no graph": NONE,
    }


def gold_answers(analysis: Analysis) -> SectionBuilder:
    intro = "Agreeing with the full-graph output is not being right."
    section = SectionBuilder(analysis, "gold-answers", "Gold answers", intro)
    metrics = [m for m in GOLD if any(runs.scored(m) for runs in analysis.models)]
    if not metrics:
        section.missing.append(Missing("No output was scored against a gold answer."))
        return section
    panels = (
        curves(analysis, runs, metric, "Facts kept", runs.sweep("keep"))
        for runs in analysis.models
        for metric in metrics
    )
    section.chart("gold-answers", "Scores against the gold answer", "By facts kept.", panels)
    title = "Gold-answer scores by condition"
    caption = (
        "Correct leaves out the replies that failed or could not be judged, and grades a cut one "
        "as it stands. Accuracy counts all of those as not right."
    )
    if any(len(problem.answers) > 1 for problem in analysis.trials.problems.values()):
        metrics.append("answer_set_f1")
    section.scores("gold-answers", title, caption, analysis.conditions, metrics, always=True)
    return section


def uptake(analysis: Analysis) -> SectionBuilder:
    intro = (
        "How often each role (or, without roles, each common relation) is recalled with the graph "
        "and without it. This shows what is repeated; only a knockout shows what is needed."
    )
    section = SectionBuilder(analysis, "kinds", "What outputs take from the graph", intro)
    panels = []
    rows: list[Cells] = []
    for model, found in analysis.uptake.items():
        full = series("full graph", ((u.kind, u.full) for u in found))
        none = series("no graph", ((u.kind, u.none) for u in found))
        panels.append(Panel(model, "dots", "Kind of fact", "Share recalled", (full, none)))
        rows += [[model, u.kind, u.gain.n, u.full, u.none, u.gain, u.p_holm] for u in found]
    section.chart("uptake", "Recall by kind of fact", "Largest gain from the graph first.", panels)
    columns = "Model", "Kind", "n", "Full graph", "No graph", Column("Gain", "signed"), HOLM
    section.table("uptake", "Recall by kind of fact", "Holm corrects over kinds.", columns, rows)
    section.needs("baseline", NONE, FULL)
    return section


def knockouts(analysis: Analysis) -> SectionBuilder:
    intro = (
        "Remove one fact by its place in the graph, or every fact of one role, and see how far "
        "the output moves."
    )
    section = SectionBuilder(analysis, "knockouts", "Knockouts", intro)
    roles = analysis.matching(WITHOUT_A_ROLE)
    caption = "Within a replicate, as in the paper. Roles differ in their number of facts."
    panels = (
        dots(analysis, r, "d_sem", "Role removed", _by_effect(r, roles)) for r in analysis.models
    )
    section.chart("knockout-roles", "Effect of removing a role", caption, panels, "Figure 4")
    section.by_model(
        "knockout-distances",
        "Distance after a knockout",
        "By the position of the fact that is removed.",
        {position.capitalize(): picks for position, picks in _POSITIONS.items()},
        lambda runs, picks: runs.estimate("d_sem", picks),
        "Table 20",
    )
    section.table(
        "knockout-positions",
        "Knockouts by position",
        "The picks of a position are averaged within each problem.",
        ["Model", "Removed", "n", label("d_sem"), label("trr"), Column("Change in TRR", "signed")],
        (row for runs in analysis.models for row in _by_position(runs)),
        "Table 22",
    )
    section.tests("positions", "Bridges against other positions")
    caption = "A recovery of 1 means that the role is not missed."
    metrics = ("d_sem", "recovery", "ktc_ref")
    section.scores("knockout-roles", "Knockouts by role", caption, roles, metrics)
    section.tests("roles", "Without a role against the full graph")
    section.differences("roles")
    section.differences("positions")
    for runs in analysis.usable_models:
        section.say(runs, *(sentence(warning, "") for warning in position_is_role(analysis, runs)))
    if any(fact.role for problem in analysis.trials.problems.values() for fact in problem.facts):
        section.needs("knockout", *_POSITIONS.values(), WITHOUT_A_ROLE)
    else:
        section.needs("knockout", *_POSITIONS.values())
        section.missing.append(Missing("The facts have no roles to knock out."))
    return section


def _by_effect(runs: ModelRuns, roles: list[Condition]) -> dict[str, Condition]:
    ran = [condition for condition in roles if runs.scored("d_sem", condition)]
    return {str(c.argument): c for c in sorted(ran, key=lambda c: -runs.mean("d_sem", c))}


def _by_position(runs: ModelRuns) -> Iterator[Cells]:
    for position, picks in _POSITIONS.items():
        if runs.has(picks):
            moved, recall = runs.estimate("d_sem", picks), runs.estimate("trr", picks)
            change = runs.interval(runs.difference("trr", picks, FULL))
            yield [runs.model, position, moved.n, moved, recall, change]
