"""What a reply means as a score: whether it is right, and whether it agrees with another.

Both are 1, 0, or NaN where that could not be told.
"""

from collections.abc import Mapping
from math import nan
from typing import TYPE_CHECKING

from whichfacts.core.conditions import FULL, Condition
from whichfacts.core.facts import Problem
from whichfacts.metrics.metric import Case, Metric
from whichfacts.metrics.referee import Referee
from whichfacts.metrics.referee import gradable as gradable
from whichfacts.metrics.referee import is_brief as is_brief
from whichfacts.metrics.referee import pair_of as pair_of

if TYPE_CHECKING:  # Inspect loads this module for every eval
    import pandas as pd

CORRECT, AGREES = "correct", "agrees"

AS_SCORE = {"same": 1.0, "different": 0.0, "unsure": nan}


def rival_of(replicate: int) -> int:
    """The replicate whose full-graph reply another is compared with.

    Never its own, which shares its seed and order: so `full` shows the answer's own noise.
    """
    return 2 if replicate == 1 else 1


def agreement(table: "pd.DataFrame", problems: Mapping[str, Problem]) -> list[float]:
    """`agrees` for each row of a table of trials, by words, from the table's own `full` rows."""
    key = ["model", "problem", "condition", "replicate"]
    outputs = table[table["status"] == "ok"].set_index(key)["output"].to_dict()
    parsed = {name: Condition.parse(name) for name in table["condition"].unique()}
    # Invented names are not in the table, and without them every reply would differ.
    anchors = {n: str(FULL.decoded_as(c)) for n, c in parsed.items() if not c.has("renamed")}
    scores = []
    for model, id_, name, replicate in table[key].itertuples(index=False):
        own = outputs.get((model, id_, name, replicate))
        rival = outputs.get((model, id_, anchors.get(name), rival_of(replicate)))
        if own and rival and not gradable(problems[id_], judged=False):
            scores.append(
                AS_SCORE[Referee(problems[id_], entailment=False).same_offline(own, rival)]
            )
        else:
            scores.append(nan)
    return scores


def _correct(case: Case) -> float:
    return AS_SCORE[Referee(case.problem, entailment=case.entailment).right_offline(case.text)]


def _agrees(case: Case) -> float:
    if not case.reference.strip():
        return nan
    referee = Referee(case.problem, entailment=case.entailment)
    return AS_SCORE[referee.same_offline(case.text, case.reference)]


METRICS = (
    Metric(
        CORRECT,
        "Correct",
        "whether the output surely gives a gold answer",
        _correct,
        is_judged=True,
    ),
    Metric(
        AGREES,
        "Agreement",
        "whether the output says the same as the full graph's in another replicate",
        _agrees,
        is_judged=True,
    ),
)
