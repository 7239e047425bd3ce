"""inspect score LOG --scorer scorers/answer_meaning.py --model-role grader=MODEL"""

from inspect_ai.scorer import Scorer, mean, scorer, stderr

from whichfacts.experiments import scorers


@scorer(metrics={"*": [mean(), stderr()]})
def answer_meaning(entailment: bool = True, judge: bool = True) -> Scorer:
    """Whether a reply is `correct`, or else `agrees` with the full graph's. Unsure is unscored.

    Args:
        entailment: Offline, ask a small entailment model about brief replies that words leave open.
        judge: Whether a model in the `grader` role, if there is one, decides instead.
    """
    return scorers.answer_meaning(entailment, judge)
