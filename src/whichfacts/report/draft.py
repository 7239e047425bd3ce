"""A section in the making. Whatever has nothing to show is left out of it."""

import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import isnan
from typing import Any

from whichfacts.analysis.model_runs import ModelRuns
from whichfacts.analysis.study import Analysis
from whichfacts.core.conditions import FULL, NONE, Condition
from whichfacts.core.stats import Estimate
from whichfacts.report.blocks import (
    Band,
    CaseStudy,
    Cell,
    Chart,
    Column,
    Missing,
    Panel,
    Section,
    Series,
    Table,
    label,
)
from whichfacts.report.wording import count, figure, listed

USUAL_REPLICATES = 2

FACTS, DIFFERENCE = Column("Facts", digits=1), Column("Difference", "signed")
P, HOLM = Column("p", "p"), Column("Holm", "p")

Columns = Sequence[Column | str]
Cells = Sequence[Cell]


@dataclass
class SectionBuilder:
    """Tables, charts, findings and what is missing, in the order in which they are added."""

    analysis: Analysis
    id: str
    title: str
    intro: str
    findings: list[str] = field(default_factory=list)
    charts: list[Chart] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    cases: list[CaseStudy] = field(default_factory=list)
    missing: list[Missing] = field(default_factory=list)

    def section(self) -> Section:
        """The finished section."""
        parts: dict[str, Any] = {k: tuple(v) for k, v in vars(self).items() if isinstance(v, list)}
        return Section(self.id, self.title, self.intro, **parts)

    def say(self, runs: ModelRuns, *sentences: str) -> None:
        """Add findings, under the model's name where there are several."""
        name = f"{runs.model}: " if len(self.analysis.models) > 1 else ""
        self.findings += [name + sentence for sentence in sentences]

    def chart(
        self, id_: str, title: str, caption: str, panels: Iterable[Panel], paper: str = ""
    ) -> None:
        """Add a chart of the panels that have any point."""
        drawn = (replace(p, series=tuple(s for s in p.series if s.points)) for p in panels)
        if kept := tuple(panel for panel in drawn if panel.series):
            self.charts.append(Chart(id_, title, caption, kept, paper))

    def table(
        self,
        id_: str,
        title: str,
        caption: str,
        columns: Columns,
        rows: Iterable[Cells],
        paper: str = "",
        whole: bool = False,
    ) -> None:
        """Add a table. A column that is only named takes its kind from its cells.

        Args:
            whole: Keep undefined cells, empty columns and one that names just one model.
        """
        cells = [[cell if whole or not _undefined(cell) else None for cell in row] for row in rows]
        if not cells:
            return
        by_column = zip(columns, zip(*cells, strict=True), strict=True)
        kept = [(_typed(c, own), own) for c, own in by_column if whole or set(own) != {None}]
        if columns[0] == "Model" and len(set(kept[0][1])) == 1 and not whole:
            caption = f"{caption} Model: {kept.pop(0)[1][0]}."
        if kept:
            head, body = zip(*kept, strict=True)
            self.tables.append(
                Table(id_, title, caption, head, tuple(zip(*body, strict=True)), paper)
            )

    def scores(
        self,
        id_: str,
        title: str,
        caption: str,
        conditions: Sequence[Condition],
        metrics: Sequence[str],
        paper: str = "",
        always: bool = False,
    ) -> None:
        """Add a row per model and condition; unless `always`, none for the baseline alone."""
        beyond = [c for c in conditions if always or c not in (NONE, FULL)]
        rows: list[Cells] = []
        for runs in self.analysis.models:
            for c in filter(runs.has, conditions if any(map(runs.has, beyond)) else ()):
                estimates = [runs.estimate(metric, c) for metric in metrics]
                n = max((estimate.n for estimate in estimates), default=0)
                rows.append([runs.model, str(c), n, runs.mean("n_facts", c), *estimates])
        columns: Columns = ["Model", "Condition", "n", FACTS, *map(metric_column, metrics)]
        self.table(id_, title, caption, columns, rows, paper)

    def tests(self, family: str, title: str, paper: str = "") -> None:
        """Add the table of one family's paired tests."""
        rows: list[Cells] = []
        for c in (c for c in self.analysis.contrasts if c.family == family):
            pair, delta = (
                c.condition or f"{c.a} - {c.b}",
                Estimate(c.delta, c.ci_low, c.ci_high, c.n),
            )
            rows.append([c.model, pair, label(c.metric), c.n, delta, c.p, c.p_holm, c.p_bh])
        columns = "Model", "Comparison", "Metric", "n", DIFFERENCE, P, HOLM, Column("BH", "p")
        scope = "all rows" if family == "models" else "each model's rows"
        caption = (
            f"Mean differences with {1 - self.analysis.options.alpha:.0%} bootstrap intervals. A "
            "small p says that the two sides are not exchangeable (a paired sign-flip test), and "
            f"not that their means differ. Holm and BH correct over {scope}."
        )
        self.table(f"contrasts-{family}", title, caption, columns, rows, paper)

    def differences(self, family: str) -> None:
        """Say, for each model, which pairs of one family differ after correction."""
        analysis = self.analysis
        for runs in analysis.usable_models:
            tests = [c for c in analysis.contrasts if (c.model, c.family) == (runs.model, family)]
            usable = {(str(a), str(b)) for a, b in analysis.pairs(family) if runs.usable(a, b)}
            pairs: dict[str, list[str]] = {}
            for c in sorted(tests, key=lambda c: c.metric not in analysis.extra_scores):
                if analysis.is_significant(c) and (c.a, c.b) in usable:
                    change = f"{label(c.metric)} {c.delta:+.3f}"
                    pairs.setdefault(f"{c.a} and {c.b}", []).append(change)
            for pair, found in pairs.items():
                self.say(runs, f"{pair} are not exchangeable. On these problems: {listed(found)}.")
            if tests and not pairs:
                self.say(runs, f"No difference survives correction ({count(len(tests), 'test')}).")

    def recoveries(self, conditions: Mapping[str, Condition]) -> None:
        """Say, for each model, what each labelled condition recovers."""
        for runs in self.analysis.usable_models:
            found = {
                k: runs.estimate("recovery", c) for k, c in conditions.items() if runs.usable(c)
            }
            if parts := [f"{figure(e, '.0%')} {k}" for k, e in found.items() if not _undefined(e)]:
                self.say(runs, f"Recovery is {listed(parts)}.")

    def needs(self, experiment: str, *conditions: Condition) -> None:
        """Say why any of `conditions` has no runs, with the command that would make them."""
        models, to_run = self.analysis.models, []
        for wanted in (c for c in conditions if not all(runs.has(c) for runs in models)):
            if skipped := [o for o in self.analysis.trials.skipped if o.condition.matches(wanted)]:
                self.missing.append(Missing(skipped[0].notice.message))
            else:
                to_run.append(wanted)
        if to_run:
            lacking = [runs.model for runs in models if not runs.has(*to_run)]
            which = f" for {listed(lacking)}" if len(lacking) < len(models) else ""
            reason = f"No runs of {listed(to_run, 3)}{which}."
            self.ask_for(reason, "--experiment", experiment, models=lacking)

    def ask_for(self, reason: str, *flags: str, models: Sequence[str] = ()) -> None:
        """Give the study command that adds to these logs, for `models` or else for all of them."""
        names = models or [runs.model for runs in self.analysis.models]
        words = [word for name in names for word in ("--model", name)]
        table, rerun = self.analysis.trials.table, self.analysis.trials.rerun
        # Logs do not record the limit, and without it a pasted command would run all the data.
        words += ["--limit", str(table["problem"].nunique())]
        greedy = [str(c) for c in self.analysis.conditions if not c.is_sampled]
        if (
            replicates := table["replicate"][table["condition"].isin(greedy)].max()
        ) > USUAL_REPLICATES:
            words += ["--replicates", str(replicates)]
        command = shlex.join(["whichfacts", "study", *words, *rerun, *flags])
        self.missing.append(Missing(reason, command, f"whichfacts study ... {shlex.join(flags)}"))


