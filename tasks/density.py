"""inspect eval tasks/density.py --model MODEL -T data=demo"""

from typing import Literal, Unpack

from inspect_ai import Task, task

from whichfacts import _registry
from whichfacts._registry import TaskOptions
from whichfacts.data.load import DEFAULT_DATA


@task
def density(
    *,
    condition: Literal["sparse", "medium", "dense"] = "sparse",
    data: str = DEFAULT_DATA,
    **options: Unpack[TaskOptions],
) -> Task:
    """How much of the graph is given (Table 8).

    Args:
        condition: `sparse` (the most relevant quarter), `medium` (half), or `dense` (every fact, as
            an expanded sentence).
        data: A hub dataset id, a path, or `demo`.
        options: What every task takes: `prompt`, `encoder`, `graph` and the rest of `TaskOptions`.
    """
    return _registry.density(condition=condition, data=data, **options)
