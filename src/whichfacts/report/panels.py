"""The shapes of panel that charts share."""

from collections.abc import Iterable, Mapping
from math import isnan

from whichfacts.analysis.findings import Evidence
from whichfacts.analysis.runs import Runs
from whichfacts.core.conditions import FULL, NONE, Condition
from whichfacts.core.stats import Estimate
from whichfacts.report.exhibits import Band, Panel, Series
from whichfacts.report.wording import label

Sweep = Mapping[int, Condition]


def series(name: str, points: Iterable[tuple[float | str, Estimate]]) -> Series:
    """The points that have a value."""
    return Series(name, tuple(point for point in points if not isnan(point[1].value)))


def curve(runs: Runs, name: str, metric: str, sweep: Sweep) -> Series:
    """A metric against size."""
    return series(name, ((size, runs.estimate(metric, sweep[size])) for size in sorted(sweep)))


def curves(
    evidence: Evidence, runs: Runs, metric: str, x_label: str, sweeps: Mapping[str, Sweep]
) -> Panel:
    """One model's metric along each named sweep, against its reference levels."""
    lines = tuple(curve(runs, name, metric, sweep) for name, sweep in sweeps.items())
    levels = _bands(evidence, runs, metric)
    return Panel(runs.model, "line", x_label, label(metric), lines, levels, log_x=True)


def dots(
    evidence: Evidence, runs: Runs, metric: str, x_label: str, conditions: Mapping[str, Condition]
) -> Panel:
    """One model's metric under each labelled condition, against its reference levels."""
    row = series(label(metric), ((k, runs.estimate(metric, c)) for k, c in conditions.items()))
    return Panel(runs.model, "dots", x_label, label(metric), (row,), _bands(evidence, runs, metric))


def _bands(evidence: Evidence, runs: Runs, metric: str) -> tuple[Band, ...]:
    """The levels against which a metric is read."""
    if metric == "recovery":
        return (Band("noise floor", Estimate(1.0)),)
    top = Band("full graph", runs.estimate(metric, FULL))
    if metric in ("d_sem", "distance"):
        top = Band("noise floor", evidence.floors[runs.model].floor)
    bands = top, Band("no graph", runs.estimate(metric, NONE))
    return tuple(band for band in bands if not isnan(band.level.value))
