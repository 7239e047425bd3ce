"""Whether our replay of a trace gives the reply that production recorded."""

from collections import Counter
from dataclasses import dataclass

from whichfacts.core.conditions import FULL
from whichfacts.core.trials import Trials
from whichfacts.metrics.meaning import Pair, compare_all


@dataclass(frozen=True)
class Replay:
    """How many of a model's replies to production's own request say what was recorded.

    Attributes:
        identical: Those of the `same` that are the very text.
        failed: The requests that got no reply to compare.
    """

    identical: int
    same: int
    different: int
    unsure: int
    failed: int

    @property
    def n(self) -> int:
        """The problems that have a recorded reply."""
        return self.same + self.different + self.unsure + self.failed


def replay(trials: Trials, model: str) -> Replay:
    """From the full context's first replicate, which keeps production's order."""
    table, problems = trials.table, trials.problems
    recorded = [id_ for id_, problem in problems.items() if problem.response]
    own = table[table["problem"].isin(recorded) & (table["model"] == model)]
    own = own[(own["condition"] == str(FULL)) & (own["replicate"] == 1)]
    ok = own[own["status"] == "ok"]
    pairs = [
        Pair(problems[id_].question, problems[id_].response, output.strip())
        for id_, output in zip(ok["problem"], ok["output"], strict=True)
    ]
    reworded = [pair for pair in pairs if pair.one != pair.other]
    found, identical = Counter(compare_all(reworded, entailment=False)), len(pairs) - len(reworded)
    same = identical + found["same"]
    return Replay(identical, same, found["different"], found["unsure"], len(own) - len(ok))
