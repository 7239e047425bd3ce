"""The outputs themselves: sizes, cases, blind ratings, and replays of production."""

import shlex
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from whichfacts.analysis import ratings as rated
from whichfacts.analysis.model_runs import ModelRuns
from whichfacts.analysis.ratings import COMMENT, CRITERIA, PREFERENCE, Rating
from whichfacts.analysis.study import Analysis
from whichfacts.analysis.variance import MAIN
from whichfacts.core.conditions import FULL, NONE
from whichfacts.core.stats import Estimate
from whichfacts.report.blocks import (
    FACTS,
    CaseStudy,
    Cell,
    Cells,
    Column,
    Columns,
    Missing,
    Panel,
    SectionBuilder,
    series,
)
from whichfacts.report.sections.experiments import HALF_FACTS

_BIN_EDGES = (0, 1, 5, 9, 13, 17, 21, 31)


USABLE_AGREEMENT = 0.667
"""Krippendorff's lowest alpha for tentative conclusions."""


def replay(analysis: Analysis) -> Iterator[SectionBuilder]:
    """How often each model gives the recorded reply; nothing where none was recorded."""
    rows = [
        (model, r.n, r.agreement, r.rerun, r.identical, r.unread)
        for model, r in analysis.replays.items()
        if r.n
    ]
    if not rows:
        return
    intro = "A budget holds for production only as far as the replay behaves like production."
    section = SectionBuilder(
        analysis, "replay", "Does the replay agree with the recorded replies?", intro
    )
    shares = (Column(name, "percent", 0) for name in ("With the recorded reply", "With a rerun"))
    section.table(
        "replay",
        "Agreement with the recorded reply",
        "With the full context in production's order. A long reply agrees by the share of claims "
        "that it keeps. A model that samples agrees no more with production than with itself.",
        ["Model", "n", *shares, Column("Identical", "count"), Column("Not compared", "count")],
        rows,
    )
    yield section


def sizes(analysis: Analysis) -> SectionBuilder:
    """Facts per problem, and the length of each condition's context."""
    intro = "What a budget is a share of, and whether a condition merely has a longer prompt."
    section = SectionBuilder(analysis, "sizes", "Graph sizes and context lengths", intro)
    if analysis.trials.problems:
        _graph_sizes(section)
    lengths = ("Tokens", "Mean", "SD", "Min", "25%", "Median", "75%", "Max")
    columns: Columns = ["Condition", "n", FACTS, *(Column(name, digits=0) for name in lengths)]
    caption = "Of the fact lines. Tokens are an estimate; the columns from Mean on are characters."
    rows = dict(zip(analysis.conditions, _context_lengths(analysis), strict=True))
    section.table("context-lengths", "Context length by condition", caption, columns, rows.values())
    if analysis.matching(*HALF_FACTS.values()):
        variants = [rows[c] for c in analysis.matching(NONE, FULL, *HALF_FACTS.values())]
        title = "Context length of the necessity controls"
        section.table("necessity-lengths", title, caption, columns, variants, "Table 7")
    main = [[rows[c][0], rows[c][4]] for c in analysis.matching(*MAIN)]
    title, columns = "Context length of the main conditions", [columns[0], columns[4]]
    section.table("main-lengths", title, "In characters.", columns, main, "Table 25")
    return section


def _graph_sizes(section: SectionBuilder) -> None:
    problems = section.analysis.trials.problems.values()
    counts = pd.Series([len(problem.facts) for problem in problems], dtype=float)
    facts = [fact for problem in problems for fact in problem.facts]
    edges = {(f.subject, f.relation, f.object) for f in facts if not f.is_passage}
    nodes = {node for subject, _, object_ in edges for node in (subject, object_)}
    summary: dict[str, Cell] = {
        "Problems": str(len(counts)),
        "Distinct nodes": f"{len(nodes):,}",
        "Distinct edges": f"{len(edges):,}",
        "Mean facts a problem": f"{counts.mean():.1f}",
        "Median": f"{counts.median():g}",
        "Standard deviation": f"{counts.std(ddof=0):.1f}",
        "Range": f"{counts.min():g} to {counts.max():g}",
        "Quartiles": f"{counts.quantile(0.25):g} to {counts.quantile(0.75):g}",
    }
    passages = {fact.content for fact in facts if fact.is_passage}
    if passages:
        summary["Distinct passages"] = f"{len(passages):,}"
    for k in (4, 8):
        summary[f"Top {k} as a share of the graph"] = f"{(k / counts.clip(lower=k)).mean():.1%}"
    caption, columns = "Nodes and edges are counted once over all problems.", ["Statistic", "Value"]
    section.table(
        "graph-sizes", "Size of the graphs", caption, columns, summary.items(), "Table 23"
    )
    binned = np.histogram(counts, [*_BIN_EDGES, np.inf])[0].tolist()
    spans = (f"{low} to {high - 1}" for low, high in pairwise(_BIN_EDGES[1:]))
    rows = zip(["0", *spans, f"{_BIN_EDGES[-1]} or more"], binned, strict=True)
    title, columns = "Problems by number of facts", ["Facts", "Problems"]
    section.table("graph-size-bins", title, "Of the full graph.", columns, rows, "Table 24")


