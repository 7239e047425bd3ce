"""What a page or a paper shows: tables, charts and the sections that hold them.

All text here is plain text, some of it the user's. A number that is undefined is NaN.
"""

from dataclasses import dataclass
from typing import Literal

from whichfacts.core.stats import Estimate

Cell = str | int | float | Estimate | None


@dataclass(frozen=True)
class Column:
    """A table's column. `kind` says how its numbers are written; a `str` cell is always text."""

    name: str
    kind: Literal["text", "count", "number", "signed", "percent", "p"] = "number"
    digits: int = 3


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
class Figure:
    """A number of the first screen, as it is written, with what it is and a word more."""

    value: str
    label: str
    note: str


@dataclass(frozen=True)
class CaseStudy:
    """One problem's outputs side by side, as (condition, output), and why it was chosen.

    Attributes:
        dropped: The facts that bear on the answer, and that pruning left out.
    """

    model: str
    problem: str
    why: str
    outputs: tuple[tuple[str, str], ...]
    dropped: tuple[str, ...] = ()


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
        """Whether there is anything to show."""
        return bool(self.findings or self.charts or self.tables or self.cases)
