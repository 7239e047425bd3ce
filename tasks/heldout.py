"""inspect eval tasks/heldout.py --model MODEL -T data=demo"""

from typing import Unpack

from inspect_ai import Task, task

from whichfacts import _registry
from whichfacts._registry import TaskOptions
from whichfacts.data.load import DEFAULT_DATA


@task
def heldout(
    *,
    role: str = "outcome",
    k: int | None = None,
    data: str = DEFAULT_DATA,
    **options: Unpack[TaskOptions],
) -> Task:
    """Withhold a role, and the keywords that hang from it (Table 2).

    Args:
        role: The role to withhold.
        k: Keep only the top `k` of the rest; the paper's is 8.
        data: A hub dataset id, a path, or `demo`.
        options: What every task takes: `prompt`, `encoder`, `graph` and the rest of `TaskOptions`.
    """
    return _registry.heldout(role=role, k=k, data=data, **options)
