"""inspect eval tasks/explain.py --model MODEL -T data=demo"""

from typing import Unpack

from inspect_ai import Task, task

from whichfacts import _registry
from whichfacts._registry import TaskOptions
from whichfacts.attribution.procedure import DEFAULT_BUDGET
from whichfacts.core.explanation import SignalName
from whichfacts.data.load import DEFAULT_DATA


@task
def explain(
    *,
    budget: int = DEFAULT_BUDGET,
    signal: SignalName | None = None,
    target: str | None = None,
    sentences: bool = False,
    data: str = DEFAULT_DATA,
    **options: Unpack[TaskOptions],
) -> Task:
    """A verdict for every fact, and the smallest graph found that keeps the answer.

    Args:
        budget: The most calls for one problem.
        signal: `text` or `likelihood`; by default `likelihood` where the model has it.
        target: The answer to explain in place of the model's own: a text, `gold` or `recorded`.
        sentences: Go on to the sentences of the kept passages, with the calls that are left.
        data: A hub dataset id, a path, or `demo`.
        options: What every task takes: `prompt`, `graph`, `cache` and the rest of `TaskOptions`.
    """
    return _registry.explain(
        budget=budget, signal=signal, target=target, sentences=sentences, data=data, **options
    )