def _context_lengths(analysis: Analysis) -> Iterator[Cells]:
    groups = analysis.trials.table.drop_duplicates(["condition", "problem"]).groupby("condition")
    characters = groups["context_chars"]
    columns = [
        groups[["n_facts", "context_tokens"]].mean(),
        characters.agg(["mean", "std"]),
        characters.quantile([0, 0.25, 0.5, 0.75, 1]).unstack(),
    ]
    lengths, counts = pd.concat(columns, axis=1).astype(float), groups.size()
    for name in map(str, analysis.conditions):
        yield [name, int(counts[name]), *lengths.loc[name].tolist()]


def cases(analysis: Analysis) -> SectionBuilder:
    intro = (
        "The problems where the graph adds most, a typical amount and least to KTC (ref), as in "
        "the paper's Table 5. The first alone would flatter it."
    )
    section = SectionBuilder(analysis, "cases", "Case studies", intro)
    section.cases += (case for runs in analysis.models for case in _cases(runs))
    section.needs("baseline", NONE, FULL)
    return section


def _cases(runs: ModelRuns) -> Iterator[CaseStudy]:
    gains = runs.gain("ktc_ref", FULL)
    order = [int(i) for i in np.argsort(gains, kind="stable") if np.isfinite(gains[i])]
    if not order:
        return
    picks = {order[-1]: "Largest"}
    picks.setdefault(order[len(order) // 2], "Median")
    picks.setdefault(order[0], "Smallest")
    largest = list(runs.sweep("keep").get("semantic", {}).values())[-1:]
    for index, rank in picks.items():
        replicates = {c: runs.by_replicate("output", c)[index] for c in (NONE, *largest, FULL)}
        first = {str(c): next(filter(None, texts), "") for c, texts in replicates.items()}
        outputs = tuple((name, text) for name, text in first.items() if text)
        why = f"{rank} gain from the graph: KTC (ref) {gains[index]:+.2f}."
        yield CaseStudy(runs.model, str(runs.problems[index]), why, outputs)


def blind_rating(analysis: Analysis, ratings: Sequence[Rating]) -> SectionBuilder:
    """Mean scores, preferences, how far the raters agree, and their comments."""
    intro = "How raters judged outputs without knowing which condition or model made them."
    section = SectionBuilder(analysis, "ratings", "Blind rating", intro)
    current = rated.of_these_trials(ratings, analysis.trials)
    if current:
        raters, problems = sorted({r.rater for r in current}), {r.problem for r in current}
        section.findings.append(f"Rated by: {', '.join(raters)}. Problems rated: {len(problems)}.")
        for add in (_means, _preferences, _agreement, _with_the_judge, _comments):
            add(section, current)
    else:
        how = "No sheet has been filled in. Make one, then add it with `whichfacts rate import`."
        folder = shlex.quote(analysis.trials.folder or "LOG_DIR")
        command = "whichfacts rate export"
        section.missing.append(Missing(how, f"{command} {folder}", f"{command} ..."))
    stale = len(ratings) - len(current)
    if stale:
        note = f"Left out: {stale} of {len(ratings)} ratings are of outputs not in these logs."
        section.findings.append(note)
    return section


def _means(section: SectionBuilder, ratings: Sequence[Rating]) -> None:
    means = rated.mean_ratings(ratings, section.analysis.options)
    conditions = sorted({condition for *_, condition in means}, key=rated.by_context)
    rows: list[Cells] = []
    panels = []
    for model in sorted({model for model, *_ in means}):
        asked = [q for q in CRITERIA if any((model, q, c) in means for c in conditions)]
        own = {c: {q: means.get((model, q, c), Estimate()) for q in asked} for c in conditions}
        rows += [[model, q, *(own[c][q] for c in conditions)] for q in asked]
        lines = (series(c, own[c].items()) for c in conditions)
        panels.append(Panel(model, "dots", "Criterion", "Mean rating", tuple(lines)))
    caption = (
        "From 1 (poor or absent) to 5 (strong), with intervals over problems where there are "
        f"at least {rated.FEWEST_FOR_AN_INTERVAL}."
    )
    columns: Columns = ["Model", "Criterion", *(Column(c, digits=2) for c in conditions)]
    section.table("rating-means", "Mean ratings", caption, columns, rows, "Table 3", whole=True)
    section.chart("ratings", "Ratings by criterion", caption, panels)


def _preferences(section: SectionBuilder, ratings: Sequence[Rating]) -> None:
    found = list(rated.preferences(ratings, section.analysis.options))
    clear = [p for p in found if p.p_holm < section.analysis.options.alpha]
    for p in clear:
        winner, loser, wins = (p.a, p.b, p.better) if p.lead > 0 else (p.b, p.a, p.worse)
        section.findings.append(
            f"For {p.model}, {winner} was preferred to {loser} in {wins} of "
            f"{p.better + p.same + p.worse} comparisons (Holm p = {p.p_holm:.2g})."
        )
    if found and not clear:
        caveat = "The preferences are inconclusive: none differs from chance on these problems."
        section.findings.append(caveat)
    section.table(
        "rating-preferences",
        "Pairwise preferences",
        "Counts of answers. The test flips the signs of each problem's mean answer, and Holm's "
        "correction is over this table.",
        ["Model", "A", "B", "A better", "Same", "B better", "Problems", Column("p (Holm)", "p")],
        ([p.model, p.a, p.b, p.better, p.same, p.worse, p.n, p.p_holm] for p in found),
        whole=True,
    )


def _agreement(section: SectionBuilder, ratings: Sequence[Rating]) -> None:
    found = [
        a._replace(question="Pairwise preference") if a.question == PREFERENCE else a
        for a in rated.agreements(ratings)
    ]
    weak = [a.question.lower() for a in found if not a.alpha >= USABLE_AGREEMENT]
    if not found:
        caveat = "Nothing was rated by two raters, so their agreement is unknown."
    elif weak:
        caveat = f"Agreement is under {USABLE_AGREEMENT}, or undefined, on: {', '.join(weak)}."
    else:
        caveat = f"Agreement is at least {USABLE_AGREEMENT} on every question that was rated twice."
    section.findings.append(caveat)
    caption = (
        "Krippendorff's ordinal alpha is 1 for full agreement and 0 for chance. It is undefined "
        "where every rating is the same."
    )
    columns = "Question", Column("Alpha", digits=2), Column("Unanimous", "percent"), "Items"
    section.table(
        "rating-agreement", "Agreement between raters", caption, columns, found, whole=True
    )


def _with_the_judge(section: SectionBuilder, ratings: Sequence[Rating]) -> None:
    found = list(rated.judge_agreements(ratings, section.analysis.trials))
    weak = [a.criterion.lower() for a in found if not a.alpha >= USABLE_AGREEMENT]
    if weak:
        section.findings.append(
            f"Model-rated scores cannot stand in for people's on: {', '.join(weak)}. Their "
            f"agreement is under {USABLE_AGREEMENT}, or undefined."
        )
    caption = "Against the median of people's ratings. Bias is the model's mean less theirs."
    columns = (
        *("Criterion", Column("Alpha", digits=2), Column("Within a point", "percent")),
        *(Column("Bias", "signed", 2), "Items"),
    )
    title = "Model-rated scores against people's"
    section.table("rating-judge-agreement", title, caption, columns, found, whole=True)


def _comments(section: SectionBuilder, ratings: Sequence[Rating]) -> None:
    comments = (r for r in ratings if r.question == COMMENT)
    rows = ((r.rater, r.model, r.problem, " vs ".join(r.conditions), r.value) for r in comments)
    columns = "Rater", "Model", "Problem", "Condition", "Comment"
    section.table("rating-comments", "Comments", "As the raters wrote them.", columns, rows)
