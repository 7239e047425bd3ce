"""The paper's claims beside this study's figures, with a verdict on each."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import get_args

from whichfacts.analysis.certificate import MAX_PROBLEMS
from whichfacts.analysis.replication import STUDY, ClaimVerdict, Replication
from whichfacts.analysis.study import Analysis
from whichfacts.core.stats import Estimate
from whichfacts.report.blocks import Cells, Column, Missing, SectionBuilder, study_command
from whichfacts.report.wording import listed

QUESTION = "Which of the paper's claims hold?"

COLUMNS = Column("Claim", "text"), Column("Paper"), Column("Ours"), Column("Verdict", "text")


def claims(analysis: Analysis) -> SectionBuilder:
    """A table for each model, after one of all their verdicts if there are several."""
    intro = (
        "Each claim has one rule, fixed beforehand. It is replicated if the whole interval is on "
        "its side of the bar, and not replicated if the interval rules it out."
    )
    section = SectionBuilder(analysis, "replication", QUESTION, intro)
    cards = analysis.scorecards
    if len(cards) > 1:
        by_claim = zip(*cards.values(), strict=True)
        verdicts = ([rows[0].claim, *(row.verdict for row in rows)] for rows in by_claim)
        title, caption = "The paper's claims", "Each model's own table has the figures."
        section.table("scorecard", title, caption, ["Claim", *cards], verdicts)
    caption = (
        "The paper's figure is its nearest to our measure. It allows for no graph-blind value or "
        "noise floor, and counts a score without a graph as 0."
    )
    columns = (*COLUMNS, "Measure and bar", "Where in the paper", "Note")
    for number, (model, rows) in enumerate(cards.items(), 1):
        id_ = f"scorecard-{number}" if len(cards) > 1 else "scorecard"
        cells = ([*in_brief(row), row.measure, row.source, row.reason] for row in rows)
        section.table(id_, f"The paper's claims on {model}", caption, columns, cells)
        section.missing += not_run(analysis, rows)
        if len(cards) > 1:
            section.findings.append(f"{model}: {tally(rows)}.")
    return section


def in_brief(row: Replication) -> Cells:
    """A row of `COLUMNS`."""
    verdict: str = row.verdict
    if row.problems_needed == MAX_PROBLEMS:
        verdict += " (too close to call)"
    elif row.problems_needed:
        verdict += f" (needs about {row.problems_needed:,} problems)"
    return [row.claim, row.paper, Estimate(row.value, row.low, row.high, row.n), verdict]


def tally(rows: Sequence[Replication]) -> str:
    """As in "9 replicated, 2 not replicated and 4 undecided"."""
    counts = Counter(row.verdict for row in rows)
    return listed(f"{counts[v]} {v.replace('_', ' ')}" for v in get_args(ClaimVerdict) if counts[v])


def not_run(analysis: Analysis, rows: Sequence[Replication]) -> list[Missing]:
    """One model's claims that were not run, under each command that would run some."""
    by_command = defaultdict(list)
    for row in rows:
        if row.verdict == "not_run":
            by_command[row.command or row.reason].append(row)
    missing = []
    for first, *others in by_command.values():
        names = listed((row.id for row in (first, *others)), len(rows))
        # The preset runs all that they lack, so that would be a long list for nothing.
        why = "" if others and first.command else f" {first.reason}"
        reason = f"Not run on {first.model}: {names}.{why}"
        if not first.command:
            missing.append(Missing(reason))
            continue
        flags = first.command.removeprefix(STUDY).split()
        if analysis.size[1] == 2:  # the preset's own number is 1
            flags += ["--replicates", "2"]
        missing.append(study_command(analysis, reason, *flags, models=[first.model]))
    return missing
