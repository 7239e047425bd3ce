"""Topology, density and ontology together."""

from itertools import product
from typing import Literal, Unpack

from inspect_ai import Task, task

from whichfacts.core.conditions import Condition
from whichfacts.core.errors import one_of
from whichfacts.core.experiment import Experiment, Family
from whichfacts.experiments.density import DENSE, DENSITIES, MEDIUM, SPARSE
from whichfacts.experiments.harness import (
    DEFAULT_DATA,
    Options,
    condition_task,
    explains_bad_input,
)
from whichfacts.experiments.ontology import ONTOLOGIES, T1, T3
from whichfacts.experiments.topology import FULL_PATH, TOPOLOGIES, TWO_HOP
from whichfacts.metrics import USAGE

_PAIRS = (SPARSE, MEDIUM), (SPARSE, DENSE), (T1, T3), (TWO_HOP, FULL_PATH)

EXPERIMENT = Experiment(
    "structure",
    "Which style of graph is best?",
    lambda domain: [a + b + c for a, b, c in product(TOPOLOGIES, DENSITIES, ONTOLOGIES)],
    (Family("structure", lambda ran: _PAIRS, USAGE),),
)


@task
@explains_bad_input
def structure(
    *,
    density: Literal["sparse", "medium", "dense"] = "sparse",
    ontology: Literal["t1", "t3"] = "t3",
    topology: Literal["2hop", "full_path"] = "full_path",
    data: str = DEFAULT_DATA,
    **options: Unpack[Options],
) -> Task:
    """One combination of density, ontology and topology (Table 4)."""
    region = Condition.of(one_of("topology", topology, TOPOLOGIES))
    share = Condition.of(one_of("density", density, DENSITIES))
    labels = Condition.of(one_of("ontology", ontology, ONTOLOGIES))
    return condition_task(EXPERIMENT.name, region + share + labels, data, options)
