"""inspect eval tasks/topk.py --model MODEL -T data=demo"""

from typing import Literal, Unpack

from inspect_ai import Task, task

from whichfacts import _registry
from whichfacts._registry import TaskOptions
from whichfacts.data.load import DEFAULT_DATA


@task
def topk(
    *,
    k: int | None = None,
    selector: str = "semantic",
    mode: Literal["keep", "remove"] = "keep",
    tokens: int | None = None,
    data: str = DEFAULT_DATA,
    **options: Unpack[TaskOptions],
) -> Task:
    """Keep (sufficiency) or remove (comprehensiveness) the facts that a selector ranks first.

    Args:
        k: The budget in facts; 4 unless `tokens` is given.
        selector: `semantic` (the paper's, B.2), `paths`, any other that `whichfacts selectors`
            lists, or a learned selector's `.json` file.
        mode: `keep` or `remove`.
        tokens: The budget in context tokens, instead of `k`.
        data: A hub dataset id, a path, or `demo`.
        options: What every task takes: `prompt`, `encoder`, `graph` and the rest of `TaskOptions`.
    """
    return _registry.topk(k=k, selector=selector, mode=mode, tokens=tokens, data=data, **options)
