"""inspect eval tasks/distractors.py --model MODEL -T data=demo"""

from typing import Unpack

from inspect_ai import Task, task

from whichfacts import _registry
from whichfacts._registry import TaskOptions
from whichfacts.data.load import DEFAULT_DATA


@task
def distractors(*, n: int = 16, data: str = DEFAULT_DATA, **options: Unpack[TaskOptions]) -> Task:
    """Scatter irrelevant facts among the real ones.

    Args:
        n: How many to add. They come from other problems and touch no node of this one.
        data: A hub dataset id, a path, or `demo`.
        options: What every task takes: `prompt`, `encoder`, `graph` and the rest of `TaskOptions`.
    """
    return _registry.distractors(n=n, data=data, **options)
