"""What blind raters found (the paper's Table 3)."""

import shlex
from collections.abc import Sequence

from whichfacts.analysis import ratings as rated
from whichfacts.analysis.findings import Evidence
from whichfacts.analysis.ratings import COMMENT, CRITERIA, PREFERENCE, Rating
from whichfacts.core.stats import Estimate
from whichfacts.report.composing import Columns, Draft, Row
from whichfacts.report.exhibits import Column, Missing, Panel
from whichfacts.report.panels import series

USABLE_AGREEMENT = 0.667
"""Krippendorff's lowest alpha for tentative conclusions."""


def blind_rating(evidence: Evidence, ratings: Sequence[Rating]) -> Draft:
    """Mean scores, preferences, how far the raters agree, and their comments."""
    intro = "How raters judged outputs without knowing which condition or model made them."
    draft = Draft(evidence, "ratings", "Blind rating", intro)
    if current := rated.of_these_trials(ratings, evidence.trials):
        raters, problems = sorted({r.rater for r in current}), {r.problem for r in current}
        draft.findings.append(f"Rated by: {', '.join(raters)}. Problems rated: {len(problems)}.")
        for add in (_means, _preferences, _agreement, _with_the_judge, _comments):
            add(draft, current)
    else:
        how = "No sheet has been filled in. Make one, then add it with `whichfacts rate import`."
        folder = shlex.quote(evidence.trials.folder or "LOG_DIR")
        draft.missing.append(
            Missing(how, f"whichfacts rate export {folder}", "whichfacts rate export ...")
        )
    if stale := len(ratings) - len(current):
        note = f"Left out: {stale} of {len(ratings)} ratings are of outputs not in these logs."
        draft.findings.append(note)
    return draft


def _means(draft: Draft, ratings: Sequence[Rating]) -> None:
    means = rated.mean_ratings(ratings, draft.evidence.options)
    conditions = sorted({condition for *_, condition in means}, key=rated.by_context)
    rows: list[Row] = []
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
    draft.table("rating-means", "Mean ratings", caption, columns, rows, "Table 3", whole=True)
    draft.chart("ratings", "Ratings by criterion", caption, panels)


def _preferences(draft: Draft, ratings: Sequence[Rating]) -> None:
    found = list(rated.preferences(ratings, draft.evidence.options))
    clear = [p for p in found if p.p_holm < draft.evidence.options.alpha]
    for p in clear:
        winner, loser, wins = (p.a, p.b, p.better) if p.lead > 0 else (p.b, p.a, p.worse)
        draft.findings.append(
            f"For {p.model}, {winner} was preferred to {loser} in {wins} of "
            f"{p.better + p.same + p.worse} comparisons (Holm p = {p.p_holm:.2g})."
        )
    if found and not clear:
        doubt = "The preferences are inconclusive: none differs from chance on these problems."
        draft.findings.append(doubt)
    draft.table(
        "rating-preferences",
        "Pairwise preferences",
        "Counts of answers. The test flips the signs of each problem's mean answer, and Holm's "
        "correction is over this table.",
        ["Model", "A", "B", "A better", "Same", "B better", "Problems", Column("p (Holm)", "p")],
        ([p.model, p.a, p.b, p.better, p.same, p.worse, p.n, p.p_holm] for p in found),
        "Table 3",
        whole=True,
    )


def _agreement(draft: Draft, ratings: Sequence[Rating]) -> None:
    found = [
        a._replace(question="Pairwise preference") if a.question == PREFERENCE else a
        for a in rated.agreements(ratings)
    ]
    if not found:
        caveat = "Nothing was rated by two raters, so their agreement is unknown."
    elif weak := [a.question.lower() for a in found if not a.alpha >= USABLE_AGREEMENT]:
        caveat = f"Agreement is under {USABLE_AGREEMENT}, or undefined, on: {', '.join(weak)}."
    else:
        caveat = f"Agreement is at least {USABLE_AGREEMENT} on every question that was rated twice."
    draft.findings.append(caveat)
    caption = (
        "Krippendorff's ordinal alpha is 1 for full agreement and 0 for chance. It is undefined "
        "where every rating is the same."
    )
    columns = "Question", Column("Alpha", digits=2), Column("Unanimous", "percent"), "Items"
    draft.table("rating-agreement", "Agreement between raters", caption, columns, found, whole=True)


def _with_the_judge(draft: Draft, ratings: Sequence[Rating]) -> None:
    found = list(rated.judge_agreements(ratings, draft.evidence.trials))
    if weak := [a.criterion.lower() for a in found if not a.alpha >= USABLE_AGREEMENT]:
        draft.findings.append(
            f"Model-rated scores cannot stand in for people's on: {', '.join(weak)}. Their "
            f"agreement is under {USABLE_AGREEMENT}, or undefined."
        )
    caption = "Against the median of people's ratings. Bias is the model's mean less theirs."
    columns = (
        *("Criterion", Column("Alpha", digits=2), Column("Within a point", "percent")),
        *(Column("Bias", "signed", 2), "Items"),
    )
    title = "Model-rated scores against people's"
    draft.table("rating-judge-agreement", title, caption, columns, found, whole=True)


def _comments(draft: Draft, ratings: Sequence[Rating]) -> None:
    comments = (r for r in ratings if r.question == COMMENT)
    rows = ((r.rater, r.model, r.problem, " vs ".join(r.conditions), r.value) for r in comments)
    columns = "Rater", "Model", "Problem", "Condition", "Comment"
    draft.table("rating-comments", "Comments", "As the raters wrote them.", columns, rows)
