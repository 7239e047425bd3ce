"""inspect eval tasks/controls.py --model MODEL -T data=demo"""

from typing import Literal, Unpack

from inspect_ai import Task, task

from whichfacts import _registry
from whichfacts._registry import TaskOptions
from whichfacts.data.load import DEFAULT_DATA


@task
def controls(
    *,
    condition: Literal["random", "shuffled", "targeted", "random_matched"] = "random",
    base: str | None = None,
    data: str = DEFAULT_DATA,
    **options: Unpack[TaskOptions],
) -> Task:
    """The controls that the real graph is compared with (B.3).

    Args:
        condition: `random` (as many facts of another problem), `shuffled` (labels permuted),
            `targeted` (the top eight, as explicit sentences) or `random_matched` (as many tokens
            of other problems' facts).
        base: The real condition that the control is matched to; by default the domain's, which is
            `medium` for batteries.
        data: A hub dataset id, a path, or `demo`.
        options: What every task takes: `prompt`, `encoder`, `graph` and the rest of `TaskOptions`.
    """
    return _registry.controls(condition=condition, base=base, data=data, **options)
