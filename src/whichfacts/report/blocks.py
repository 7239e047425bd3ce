"""What a report is made of: tables, charts and sections, and the builder that puts them together.

All text here is plain text, some of it the user's. A number that is undefined is NaN.
"""

import shlex
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import isfinite, isnan
from typing import Any, Literal

from whichfacts.analysis.model_runs import ModelRuns
from whichfacts.analysis.replication import STUDY
from whichfacts.analysis.study import Analysis
from whichfacts.core.conditions import FULL, NONE, Condition
from whichfacts.core.stats import Estimate
from whichfacts.core.trials import Trials
from whichfacts.metrics import METRICS
from whichfacts.metrics.catalogue import MODEL_RATED
from whichfacts.report.wording import count, figure, listed

UNDEFINED = "\N{EN DASH}"
MINUS = "\N{MINUS SIGN}"


USUAL_REPLICATES = 2


_DERIVED = {
    "distance": "Distance across replicates",
    "recovery": "Recovery",
    **{column: f"{criterion} (model-rated)" for column, criterion in MODEL_RATED.items()},
}

Cell = str | int | float | Estimate | None
Cells = Sequence[Cell]


Sweep = Mapping[int, Condition]


@dataclass(frozen=True)
class Column:
    """A table's column. `kind` says how its numbers are written; a `str` cell is always text.

    Attributes:
        group: A heading that it shares with its neighbours.
    """

    name: str
    kind: Literal["text", "count", "number", "signed", "percent", "p"] = "number"
    digits: int = 3
    group: str = ""


Columns = Sequence[Column | str]

FACTS, DIFFERENCE = Column("Facts", digits=1), Column("Difference", "signed")
P, HOLM = Column("p", "p"), Column("Holm", "p")
GRAPH_BLIND, BEYOND_BLIND = Column("Graph-blind", "signed"), Column("Beyond it", "signed")

BLIND_NOTE = (
    "TRR, RFS and KTC are against the facts shown, so they differ between conditions even if the "
    "model reads none. The graph-blind value is the difference that its reply without a graph gets."
)


@dataclass(frozen=True)
class Table:
    """`id` is unique in a result and safe as a file name; `paper` is like "Table 9", or empty."""

    id: str
    title: str
    caption: str
    columns: tuple[Column, ...]
    rows: tuple[tuple[Cell, ...], ...]
    paper: str = ""


@dataclass(frozen=True)
class Series:
    """Named (x, estimate) points. x is a number in a `line` panel, a category in a `dots` one.

    Attributes:
        chosen: The x of a point to ring.
    """

    name: str
    points: tuple[tuple[float | str, Estimate], ...]
    chosen: float | None = None


@dataclass(frozen=True)
class Band:
    """A level on the value axis, such as the noise floor. Without an interval it is a rule."""

    label: str
    level: Estimate


@dataclass(frozen=True)
class Panel:
    """One pair of axes. `y_label` names the estimates, whichever way `dots` are drawn."""

    title: str
    kind: Literal["line", "dots"]
    x_label: str
    y_label: str
    series: tuple[Series, ...]
    bands: tuple[Band, ...] = ()
    log_x: bool = False
    percent: bool = False


@dataclass(frozen=True)
class Chart:
    """A figure of one or more panels. `id` and `paper` are as in `Table`."""

    id: str
    title: str
    caption: str
    panels: tuple[Panel, ...]
    paper: str = ""


@dataclass(frozen=True)
class KeyNumber:
    """A number of the first screen, as it is written, with what it is and a word more."""

    value: str
    label: str
    note: str


@dataclass(frozen=True)
class MarkedClaim:
    """A claim of a long answer, and what a pruned reply did to it.

    Attributes:
        mark: `contradicted`; `dropped`; `missed`, by the full context too; or empty if it is kept.
        against: The sentence that contradicts it, if that is known.
    """

    text: str
    mark: str
    against: str


@dataclass(frozen=True)
class CaseStudy:
    """One problem's outputs side by side, as (condition, output), and why it was chosen.

    Attributes:
        dropped: The facts that bear on the answer, and that pruning left out.
        claims: Those of a long answer, which the outputs stand beside.
    """

    model: str
    problem: str
    why: str
    outputs: tuple[tuple[str, str], ...]
    dropped: tuple[str, ...] = ()
    claims: tuple[MarkedClaim, ...] = ()


@dataclass(frozen=True)
class Missing:
    """An analysis that lacks its runs, and the shell command that makes them, if one can.

    Attributes:
        brief: The command without the user's paths, for a page that may be shared.
    """

    reason: str
    command: str = ""
    brief: str = ""


