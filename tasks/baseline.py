"""inspect eval tasks/baseline.py --model MODEL -T data=demo"""

from typing import Literal, Unpack

from inspect_ai import Task, task

from whichfacts import _registry
from whichfacts._registry import TaskOptions
from whichfacts.data.load import DEFAULT_DATA


@task
def baseline(
    *,
    condition: Literal["none", "full"] = "full",
    data: str = DEFAULT_DATA,
    **options: Unpack[TaskOptions],
) -> Task:
    """The two base conditions: no graph, and the full graph.

    Args:
        condition: `none` or `full`.
        data: A hub dataset id, a path, or `demo`.
        options: What every task takes: `prompt`, `encoder`, `graph` and the rest of `TaskOptions`.
    """
    return _registry.baseline(condition=condition, data=data, **options)