def metric_column(metric: str) -> Column:
    """The column of a metric's estimates."""
    return Column(label(metric), digits=2 if metric == "recovery" else 3)


def _typed(column: Column | str, cells: Sequence[Cell]) -> Column:
    if isinstance(column, Column):
        return column
    if any(isinstance(cell, str) for cell in cells):
        return Column(column, "text")
    return Column(column, "count" if any(isinstance(cell, int) for cell in cells) else "number")


def _undefined(cell: Cell) -> bool:
    value = cell.value if isinstance(cell, Estimate) else cell
    return isinstance(value, float) and isnan(value)


Sweep = Mapping[int, Condition]


def series(name: str, points: Iterable[tuple[float | str, Estimate]]) -> Series:
    """The points that have a value."""
    return Series(name, tuple(point for point in points if not isnan(point[1].value)))


def curve(runs: ModelRuns, name: str, metric: str, sweep: Sweep) -> Series:
    """A metric against size."""
    return series(name, ((size, runs.estimate(metric, sweep[size])) for size in sorted(sweep)))


def curves(
    analysis: Analysis, runs: ModelRuns, metric: str, x_label: str, sweeps: Mapping[str, Sweep]
) -> Panel:
    """One model's metric along each named sweep, against its reference levels."""
    lines = tuple(curve(runs, name, metric, sweep) for name, sweep in sweeps.items())
    levels = _bands(analysis, runs, metric)
    return Panel(runs.model, "line", x_label, label(metric), lines, levels, log_x=True)


def dots(
    analysis: Analysis,
    runs: ModelRuns,
    metric: str,
    x_label: str,
    conditions: Mapping[str, Condition],
) -> Panel:
    """One model's metric under each labelled condition, against its reference levels."""
    row = series(label(metric), ((k, runs.estimate(metric, c)) for k, c in conditions.items()))
    return Panel(runs.model, "dots", x_label, label(metric), (row,), _bands(analysis, runs, metric))


def _bands(analysis: Analysis, runs: ModelRuns, metric: str) -> tuple[Band, ...]:
    """The levels against which a metric is read."""
    if metric == "recovery":
        return (Band("noise floor", Estimate(1.0)),)
    top = Band("full graph", runs.estimate(metric, FULL))
    if metric in ("d_sem", "distance"):
        top = Band("noise floor", analysis.floors[runs.model].floor)
    bands = top, Band("no graph", runs.estimate(metric, NONE))
    return tuple(band for band in bands if not isnan(band.level.value))