@dataclass(frozen=True)
class Section:
    """One analysis: what it asks (`intro`), what it found, and what it lacks."""

    id: str
    title: str
    intro: str
    findings: tuple[str, ...] = ()
    charts: tuple[Chart, ...] = ()
    tables: tuple[Table, ...] = ()
    cases: tuple[CaseStudy, ...] = ()
    missing: tuple[Missing, ...] = ()
    of_the_paper: bool = False

    @property
    def has_results(self) -> bool:
        return bool(self.findings or self.charts or self.tables or self.cases)


# How cells are written.


def written(cell: Cell, column: Column) -> tuple[str, str]:
    """A cell's value, and its interval if it has one."""
    if isinstance(cell, str):
        return cell, ""
    if not isinstance(cell, Estimate):
        return _number(cell, column), ""
    if not has_interval(cell):
        return _number(cell.value, column), ""
    low, high = _number(cell.low, column), _number(cell.high, column)
    return _number(cell.value, column), f"[{low}, {high}]"


def _number(value: float | None, column: Column) -> str:
    if value is None or not isfinite(value):
        return UNDEFINED
    if column.kind == "p" and value < 10**-column.digits:
        return f"<{10**-column.digits:.{column.digits}f}"
    specs = {"text": "g", "count": "z,.0f", "percent": "z.0%", "signed": f"+z.{column.digits}f"}
    return format(value, specs.get(column.kind, f"z.{column.digits}f")).replace("-", MINUS)


def has_interval(estimate: Estimate) -> bool:
    """Whether there were enough problems for both ends."""
    return isfinite(estimate.low) and isfinite(estimate.high)


def is_prose(cell: Cell) -> bool:
    """Whether a cell is too long to be a name, and so may run over several lines."""
    return isinstance(cell, str) and len(cell) > 48


def label(metric: str) -> str:
    """A metric's name in a report. Another scorer's column keeps its own."""
    return METRICS[metric].label if metric in METRICS else _DERIVED.get(metric, metric)


def metric_column(metric: str) -> Column:
    return Column(label(metric), digits=2 if metric == "recovery" else 3)


def distance_name(trials: Trials) -> str:
    """What distances are measured with."""
    if not trials.embeddings:
        return "lexical (cosine between sets of terms; the study had no encoder)"
    return str(trials.signature.get("encoder") or "the study's encoder")


# How sections and their charts are put together.


