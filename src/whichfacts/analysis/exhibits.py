"""The shapes of table and chart that sections share. One with nothing to show is None."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from math import isnan

from whichfacts.analysis.evidence import Evidence
from whichfacts.analysis.result import (
    Band,
    Cell,
    Chart,
    Column,
    Missing,
    Panel,
    Section,
    Series,
    Table,
)
from whichfacts.analysis.runs import Runs
from whichfacts.analysis.wording import METRIC_NAMES, count, figure, listed
from whichfacts.core.stats import Estimate

MODEL = Column("Model", "text")
N = Column("n", "count")

Row = Sequence[Cell]
Point = tuple[float | str, Estimate]


def section(
    id_: str,
    title: str,
    intro: str,
    *exhibits: Table | Chart | None,
    findings: Iterable[str] = (),
    missing: Iterable[Missing] = (),
) -> Section:
    """A section of those `exhibits` that exist."""
    return Section(
        id_,
        title,
        intro,
        findings=tuple(filter(None, findings)),
        charts=tuple(exhibit for exhibit in exhibits if isinstance(exhibit, Chart)),
        tables=tuple(exhibit for exhibit in exhibits if isinstance(exhibit, Table)),
        missing=tuple(missing),
    )


def table(
    id_: str,
    title: str,
    caption: str,
    columns: Sequence[Column],
    rows: Iterable[Row],
    paper: str = "",
) -> Table | None:
    """A table without its empty columns, and without a column that names just one model."""
    cells = [[None if _undefined(cell) else cell for cell in row] for row in rows]
    if not cells:
        return None
    kept = [i for i in range(len(columns)) if any(row[i] is not None for row in cells)]
    if columns[0] == MODEL and len(models := {row[0] for row in cells}) == 1:
        kept.remove(0)
        caption = f"{caption} Model: {models.pop()}."
    body = tuple(tuple(row[i] for i in kept) for row in cells)
    return Table(id_, title, caption, tuple(columns[i] for i in kept), body, paper)


def scores_table(
    evidence: Evidence,
    id_: str,
    title: str,
    caption: str,
    conditions: Sequence[str],
    metrics: Sequence[str],
    paper: str = "",
    always: bool = False,
) -> Table | None:
    """A row per model and condition; unless `always`, none for a model with only the baseline."""
    beyond = [name for name in conditions if always or name not in ("none", "full")]
    rows: list[Row] = []
    for runs in evidence.models:
        for name in filter(runs.has, conditions if any(map(runs.has, beyond)) else ()):
            estimates = [runs.estimate(metric, name) for metric in metrics]
            n = max(estimate.n for estimate in estimates)
            rows.append([runs.model, name, n, runs.mean("n_facts", name), *estimates])
    sizes = [MODEL, Column("Condition", "text"), N, Column("Facts", digits=1)]
    return table(id_, title, caption, [*sizes, *map(metric_column, metrics)], rows, paper)


def contrast_table(evidence: Evidence, family: str, title: str, paper: str = "") -> Table | None:
    """The paired tests of one family."""
    rows: list[Row] = [
        [
            *(c.model, c.condition or f"{c.a} - {c.b}", METRIC_NAMES[c.metric], c.n),
            *(Estimate(c.delta, c.ci_low, c.ci_high, c.n), c.p, c.p_holm, c.p_bh),
        ]
        for c in evidence.contrasts
        if c.family == family
    ]
    columns = [
        *(MODEL, Column("Comparison", "text"), Column("Metric", "text"), N),
        *(Column("Difference", "signed"), Column("p", "p"), Column("Holm", "p"), Column("BH", "p")),
    ]
    scope = "all rows" if family == "models" else "each model's rows"
    caption = (
        f"Paired sign-flip tests with {1 - evidence.options.alpha:.0%} bootstrap intervals. "
        f"Holm and BH correct over {scope}."
    )
    return table(f"contrasts-{family}", title, caption, columns, rows, paper)


def contrast_findings(evidence: Evidence, family: str) -> list[str]:
    """For each model, the pairs of one family that differ after correction."""
    findings = []
    for runs in evidence.sound_models:
        tests = [c for c in evidence.contrasts if (c.model, c.family) == (runs.model, family)]
        pairs: dict[str, list[str]] = {}
        for c in tests:
            if evidence.holds(c) and runs.usable(c.a, c.b):
                change = f"{METRIC_NAMES[c.metric]} {c.delta:+.3f}"
                pairs.setdefault(f"{c.a} against {c.b}", []).append(change)
        sentences = [f"{pair}: {listed(found)}." for pair, found in pairs.items()]
        if tests and not pairs:
            sentences = [f"No difference survives correction ({count(len(tests), 'test')})."]
        findings += [evidence.about(runs, sentence) for sentence in sentences]
    return findings


def metric_column(metric: str) -> Column:
    """The column of a metric's estimates."""
    return Column(METRIC_NAMES[metric], digits=2 if metric == "recovery" else 3)


def chart(
    id_: str, title: str, caption: str, panels: Iterable[Panel], paper: str = ""
) -> Chart | None:
    """A chart of the panels that have any point."""
    drawn = (replace(p, series=tuple(s for s in p.series if s.points)) for p in panels)
    kept = tuple(panel for panel in drawn if panel.series)
    return Chart(id_, title, caption, kept, paper) if kept else None


def series(name: str, points: Iterable[Point]) -> Series:
    """The points that have a value."""
    return Series(name, tuple(point for point in points if not _undefined(point[1])))


def curve(runs: Runs, name: str, metric: str, conditions: Mapping[int, str]) -> Series:
    """A metric against size."""
    return series(
        name, ((size, runs.estimate(metric, c)) for size, c in sorted(conditions.items()))
    )


def dots(evidence: Evidence, runs: Runs, metric: str, conditions: Mapping[str, str]) -> Panel:
    """One model's metric under each labelled condition, against its reference levels."""
    points = ((label, runs.estimate(metric, c)) for label, c in conditions.items() if runs.has(c))
    name = METRIC_NAMES[metric]
    return Panel(
        runs.model, "dots", "", name, (series(name, points),), bands(evidence, runs, metric)
    )


def bands(evidence: Evidence, runs: Runs, metric: str) -> tuple[Band, ...]:
    """The levels against which a metric is read."""
    if metric == "recovery":
        levels = {"noise floor": Estimate(1.0), "margin": Estimate(evidence.options.margin)}
    elif metric in ("d_sem", "distance"):
        noise = evidence.floors[runs.model]
        levels = {"noise floor": noise.floor, "no graph": runs.estimate(metric, "none")}
    else:
        levels = {"full graph": runs.estimate(metric, "full")}
        levels["no graph"] = runs.estimate(metric, "none")
    return tuple(Band(label, level) for label, level in levels.items() if not _undefined(level))


def recovered(evidence: Evidence, runs: Runs, conditions: Mapping[str, str]) -> str:
    """A sentence on the recovery of each labelled condition that has one."""
    estimates = {label: runs.estimate("recovery", c) for label, c in conditions.items()}
    parts = [
        f"{figure(estimate, '.0%')} {label}"
        for label, estimate in estimates.items()
        if not isnan(estimate.value) and runs.usable(conditions[label])
    ]
    return evidence.about(runs, f"Recovery is {listed(parts)}.") if parts else ""


def _undefined(cell: Cell) -> bool:
    value = cell.value if isinstance(cell, Estimate) else cell
    return isinstance(value, float) and isnan(value)
