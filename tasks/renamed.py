"""inspect eval tasks/renamed.py --model MODEL -T data=problems.jsonl"""

from typing import Unpack

from inspect_ai import Task, task

from whichfacts import _registry
from whichfacts._registry import TaskOptions
from whichfacts.data.load import DEFAULT_DATA


@task
def renamed(
    *, base: str = "full", data: str = DEFAULT_DATA, **options: Unpack[TaskOptions]
) -> Task:
    """Give every entity an invented name, to tell reading the graph from remembering it.

    Args:
        base: The condition to show under the new names, such as `none` or `keep:novelty:4`.
        data: A hub dataset id, a path, or `demo`.
        options: What every task takes: `prompt`, `encoder`, `graph` and the rest of `TaskOptions`.
    """
    return _registry.renamed(base=base, data=data, **options)
