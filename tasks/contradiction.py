"""inspect eval tasks/contradiction.py --model MODEL -T data=demo"""

from typing import Literal, Unpack

from inspect_ai import Task, task

from whichfacts import _registry
from whichfacts._registry import TaskOptions
from whichfacts.data.load import DEFAULT_DATA


@task
def contradiction(
    *,
    relevance: Literal["high", "low", "random"] = "high",
    k: int = 1,
    data: str = DEFAULT_DATA,
    **options: Unpack[TaskOptions],
) -> Task:
    """Give some facts another problem's object, and score how often it is adopted (5.3).

    Args:
        relevance: Which facts are falsified: `high`, `low` or `random`, by the paper's ranker.
        k: How many; a study runs 1, 2 and 4.
        data: A hub dataset id, a path, or `demo`.
        options: What every task takes: `prompt`, `encoder`, `graph` and the rest of `TaskOptions`.
    """
    return _registry.contradiction(relevance=relevance, k=k, data=data, **options)
