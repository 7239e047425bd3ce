"""inspect eval tasks/topology.py --model MODEL -T data=demo"""

from typing import Literal, Unpack

from inspect_ai import Task, task

from whichfacts import _registry
from whichfacts._registry import TaskOptions
from whichfacts.data.load import DEFAULT_DATA


@task
def topology(
    *,
    condition: Literal["2hop", "full_path"] = "2hop",
    base: str | None = None,
    data: str = DEFAULT_DATA,
    **options: Unpack[TaskOptions],
) -> Task:
    """Which region of the graph is given.

    Args:
        condition: `2hop` (around the problem node) or `full_path` (the paths that lead from it).
        base: The condition that it is applied to; by default the domain's, `medium` for batteries.
        data: A hub dataset id, a path, or `demo`.
        options: What every task takes: `prompt`, `encoder`, `graph` and the rest of `TaskOptions`.
    """
    return _registry.topology(condition=condition, base=base, data=data, **options)
