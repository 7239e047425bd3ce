"""Which facts matter: by uptake and by knockout."""

from collections.abc import Iterator

from whichfacts.analysis.findings import WITHOUT_A_ROLE, Evidence
from whichfacts.analysis.runs import Runs
from whichfacts.core.conditions import ANY, FULL, NONE, Condition
from whichfacts.report.composing import HOLM, Draft, Row
from whichfacts.report.doubts import position_is_role
from whichfacts.report.exhibits import Column, Missing, Panel
from whichfacts.report.panels import dots, series
from whichfacts.report.wording import label, sentence

_POSITIONS = {at: Condition.of("knockout", at, ANY) for at in ("bridge", "peripheral", "random")}


def uptake(evidence: Evidence) -> Draft:
    """What outputs take from each kind of fact."""
    intro = (
        "How often each role (or, without roles, each common relation) is recalled with the graph "
        "and without it. This shows what is repeated; only a knockout shows what is needed."
    )
    draft = Draft(evidence, "kinds", "What outputs take from the graph", intro)
    panels = []
    rows: list[Row] = []
    for model, found in evidence.uptake.items():
        full = series("full graph", ((u.kind, u.full) for u in found))
        none = series("no graph", ((u.kind, u.none) for u in found))
        panels.append(Panel(model, "dots", "Kind of fact", "Share recalled", (full, none)))
        rows += [[model, u.kind, u.gain.n, u.full, u.none, u.gain, u.p_holm] for u in found]
    draft.chart("uptake", "Recall by kind of fact", "Largest gain from the graph first.", panels)
    columns = "Model", "Kind", "n", "Full graph", "No graph", Column("Gain", "signed"), HOLM
    draft.table("uptake", "Recall by kind of fact", "Holm corrects over kinds.", columns, rows)
    draft.needs("baseline", NONE, FULL)
    return draft


def knockouts(evidence: Evidence) -> Draft:
    """Facts removed by position and by role."""
    intro = (
        "Remove one fact by its place in the graph, or every fact of one role, and see how far "
        "the output moves."
    )
    draft = Draft(evidence, "knockouts", "Knockouts", intro)
    roles = evidence.matching(WITHOUT_A_ROLE)
    caption = "Within a replicate, as in the paper. Roles differ in their number of facts."
    panels = (
        dots(evidence, r, "d_sem", "Role removed", _by_effect(r, roles)) for r in evidence.models
    )
    draft.chart("knockout-roles", "Effect of removing a role", caption, panels, "Figure 4")
    draft.table(
        "knockout-positions",
        "Knockouts by position",
        "The picks of a position are averaged within each problem.",
        ["Model", "Removed", "n", label("d_sem"), label("trr"), Column("Change in TRR", "signed")],
        (row for runs in evidence.models for row in _by_position(runs)),
        "Tables 20 and 22",
    )
    draft.tests("positions", "Bridges against other positions")
    caption = "A recovery of 1 means that the role is not missed."
    metrics = ("d_sem", "recovery", "ktc_ref")
    draft.scores("knockout-roles", "Knockouts by role", caption, roles, metrics)
    draft.tests("roles", "Without a role against the full graph")
    draft.differences("roles")
    draft.differences("positions")
    for runs in evidence.sound_models:
        draft.say(runs, *(sentence(doubt, "") for doubt in position_is_role(evidence, runs)))
    if any(fact.role for problem in evidence.trials.problems.values() for fact in problem.facts):
        draft.needs("knockout", *_POSITIONS.values(), WITHOUT_A_ROLE)
    else:
        draft.needs("knockout", *_POSITIONS.values())
        draft.missing.append(Missing("The facts have no roles to knock out."))
    return draft


def _by_effect(runs: Runs, roles: list[Condition]) -> dict[str, Condition]:
    ran = [condition for condition in roles if runs.scored("d_sem", condition)]
    return {str(c.argument): c for c in sorted(ran, key=lambda c: -runs.mean("d_sem", c))}


def _by_position(runs: Runs) -> Iterator[Row]:
    for position, picks in _POSITIONS.items():
        if runs.has(picks):
            moved, recall = runs.estimate("d_sem", picks), runs.estimate("trr", picks)
            change = runs.interval(runs.difference("trr", picks, FULL))
            yield [runs.model, position, moved.n, moved, recall, change]