@dataclass
class SectionBuilder:
    """A section's parts, in the order in which they are added. An empty one is left out."""

    analysis: Analysis
    id: str
    title: str
    intro: str
    findings: list[str] = field(default_factory=list)
    charts: list[Chart] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    cases: list[CaseStudy] = field(default_factory=list)
    missing: list[Missing] = field(default_factory=list)

    def build(self, of_the_paper: bool = False) -> Section:
        parts: dict[str, Any] = {k: tuple(v) for k, v in vars(self).items() if isinstance(v, list)}
        return Section(self.id, self.title, self.intro, of_the_paper=of_the_paper, **parts)

    def say(self, runs: ModelRuns, *sentences: str) -> None:
        """Add findings, under the model's name where there are several."""
        name = f"{runs.model}: " if len(self.analysis.models) > 1 else ""
        self.findings += [name + sentence for sentence in sentences]

    def chart(
        self, id_: str, title: str, caption: str, panels: Iterable[Panel], paper: str = ""
    ) -> None:
        """Add a chart of the panels that have any point."""
        drawn = (replace(p, series=tuple(s for s in p.series if s.points)) for p in panels)
        kept = tuple(panel for panel in drawn if panel.series)
        if kept:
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
            by_row = tuple(zip(*body, strict=True))
            self.tables.append(Table(id_, title, caption, head, by_row, paper))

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
            if not any(map(runs.has, beyond)):
                continue
            for c in filter(runs.has, conditions):
                estimates = [runs.estimate(metric, c) for metric in metrics]
                n = max((estimate.n for estimate in estimates), default=0)
                rows.append([runs.model, str(c), n, runs.mean("n_facts", c), *estimates])
        columns: Columns = ["Model", "Condition", "n", FACTS, *map(metric_column, metrics)]
        self.table(id_, title, caption, columns, rows, paper)

    def by_model(
        self,
        id_: str,
        title: str,
        caption: str,
        conditions: Mapping[str, Condition],
        cell: Callable[[ModelRuns, Condition], Cell],
        paper: str,
    ) -> None:
        """Add a row for each model that ran any of the labelled `conditions`, a column for each."""
        models = (runs for runs in self.analysis.models if any(map(runs.has, conditions.values())))
        rows = ([runs.model, *(cell(runs, c) for c in conditions.values())] for runs in models)
        self.table(id_, title, caption, ["Model", *conditions], rows, paper)

    def tests(self, family: str, title: str) -> None:
        """Add the table of one family's paired tests."""
        rows: list[Cells] = []
        for c in (c for c in self.analysis.contrasts if c.family == family):
            pair = c.condition or f"{c.a} - {c.b}"
            delta = Estimate(c.delta, c.ci_low, c.ci_high, c.n)
            figures = delta, c.blind, Estimate(c.excess, c.excess_low, c.excess_high, c.n)
            rows.append([c.model, pair, label(c.metric), c.n, *figures, c.p, c.p_holm, c.p_bh])
        columns: Columns = [
            *("Model", "Comparison", "Metric", "n", DIFFERENCE, GRAPH_BLIND, BEYOND_BLIND),
            *(P, HOLM, Column("BH", "p")),
        ]
        scope = "all rows" if family == "models" else "each model's rows"
        caption = (
            f"Mean differences with {1 - self.analysis.options.alpha:.0%} bootstrap intervals. A "
            "small p says that the two sides are not exchangeable (a paired sign-flip test), and "
            "not that their means differ. Where there is a graph-blind value, it tests what is "
            f"beyond that. Holm and BH correct over {scope}."
        )
        self.table(f"contrasts-{family}", title, caption, columns, rows)

    def differences(self, family: str) -> None:
        """Say, for each model, which pairs of one family differ after correction."""
        analysis = self.analysis
        for runs in analysis.usable_models:
            tests = [c for c in analysis.contrasts if (c.model, c.family) == (runs.model, family)]
            usable = {(str(a), str(b)) for a, b in analysis.pairs(family) if runs.usable(a, b)}
            pairs = defaultdict(list)
            for c in sorted(tests, key=lambda c: c.metric not in analysis.extra_scores):
                if analysis.is_significant(c) and (c.a, c.b) in usable:
                    size = f"{c.delta:+.3f}" if isnan(c.blind) else f"{c.excess:+.3f} beyond blind"
                    pairs[f"{c.a} and {c.b}"].append(f"{label(c.metric)} {size}")
            for pair, found in pairs.items():
                self.say(runs, f"{pair} are not exchangeable. On these problems: {listed(found)}.")
            if tests and not pairs:
                self.say(runs, f"No difference survives correction ({count(len(tests), 'test')}).")

    def recoveries(self, conditions: Mapping[str, Condition]) -> None:
        """Say, for each model, what each labelled condition recovers."""
        for runs in self.analysis.usable_models:
            parts = []
            for name, condition in conditions.items():
                recovery = runs.estimate("recovery", condition)
                if runs.usable(condition) and not _undefined(recovery):
                    parts.append(f"{figure(recovery, '.0%')} {name}")
            if parts:
                self.say(runs, f"Recovery is {listed(parts)}.")

    def needs(self, experiment: str, *conditions: Condition) -> None:
        """Say why any of `conditions` has no runs, with the command that would make them."""
        models, to_run = self.analysis.models, []
        for wanted in (c for c in conditions if not all(runs.has(c) for runs in models)):
            skipped = [o for o in self.analysis.trials.skipped if o.condition.matches(wanted)]
            if skipped:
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
        self.missing.append(study_command(self.analysis, reason, *flags, models=models))


def study_command(
    analysis: Analysis, reason: str, *flags: str, models: Sequence[str] = ()
) -> Missing:
    """What `SectionBuilder.ask_for` adds."""
    names = models or [runs.model for runs in analysis.models]
    words = [word for name in names for word in ("--model", name)]
    problems, replicates = analysis.size
    # Logs do not record the limit, and without it a pasted command would run all the data.
    words += ["--limit", str(problems)]
    if replicates > USUAL_REPLICATES:
        words += ["--replicates", str(replicates)]
    command = shlex.join(["whichfacts", "study", *words, *analysis.trials.rerun, *flags])
    return Missing(reason, command, f"{STUDY} {shlex.join(flags)}")


def _typed(column: Column | str, cells: Sequence[Cell]) -> Column:
    if isinstance(column, Column):
        return column
    if any(isinstance(cell, str) for cell in cells):
        return Column(column, "text")
    return Column(column, "count" if any(isinstance(cell, int) for cell in cells) else "number")


def _undefined(cell: Cell) -> bool:
    value = cell.value if isinstance(cell, Estimate) else cell
    return isinstance(value, float) and isnan(value)


def series(name: str, points: Iterable[tuple[float | str, Estimate]]) -> Series:
    """The points that have a value."""
    return Series(name, tuple(point for point in points if not isnan(point[1].value)))


def curve(runs: ModelRuns, name: str, metric: str, sweep: Sweep) -> Series:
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
