"""inspect eval tasks/custom.py --model MODEL -T condition=keep:bm25:4+t1 -T data=demo"""

from typing import Unpack

from inspect_ai import Task, task

from whichfacts import _registry
from whichfacts._registry import TaskOptions
from whichfacts.data.load import DEFAULT_DATA


@task
def custom(
    *, condition: str = "full", data: str = DEFAULT_DATA, **options: Unpack[TaskOptions]
) -> Task:
    """Any condition by its name, with the steps that plugins have registered.

    Args:
        condition: Steps joined by `+`, as `whichfacts study --condition` takes them.
        data: A hub dataset id, a path, or `demo`.
        options: What every task takes: `prompt`, `encoder`, `graph` and the rest of `TaskOptions`.
    """
    return _registry.custom(condition=condition, data=data, **options)
