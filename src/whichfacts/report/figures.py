"""Charts as PDF or SVG files for a paper."""

import textwrap
import warnings
from collections.abc import Sequence
from io import BytesIO
from math import ceil
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from whichfacts.core.stats import Estimate
from whichfacts.report.numerals import has_interval
from whichfacts.report.scales import Plot

# As in charts.css and chart.html, so that a series looks the same on paper and on the page.
COLOURS = ("#2072c4", "#d9640b", "#0a9a72", "#c65c9b", "#b98f00", "#7d62c9", "#3aa6cf", "#85796b")
MARKERS = "os^DvP<"
BANDS = (("#626c7a", "--"), ("#935700", ":"), ("#13714f", "-."))

COLUMN_INCHES = 3.4
LEGEND_LETTERS = 56
STYLE: dict[Any, Any] = {
    "font.size": 8,
    "axes.titlesize": 8.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.fontsize": 7,
    "legend.frameon": False,
    "text.parse_math": False,  # a dollar sign in a user's label is a dollar sign
    "text.usetex": False,
    "pdf.fonttype": 42,  # publishers reject Type 3 fonts
    "svg.fonttype": "none",
    "svg.hashsalt": "whichfacts",
}
UNDATED = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}


def figure_file(plots: Sequence[Plot], format_: str) -> bytes:
    """The panels of a chart, two abreast. The same panels always give the same bytes."""
    columns = min(len(plots), 2)
    rows = ceil(len(plots) / columns)
    tallest = max(len(plot.categories) * (0.12 + 0.08 * len(plot.styles)) for plot in plots)
    size = (COLUMN_INCHES * columns, rows * (1.2 + max(tallest, 1.7)))
    with mpl.rc_context(STYLE), warnings.catch_warnings():
        if format_ == "svg":  # its text is set in the reader's fonts
            warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=size, layout="constrained")
        parts = figure.subfigures(rows, columns, squeeze=False).flat
        for plot, part in zip(plots, parts, strict=False):
            # Named here, as a legend that finds its own entries skips names like "_a".
            if named := _draw(part.subplots(), plot):
                abreast = max(1, LEGEND_LETTERS // (max(map(len, named)) + 7))
                part.legend(named.values(), named.keys(), loc="outside lower center", ncols=abreast)
        file = BytesIO()
        figure.savefig(file, format=format_, metadata=UNDATED[format_])
    return file.getvalue()


def _draw(axes: Axes, plot: Plot) -> dict[str, Line2D]:
    """Draw a panel, and return its legend's entries."""
    named = {}
    panel, upright = plot.panel, plot.positions is not None
    for index, (series, style) in enumerate(zip(panel.series, plot.styles, strict=True)):
        if upright:
            points = sorted(((float(x), y) for x, y in series.points), key=lambda point: point[0])
        else:
            shift = (index + 1) / (len(panel.series) + 1) - 0.5
            points = [(plot.categories.index(str(x)) + shift, y) for x, y in series.points]
        named[series.name if len(panel.series) > 1 else ""] = _series(axes, points, style, upright)
    rule, span = (axes.axhline, axes.axhspan) if upright else (axes.axvline, axes.axvspan)
    for index, band in enumerate(panel.bands):
        colour, dashes = BANDS[index % len(BANDS)]
        named[band.label] = rule(band.level.value, color=colour, linestyle=dashes, linewidth=0.8)
        if has_interval(band.level):
            span(band.level.low, band.level.high, color=colour, alpha=0.13, linewidth=0)
    values = (plot.values.low, plot.values.high)
    quantity = textwrap.fill(panel.y_label, 34)
    axes.set_title(textwrap.fill(panel.title, 40))
    if scale := plot.positions:
        axes.set(xscale="log" if scale.logarithmic else "linear", xlabel=panel.x_label)
        axes.set_xticks(scale.ticks, scale.labels)
        axes.minorticks_off()
        axes.set(xlim=(scale.low, scale.high), ylim=values, ylabel=quantity)
    else:
        names = [textwrap.fill(name, 24) for name in plot.categories]
        axes.set_yticks(range(len(names)), names)
        axes.set(ylim=(len(names) - 0.5, -0.5), xlim=values, xlabel=quantity)
    return {name: line for name, line in named.items() if name}


def _series(
    axes: Axes, points: Sequence[tuple[float, Estimate]], style: int, upright: bool
) -> Line2D:
    places, estimates = zip(*points, strict=True)
    values = [estimate.value for estimate in estimates]
    colour = COLOURS[style % len(COLOURS)]
    intervals = axes.vlines if upright else axes.hlines
    lows, highs = [e.low for e in estimates], [e.high for e in estimates]
    intervals(places, lows, highs, color=colour, linewidth=0.9, alpha=0.7)
    return axes.plot(
        *((places, values) if upright else (values, places)),
        color=colour,
        marker=MARKERS[style % len(MARKERS)],
        markersize=3.5,
        linewidth=1.2 if upright else 0,
    )[0]
