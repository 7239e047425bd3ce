"""A study with your own condition, solver and scorer: python examples/own_study.py [MODEL]"""

import sys

from inspect_ai.scorer import Score, mean, scorer
from inspect_ai.solver import generate, system_message

import whichfacts


@whichfacts.register_condition("longest")
def longest(problem, rng):
    """The four facts with the longest objects, in the graph's order."""
    kept = sorted(problem.facts, key=lambda fact: len(fact.object))[-4:]
    return [fact for fact in problem.facts if fact in kept]


@scorer(metrics=[mean()])
def length():
    """The words of a reply. It becomes the column `length`."""

    async def score(state, target):
        return Score(value=len(state.output.completion.split()))

    return score


result = whichfacts.run_study(
    model=sys.argv[1] if sys.argv[1:] else "smollm2-135m",
    data="demo",
    limit=4,
    out="logs/own-study",
    conditions=["longest"],
    contrast=[("order:novelty:first", "order:novelty:last")],
    solver=[system_message("You are a battery chemist. Answer in one sentence."), generate()],
    scorer=length(),
    encoder="none",
)

print(whichfacts.mean_scores(result.trials.table, ["length", "ktc_ref"]).round(2))
