"""inspect eval tasks/structure.py --model MODEL -T data=demo"""

from typing import Literal, Unpack

from inspect_ai import Task, task

from whichfacts import _registry
from whichfacts._registry import TaskOptions
from whichfacts.data.load import DEFAULT_DATA


@task
def structure(
    *,
    density: Literal["sparse", "medium", "dense"] = "sparse",
    ontology: Literal["t1", "t3"] = "t3",
    topology: Literal["2hop", "full_path"] = "full_path",
    data: str = DEFAULT_DATA,
    **options: Unpack[TaskOptions],
) -> Task:
    """One combination of density, ontology and topology (Table 4).

    Args:
        density: `sparse`, `medium` or `dense`, of what the topology leaves.
        ontology: `t1` or `t3`.
        topology: `2hop` or `full_path`.
        data: A hub dataset id, a path, or `demo`.
        options: What every task takes: `prompt`, `encoder`, `graph` and the rest of `TaskOptions`.
    """
    return _registry.structure(
        density=density, ontology=ontology, topology=topology, data=data, **options
    )
