"""Blind ratings: mean scores, preferences, and how far the raters agree (the paper's Table 3)."""

import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import nan

import numpy as np
import pandas as pd

from whichfacts.analysis.result import (
    Cell,
    Chart,
    Column,
    Missing,
    Options,
    Panel,
    Section,
    Series,
    Table,
)
from whichfacts.core.hashing import digest
from whichfacts.core.stats import Estimate, holm, mean_interval, sign_flip_p
from whichfacts.core.trials import KEY, Trials

CRITERIA = (
    "Problem alignment",
    "Mechanistic specificity",
    "Intervention specificity",
    "Scientific plausibility",
    "Evidence faithfulness",
)
PREFERENCE = "Better"
COMMENT = "Comment"

FEWEST_FOR_AN_INTERVAL = 5
USABLE_AGREEMENT = 0.667
"""Krippendorff's lowest alpha for tentative conclusions."""

_OUTPUTS = ["model", "problem", "replicate", "conditions"]


@dataclass(frozen=True)
class Rating:
    """One filled cell of a sheet.

    Attributes:
        conditions: Those of the outputs that it is about: one for a score, two for a preference.
        outputs: The `digest` of their texts, which ties the rating to what the rater read.
        question: One of `CRITERIA`, `PREFERENCE` or `COMMENT`.
        value: 1 to 5; 1, 0 or -1 as the first condition is better, the same or worse; or text.
    """

    rater: str
    model: str
    problem: str
    replicate: int
    conditions: tuple[str, ...]
    outputs: str
    question: str
    value: int | str


def by_context(condition: str) -> tuple[bool, bool, str]:
    """A sort key that runs from no graph to the full graph."""
    return condition != "none", condition == "full", condition


def rating_section(trials: Trials, ratings: Sequence[Rating], options: Options) -> Section:
    """What the raters found. Their ratings of a problem are averaged before anything else."""
    title = "Blind rating"
    intro = "How raters judged outputs without knowing which condition or model made them."
    current = _of_these_trials(ratings, trials)
    stale = len(ratings) - len(current)
    notes = [f"Left out: {stale} of {len(ratings)} ratings are of outputs not in these logs."]
    if not current:
        folder = dict(pairwise(trials.rerun)).get("--out", "LOG_DIR")
        how = Missing(
            "No sheet has been filled in. Make one, then add it with `whichfacts rate import`.",
            f"whichfacts rate export {shlex.quote(folder)}",
        )
        return Section("ratings", title, intro, tuple(notes if stale else ()), missing=(how,))
    frame = pd.DataFrame(map(vars, current))
    numbers = frame[frame.question != COMMENT].astype({"value": float})
    means = _means(numbers[numbers.question != PREFERENCE], options)
    preferences, verdicts = _preferences(numbers[numbers.question == PREFERENCE], options)
    agreement, caveat = _agreement(numbers)
    raters = ", ".join(sorted(set(frame.rater)))
    findings = (
        f"Rated by: {raters}. Problems rated: {frame.problem.nunique()}.",
        *verdicts,
        caveat,
    )
    tables = (means, preferences, agreement, _comments(current))
    return Section(
        "ratings",
        title,
        intro,
        findings=(*findings, *(notes if stale else ())),
        charts=(_chart(means),) if means.rows else (),
        tables=tuple(table for table in tables if table.rows),
    )


def ordinal_alpha(units: Iterable[Sequence[float]]) -> float:
    """Krippendorff's alpha for ordinal ratings; each unit holds the ratings that it was given."""
    paired = [unit for unit in units if len(unit) > 1]
    # The ordinal distance between two values is the difference of their mid-ranks.
    ranks = pd.Series([value for unit in paired for value in unit], dtype=float).rank()
    if ranks.nunique() < 2:
        return nan
    by_unit = ranks.groupby(np.repeat(range(len(paired)), [len(unit) for unit in paired]))
    return float(1 - by_unit.transform("var").mean() / ranks.var())


def _of_these_trials(ratings: Sequence[Rating], trials: Trials) -> list[Rating]:
    if not ratings:
        return []
    texts = trials.table.set_index(KEY)["output"].to_dict()
    return [
        r
        for r in ratings
        if r.problem in trials.problems
        and r.outputs
        == digest([texts.get((r.model, r.problem, c, r.replicate)) for c in r.conditions])
    ]


