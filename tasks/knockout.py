"""inspect eval tasks/knockout.py --model MODEL -T data=demo"""

from typing import Literal, Unpack

from inspect_ai import Task, task

from whichfacts import _registry
from whichfacts._registry import TaskOptions
from whichfacts.data.load import DEFAULT_DATA


@task
def knockout(
    *,
    condition: Literal["bridge", "peripheral", "random"] = "bridge",
    pick: int = 1,
    role: str | None = None,
    data: str = DEFAULT_DATA,
    **options: Unpack[TaskOptions],
) -> Task:
    """Remove one fact by its position in the graph, or every fact of a role (Appendix F).

    Args:
        condition: `bridge` (highest edge betweenness), `peripheral` (lowest) or `random`.
        pick: Which fact of that ranking; a study runs 1, 2 and 3.
        role: Remove this role's facts instead, such as `mechanism`.
        data: A hub dataset id, a path, or `demo`.
        options: What every task takes: `prompt`, `encoder`, `graph` and the rest of `TaskOptions`.
    """
    return _registry.knockout(condition=condition, pick=pick, role=role, data=data, **options)
