"""Our replay of production's requests, against the replies that it recorded."""

from collections.abc import Iterator

from whichfacts.analysis.findings import Evidence
from whichfacts.analysis.replay import replay
from whichfacts.analysis.runs import Runs
from whichfacts.report.composing import Draft
from whichfacts.report.exhibits import Column

FAITHFUL = 0.8
"""The share of agreeing replies below which a study may not speak for production."""


def agreement(evidence: Evidence) -> Iterator[Draft]:
    """How often each model gives the recorded reply; nothing where none was recorded."""
    replays = {runs.model: replay(evidence.trials, runs.model) for runs in evidence.models}
    rows = [
        (model, r.n, r.same / r.n, r.same, r.identical, r.different, r.unsure, r.failed)
        for model, r in replays.items()
        if r.n
    ]
    if not rows:
        return
    intro = "A budget holds for production only as far as the replay behaves like production."
    draft = Draft(evidence, "replay", "Does the replay agree with the recorded replies?", intro)
    counts = ("Same", "Of which identical", "Different", "Unsure", "Failed")
    draft.table(
        "replay",
        "Agreement with the recorded reply",
        "With the full context in production's order. Replies are compared by their words.",
        ["Model", "n", Column("Agreement", "percent", 0), *(Column(c, "count") for c in counts)],
        rows,
    )
    yield draft


def replay_differs(evidence: Evidence, runs: Runs) -> Iterator[str]:
    """The audit's check: the replay often says something else than production did."""
    found = replay(evidence.trials, runs.model)
    if found.same < FAITHFUL * found.n:
        yield (
            f"the replay agrees with the recorded reply on {found.same:,} of {found.n:,} problems "
            f"({found.unsure:,} more are unsure), so these results may not hold for production. "
            "Check that the model, its settings and the messages are production's."
        )