def _means(scores: pd.DataFrame, options: Options) -> Table:
    def mean(rated: pd.DataFrame) -> Estimate:
        found = mean_interval(rated.groupby("problem").value.mean(), options.alpha, options.seed)
        return found if found.n >= FEWEST_FOR_AN_INTERVAL else Estimate(found.value, n=found.n)

    scores = scores.assign(condition=[condition for (condition,) in scores.conditions])
    conditions = sorted(set(scores.condition), key=by_context)
    rows: list[tuple[Cell, ...]] = [
        (str(model), criterion, *(mean(rated[rated.condition == c]) for c in conditions))
        for model, own in scores.groupby("model")
        for criterion in CRITERIA
        if len(rated := own[own.question == criterion])
    ]
    return Table(
        "rating-means",
        "Mean ratings",
        "From 1 (poor or absent) to 5 (strong), with intervals over problems where there are "
        f"at least {FEWEST_FOR_AN_INTERVAL}.",
        (*_texts("Model", "Criterion"), *(Column(c, digits=2) for c in conditions)),
        tuple(rows),
        paper="Table 3",
    )


def _chart(means: Table) -> Chart:
    def series(model: Cell, at: int) -> Series:
        cells = ((str(row[1]), row[at]) for row in means.rows if row[0] == model)
        points = tuple((criterion, cell) for criterion, cell in cells if isinstance(cell, Estimate))
        return Series(means.columns[at].name, points)

    conditions = range(2, len(means.columns))
    panels = (
        Panel(str(model), "dots", "", "mean rating", tuple(series(model, at) for at in conditions))
        for model in dict.fromkeys(row[0] for row in means.rows)
    )
    return Chart("ratings", "Ratings by criterion", means.caption, tuple(panels))


def _preferences(choices: pd.DataFrame, options: Options) -> tuple[Table, list[str]]:
    groups = [group for _, group in choices.groupby(["model", "conditions"])]
    leads = [group.groupby("problem").value.mean() for group in groups]
    adjusted = holm([sign_flip_p(lead, options.seed) for lead in leads])
    rows: list[tuple[Cell, ...]] = []
    verdicts = []
    for group, lead, p in zip(groups, leads, adjusted, strict=True):
        model, (a, b) = group.model.iloc[0], group.conditions.iloc[0]
        better, same, worse = (int((group.value == value).sum()) for value in (1, 0, -1))
        rows.append((model, a, b, better, same, worse, len(lead), p))
        if p < options.alpha:
            winner, loser, wins = (a, b, better) if lead.mean() > 0 else (b, a, worse)
            verdicts.append(
                f"For {model}, {winner} was preferred to {loser} in {wins} of {len(group)} "
                f"comparisons (Holm p = {p:.2g})."
            )
    if rows and not verdicts:
        verdicts = ["The preferences are inconclusive: none differs from chance on these problems."]
    counts = (Column(name, "count") for name in ("A better", "Same", "B better", "Problems"))
    table = Table(
        "rating-preferences",
        "Pairwise preferences",
        "Counts of answers. The test flips the signs of each problem's mean answer, and Holm's "
        "correction is over this table.",
        (*_texts("Model", "A", "B"), *counts, Column("p (Holm)", "p")),
        tuple(rows),
        paper="Table 3",
    )
    return table, verdicts


def _agreement(numbers: pd.DataFrame) -> tuple[Table, str]:
    rows = []
    for question in (*CRITERIA, PREFERENCE):
        answers = numbers[numbers.question == question].groupby(_OUTPUTS).value
        if units := [list(unit) for _, unit in answers if len(unit) > 1]:
            unanimous = sum(len(set(unit)) == 1 for unit in units) / len(units)
            name = "Pairwise preference" if question == PREFERENCE else question
            rows.append((name, ordinal_alpha(units), unanimous, len(units)))
    weak = [name.lower() for name, alpha, *_ in rows if not alpha >= USABLE_AGREEMENT]
    if not rows:
        caveat = "Nothing was rated by two raters, so their agreement is unknown."
    elif weak:
        caveat = f"Agreement is under {USABLE_AGREEMENT}, or undefined, on: {', '.join(weak)}."
    else:
        caveat = f"Agreement is at least {USABLE_AGREEMENT} on every question that was rated twice."
    table = Table(
        "rating-agreement",
        "Agreement between raters",
        "Krippendorff's ordinal alpha is 1 for full agreement and 0 for chance. It is undefined "
        "where every rating is the same.",
        (
            *_texts("Question"),
            *(Column("Alpha", digits=2), Column("Unanimous", "percent"), Column("Items", "count")),
        ),
        tuple(rows),
    )
    return table, caveat


def _comments(ratings: Sequence[Rating]) -> Table:
    rows = (
        (r.rater, r.model, r.problem, " vs ".join(r.conditions), r.value)
        for r in ratings
        if r.question == COMMENT
    )
    columns = _texts("Rater", "Model", "Problem", "Condition", "Comment")
    return Table("rating-comments", "Comments", "As the raters wrote them.", columns, tuple(rows))


def _texts(*names: str) -> tuple[Column, ...]:
    return tuple(Column(name, "text") for name in names)
