"""What a page or a paper shows: tables, charts and sections, and how numbers are written.

All text here is plain text, some of it the user's. A number that is undefined is NaN.
"""

from dataclasses import dataclass
from math import isfinite
from typing import Literal

from whichfacts.core.stats import Estimate
from whichfacts.core.trials import Trials
from whichfacts.metrics import METRICS
from whichfacts.metrics.catalogue import MODEL_RATED
from whichfacts.report.wording import count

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
class KeyNumber:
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


UNDEFINED = "\N{EN DASH}"
MINUS = "\N{MINUS SIGN}"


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


def has_interval(estimate: Estimate) -> bool:
    """Whether there were enough problems for both ends."""
    return isfinite(estimate.low) and isfinite(estimate.high)


def is_prose(cell: Cell) -> bool:
    """Whether a cell is too long to be a name, and so may run over several lines."""
    return isinstance(cell, str) and len(cell) > 48


def overview(trials: Trials) -> str:
    """The size of a study, in a sentence."""
    table = trials.table
    sizes = {name: table[name].nunique() for name in ("model", "problem", "condition", "replicate")}
    parts = ", ".join(count(n, name) for name, n in sizes.items())
    return f"{count(len(table), 'output')}: {parts}."


def _number(value: float | None, column: Column) -> str:
    if value is None or not isfinite(value):
        return UNDEFINED
    if column.kind == "p" and value < 10**-column.digits:
        return f"<{10**-column.digits:.{column.digits}f}"
    specs = {"text": "g", "count": "z,.0f", "percent": "z.0%", "signed": f"+z.{column.digits}f"}
    return format(value, specs.get(column.kind, f"z.{column.digits}f")).replace("-", MINUS)


_DERIVED = {
    "distance": "Distance across replicates",
    "recovery": "Recovery",
    **{column: f"{criterion} (model-rated)" for column, criterion in MODEL_RATED.items()},
}


def label(metric: str) -> str:
    """A metric's name in a report. Another scorer's column keeps its own."""
    return METRICS[metric].label if metric in METRICS else _DERIVED.get(metric, metric)


def distance_name(trials: Trials) -> str:
    """What distances are measured with."""
    if not trials.embeddings:
        return "lexical (cosine between sets of terms; the study had no encoder)"
    return str(trials.signature.get("encoder") or "the study's encoder")
