"""inspect score LOG --scorer scorers/semantic_distance.py -S encoder=mpnet --model none/none"""

from inspect_ai.scorer import Scorer, mean, scorer, stderr

from whichfacts.experiments import scorers


@scorer(metrics={"*": [mean(), stderr()]})
def semantic_distance(encoder: str = "minilm") -> Scorer:
    """Distance to the full-graph reply that the sample holds.

    Args:
        encoder: `minilm`, `mpnet`, or any Sentence-Transformers id or folder.
    """
    return scorers.semantic_distance(encoder)
