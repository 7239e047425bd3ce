"""The axes and series of a chart, for the page and for figures exported as SVG or PDF."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from math import ceil, floor, isfinite, log, log10
from typing import Any

from whichfacts.report.blocks import MINUS, Chart, Column, Panel, has_interval, written
from whichfacts.report.page import render, static

MOST_TICKS = 6
PADDING = 0.06

PANELS_ON_A_PAGE = 2


CHART_HELPERS: dict[str, Any] = {
    "written": written,
    "has_interval": has_interval,
    "number": Column(""),
    "percent": Column("", "percent"),
}
"""What `chart.html` needs."""
NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")

_AS_A_PAGE = b"""
#set document(date: none)
#set page(width: auto, height: auto, margin: 0pt)
#image(bytes(sys.inputs.svg))
"""


@dataclass(frozen=True)
class Scale:
    """An axis from `low` to `high`."""

    low: float
    high: float
    ticks: tuple[float, ...]
    logarithmic: bool = False
    percent: bool = False

    def share(self, value: float) -> float:
        """How far along the axis `value` lies, from 0 to 1. One that is beyond it is at its end."""
        place = log if self.logarithmic else float
        within = min(max(value, self.low), self.high)
        return (place(within) - place(self.low)) / (place(self.high) - place(self.low))

    @property
    def labels(self) -> list[str]:
        times, sign = (100, "%") if self.percent else (1, "")
        return [f"{times * tick:z,.6g}{sign}".replace("-", MINUS) for tick in self.ticks]


@dataclass(frozen=True)
class Plot:
    """A panel without its undefined points, and how to draw it.

    Attributes:
        styles: For each series, the number of its colour and marker, which hold chart-wide.
        values: The axis of the estimates, shared by the panels that show the same quantity.
        positions: The other axis of a `line` panel.
        categories: The rows of a `dots` panel.
    """

    panel: Panel
    styles: tuple[int, ...]
    values: Scale
    positions: Scale | None
    categories: tuple[str, ...]


def plots(chart: Chart) -> list[Plot]:
    """The panels of `chart` that have anything to show."""
    panels = [panel for panel in map(_defined, chart.panels) if panel.series]
    names = list(dict.fromkeys(series.name for panel in panels for series in panel.series))
    found = []
    for panel in panels:
        xs = list(dict.fromkeys(x for series in panel.series for x, _ in series.points))
        line = panel.kind == "line"
        found.append(
            Plot(
                panel,
                styles=tuple(names.index(series.name) for series in panel.series),
                values=_value_scale([other for other in panels if other.y_label == panel.y_label]),
                positions=_position_scale(sorted(map(float, xs)), panel.log_x) if line else None,
                categories=() if line else tuple(map(str, xs)),
            )
        )
    return found


def figure_file(plots: Sequence[Plot], format_: str) -> bytes:
    """Panels one below the other, a column wide. The same panels always give the same bytes."""
    svg = render("figure.svg", plots=plots, style=static(["marks.css"], ".css"), **CHART_HELPERS)
    svg = NOT_IN_XML.sub(" ", svg)
    if format_ == "svg":
        return svg.encode()
    import typst  # only a PDF needs it

    return typst.compile(_AS_A_PAGE, sys_inputs={"svg": svg})


def _defined(panel: Panel) -> Panel:
    series = (
        replace(series, points=tuple(point for point in series.points if isfinite(point[1].value)))
        for series in panel.series
    )
    bands = tuple(band for band in panel.bands if isfinite(band.level.value))
    return replace(panel, series=tuple(s for s in series if s.points), bands=bands)


def _value_scale(panels: Sequence[Panel]) -> Scale:
    if panels[0].percent:
        return replace(_linear(0, 1), percent=True)
    estimates = [estimate for p in panels for series in p.series for _, estimate in series.points]
    estimates += [band.level for panel in panels for band in panel.bands]
    values = [estimate.value for estimate in estimates]
    ends = [end for e in estimates for end in (e.value, e.low, e.high) if isfinite(end)]
    # A ratio's interval can be enormous. It runs off the axis rather than flatten the rest.
    reach = max(max(values) - min(values), 0.5)
    return _linear(max(min(ends), min(values) - reach), min(max(ends), max(values) + reach))


def _position_scale(xs: Sequence[float], logarithmic: bool) -> Scale:
    named = len(xs) <= MOST_TICKS and all(x == int(x) for x in xs)
    if not logarithmic or xs[0] <= 0 or len(xs) == 1:
        scale = _linear(xs[0], xs[-1])
        apart = named and _spaced(scale, xs) == tuple(xs)
        return replace(scale, ticks=tuple(xs)) if apart else scale
    margin = (xs[-1] / xs[0]) ** PADDING
    scale = Scale(xs[0] / margin, xs[-1] * margin, (), logarithmic=True)
    return replace(scale, ticks=_spaced(scale, xs if named else _round_numbers(scale)))


def _round_numbers(scale: Scale) -> list[float]:
    """The ones, twos and fives of each power of ten, or even steps on an axis too short for two."""
    powers = range(floor(log10(scale.low)), ceil(log10(scale.high)))
    rounds = (multiple * 10.0**power for power in powers for multiple in (1, 2, 5))
    ticks = [t for t in rounds if scale.low <= t <= scale.high]
    even = [t for t in _linear(scale.low, scale.high).ticks if scale.low <= t <= scale.high]
    return ticks if len(ticks) > 1 else even


def _spaced(scale: Scale, ticks: Iterable[float]) -> tuple[float, ...]:
    """Those of the rising `ticks` whose labels have room."""
    kept: list[float] = []
    for tick in ticks:
        if not kept or scale.share(tick) - scale.share(kept[-1]) > PADDING:
            kept.append(tick)
    return tuple(kept)


def _linear(low: float, high: float) -> Scale:
    margin = (high - low) * PADDING if high - low > 1e-6 else 0.5
    low, high = low - margin, high + margin
    least = (high - low) / MOST_TICKS
    power = 10.0 ** floor(log10(least))
    step = next(multiple * power for multiple in (1, 2, 5, 10) if multiple * power >= least)
    ticks = tuple(i * step for i in range(ceil(low / step), floor(high / step) + 1))
    return Scale(low, high, ticks)
