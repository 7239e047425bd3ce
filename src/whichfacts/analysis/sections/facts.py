"""Which facts matter: by uptake, by knockout, by contradiction and held out."""

from collections.abc import Iterator

from whichfacts.analysis.evidence import Evidence
from whichfacts.analysis.exhibits import (
    MODEL,
    N,
    Row,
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
    series,
    table,
)
from whichfacts.analysis.result import Column, Missing, Panel, Section
from whichfacts.analysis.runs import Runs
from whichfacts.analysis.wording import METRIC_NAMES, figure

POSITIONS = {name: f"knockout:{name}:*" for name in ("bridge", "peripheral", "random")}
RELEVANCE = ("high", "low", "random")


def kinds(evidence: Evidence) -> Section:
    """What outputs take from each kind of fact."""
    panels = (
        Panel(
            model,
            "dots",
            "",
            "Share recalled",
            (
                series("full graph", ((u.kind, u.full) for u in found)),
                series("no graph", ((u.kind, u.none) for u in found)),
            ),
        )
        for model, found in evidence.uptake.items()
    )
    rows: Iterator[Row] = (
        [model, u.kind, u.gain.n, u.full, u.none, u.gain, u.p_holm]
        for model, found in evidence.uptake.items()
        for u in found
    )
    columns = [
        *(MODEL, Column("Kind", "text"), N, Column("Full graph"), Column("No graph")),
        *(Column("Gain", "signed"), Column("Holm", "p")),
    ]
    return section(
        "kinds",
        "What outputs take from the graph",
        "How often each role (or, without roles, each common relation) is recalled with the graph "
        "and without it. This shows what is repeated; only a knockout shows what is needed.",
        chart("uptake", "Recall by kind of fact", "Largest gain from the graph first.", panels),
        table("uptake", "Recall by kind of fact", "Holm corrects over kinds.", columns, rows),
        missing=evidence.lacking("baseline", ("none", "full")),
    )


def knockouts(evidence: Evidence) -> Section:
    """Facts removed by position and by role."""
    roles = {name.partition(":")[2]: name for name in evidence.conditions(r"knockout_role:[^+]+")}
    has_roles = any(f.role for problem in evidence.trials.problems.values() for f in problem.facts)
    wanted = [*POSITIONS.values(), *(["knockout_role:*"] if has_roles else [])]
    no_roles = [] if has_roles else [Missing("The facts have no roles to knock out.")]

    def by_effect(runs: Runs) -> dict[str, str]:
        ran = [(role, name) for role, name in roles.items() if runs.scored("d_sem", name)]
        return dict(sorted(ran, key=lambda entry: -runs.mean("d_sem", entry[1])))

    rows: Iterator[Row] = (
        [
            *(runs.model, position, runs.estimate("d_sem", name).n),
            *(runs.estimate("d_sem", name), runs.estimate("trr", name)),
            runs.interval(runs.scores("trr", name) - runs.scores("trr", "full")),
        ]
        for runs in evidence.models
        for position, name in POSITIONS.items()
        if runs.has(name)
    )
    columns = [
        *(MODEL, Column("Removed", "text"), N, metric_column("d_sem"), metric_column("trr")),
        Column("Change in TRR", "signed"),
    ]
    return section(
        "knockouts",
        "Knockouts",
        "Remove one fact by its place in the graph, or every fact of one role, and see how far "
        "the output moves.",
        chart(
            "knockout-roles",
            "Effect of removing a role",
            "Within a replicate, as in the paper. Roles differ in their number of facts.",
            (dots(evidence, runs, "d_sem", by_effect(runs)) for runs in evidence.models),
            "Figure 4",
        ),
        table(
            "knockout-positions",
            "Knockouts by position",
            "The picks of a position are averaged within each problem.",
            columns,
            rows,
            "Tables 20 and 22",
        ),
        contrast_table(evidence, "positions", "Bridges against other positions"),
        scores_table(
            evidence,
            "knockout-roles",
            "Knockouts by role",
            "A recovery of 1 means that the role is not missed.",
            list(roles.values()),
            ("d_sem", "recovery", "ktc_ref"),
        ),
        contrast_table(evidence, "roles", "Without a role against the full graph"),
        findings=[*contrast_findings(evidence, "roles"), *contrast_findings(evidence, "positions")],
        missing=[*evidence.lacking("knockout", wanted), *no_roles],
    )


def contradiction(evidence: Evidence) -> Section:
    """False facts of high, low or random relevance."""

    def sizes(runs: Runs, relevance: str) -> dict[int, str]:
        return {int(n): name for name, n in runs.matching(rf"contradiction:{relevance}:(\d+)")}

    panels = (
        Panel(
            runs.model,
            "line",
            "False facts",
            METRIC_NAMES[metric],
            tuple(curve(runs, name, metric, sizes(runs, name)) for name in RELEVANCE),
            bands(evidence, runs, metric),
            log_x=True,
        )
        for runs in evidence.models
        for metric in ("d_sem", "adopted")
    )
    adoption = (
        evidence.about(runs, f"It adopts {figure(share, '.0%')} of randomly placed false facts.")
        for runs in evidence.sound_models
        if (share := runs.estimate("adopted", "contradiction:random:*")).n
    )
    return section(
        "contradiction",
        "False facts",
        "Some facts get another problem's object. Relevance is by the paper's ranker, and a false "
        "fact is adopted when the output uses terms that only it supplied.",
        chart(
            "contradiction", "Effect of false facts", "By their relevance.", panels, "Section 5.3"
        ),
        scores_table(
            evidence,
            "contradiction",
            "Contradictions",
            "TRR (ref) is against the true graph.",
            ["full", *evidence.conditions(r"contradiction:[^+]+")],
            ("d_sem", "recovery", "trr_ref", "adopted"),
            "Section 5.3",
        ),
        contrast_table(evidence, "contradiction", "High relevance against low and random"),
        findings=[*adoption, *contrast_findings(evidence, "contradiction")],
        missing=evidence.lacking("contradiction", (f"contradiction:{r}:*" for r in RELEVANCE)),
    )


def heldout(evidence: Evidence) -> Section:
    """The graph without the facts that give the answer away."""
    conditions = evidence.conditions("heldout:.+")
    labels = {f"under {name}": name for name in conditions}
    return section(
        "heldout",
        "Outcome held out",
        "Outcome facts give part of the answer away. What is left without them is not leakage.",
        scores_table(
            evidence,
            "heldout",
            "Scores with a role held out",
            "Mech./Int. is the coverage of the mechanism and intervention facts.",
            ["none", "full", *conditions],
            ("rfs", "rfs_ref", "mech_int", "recovery"),
            "Table 2",
        ),
        contrast_table(evidence, "heldout", "Held out against the full graph"),
        findings=(recovered(evidence, runs, labels) for runs in evidence.sound_models),
        missing=evidence.lacking("heldout", ("heldout:*",)),
    )
