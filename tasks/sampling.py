"""inspect eval tasks/sampling.py --model MODEL -T data=demo"""

from typing import Unpack

from inspect_ai import Task, task

from whichfacts import _registry
from whichfacts._registry import TaskOptions
from whichfacts.data.load import DEFAULT_DATA


@task
def sampling(
    *,
    condition: str = "full",
    temperature: float = 0.7,
    data: str = DEFAULT_DATA,
    **options: Unpack[TaskOptions],
) -> Task:
    """Repeat one prompt at a temperature (D.2): three times, or as often as `--epochs` says.

    Args:
        condition: Any condition's name, such as `none` or `keep:semantic:4`.
        temperature: The sampling temperature.
        data: A hub dataset id, a path, or `demo`.
        options: What every task takes: `prompt`, `encoder`, `graph` and the rest of `TaskOptions`.
    """
    return _registry.sampling(condition=condition, temperature=temperature, data=data, **options)
