"""inspect eval tasks/ontology.py --model MODEL -T data=demo"""

from typing import Literal, Unpack

from inspect_ai import Task, task

from whichfacts import _registry
from whichfacts._registry import TaskOptions
from whichfacts.data.load import DEFAULT_DATA


@task
def ontology(
    *,
    condition: Literal["t1", "t3"] = "t1",
    base: str | None = None,
    data: str = DEFAULT_DATA,
    **options: Unpack[TaskOptions],
) -> Task:
    """How finely the relations are labelled.

    Args:
        condition: `t1` (coarse labels) or `t3` (labels that name the multi-hop role).
        base: The condition that it is applied to; by default the domain's, `medium` for batteries.
        data: A hub dataset id, a path, or `demo`.
        options: What every task takes: `prompt`, `encoder`, `graph` and the rest of `TaskOptions`.
    """
    return _registry.ontology(condition=condition, base=base, data=data, **options)
