"""whichfacts study ... --judge MODEL --scorer scorers/model_rated.py"""

from inspect_ai.scorer import Scorer, mean, scorer, stderr

from whichfacts.experiments import scorers


@scorer(metrics={"*": [mean(), stderr()]})
def model_rated() -> Scorer:
    """The paper's five rating criteria, by the model in the `grader` role, blind to conditions."""
    return scorers.model_rated()
