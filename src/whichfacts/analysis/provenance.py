"""Whether the replies are those of the model that was meant: by its name, and by what it says."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import combinations

from whichfacts.analysis.model_runs import ModelRuns, commonest
from whichfacts.core.conditions import FULL
from whichfacts.core.trials import ModelFacts, Trials
from whichfacts.metrics.referee import Referee

_SNAPSHOT = re.compile(r"(.*?)(?:[-@](\d{4}-\d\d-\d\d|\d{8}|\d{4}|0\d\d)|[-:]latest)?", re.DOTALL)


@dataclass(frozen=True)
class ServedModel:
    """Which models a provider says gave the replies that are reported as those of `model`.

    Attributes:
        replies: How many came under each served name.
        differs: One of those names is not the `requested` model.
        changed: Two of them are different models, or different snapshots of one.
    """

    model: str
    requested: str
    replies: dict[str, int]
    differs: bool
    changed: bool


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


def served_model(runs: ModelRuns, trials: Trials) -> ServedModel:
    """The served names of one model. Logs that did not keep them have none."""
    requested = trials.models.get(runs.model, ModelFacts()).requested or runs.model
    names = commonest(runs.table, "served_model")
    differs = not all(same_model(requested, name) for name in names)
    changed = not all(same_model(*pair) for pair in combinations(names, 2))
    return ServedModel(runs.model, requested, names, differs, changed)


def same_model(one: str, other: str) -> bool:
    """Whether two names differ at most by a provider's prefix, or by one naming its snapshot."""
    lasts = (name.rstrip("/").rpartition("/")[2].casefold() for name in (one, other))
    parts = [match.groups() for last in lasts if (match := _SNAPSHOT.fullmatch(last))]
    (base, snapshot), (other_base, other_snapshot) = parts
    return base == other_base and (snapshot == other_snapshot or not (snapshot and other_snapshot))


def replay(trials: Trials, model: str) -> Replay:
    """From the full context's first replicate, which keeps production's order."""
    table, problems = trials.table, trials.problems
    recorded = [id_ for id_, problem in problems.items() if problem.response]
    own = table[table["problem"].isin(recorded) & (table["model"] == model)]
    own = own[(own["condition"] == str(FULL)) & (own["replicate"] == 1)]
    ok = own[own["status"] == "ok"]
    identical, found = 0, Counter[str]()
    for id_, output in zip(ok["problem"], map(str.strip, ok["output"]), strict=True):
        problem = problems[id_]
        identical += output == problem.response
        found[Referee(problem, entailment=False).same_offline(problem.response, output)] += 1
    return Replay(identical, found["same"], found["different"], found["unsure"], len(own) - len(ok))
