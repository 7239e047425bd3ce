"""inspect score LOG --scorer scorers/graph_use.py -S matcher=exact --model none/none"""

from inspect_ai.scorer import Scorer, mean, scorer, stderr

from whichfacts.experiments import scorers


@scorer(metrics={"*": [mean(), stderr()]})
def graph_use(matcher: str = "terms") -> Scorer:
    """TRR, RFS, KTC and the other lexical metrics.

    Args:
        matcher: `terms` (half of an object's content terms) or `exact` (all its words, in order).
    """
    return scorers.graph_use(matcher)
