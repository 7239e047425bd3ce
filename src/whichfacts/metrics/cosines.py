"""The metrics that compare the vectors of two texts."""

from math import nan

from whichfacts.core.encoders import distance
from whichfacts.core.text import is_short
from whichfacts.metrics.metric import Case, Metric


def texts_of(case: Case) -> list[str]:
    """What must be embedded: the output, then its reference and its long gold answers."""
    return [case.text, *filter(str.strip, [case.reference, *_long_answers(case)])]


def _long_answers(case: Case) -> list[str]:
    return [answer for answer in case.problem.answers if not is_short(answer)]


def _apart(case: Case, other: str) -> float:
    if case.text not in case.vectors or other not in case.vectors:
        return nan
    return distance(case.vectors[case.text], case.vectors[other])


METRICS = (
    Metric(
        "d_sem",
        "Distance to full",
        "one minus the cosine to the full-graph output of the same replicate",
        lambda case: _apart(case, case.reference),
        higher_is_better=False,
        needs_encoder=True,
    ),
    Metric(
        "answer_sim",
        "Answer similarity",
        "the highest cosine to a long gold answer",
        lambda case: max((1 - _apart(case, gold) for gold in _long_answers(case)), default=nan),
        needs_encoder=True,
    ),
)
