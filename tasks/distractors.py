"""inspect eval tasks/distractors.py --model MODEL -T data=demo"""

from typing import Unpack

from inspect_ai import Task, task

from whichfacts.experiments import distractors as experiment
from whichfacts.experiments.harness import DEFAULT_DATA, Options


@task
def distractors(*, n: int = 16, data: str = DEFAULT_DATA, **options: Unpack[Options]) -> Task:
    """Scatter irrelevant facts among the real ones.

    Args:
        n: How many to add. They come from other problems and touch no node of this one.
        data: A hub dataset id, a path, or `demo`.
        options: What every task takes: `prompt`, `encoder`, `graph` and the rest of `Options`.
    """
    return experiment.distractors(n=n, data=data, **options)
