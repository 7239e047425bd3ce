"""The one object that an analysis returns and that every format renders.

All text here is plain text, some of it the user's. A number that is undefined is NaN.
"""

from dataclasses import dataclass
from math import nan
from typing import Literal

from whichfacts.core.errors import InputError
from whichfacts.core.stats import Estimate
from whichfacts.core.trials import Notice, Trials

Verdict = Literal["sufficient", "needs_full_graph", "graph_unused", "inconclusive"]


@dataclass(frozen=True)
class Options:
    """The choices that a reader may make after the runs.

    Attributes:
        margin: The recovery that a budget must be shown to exceed.
        alpha: The error rate of tests; intervals cover `1 - alpha`.
        paper_zeros: Count a score against an empty graph as 0, as the paper does.
        second_encoder: An encoder with which to embed the stored outputs again (Table 21).
        contrasts: The pairs of conditions `(a, b)` of the family `requested`.
    """

    margin: float = 0.8
    alpha: float = 0.05
    seed: int = 0
    paper_zeros: bool = False
    second_encoder: str | None = None
    contrasts: tuple[tuple[str, str], ...] = ()

    def __post_init__(self) -> None:
        if not 0 < self.margin < 1:
            raise InputError(f"margin must lie between 0 and 1, such as 0.8; got {self.margin}.")
        if not 0.001 <= self.alpha < 0.5:
            raise InputError(f"alpha must be from 0.001 to under 0.5; got {self.alpha}.")
        if self.seed < 0:
            raise InputError(f"seed must be 0 or more; got {self.seed}.")


# Findings: what results.json holds.


@dataclass(frozen=True)
class Contrast:
    """The paired difference `a - b` over `n` problems. `p_holm` and `p_bh` are within `family`.

    In the family `models`, `a` and `b` are models, `model` is "A vs B", and `condition` is set.
    """

    model: str
    metric: str
    a: str
    b: str
    n: int
    delta: float
    ci_low: float
    ci_high: float
    p: float
    p_holm: float
    p_bh: float
    family: str
    condition: str = ""


@dataclass(frozen=True)
class NoiseFloor:
    """Distances across replicates: full to full (`floor`), none to full (`ceiling`)."""

    model: str
    floor: Estimate
    ceiling: Estimate
    gap: Estimate
    verdict: Literal["graph_used", "graph_unused", "inconclusive"]


@dataclass(frozen=True)
class Recovery:
    """How far a condition goes from no graph (0) to the full graph (1), by `metric`.

    `facts` and `tokens` are the mean size of its context.
    """

    model: str
    metric: str
    condition: str
    recovery: Estimate
    facts: float
    tokens: float


@dataclass(frozen=True)
class ContextBudget:
    """The smallest context of a selector that was shown to suffice.

    Attributes:
        k: Its size in `unit`s. It and the next three are None unless the verdict is `sufficient`.
        token_saving: The share of the full graph's tokens that it saves.
        lower_bound: Of its recovery, with the search over sizes and selectors accounted for.
        problems_needed: For `inconclusive`, about how many problems would decide it.
        metric: What is recovered: `distance` to the full-graph output, or a gold-answer metric.
        reason: The verdict in a sentence.
    """

    model: str
    selector: str
    verdict: Verdict
    k: int | None = None
    token_saving: float | None = None
    recovery: Estimate | None = None
    lower_bound: float | None = None
    problems_needed: int | None = None
    unit: Literal["facts", "tokens"] = "facts"
    metric: str = "distance"
    n: int = 0
    reason: str = ""


@dataclass(frozen=True)
class SelectorComparison:
    """Selector `a` less selector `b`, on `recovery` or `ktc_ref`.

    Attributes:
        basis: `equal_k`; `equal_tokens`, where both ran under one token budget; `interpolated`,
            where `b` is read off its curve at the tokens of `a`; or `half_k`, where `b` has
            twice the facts.
        size: The budget of `a`, as in its condition: `4` or `64t`.
    """

    model: str
    metric: str
    a: str
    b: str
    basis: Literal["equal_k", "equal_tokens", "interpolated", "half_k"]
    size: str
    tokens_a: float
    tokens_b: float
    delta: Estimate
    p: float
    p_holm: float = nan


@dataclass(frozen=True)
class Answer:
    """One of the four questions of the first screen.

    Attributes:
        headline: The answer in a few words.
        sentences: The evidence for it.
        tone: `finding`, `open` (undecided, or not run) or `warning`.
        section: The id of the section that has the detail.
    """

    question: str
    headline: str
    sentences: tuple[str, ...]
    tone: Literal["finding", "open", "warning"]
    section: str


@dataclass(frozen=True)
class ModelSummary:
    """What the study says of one model, in plain sentences."""

    model: str
    n_problems: int
    n_trials: int
    answers: tuple[Answer, ...]


@dataclass(frozen=True)
class CaseStudy:
    """One problem's outputs side by side, as (condition, output), and why it was chosen."""

    model: str
    problem: str
    why: str
    outputs: tuple[tuple[str, str], ...]


# Exhibits: what a page or a paper shows.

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
    """Named (x, estimate) points. x is a number in a `line` panel, a category in a `dots` one."""

    name: str
    points: tuple[tuple[float | str, Estimate], ...]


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


@dataclass(frozen=True)
class Chart:
    """A figure of one or more panels. `id` and `paper` are as in `Table`."""

    id: str
    title: str
    caption: str
    panels: tuple[Panel, ...]
    paper: str = ""


@dataclass(frozen=True)
class Missing:
    """An analysis that lacks its runs, and the shell command that makes them, if one can."""

    reason: str
    command: str = ""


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


@dataclass(frozen=True, eq=False)
class Result:
    """Everything that a study shows.

    Attributes:
        trials: The input, unchanged, for `trials.csv` and the browser of problems.
        distance: What distances were measured with: the encoder's name, or a lexical fallback.
        budgets: For staying close to the full-graph output.
        answer_budgets: For keeping the full graph's gain on each gold-answer metric.
        audit: What to distrust, gravest first. It includes the notices of `trials`.
    """

    trials: Trials
    options: Options
    distance: str
    summaries: tuple[ModelSummary, ...] = ()
    floors: tuple[NoiseFloor, ...] = ()
    recoveries: tuple[Recovery, ...] = ()
    budgets: tuple[ContextBudget, ...] = ()
    answer_budgets: tuple[ContextBudget, ...] = ()
    selectors: tuple[SelectorComparison, ...] = ()
    contrasts: tuple[Contrast, ...] = ()
    audit: tuple[Notice, ...] = ()
    sections: tuple[Section, ...] = ()
