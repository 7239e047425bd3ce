"""Charts as SVG or PDF files for a paper: the page's own marks, in a frame of fixed size."""

import re
from collections.abc import Sequence
from typing import Any

from whichfacts.report.exhibits import Column
from whichfacts.report.numerals import has_interval, written
from whichfacts.report.page import render, static
from whichfacts.report.scales import Plot

CHART_HELPERS: dict[str, Any] = {
    "written": written,
    "has_interval": has_interval,
    "number": Column(""),
    "percent": Column("", "percent"),
}
"""What `chart.html` needs."""

PANELS_ON_A_PAGE = 2

_AS_A_PAGE = b"""
#set document(date: none)
#set page(width: auto, height: auto, margin: 0pt)
#image(bytes(sys.inputs.svg))
"""
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def figure_file(plots: Sequence[Plot], format_: str) -> bytes:
    """Panels one below the other, a column wide. The same panels always give the same bytes."""
    svg = render("figure.svg", plots=plots, style=static(["marks.css"], ".css"), **CHART_HELPERS)
    svg = _NOT_XML.sub(" ", svg)
    if format_ == "svg":
        return svg.encode()
    import typst  # only a PDF needs it

    return typst.compile(_AS_A_PAGE, sys_inputs={"svg": svg})
