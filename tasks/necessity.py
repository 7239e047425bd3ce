"""inspect eval tasks/necessity.py --model MODEL -T data=demo"""

from typing import Literal, Unpack

from inspect_ai import Task, task

from whichfacts import _registry
from whichfacts._registry import TaskOptions
from whichfacts.data.load import DEFAULT_DATA


@task
def necessity(
    *,
    condition: Literal[
        "entity_only", "relation_skeleton", "targeted", "none", "full"
    ] = "entity_only",
    data: str = DEFAULT_DATA,
    **options: Unpack[TaskOptions],
) -> Task:
    """Which kind of information is needed: entities, relations or both (B.4).

    Args:
        condition: `entity_only` (objects without labels), `relation_skeleton` (labels with
            placeholders), or `targeted`, `none` or `full` to set beside them.
        data: A hub dataset id, a path, or `demo`.
        options: What every task takes: `prompt`, `encoder`, `graph` and the rest of `TaskOptions`.
    """
    return _registry.necessity(condition=condition, data=data, **options)
