"""Simulated studies in words: pruning reverses some answers, or breaks some replies.

Distances are between sets of terms, as in a study with no encoder, and meaning goes by words.
"""

import random
from itertools import product

import pandas as pd
from reversals import reversal

from whichfacts.core.facts import Fact, Problem
from whichfacts.core.trials import KEY, Trials
from whichfacts.metrics import METRICS
from whichfacts.metrics.catalogue import Case, Rubric, agreement

PRUNED = "keep:semantic:2"
FACTS = {"none": 0, "full": 8, PRUNED: 2}
REMARKS = (
    "Several of the listed records bear directly on this matter.",
    "Other entries give background that was weighed as well.",
    "Nothing further in the material changes that reading.",
    "A specialist would want to confirm it against the original source.",
    "The remaining items were read, though they add little.",
)


def worded_trials(
    seed: int,
    n: int = 24,
    kept: float = 0.0,
    *,
    gold: bool = False,
    long: bool = False,
    fails: bool = False,
    case: int | None = None,
) -> Trials:
    """A study whose pruned condition keeps each problem's answer with chance `kept`.

    Args:
        gold: Each problem has a wording of its answer as the gold one.
        long: The answer stands among remarks that vary, so that no two replies are the same.
        fails: An answer that is not kept is an empty reply, and not its reversal.
        case: The seed of one kind of reversal for every problem; by default each has its own.
    """
    rng, rows, problems = random.Random(seed), [], {}
    for index in range(n):
        drawn = reversal(rng.randrange(10**6) if case is None else case)
        answers = (min(drawn.right, key=len),) if gold else ()
        problem = Problem(f"p{index:03}", drawn.question, (Fact("a", "b", str(index)),), answers)
        problems[problem.id] = problem
        pruned = drawn.right if rng.random() < kept else ("",) if fails else drawn.wrong
        wordings = {"none": ("I do not know.",), "full": drawn.right, PRUNED: pruned}
        for name, replicate in product(FACTS, (1, 2)):
            text = rng.choice(wordings[name])
            if long and text and name != "none":
                text = " ".join([text, *rng.sample(REMARKS, 3)])
            rows.append(_row(problem, name, replicate, text))
    table = pd.DataFrame(rows).sort_values(KEY, ignore_index=True)
    return Trials(table.assign(agrees=agreement(table, problems)), problems)


def _row(problem: Problem, condition: str, replicate: int, text: str) -> dict[str, object]:
    case = Case(text, (), problem, Rubric())
    return {
        **dict(zip(KEY, ("worded", problem.id, condition, replicate), strict=True)),
        **{"status": "ok" if text else "empty", "truncated": False, "shown": "", "output": text},
        **{"n_facts": FACTS[condition], "context_tokens": 20 * FACTS[condition]},
        **{"context_chars": 90 * FACTS[condition], "prompt_hash": f"{condition} {problem.id}"},
        **{name: METRICS[name].function(case) for name in ("correct", "answer_match", "answer_f1")},
    }
